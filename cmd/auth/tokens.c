#include "cmd/auth/tokens.h"

#include "common/document/document.h"
#include "common/json/json.h"
#include "common/model/tenant.h"

#include <openssl/rand.h>
#include <openssl/sha.h>

// Nobody can guess this much, so a digest needs no salt and may be quick.
#define RANDOM_BYTES 32

static const char *const scope_names[] = {"write", "read", "admin", "metrics"};

#define refuse(err, message) error_set(err, CODE_INVALID_ARGUMENT, message)

const char *scope_name(enum token_scope scope)
{
    return scope_names[__builtin_ctz(scope)];
}

bool scopes_parse(const char *text, unsigned *scopes, struct error *err)
{
    for (struct bytes rest = bytes_of(text); rest.size;) {
        struct bytes word = bytes_trim(bytes_take_until(&rest, ','));
        size_t i = 0;
        while (i < COUNT_OF(scope_names) && !bytes_equal_fold(word, bytes_of(scope_names[i])))
            i++;
        if (i == COUNT_OF(scope_names))
            return refuse(err, "a scope is one of write, read, admin and metrics");
        *scopes |= 1U << i;
    }
    return true;
}

bool grant_check(const struct grant *grant, struct error *err)
{
    if (!grant->tenant || !*grant->tenant)
        return refuse(err, "the tenant is missing; without tenants, it is anonymous");
    if (!tenant_check(bytes_of(grant->tenant), err))
        return refuse(err, "the tenant must be one ID, of letters, digits and !-_.*'()");
    if (!grant->scopes)
        return refuse(err, "the scopes are missing");
    if (grant->scopes & SCOPE_METRICS && strcmp(grant->tenant, TOKEN_EVERY_TENANT) != 0)
        return refuse(err, "metrics tell of all tenants, so that scope needs the tenant \"*\"");
    return true;
}

static bool read_scopes(const struct node *node, unsigned *scopes, struct error *err)
{
    if (node->kind != NODE_SEQUENCE)
        return scopes_parse(node->text, scopes, err);
    for (size_t i = 0; i < node->entries.count; i++) {
        const struct node *item = node->entries.items[i].value;
        if (item->kind != NODE_SCALAR)
            return refuse(err, "scopes must be a list, such as [read, write]");
        if (!scopes_parse(item->text, scopes, err))
            return false;
    }
    return true;
}

static bool read_field(struct node_entry field, struct grant *grant, struct error *err)
{
    struct bytes text = bytes_trim(bytes_of(field.value->text));
    if (strcmp(field.key, "scopes") == 0)
        return read_scopes(field.value, &grant->scopes, err);
    if (strcmp(field.key, "sha256") == 0)
        return bytes_from_hex(text, grant->digest, sizeof grant->digest) ||
               refuse(err, "sha256 must be 64 hex digits: the token's digest, not the token");
    if (strcmp(field.key, "tenant") == 0)
        grant->tenant = field.value->text;
    else if (strcmp(field.key, "name") == 0)
        grant->name = field.value->text;
    else
        return refuse(err, "unknown key; an entry has sha256, tenant, scopes and name");
    return !field.value->entries.count || refuse(err, "this takes one value, not several");
}

// `grant->line` is left at the fault.
static bool read_grant(struct node_entry entry, struct grant *grant, struct error *err)
{
    *grant = (struct grant){.line = entry.line};
    if (entry.value->kind != NODE_MAPPING)
        return refuse(err, "an entry must have the keys sha256, tenant and scopes");
    bool has_digest = false;
    for (size_t i = 0; i < entry.value->entries.count; i++) {
        struct node_entry field = entry.value->entries.items[i];
        has_digest |= strcmp(field.key, "sha256") == 0;
        if (!read_field(field, grant, err)) {
            grant->line = field.line;
            return false;
        }
    }
    return has_digest ? grant_check(grant, err) : refuse(err, "sha256 is missing");
}

static int compare_digests(const void *a, const void *b)
{
    return memcmp(((const struct grant *)a)->digest, ((const struct grant *)b)->digest,
                  TOKEN_DIGEST_BYTES);
}

bool tokens_parse(const char *path, struct bytes text, struct arena *arena, struct tokens *out,
                  struct error *err)
{
    const struct node *root;
    if (!document_parse(path, text, arena, &root, err))
        return false;
    if (root->kind != NODE_SEQUENCE && root->kind != NODE_NULL)
        return error_set(err, CODE_INVALID_ARGUMENT,
                         "%s: it must be a list, whose entries begin with '- sha256:'", path);
    size_t count = root->entries.count;
    struct grant *grants = ARENA_ARRAY(arena, struct grant, count, err);
    if (!grants)
        return false;
    for (size_t i = 0; i < count; i++) {
        if (!read_grant(root->entries.items[i], &grants[i], err))
            return error_wrap(err, "%s:%zu", path, grants[i].line);
    }
    SORT(grants, count, compare_digests);
    for (size_t i = 1; i < count; i++) {
        size_t a = grants[i - 1].line;
        size_t b = grants[i].line;
        if (compare_digests(&grants[i - 1], &grants[i]) == 0)
            return error_set(err, CODE_INVALID_ARGUMENT, "%s:%zu: line %zu has the same sha256",
                             path, MAX(a, b), MIN(a, b));
    }
    *out = (struct tokens){grants, count};
    return true;
}

// The time of the search tells only of digests, from which no token can be had.
const struct grant *tokens_find(struct tokens tokens, struct bytes token)
{
    struct grant wanted;
    if (!token.size || !tokens.count || !SHA256(token.data, token.size, wanted.digest))
        return NULL;
    return bsearch(&wanted, tokens.items, tokens.count, sizeof wanted, compare_digests);
}

const char *grant_draw_token(struct grant *grant, struct arena *arena, struct error *err)
{
    uint8_t random[RANDOM_BYTES];
    char hex[2 * RANDOM_BYTES + 1];
    if (RAND_priv_bytes(random, sizeof random) != 1) {
        error_format(err, CODE_UNAVAILABLE, "the system gave no random bytes");
        return NULL;
    }
    bytes_to_hex((struct bytes){random, sizeof random}, hex);
    // The prefix tells a token from a digest, to people and to scanners for leaked secrets.
    const char *token = arena_printf(arena, err, "kiln_%s", hex);
    if (token)
        ASSERT(SHA256((const uint8_t *)token, strlen(token), grant->digest));
    return token;
}

void grant_write(const struct grant *grant, struct writer *writer)
{
    char hex[2 * TOKEN_DIGEST_BYTES + 1];
    bytes_to_hex((struct bytes){grant->digest, sizeof grant->digest}, hex);
    writer_printf(writer, "- sha256: \"%s\"\n  tenant: \"%s\"\n  scopes: ", hex, grant->tenant);
    const char *before = "[";
    for (size_t i = 0; i < COUNT_OF(scope_names); i++) {
        if (grant->scopes & 1U << i) {
            writer_printf(writer, "%s%s", before, scope_names[i]);
            before = ", ";
        }
    }
    writer_printf(writer, "]\n");
    if (grant->name) {
        writer_printf(writer, "  name: ");
        json_write_string(writer, bytes_of(grant->name));
        writer_u8(writer, '\n');
    }
}
