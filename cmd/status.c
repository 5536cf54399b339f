#include "cmd/status.h"

#include "common/bucket/disk_cache.h"

static const struct metric_family used_bytes = {
    "kiln_memory_used_bytes", METRIC_GAUGE, "Memory in use, by share of the ceiling.", {"share"}};
static const struct metric_family limit_bytes = {
    "kiln_memory_limit_bytes", METRIC_GAUGE, "The size of each share of the ceiling.", {"share"}};

static const struct metric_family build_info = {
    "kiln_build_info", METRIC_GAUGE, "Always 1; the label has the version.", {"version"}};
static const struct metric_family ready = {
    .name = "kiln_ready", .kind = METRIC_GAUGE, .help = "Whether /ready answers 200."};
static const struct metric_family cache_lookups = {
    "kiln_cache_lookups_total", METRIC_COUNTER, "Looks into a cache.", {"cache", "result"}};
static const struct metric_family cache_evictions = {
    .name = "kiln_cache_evictions_total",
    .kind = METRIC_COUNTER,
    .help = "Values that the cache in memory dropped for want of room."};

// The port answers only once recovery is over, and no longer once the process is stopping.
static void handle_ready(void *context, struct http_request *request)
{
    const struct status *status = context;
    struct error err;
    struct http_response response = {
        .status = 200, .content_type = "text/plain; charset=utf-8", .body = BYTES("ready\n")};
    if (status->cluster && !cluster_check_ready(status->cluster, &err)) {
        const char *reason =
            arena_printf(request->error_arena, &(struct error){0}, "%s\n", err.message);
        response.status = 503;
        response.body = bytes_of(reason ? reason : "not ready\n");
    }
    http_respond(request, response);
}

static void measure_memory(const struct status *status)
{
    const struct memory *memory = status->memory;
    const struct {
        const char *label;
        const struct budget *budget;
    } shares[] = {{"uploads", &memory->uploads}, {"headers", &memory->headers},
                  {"heads", &memory->heads},     {"queries", &memory->queries},
                  {"cache", &memory->cache},     {"compaction", &memory->compaction}};
    for (size_t i = 0; i < COUNT_OF(shares); i++) {
        metric_set(metrics_get(status->metrics, &used_bytes, &shares[i].label),
                   (int64_t)shares[i].budget->used_bytes);
        metric_set(metrics_get(status->metrics, &limit_bytes, &shares[i].label),
                   (int64_t)shares[i].budget->limit_bytes);
    }
}

static void set_lookups(struct metrics *metrics, const char *cache, struct cache_counts counts)
{
    metric_set(metrics_get(metrics, &cache_lookups, (const char *[]){cache, "hit"}), counts.hits);
    metric_set(metrics_get(metrics, &cache_lookups, (const char *[]){cache, "miss"}),
               counts.misses);
}

static void measure_caches(const struct status *status)
{
    struct cache_counts counts = cache_counts(status->cache);
    set_lookups(status->metrics, "memory", counts);
    metric_set(metrics_get(status->metrics, &cache_evictions, NULL), counts.evictions);
    if (status->storage->cached == status->storage->bucket)
        return;
    disk_cache_counts(status->storage->cached, &counts.hits, &counts.misses);
    set_lookups(status->metrics, "disk", counts);
}

static void handle_metrics(void *context, struct http_request *request)
{
    const struct status *status = context;
    struct error err;
    struct writer page = writer_init(request->arena, &err);
    struct http_response response = {.status = 200,
                                     .content_type = "text/plain; version=0.0.4; charset=utf-8"};
    metric_set(metrics_get(status->metrics, &build_info, &status->version), 1);
    metric_set(metrics_get(status->metrics, &ready, NULL),
               !status->cluster || cluster_check_ready(status->cluster, &(struct error){0}));
    measure_memory(status);
    measure_caches(status);
    if (status->ingester)
        ingester_measure(status->ingester);
    if (status->cluster)
        cluster_measure(status->cluster);
    metrics_write(status->metrics, &page);
    if (status->watcher)
        watcher_write_metrics(status->watcher, &page);
    if (writer_finish(&page, &response.body))
        http_respond(request, response);
    else
        http_respond_error(request, 0, &err);
}

bool status_serve(struct status *status, struct http_server *server, struct error *err)
{
    // As write tasks, which are short: a probe must not wait behind long queries.
    struct http_route route = {.method = "GET",
                               .path = "/ready",
                               .access = ACCESS_OPEN,
                               .task_class = TASK_WRITE,
                               .budget = &status->memory->admin,
                               .max_body_bytes = KIB,
                               .handle = handle_ready,
                               .context = status};
    if (!http_server_route(server, &route, err))
        return false;
    route.path = "/metrics";
    route.access = ACCESS_METRICS;
    route.handle = handle_metrics;
    return http_server_route(server, &route, err);
}
