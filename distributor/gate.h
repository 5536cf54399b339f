// distributor/gate.h: what every write route does before it has a batch. It holds the body to its
// tenant's limit, and counts a request that cannot be read as discarded.
#pragma once
#include "common/rpc/rpc.h"
#include "distributor/distributor.h"

#define STATUS_TOO_LARGE 413

// The context of a batch that is answered in plain HTTP.
struct plain_reply {
    struct http_request *request;
    int invalid_status; // What CODE_INVALID_ARGUMENT means at the stage that has been reached.
};

// Adds write routes, up to one without a path. Each gives only its path, `handle` and `refuse`,
// whose context is the distributor.
MUST_USE bool gate_serve(struct distributor *distributor, struct http_server *server,
                         const struct http_route *routes, struct error *err);

// For a route's `refuse`: counts a body that was too large.
void gate_count_refusal(const struct distributor *distributor, const struct http_request *request,
                        int status);

// For a route's `handle`: reads a call whose message is a `type`. Returns NULL once it has refused.
MUST_USE struct rpc_call *gate_read_call(const struct distributor *distributor,
                                         const ProtobufCMessageDescriptor *type,
                                         struct http_request *request);
