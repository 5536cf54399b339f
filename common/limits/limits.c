#include "common/limits/limits.h"

#include "common/base/clock.h"
#include "common/base/lock.h"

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

int64_t limits_longest_retention_ns(const struct limits *limits)
{
    int64_t longest_ns = limits->retention_period_ns;
    for (size_t i = 0; longest_ns && i < limits->retention_rules.count; i++) {
        int64_t period_ns = limits->retention_rules.items[i].period_ns;
        longest_ns = period_ns ? MAX(longest_ns, period_ns) : 0;
    }
    return longest_ns;
}

struct limits limits_default(void)
{
    return (struct limits){
        // Twice the largest profile, so that setting a rate alone refuses none for its size.
        .ingestion_burst_size_bytes = 128 * MIB,
        .ingestion_body_limit_bytes = 256 * MIB,
        .max_profile_size_bytes = 64 * MIB,
        .max_profile_stacktrace_samples = 1000000,
        .max_profile_stacktrace_sample_labels = 100,
        .max_profile_stacktrace_depth = 1000,
        .max_profile_symbol_value_length = 65535,
        // Room for the labels of a Kubernetes pod and all those of a sample.
        .max_label_names_per_series = 256,
        .max_label_name_length = 1024,
        .max_label_value_length = 2048,
        .disable_label_sanitization = true,
        .reject_newer_than_ns = 10 * NS_PER_MINUTE,
        .max_flamegraph_nodes_default = 8192,
        .max_flamegraph_nodes_max = 1 << 20,
        .retention_period_ns = 31 * NS_PER_DAY,
    };
}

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
