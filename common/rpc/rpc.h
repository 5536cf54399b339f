// common/rpc/rpc.h: unary calls with protobuf messages, over Connect, gRPC and gRPC-Web, in binary
// or JSON, gzipped or not. A handler sees none of that.
#pragma once
#include "common/http/server.h"

#include <protobuf-c/protobuf-c.h>

// It belongs to the handler from the handler's call until rpc_reply or rpc_fail.
struct rpc_call {
    struct http_request *http; // For its headers and its arena.
    // In the arena. Every string field is UTF-8 with no NUL in it.
    const ProtobufCMessage *request;
    struct bytes encoded;     // The request as it was sent, without framing or compression.
    struct deadline deadline; // With the client's timeout, if it sent one.
};

struct rpc_method {
    const char *path; // "/<package>.<Service>/<Method>".
    const ProtobufCMessageDescriptor *request_type;
    enum http_access access;
    enum task_class task_class;
    struct budget *budget;
    size_t max_request_bytes;    // Before and after decompression. More is CODE_INVALID_ARGUMENT.
    bool refuses_unknown_fields; // For a method where a misspelt field would do harm.
    // Runs as a task, and must lead to exactly one rpc_reply or rpc_fail.
    void (*handle)(void *context, struct rpc_call *call);
    void *context;
};

// Copies `method`.
MUST_USE bool rpc_serve(struct http_server *server, const struct rpc_method *method,
                        struct error *err);

// These answer and give the call back. Any thread may call. `response` is borrowed for the call.
void rpc_reply(struct rpc_call *call, const ProtobufCMessage *response);
void rpc_fail(struct rpc_call *call, const struct error *err);

// As rpc_fail. Over gRPC and gRPC-Web it also sends `status`, a google.rpc.Status with details.
void rpc_fail_with_status(struct rpc_call *call, const struct error *err,
                          const ProtobufCMessage *status);

// The rest is for a route of its own making.

// Whether the request's content type is one of gRPC or gRPC-Web.
bool rpc_is_grpc(const struct http_request *request);

// Makes a call of a request whose message is a `type`, or returns NULL. One that unpacks to more
// than `max_bytes` is CODE_OUT_OF_RANGE, for the caller to name its limit.
MUST_USE struct rpc_call *rpc_read(const ProtobufCMessageDescriptor *type, size_t max_bytes,
                                   struct http_request *request, struct error *err);

// Answers a request that has not become a call, in the protocol of its content type.
void rpc_refuse(struct http_request *request, const struct error *err);
