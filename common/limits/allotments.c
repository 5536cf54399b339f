#include "common/limits/allotments.h"

#include "common/base/hash.h"
#include "common/base/lock.h"

#include <stdlib.h>

struct allotment {
    struct allotments *owner;
    LIST_ENTRY(allotment) link;
    size_t holder_count;
    struct budget budget;
    char tenant[];
};

static void let_go(void *subject)
{
    struct allotment *allotment = subject;
    LOCK_SCOPE(&allotment->owner->mutex);
    if (--allotment->holder_count)
        return;
    ASSERT(!allotment->budget.used_bytes);
    LIST_REMOVE(allotment, link);
    free(allotment);
}

static struct allotment *hold(struct allotments *allotments, const char *tenant)
{
    size_t list = hash64(bytes_of(tenant), hash_table_seed) % ALLOTMENT_LISTS;
    LOCK_SCOPE(&allotments->mutex);
    struct allotment *allotment = LIST_FIRST(&allotments->lists[list]);
    while (allotment && strcmp(allotment->tenant, tenant) != 0)
        allotment = LIST_NEXT(allotment, link);
    if (!allotment) {
        size_t size = strlen(tenant) + 1;
        allotment = malloc(sizeof *allotment + size);
        if (!allotment)
            return NULL;
        *allotment =
            (struct allotment){.owner = allotments, .budget = budget_part(allotments->share)};
        memcpy(allotment->tenant, tenant, size);
        LIST_INSERT_HEAD(&allotments->lists[list], allotment, link);
    }
    allotment->holder_count++;
    return allotment;
}

bool allotments_get(struct allotments *allotments, const char *tenant, struct arena *holder,
                    struct budget **out, struct error *err)
{
    *out = allotments->share;
    if (!allotments->has_tenants)
        return true;
    struct allotment *allotment = hold(allotments, tenant);
    if (!allotment)
        return error_set(err, CODE_UNAVAILABLE, "no memory for a tenant's budget");
    if (!arena_defer(holder, let_go, allotment, err))
        return false;
    *out = &allotment->budget;
    return true;
}
