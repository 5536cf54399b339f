#include "cmd/status.h"

static const struct metric_family used_bytes = {
    "kiln_memory_used_bytes", METRIC_GAUGE, "Memory in use, by share of the ceiling.", {"share"}};
static const struct metric_family limit_bytes = {
    "kiln_memory_limit_bytes", METRIC_GAUGE, "The size of each share of the ceiling.", {"share"}};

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

static void handle_metrics(void *context, struct http_request *request)
{
    const struct status *status = context;
    struct error err;
    struct writer page = writer_init(request->arena, &err);
    struct http_response response = {.status = 200,
                                     .content_type = "text/plain; version=0.0.4; charset=utf-8"};
    measure_memory(status);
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
