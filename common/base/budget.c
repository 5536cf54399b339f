#include "common/base/budget.h"

// Leaves `spare` bytes free. The two together are at most the limit.
static bool try_take(struct budget *budget, size_t size, size_t spare)
{
    size_t used = atomic_load(&budget->used_bytes);
    do {
        if (used > budget->limit_bytes - size - spare)
            return false;
    } while (!atomic_compare_exchange_weak(&budget->used_bytes, &used, used + size));
    return true;
}

// Takes from a budget that has many users.
static bool try_take_common(struct budget *budget, size_t size)
{
    if (!try_take(budget, size, 0))
        return false;
    if (!budget->is_part || try_take(budget->shared, size, budget->used_bytes / BUDGET_PART_RATIO))
        return true;
    atomic_fetch_sub(&budget->used_bytes, size);
    return false;
}

bool budget_take(struct budget *budget, size_t size, size_t held, struct error *err)
{
    if (!budget)
        return true;
    size_t limit = budget->limit_bytes;
    bool has_one_user = budget->shared && !budget->is_part;
    if (size > limit || held > limit - size || (has_one_user && !try_take(budget, size, 0)))
        return error_set(err, CODE_RESOURCE_EXHAUSTED,
                         "needs more than the %zu MiB that -memory-limit leaves for %s",
                         limit / MIB, budget->name);
    if (try_take_common(has_one_user ? budget->shared : budget, size))
        return true;
    if (has_one_user)
        atomic_fetch_sub(&budget->used_bytes, size);
    return error_set(err, CODE_UNAVAILABLE,
                     "the %zu MiB that -memory-limit leaves for %s are in use; try again",
                     limit / MIB, budget->name);
}

void budget_overdraw(struct budget *budget, size_t size)
{
    for (; budget; budget = budget->shared)
        atomic_fetch_add(&budget->used_bytes, size);
}

void budget_return(struct budget *budget, size_t size)
{
    for (; budget; budget = budget->shared)
        atomic_fetch_sub(&budget->used_bytes, size);
}
