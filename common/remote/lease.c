#include "common/remote/lease.h"

#include "common/base/lock.h"
#include "common/base/log.h"

#define RENEW_AHEAD_NS (5 * NS_PER_MINUTE)
// While the old ones serve, a request is not kept waiting longer than this for new ones.
#define RENEW_TIMEOUT_NS (5 * NS_PER_SECOND)

static void end(void *subject)
{
    struct lease *lease = subject;
    arena_release(&lease->arena);
    pthread_mutex_destroy(&lease->mutex);
}

bool lease_start(struct lease *lease, struct arena *arena, struct error *err)
{
    pthread_mutex_init(&lease->mutex, NULL);
    return arena_defer(arena, end, lease, err);
}

// A secret that was saved by `echo` ends in a line break.
static const char *copy_text(const char *text, struct arena *arena, struct error *err)
{
    return arena_string(arena, bytes_trim(bytes_of(text)), err);
}

static bool copy(struct credentials from, struct arena *arena, struct credentials *out,
                 struct error *err)
{
    *out = (struct credentials){copy_text(from.id, arena, err), copy_text(from.secret, arena, err),
                                copy_text(from.token, arena, err), from.expires_ns};
    return out->id && out->secret && out->token;
}

static void plan_renewal_locked(struct lease *lease, int64_t now_ns)
{
    int64_t expires_ns = lease->held.expires_ns;
    lease->renew_ns = expires_ns - MIN((expires_ns - now_ns) / 2, RENEW_AHEAD_NS);
}

static bool renew(struct lease *lease, const struct web_call *call, struct credentials *out)
{
    CLEANUP(arena_release) struct arena arena = arena_init(NULL);
    struct credentials fresh = {0};
    if (!lease->fetch(lease->source, call, &fresh) || !copy(fresh, &arena, &fresh, call->err) ||
        !copy(fresh, call->arena, out, call->err)) {
        // It must not pass for a missing object, or for a fault of the request at hand.
        if (call->err->code == CODE_NOT_FOUND || call->err->code == CODE_INVALID_ARGUMENT)
            call->err->code = CODE_FAILED_PRECONDITION;
        return error_wrap(call->err, "get credentials");
    }
    LOCK_SCOPE(&lease->mutex);
    struct arena old = lease->arena;
    lease->arena = arena;
    arena = old;
    lease->held = fresh;
    plan_renewal_locked(lease, clock_now_ns(lease->clock));
    return true;
}

static bool are_valid(const struct credentials *credentials, int64_t now_ns)
{
    return credentials->id && (!credentials->expires_ns || now_ns < credentials->expires_ns);
}

// Leaves `out->id` NULL if there are none. Whoever finds them due puts off the next renewal.
static bool take_held(struct lease *lease, const struct web_call *call, struct credentials *out,
                      bool *is_due)
{
    LOCK_SCOPE(&lease->mutex);
    int64_t now_ns = clock_now_ns(lease->clock);
    *out = (struct credentials){0};
    *is_due = !are_valid(&lease->held, now_ns);
    if (*is_due)
        return true;
    *is_due = lease->held.expires_ns && now_ns >= lease->renew_ns;
    if (*is_due)
        plan_renewal_locked(lease, now_ns);
    return copy(lease->held, call->arena, out, call->err);
}

bool lease_get(struct lease *lease, const struct web_call *call, struct credentials *out)
{
    struct credentials old;
    bool is_due;
    if (!take_held(lease, call, &old, &is_due))
        return false;
    struct web_call fetch = *call;
    if (old.id)
        fetch.deadline = deadline_within(call->deadline, lease->clock, RENEW_TIMEOUT_NS);
    if (is_due) {
        if (renew(lease, &fetch, out))
            return true;
        if (!are_valid(&old, clock_now_ns(lease->clock)))
            return false;
        log_write(LOG_WARN, "%s; the old ones still serve", call->err->message);
    }
    *out = old;
    return true;
}
