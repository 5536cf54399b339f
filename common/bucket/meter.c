// Calls go straight to the operations behind: bucket.c has checked them, and will name the key.
#include "common/bucket/meter.h"

static const struct metric_family requests_total = {"kiln_bucket_requests_total",
                                                    METRIC_COUNTER,
                                                    "Calls to the bucket; for a read, its ranges.",
                                                    {"operation", "result"}};
static const struct metric_family bytes_total = {"kiln_bucket_bytes_total",
                                                 METRIC_COUNTER,
                                                 "Bytes read from the bucket or written to it.",
                                                 {"direction"}};
static const struct metric_family durations = {
    "kiln_bucket_request_duration_seconds",
    METRIC_HISTOGRAM,
    "Time of a call to the bucket; of a write, its last step.",
    {"operation"}};

struct meter {
    struct bucket bucket;
    struct bucket *behind;
    struct clock *clock;
    struct metrics *metrics;
    struct metric *read_bytes;
    struct metric *written_bytes;
};

struct metered_writer {
    struct bucket_writer writer;
    struct bucket_writer *behind;
};

static struct meter *as_meter(struct bucket *bucket)
{
    return CONTAINER_OF(bucket, struct meter, bucket);
}

static struct bucket_writer *writer_behind(struct bucket_writer *writer)
{
    return CONTAINER_OF(writer, struct metered_writer, writer)->behind;
}

static bool counted(const struct meter *meter, const char *operation, int64_t start_ns,
                    size_t count, bool ok, const struct error *err)
{
    const char *labels[] = {operation, error_code_name(ok ? CODE_OK : err->code)};
    metric_add(metrics_get(meter->metrics, &requests_total, labels), (int64_t)count);
    metric_observe(metrics_get(meter->metrics, &durations, labels),
                   clock_steady_ns(meter->clock) - start_ns);
    return ok;
}

// A write is counted where it ends: at its commit, or at a failure before.
static bool begin(struct bucket *bucket, const char *key, struct deadline deadline,
                  struct bucket_writer **out, struct error *err)
{
    struct meter *meter = as_meter(bucket);
    int64_t start_ns = clock_steady_ns(meter->clock);
    struct metered_writer *writer = malloc(sizeof *writer);
    if (!writer)
        return error_set(err, CODE_UNAVAILABLE, "no memory for a writer");
    if (!meter->behind->ops->begin(meter->behind, key, deadline, &writer->behind, err)) {
        free(writer);
        return counted(meter, "write", start_ns, 1, false, err);
    }
    *writer->behind = (struct bucket_writer){.bucket = meter->behind, .deadline = deadline};
    memcpy(writer->behind->key, key, strlen(key) + 1);
    *out = &writer->writer;
    return true;
}

static bool append(struct bucket_writer *writer, struct bytes data, struct error *err)
{
    struct meter *meter = as_meter(writer->bucket);
    int64_t start_ns = clock_steady_ns(meter->clock);
    if (!meter->behind->ops->append(writer_behind(writer), data, err))
        return counted(meter, "write", start_ns, 1, false, err);
    metric_add(meter->written_bytes, (int64_t)data.size);
    return true;
}

static bool commit(struct bucket_writer *writer, struct error *err)
{
    struct meter *meter = as_meter(writer->bucket);
    int64_t start_ns = clock_steady_ns(meter->clock);
    return counted(meter, "write", start_ns, 1,
                   meter->behind->ops->commit(writer_behind(writer), err), err);
}

static void writer_destroy(struct bucket_writer *writer)
{
    struct metered_writer *self = CONTAINER_OF(writer, struct metered_writer, writer);
    self->behind->ended = writer->ended;
    bucket_writer_destroy(&self->behind);
    free(self);
}

static bool read_ranges(struct bucket *bucket, const char *key, const struct bucket_range *ranges,
                        size_t count, struct deadline deadline, struct error *err)
{
    struct meter *meter = as_meter(bucket);
    int64_t start_ns = clock_steady_ns(meter->clock);
    bool ok = meter->behind->ops->read(meter->behind, key, ranges, count, deadline, err);
    for (size_t i = 0; ok && i < count; i++)
        metric_add(meter->read_bytes, (int64_t)ranges[i].size);
    return counted(meter, "read", start_ns, MAX(count, 1), ok, err);
}

static bool get(struct bucket *bucket, const char *key, struct deadline deadline,
                struct arena *arena, struct bytes *out, struct error *err)
{
    struct meter *meter = as_meter(bucket);
    int64_t start_ns = clock_steady_ns(meter->clock);
    bool ok = meter->behind->ops->get(meter->behind, key, deadline, arena, out, err);
    metric_add(meter->read_bytes, ok ? (int64_t)out->size : 0);
    return counted(meter, "get", start_ns, 1, ok, err);
}

static bool list(struct bucket *bucket, const char *prefix, struct deadline deadline,
                 struct arena *arena, struct bucket_objects *out, struct error *err)
{
    struct meter *meter = as_meter(bucket);
    int64_t start_ns = clock_steady_ns(meter->clock);
    return counted(meter, "list", start_ns, 1,
                   meter->behind->ops->list(meter->behind, prefix, deadline, arena, out, err), err);
}

static bool remove_object(struct bucket *bucket, const char *key, struct deadline deadline,
                          struct error *err)
{
    struct meter *meter = as_meter(bucket);
    int64_t start_ns = clock_steady_ns(meter->clock);
    return counted(meter, "delete", start_ns, 1,
                   meter->behind->ops->remove(meter->behind, key, deadline, err), err);
}

static bool sweep(struct bucket *bucket, int64_t begun_before_ns, struct deadline deadline,
                  struct error *err)
{
    struct meter *meter = as_meter(bucket);
    int64_t start_ns = clock_steady_ns(meter->clock);
    struct bucket *behind = meter->behind;
    return !behind->ops->sweep ||
           counted(meter, "sweep", start_ns, 1,
                   behind->ops->sweep(behind, begun_before_ns, deadline, err), err);
}

bool metered_bucket_create(struct bucket *behind, struct clock *clock, struct metrics *metrics,
                           struct arena *arena, struct bucket **out, struct error *err)
{
    static const struct bucket_ops ops = {.begin = begin,
                                          .append = append,
                                          .commit = commit,
                                          .writer_destroy = writer_destroy,
                                          .read = read_ranges,
                                          .get = get,
                                          .list = list,
                                          .remove = remove_object,
                                          .sweep = sweep};
    struct meter *meter = ARENA_NEW(arena, struct meter, err);
    if (!meter)
        return false;
    *meter = (struct meter){{&ops},
                            behind,
                            clock,
                            metrics,
                            metrics_get(metrics, &bytes_total, (const char *[]){"read"}),
                            metrics_get(metrics, &bytes_total, (const char *[]){"written"})};
    *out = &meter->bucket;
    return true;
}
