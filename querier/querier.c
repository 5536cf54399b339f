#include "querier/querier.h"

#include "common/gzip/gzip.h"
#include "common/rpc/rpc.h"
#include "querier/api/routes.h"
#include "querier/insight/methods.h"
#include "querier/render/message.h"
#include "querier/watch/findings.h"
#include "querier/watch/rules.h"

#define USUAL_MAX_REQUEST_BYTES (4 * MIB)

struct querier {
    struct querier_options options;
    struct arena arena; // Holds the querier itself, and its bindings.
};

// What the server hands back with a request.
struct binding {
    const struct querier_options *options;
    const struct route *route;
};

static const struct route *const route_lists[] = {
    listing_routes, merge_routes, timeline_routes, legacy_routes,  status_routes, settings_routes,
    adhoc_routes,   admin_routes, insight_routes,  finding_routes, rule_routes,
};

static const struct metric_family query_duration = {
    .name = "kiln_query_duration_seconds",
    .kind = METRIC_HISTOGRAM,
    .help = "Time taken to work out the answer to a read request.",
    .labels = {"route", "code"},
};

static bool begin(const struct binding *binding, const struct http_request *http,
                  struct deadline deadline, struct request *out, struct error *err)
{
    const struct querier_options *options = binding->options;
    // Time in the queue counts, or a backlog of slow queries would take a timeout each to clear.
    struct deadline own = http_deadline(http, options->query_timeout_ns);
    if (own.clock && (!deadline.clock || own.steady_ns < deadline.steady_ns))
        deadline = own;
    *out = (struct request){.http = http,
                            .arena = http->arena,
                            .deadline = deadline,
                            .engine = options->engine,
                            .bucket = options->bucket,
                            .clock = options->clock,
                            .allows_admin = options->admin_enabled,
                            .version_idle_ns = options->version_idle_ns,
                            .version = options->version};
    // The client may have left while the request was queued.
    return deadline_check(deadline, err) &&
           (binding->route->needs_no_tenant ||
            request_identify(out, options->multitenancy_enabled, options->overrides, err));
}

static void end(const struct binding *binding, int64_t start_ns, bool ok, struct error *err)
{
    const struct querier_options *options = binding->options;
    const char *labels[] = {binding->route->path, error_code_name(ok ? CODE_OK : err->code)};
    metric_observe(metrics_get(options->metrics, &query_duration, labels),
                   clock_steady_ns(options->clock) - start_ns);
    if (!ok && (err->code == CODE_DEADLINE_EXCEEDED || err->code == CODE_CANCELED))
        error_prefix(err, "the query did not finish; narrow its time range or its selector");
}

static void handle_call(void *context, struct rpc_call *call)
{
    const struct binding *binding = context;
    int64_t start_ns = clock_steady_ns(binding->options->clock);
    struct error err;
    struct request request;
    ProtobufCMessage *response =
        message_new(call->http->arena, binding->route->response_type, &err);
    bool ok = response && begin(binding, call->http, call->deadline, &request, &err) &&
              binding->route->call(&request, call->request, response, &err);
    end(binding, start_ns, ok, &err);
    if (ok)
        rpc_reply(call, response);
    else
        rpc_fail(call, &err);
}

static void handle_get(void *context, struct http_request *http)
{
    // The last is sent only with a body that was compressed here.
    static const struct http_header headers[] = {
        {"x-content-type-options", BYTES_INIT("nosniff")},
        {"vary", BYTES_INIT("Accept-Encoding")},
        {"content-encoding", BYTES_INIT("gzip")},
    };
    const struct binding *binding = context;
    int64_t start_ns = clock_steady_ns(binding->options->clock);
    struct error err;
    struct request request;
    struct http_response response = {.status = 200, .headers = headers};
    bool ok = begin(binding, http, http->deadline, &request, &err) &&
              binding->route->get(&request, &response, &err);
    end(binding, start_ns, ok, &err);
    if (!ok) {
        http_respond_error(http, 0, &err);
        return;
    }
    bool compressed =
        !gzip_has_magic(response.body) && http_compress(http, "accept-encoding", &response.body);
    response.header_count = COUNT_OF(headers) - !compressed;
    http_respond(http, response);
}

static bool serve_route(struct querier *querier, struct http_server *server,
                        const struct route *route, struct error *err)
{
    struct binding *binding = ARENA_NEW(&querier->arena, struct binding, err);
    if (!binding)
        return false;
    *binding = (struct binding){.options = &querier->options, .route = route};
    if (route->get) {
        struct http_route page = {.method = "GET",
                                  .path = route->path,
                                  .access = route->access,
                                  .task_class = TASK_READ,
                                  .budget = querier->options.budget,
                                  .handle = handle_get,
                                  .context = binding};
        return http_server_route(server, &page, err);
    }
    struct rpc_method method = {.path = route->path,
                                .request_type = route->request_type,
                                .access = route->access,
                                .task_class = TASK_READ,
                                .budget = querier->options.budget,
                                .max_request_bytes =
                                    MAX(route->max_request_bytes, USUAL_MAX_REQUEST_BYTES),
                                .refuses_unknown_fields = route->refuses_unknown_fields,
                                .handle = handle_call,
                                .context = binding};
    return rpc_serve(server, &method, err);
}

bool querier_create(const struct querier_options *options, struct querier **out, struct error *err)
{
    struct arena arena = arena_init(NULL);
    *out = ARENA_NEW(&arena, struct querier, err);
    if (!*out)
        return false;
    **out = (struct querier){.options = *options, .arena = arena};
    return true;
}

bool querier_serve(struct querier *querier, struct http_server *server, struct error *err)
{
    for (size_t i = 0; i < COUNT_OF(route_lists); i++) {
        for (const struct route *route = route_lists[i]; route->path; route++) {
            if (!serve_route(querier, server, route, err))
                return false;
        }
    }
    return true;
}

void querier_destroy(struct querier *querier)
{
    if (querier)
        arena_release(&querier->arena);
}
