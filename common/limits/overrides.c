// Each tenant's limits, which a reload may replace at any time.
#include "common/base/lock.h"
#include "common/limits/limits.h"

// One reading of the tenants' limits. Requests hold on to it while a reload brings in the next.
struct snapshot {
    atomic_size_t reference_count;
    struct arena arena;                  // Holds this struct too.
    const struct tenant_limits *tenants; // Sorted by tenant.
    size_t count;
};

struct overrides {
    struct limits defaults;
    pthread_mutex_t mutex;
    struct snapshot *current; // May be NULL.
};

static void snapshot_unref(void *subject)
{
    struct snapshot *snapshot = subject;
    if (snapshot && atomic_fetch_sub(&snapshot->reference_count, 1) == 1)
        arena_release(&snapshot->arena);
}

static struct snapshot *current_ref(struct overrides *overrides)
{
    LOCK_SCOPE(&overrides->mutex);
    if (overrides->current)
        atomic_fetch_add(&overrides->current->reference_count, 1);
    return overrides->current;
}

static struct snapshot *current_exchange(struct overrides *overrides, struct snapshot *next)
{
    LOCK_SCOPE(&overrides->mutex);
    struct snapshot *previous = overrides->current;
    overrides->current = next;
    return previous;
}

static int compare_tenants(const void *a, const void *b)
{
    return strcmp(((const struct tenant_limits *)a)->tenant,
                  ((const struct tenant_limits *)b)->tenant);
}

bool overrides_create(const struct limits *defaults, struct overrides **out, struct error *err)
{
    struct overrides *overrides = malloc(sizeof *overrides);
    if (!overrides)
        return error_set(err, CODE_UNAVAILABLE, "no memory for the tenants' limits");
    *overrides = (struct overrides){.defaults = *defaults, .mutex = PTHREAD_MUTEX_INITIALIZER};
    *out = overrides;
    return true;
}

void overrides_destroy(struct overrides *overrides)
{
    if (!overrides)
        return;
    snapshot_unref(overrides->current);
    free(overrides);
}

bool overrides_get(struct overrides *overrides, const char *tenant, struct arena *arena,
                   const struct limits **out, struct error *err)
{
    struct snapshot *snapshot = current_ref(overrides);
    const struct tenant_limits *found = NULL;
    if (snapshot && snapshot->count)
        found = bsearch(&(struct tenant_limits){.tenant = tenant}, snapshot->tenants,
                        snapshot->count, sizeof *found, compare_tenants);
    if (!found) {
        snapshot_unref(snapshot);
        *out = &overrides->defaults;
        return true;
    }
    *out = &found->limits;
    return arena_defer(arena, snapshot_unref, snapshot, err);
}

bool overrides_list(struct overrides *overrides, struct arena *arena,
                    const struct tenant_limits **out, size_t *count, struct error *err)
{
    struct snapshot *snapshot = current_ref(overrides);
    *out = snapshot ? snapshot->tenants : NULL;
    *count = snapshot ? snapshot->count : 0;
    return arena_defer(arena, snapshot_unref, snapshot, err);
}

bool overrides_replace(struct overrides *overrides, struct tenant_limits *tenants, size_t count,
                       struct arena *arena, struct error *err)
{
    struct snapshot *next = ARENA_NEW(arena, struct snapshot, err);
    if (!next)
        return false;
    SORT(tenants, count, compare_tenants);
    *next = (struct snapshot){
        .reference_count = 1, .arena = *arena, .tenants = tenants, .count = count};
    *arena = arena_init(arena->budget);
    snapshot_unref(current_exchange(overrides, next));
    return true;
}
