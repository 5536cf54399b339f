#include "cmd/auth/guard.h"

#include "common/base/lock.h"
#include "common/base/log.h"
#include "common/base64/base64.h"
#include "common/model/tenant.h"

enum denial {
    DENIAL_NO_TOKEN,
    DENIAL_UNKNOWN_TOKEN,
    DENIAL_SCOPE,
    DENIAL_COUNT,
};

static const struct {
    enum token_scope scope;
    bool is_of_process; // It concerns every tenant, and so must the token.
} needs[] = {
    [ACCESS_OPERATOR] = {SCOPE_ADMIN, true}, [ACCESS_METRICS] = {SCOPE_METRICS, true},
    [ACCESS_ADMIN] = {SCOPE_ADMIN, false},   [ACCESS_READ] = {SCOPE_READ, false},
    [ACCESS_WRITE] = {SCOPE_WRITE, false},
};

static struct metric *denials(const struct guard *guard, enum denial denial)
{
    static const struct metric_family family = {
        "kiln_auth_denials_total", METRIC_COUNTER, "Requests refused for their token.", {"reason"}};
    static const char *const reasons[DENIAL_COUNT] = {"no_token", "unknown_token", "scope"};
    return metrics_get(guard->metrics, &family, &reasons[denial]);
}

// Empty if there is none.
static struct bytes token_of(const struct http_request *request, struct arena *scratch)
{
    struct bytes value = http_header(request, "authorization");
    struct bytes scheme = bytes_take_until(&value, ' ');
    if (bytes_equal_fold(scheme, BYTES("bearer")))
        return bytes_trim(value);
    struct bytes login;
    if (!bytes_equal_fold(scheme, BYTES("basic")) ||
        !base64_decode(bytes_trim(value), "", scratch, &login, &(struct error){0}))
        return (struct bytes){0};
    bytes_take_until(&login, ':');
    // A password that came from a file often ends in a line break.
    return bytes_trim(login);
}

static bool check_grant(const struct grant *grant, enum http_access access, struct error *err)
{
    bool is_wide = strcmp(grant->tenant, TOKEN_EVERY_TENANT) == 0;
    // Whoever may change the process may also watch it.
    unsigned scopes = grant->scopes | (grant->scopes & SCOPE_ADMIN ? SCOPE_METRICS : 0);
    if (scopes & needs[access].scope && (is_wide || !needs[access].is_of_process))
        return true;
    return error_set(err, CODE_PERMISSION_DENIED, "this needs a token with the scope %s%s",
                     scope_name(needs[access].scope),
                     needs[access].is_of_process ? ", and \"*\" as its tenant" : "");
}

static bool set_tenant(const struct guard *guard, const struct grant *grant,
                       struct http_request *request, struct error *err)
{
    struct http_header header = {TENANT_HEADER, bytes_of(grant->tenant)};
    if (strcmp(grant->tenant, TOKEN_EVERY_TENANT) == 0) {
        if (guard->needs_tenant_header || http_header(request, TENANT_HEADER).size)
            return true;
        header.value = BYTES(TENANT_DEFAULT);
    }
    return http_replace_header(request, header, err);
}

static bool admit(struct http_guard *http, enum http_access access, struct http_request *request,
                  struct error *err)
{
    ASSERT(access < COUNT_OF(needs));
    struct guard *guard = CONTAINER_OF(http, struct guard, http);
    CLEANUP(arena_release) struct arena scratch = arena_init(NULL);
    struct bytes token = token_of(request, &scratch);
    LOCK_SCOPE(&guard->mutex);
    const struct grant *grant = tokens_find(guard->tokens, token);
    if (!grant) {
        metric_add(denials(guard, token.size ? DENIAL_UNKNOWN_TOKEN : DENIAL_NO_TOKEN), 1);
        return error_set(err, CODE_UNAUTHENTICATED, "%s",
                         token.size ? "the token is not known here"
                                    : "this needs a token, as Bearer or as the password of Basic");
    }
    if (check_grant(grant, access, err))
        return set_tenant(guard, grant, request, err);
    metric_add(denials(guard, DENIAL_SCOPE), 1);
    return false;
}

void guard_init(struct guard *guard, bool needs_tenant_header, struct metrics *metrics)
{
    *guard = (struct guard){.http = {admit},
                            .needs_tenant_header = needs_tenant_header,
                            .metrics = metrics,
                            .mutex = PTHREAD_MUTEX_INITIALIZER,
                            .arena = arena_init(NULL)};
    for (enum denial denial = 0; denial < DENIAL_COUNT; denial++)
        metric_add(denials(guard, denial), 0);
}

void guard_release(struct guard *guard)
{
    arena_release(&guard->arena);
    pthread_mutex_destroy(&guard->mutex);
}

bool guard_load(struct guard *guard, const char *path, struct bytes text, struct error *err)
{
    CLEANUP(arena_release) struct arena arena = arena_init(NULL);
    struct tokens tokens;
    if (!tokens_parse(path, text, &arena, &tokens, err))
        return false;
    if (!tokens.count)
        log_write(LOG_WARN, "%s has no tokens, so nobody is let in", path);
    LOCK_SCOPE(&guard->mutex);
    struct arena old = guard->arena;
    guard->arena = arena;
    guard->tokens = tokens;
    arena = old;
    return true;
}
