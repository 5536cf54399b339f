#include "common/rpc/rpc.h"

#include "common/rpc/dialect.h"

struct call {
    struct rpc_call public;
    const struct dialect *dialect;
};

bool rpc_is_grpc(const struct http_request *request)
{
    const struct dialect *dialect = dialect_of(request);
    return dialect && dialect->protocol != PROTOCOL_CONNECT;
}

struct rpc_call *rpc_read(const ProtobufCMessageDescriptor *type, size_t max_bytes,
                          struct http_request *request, struct error *err)
{
    const struct dialect *dialect = dialect_of(request);
    int64_t timeout_ns;
    if (!dialect) {
        error_format(err, CODE_UNIMPLEMENTED, "the content type is none of a call's");
        return NULL;
    }
    if (!dialect_timeout(dialect, request, &timeout_ns, err))
        return NULL;
    struct deadline deadline = http_deadline(request, timeout_ns);
    struct bytes encoded;
    if (!deadline_check(deadline, err) ||
        !dialect_message(dialect, request, max_bytes, &encoded, err))
        return NULL;
    if (encoded.size > max_bytes) {
        error_format(err, CODE_OUT_OF_RANGE, "the message has more than %zu bytes", max_bytes);
        return NULL;
    }
    ProtobufCMessage *message;
    struct call *call = ARENA_NEW(request->arena, struct call, err);
    if (!call || !codec_decode(dialect->codec, type, encoded, request->arena, &message, err))
        return NULL;
    *call = (struct call){
        {.http = request, .request = message, .encoded = encoded, .deadline = deadline}, dialect};
    return &call->public;
}

void rpc_refuse(struct http_request *request, const struct error *err)
{
    const struct dialect *dialect = dialect_of(request);
    if (dialect)
        dialect_fail(dialect, request, err, NULL);
    else if (err->code == CODE_UNAUTHENTICATED || err->code == CODE_PERMISSION_DENIED)
        http_respond_error(request, 0, err);
    else
        dialect_refuse_content_type(request);
}

static void too_large(const struct rpc_method *method, struct error *err)
{
    error_format(err, CODE_INVALID_ARGUMENT, "the request is over the limit of %zu bytes",
                 method->max_request_bytes);
}

static void handle_route(void *context, struct http_request *request)
{
    const struct rpc_method *method = context;
    struct error err;
    struct rpc_call *call =
        rpc_read(method->request_type, method->max_request_bytes, request, &err);
    if (call && (!method->refuses_unknown_fields ||
                 codec_check_known(dialect_of(request)->codec, call->request, call->encoded,
                                   request->arena, &err))) {
        method->handle(method->context, call);
        return;
    }
    if (err.code == CODE_OUT_OF_RANGE)
        too_large(method, &err);
    // Clients retry this code, but the budget would never hold the message.
    if (err.code == CODE_RESOURCE_EXHAUSTED)
        err.code = CODE_INVALID_ARGUMENT;
    rpc_refuse(request, &err);
}

static void refuse_route(void *context, struct http_request *request, int status,
                         const struct error *err)
{
    const struct rpc_method *method = context;
    // The route's limit allows for framing; the client should hear the one that was configured.
    struct error cause = *err;
    if (status == 413 &&
        (!method->budget || method->budget->limit_bytes > method->max_request_bytes))
        too_large(method, &cause);
    rpc_refuse(request, &cause);
}

bool rpc_serve(struct http_server *server, const struct rpc_method *method, struct error *err)
{
    struct rpc_method *copy = ARENA_NEW(http_server_arena(server), struct rpc_method, err);
    if (!copy)
        return false;
    *copy = *method;
    struct http_route route = {
        .method = "POST",
        .path = method->path,
        .access = method->access,
        .task_class = method->task_class,
        .budget = method->budget,
        .handle = handle_route,
        .refuse = refuse_route,
        .context = copy,
    };
    if (!size_add(method->max_request_bytes, RPC_FRAME_BYTES, &route.max_body_bytes))
        route.max_body_bytes = SIZE_MAX;
    return http_server_route(server, &route, err);
}

void rpc_reply(struct rpc_call *call, const ProtobufCMessage *response)
{
    struct error err;
    if (!dialect_reply(CONTAINER_OF(call, struct call, public)->dialect, call->http, response,
                       &err)) {
        error_prefix(&err, "encode the reply");
        rpc_fail(call, &err);
    }
}

void rpc_fail(struct rpc_call *call, const struct error *err)
{
    rpc_fail_with_status(call, err, NULL);
}

void rpc_fail_with_status(struct rpc_call *call, const struct error *err,
                          const ProtobufCMessage *status)
{
    dialect_fail(CONTAINER_OF(call, struct call, public)->dialect, call->http, err, status);
}
