#include "common/metrics/metrics.h"

#include "common/base/clock.h"
#include "common/base/hash_index.h"
#include "common/base/lock.h"
#include "common/metrics/process.h"

#include <inttypes.h>
#include <stdio.h>

static const int64_t bucket_bounds_ms[] = {1,   2,    5,    10,   25,    50,    100,  250,
                                           500, 1000, 2500, 5000, 10000, 30000, 60000};
#define BUCKET_COUNT (COUNT_OF(bucket_bounds_ms) + 1) // The last has no bound.

// A metric's label values; empty past its family's last label.
struct key {
    struct bytes values[METRIC_MAX_LABELS];
};

struct metric {
    struct key key;
    _Atomic int64_t value;    // For a histogram, the sum.
    _Atomic int64_t *buckets; // For a histogram only. Not cumulative.
};

struct family {
    const struct metric_family *declared;
    size_t label_count;
    VECTOR(struct metric *) members;
    struct hash_index index;
};

struct metrics {
    int64_t start_ns;

    pthread_mutex_t mutex;
    struct arena arena;
    VECTOR(struct family) families;
};

bool metrics_create(struct metrics **out, struct error *err)
{
    struct metrics *metrics = malloc(sizeof *metrics);
    if (!metrics)
        return error_set(err, CODE_UNAVAILABLE, "no memory for metrics");
    *metrics = (struct metrics){.start_ns = clock_now_ns(clock_system()),
                                .mutex = PTHREAD_MUTEX_INITIALIZER,
                                .arena = arena_init(NULL)};
    *out = metrics;
    return true;
}

void metrics_destroy(struct metrics *metrics)
{
    if (!metrics)
        return;
    arena_release(&metrics->arena);
    free(metrics);
}

static struct family *family_locked(struct metrics *metrics, const struct metric_family *declared,
                                    struct error *err)
{
    for (size_t i = 0; i < metrics->families.count; i++) {
        if (metrics->families.items[i].declared == declared)
            return &metrics->families.items[i];
    }
    struct family family = {.declared = declared};
    while (family.label_count < METRIC_MAX_LABELS && declared->labels[family.label_count])
        family.label_count++;
    if (!VECTOR_PUSH(&metrics->arena, &metrics->families, family, err))
        return NULL;
    return &metrics->families.items[metrics->families.count - 1];
}

static struct key key_of(const struct metric_family *family, const char *const *values)
{
    struct key key = {0};
    for (size_t i = 0; i < METRIC_MAX_LABELS && family->labels[i]; i++)
        key.values[i] = bytes_of(values[i]);
    return key;
}

static uint64_t hash_key(const struct key *key)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < METRIC_MAX_LABELS; i++)
        hash = hash64(key->values[i], hash);
    return hash;
}

static struct metric *find_member(const struct family *family, const struct key *key)
{
    struct hash_probe probe = hash_index_probe(&family->index, hash_key(key));
    for (uint32_t id; hash_probe_next(&probe, &id);) {
        struct metric *metric = family->members.items[id];
        size_t same = 0;
        while (same < METRIC_MAX_LABELS && bytes_equal(metric->key.values[same], key->values[same]))
            same++;
        if (same == METRIC_MAX_LABELS)
            return metric;
    }
    return NULL;
}

// Prometheus refuses a whole page for one value that is not UTF-8.
static bool admits(const struct family *family, const struct key *key)
{
    for (size_t i = 0; i < METRIC_MAX_LABELS; i++) {
        if (!bytes_is_utf8(key->values[i]))
            return false;
    }
    return family->members.count < METRIC_MAX_MEMBERS;
}

static struct metric *add_member(struct family *family, const struct key *key, struct arena *arena,
                                 struct error *err)
{
    struct metric *metric = ARENA_NEW(arena, struct metric, err);
    if (!metric)
        return NULL;
    for (size_t i = 0; i < METRIC_MAX_LABELS; i++) {
        if (!arena_copy(arena, key->values[i], &metric->key.values[i], err))
            return NULL;
    }
    if (family->declared->kind == METRIC_HISTOGRAM) {
        metric->buckets = ARENA_ZEROED(arena, _Atomic int64_t, BUCKET_COUNT, err);
        if (!metric->buckets)
            return NULL;
    }
    if (!hash_index_reserve(&family->index, arena, 1, err) ||
        !VECTOR_PUSH(arena, &family->members, metric, err))
        return NULL;
    hash_index_put(&family->index, hash_key(key), family->members.count - 1);
    return metric;
}

struct metric *metrics_get(struct metrics *metrics, const struct metric_family *family,
                           const char *const *values)
{
    static const char *const other[METRIC_MAX_LABELS] = {"other", "other", "other"};
    if (!metrics)
        return NULL;
    struct key key = key_of(family, values);
    LOCK_SCOPE(&metrics->mutex);
    struct error ignored;
    struct family *known = family_locked(metrics, family, &ignored);
    if (!known)
        return NULL;
    struct metric *metric = find_member(known, &key);
    if (!metric && !admits(known, &key)) {
        key = key_of(family, other);
        metric = find_member(known, &key);
    }
    return metric ? metric : add_member(known, &key, &metrics->arena, &ignored);
}

void metric_add(struct metric *metric, int64_t amount)
{
    if (metric)
        atomic_fetch_add_explicit(&metric->value, amount, memory_order_relaxed);
}

void metric_set(struct metric *metric, int64_t value)
{
    if (metric)
        atomic_store_explicit(&metric->value, value, memory_order_relaxed);
}

void metric_observe(struct metric *metric, int64_t duration_ns)
{
    if (!metric)
        return;
    size_t bucket = 0;
    while (bucket < BUCKET_COUNT - 1 && duration_ns > bucket_bounds_ms[bucket] * NS_PER_MS)
        bucket++;
    atomic_fetch_add_explicit(&metric->buckets[bucket], 1, memory_order_relaxed);
    metric_add(metric, duration_ns);
}

void metrics_write_label(struct writer *writer, size_t position, struct bytes name,
                         struct bytes value)
{
    writer_u8(writer, position ? ',' : '{');
    writer_bytes(writer, name);
    writer_bytes(writer, BYTES("=\""));
    for (size_t i = 0; i < value.size; i++) {
        if (strchr("\\\"\n", value.data[i]))
            writer_u8(writer, '\\');
        writer_u8(writer, value.data[i] == '\n' ? 'n' : value.data[i]);
    }
    writer_u8(writer, '"');
}

// Writes a line up to its value. `bound` is NULL but for a histogram's bucket.
static void write_series(struct writer *writer, const struct family *family,
                         const struct metric *metric, const char *suffix, const char *bound)
{
    writer_printf(writer, "%s%s", family->declared->name, suffix);
    for (size_t i = 0; i < family->label_count; i++)
        metrics_write_label(writer, i, bytes_of(family->declared->labels[i]),
                            metric->key.values[i]);
    if (bound)
        metrics_write_label(writer, family->label_count, BYTES("le"), bytes_of(bound));
    writer_bytes(writer, bound || family->label_count ? BYTES("} ") : BYTES(" "));
}

static void write_histogram(struct writer *writer, const struct family *family,
                            const struct metric *metric)
{
    int64_t count = 0;
    for (size_t i = 0; i < BUCKET_COUNT; i++) {
        char bound[16] = "+Inf";
        if (i < BUCKET_COUNT - 1)
            snprintf(bound, sizeof bound, "%g", (double)bucket_bounds_ms[i] / 1000);
        count += atomic_load(&metric->buckets[i]);
        write_series(writer, family, metric, "_bucket", bound);
        writer_printf(writer, "%" PRId64 "\n", count);
    }
    write_series(writer, family, metric, "_sum", NULL);
    writer_printf(writer, "%.15g\n", (double)atomic_load(&metric->value) / NS_PER_SECOND);
    write_series(writer, family, metric, "_count", NULL);
    writer_printf(writer, "%" PRId64 "\n", count);
}

static void write_family(struct writer *writer, const struct family *family)
{
    static const char *const kinds[] = {
        [METRIC_COUNTER] = "counter", [METRIC_GAUGE] = "gauge", [METRIC_HISTOGRAM] = "histogram"};
    const struct metric_family *declared = family->declared;
    writer_printf(writer, "# HELP %s %s\n# TYPE %s %s\n", declared->name, declared->help,
                  declared->name, kinds[declared->kind]);
    for (size_t i = 0; i < family->members.count; i++) {
        const struct metric *metric = family->members.items[i];
        if (declared->kind == METRIC_HISTOGRAM) {
            write_histogram(writer, family, metric);
            continue;
        }
        write_series(writer, family, metric, "", NULL);
        writer_printf(writer, "%" PRId64 "\n", atomic_load(&metric->value));
    }
}

void metrics_write(struct metrics *metrics, struct writer *writer)
{
    if (!metrics)
        return;
    process_write_metrics(metrics->start_ns, writer);
    LOCK_SCOPE(&metrics->mutex);
    for (size_t i = 0; i < metrics->families.count; i++)
        write_family(writer, &metrics->families.items[i]);
}
