// common/grpc/caller.h: blocking calls to a gRPC server that is not ours. Any thread may call.
#pragma once
#include "common/base/arena.h"
#include "common/base/clock.h"

#include <protobuf-c/protobuf-c.h>

struct caller;

// Each is PEM text, but for the name; NULL where it is not set.
struct caller_tls {
    const char *authority;   // Otherwise the system's are trusted.
    const char *certificate; // Set along with `key`, or not at all.
    const char *key;
    const char *server_name;
};

struct caller_request {
    const char *path;
    const char *token; // Sent as the header of that name, unless it is NULL.
    const ProtobufCMessage *message;
    // NULL for a unary method. For a stream: whether a reply is the one to return.
    bool (*is_last)(struct bytes reply);
    bool may_be_silent; // A server that has not replied by the deadline may be well all the same.
};

// Connects to `host:port` when it is first used. `tls` is NULL for none. The texts must outlive
// the caller.
MUST_USE bool caller_create(const char *address, const struct caller_tls *tls, struct caller **out,
                            struct error *err);

// Accepts NULL.
void caller_destroy(struct caller *caller);

// Fails with the server's status, or as deadline_check does.
MUST_USE bool caller_call(struct caller *caller, const struct caller_request *request,
                          struct deadline deadline, struct arena *arena, struct bytes *out,
                          struct error *err);
