#include "distributor/gate.h"

#include "common/model/tenant.h"
#include "distributor/routes.h"

#define BODY_LIMIT_FLAG "-distributor.ingestion-body-limit-mb"

// Empty if the request names no valid tenant. No tenant has that ID, so it gets the default limits.
static const char *tenant_of(const struct distributor *distributor,
                             const struct http_request *request, struct arena *arena)
{
    const char *tenant;
    struct error ignored;
    return tenant_parse(distributor->options.multitenancy_enabled,
                        http_header(request, TENANT_HEADER), arena, &tenant, &ignored)
               ? tenant
               : "";
}

static size_t body_limit(const void *context, const struct http_request *request)
{
    const struct distributor *distributor = context;
    CLEANUP(arena_release) struct arena scratch = arena_init(NULL);
    const struct limits *limits;
    struct error ignored;
    // With no memory to look, the route's budget is limit enough until batch_begin looks again.
    if (!overrides_get(distributor->options.overrides, tenant_of(distributor, request, &scratch),
                       &scratch, &limits, &ignored))
        return PTRDIFF_MAX;
    return MIN(limit_or_none(limits->ingestion_body_limit_bytes), PTRDIFF_MAX);
}

static bool allot(void *context, const struct http_request *request, struct arena *holder,
                  struct budget **out, struct error *err)
{
    struct distributor *distributor = context;
    return allotments_get(&distributor->allotments, tenant_of(distributor, request, holder), holder,
                          out, err);
}

bool gate_serve(struct distributor *distributor, struct http_server *server,
                const struct http_route *routes, struct error *err)
{
    for (; routes->path; routes++) {
        struct http_route route = *routes;
        route.method = "POST";
        route.access = ACCESS_WRITE;
        route.task_class = TASK_WRITE;
        route.budget = distributor->options.budget;
        route.allot = allot;
        route.body_limit = body_limit;
        route.body_limit_flag = BODY_LIMIT_FLAG;
        route.context = distributor;
        if (!http_server_route(server, &route, err))
            return false;
    }
    return true;
}

static void count(const struct distributor *distributor, const struct http_request *request,
                  enum discard_reason reason, size_t size)
{
    const char *tenant = tenant_of(distributor, request, request->error_arena);
    if (*tenant)
        discard_count(distributor->options.metrics, tenant, reason, size);
}

void gate_count_refusal(const struct distributor *distributor, const struct http_request *request,
                        int status)
{
    // The body was not read, so what it claims is all that is known of its size.
    int64_t size;
    if (!bytes_to_int64(http_header(request, "content-length"), &size))
        size = 0;
    if (status == STATUS_TOO_LARGE)
        count(distributor, request, DISCARD_BODY_SIZE, MIN((size_t)size, UINT32_MAX));
}

struct rpc_call *gate_read_call(const struct distributor *distributor,
                                const ProtobufCMessageDescriptor *type,
                                struct http_request *request)
{
    size_t max_bytes = body_limit(distributor, request);
    struct error err;
    struct rpc_call *call = rpc_read(type, max_bytes, request, &err);
    if (call)
        return call;
    if (err.code == CODE_OUT_OF_RANGE) {
        count(distributor, request, DISCARD_BODY_SIZE, request->body.size);
        error_format(&err, CODE_INVALID_ARGUMENT,
                     "unpacked, the body is over the limit of %zu bytes, which " BODY_LIMIT_FLAG
                     " sets",
                     max_bytes);
    } else if (err.code == CODE_RESOURCE_EXHAUSTED) {
        // Clients retry this code, but the budget would never hold the message.
        count(distributor, request, DISCARD_PROFILE_SIZE, request->body.size);
        err.code = CODE_INVALID_ARGUMENT;
    } else if (err.code == CODE_INVALID_ARGUMENT) {
        count(distributor, request, DISCARD_MALFORMED_PROFILE, request->body.size);
    }
    rpc_refuse(request, &err);
    return NULL;
}
