#include "common/model/tenant.h"

#include "common/base/vector.h"

#include <ctype.h>

bool tenant_check(struct bytes id, struct error *err)
{
    if (!id.size)
        return error_set(err, CODE_UNAUTHENTICATED,
                         "no org id: multi-tenancy is on, so X-Scope-OrgID must name a tenant");
    if (id.size > TENANT_MAX_BYTES)
        return error_set(err, CODE_UNAUTHENTICATED, "tenant ID '%.*s' is longer than %d bytes",
                         BYTES_ARG(id), TENANT_MAX_BYTES);
    if (bytes_equal(id, BYTES(".")) || bytes_equal(id, BYTES("..")))
        return error_set(err, CODE_UNAUTHENTICATED, "tenant ID '%.*s' is not allowed",
                         BYTES_ARG(id));
    for (size_t i = 0; i < id.size; i++) {
        if (!isalnum(id.data[i]) && (!id.data[i] || !strchr("!-_.*'()", id.data[i])))
            return error_set(err, CODE_UNAUTHENTICATED,
                             "tenant ID '%.*s' may hold only letters, digits and !-_.*'()",
                             BYTES_ARG(id));
    }
    return true;
}

static int compare_ids(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

bool tenants_parse(bool multitenancy_enabled, struct bytes header, struct arena *arena,
                   struct tenants *out, struct error *err)
{
    static const char *const anonymous = TENANT_DEFAULT;
    if (!multitenancy_enabled) {
        *out = (struct tenants){&anonymous, 1};
        return true;
    }
    size_t count = 1;
    for (size_t i = 0; i < header.size; i++)
        count += header.data[i] == '|';
    const char **ids = ARENA_ARRAY(arena, const char *, count, err);
    if (!ids)
        return false;
    for (size_t i = 0; i < count; i++) {
        struct bytes id = bytes_take_until(&header, '|');
        ids[i] = tenant_check(id, err) ? arena_string(arena, id, err) : NULL;
        if (!ids[i])
            return false;
    }
    SORT(ids, count, compare_ids);
    size_t distinct = 1;
    for (size_t i = 1; i < count; i++) {
        if (strcmp(ids[i], ids[distinct - 1]) != 0)
            ids[distinct++] = ids[i];
    }
    *out = (struct tenants){ids, distinct};
    return true;
}

bool tenant_parse(bool multitenancy_enabled, struct bytes header, struct arena *arena,
                  const char **out, struct error *err)
{
    struct tenants tenants;
    if (!tenants_parse(multitenancy_enabled, header, arena, &tenants, err))
        return false;
    if (tenants.count > 1)
        return error_set(err, CODE_UNAUTHENTICATED,
                         "X-Scope-OrgID '%.*s' names %zu tenants, and this call takes one",
                         BYTES_ARG(header), tenants.count);
    *out = tenants.items[0];
    return true;
}
