// querier/api/shelf.h: small objects that a tenant keeps in the bucket, beside its profiles.
//
//   <tenant>/<shelf>/<name>, in an envelope (common/bucket/envelope.h)
//
// Calls fail as those of the bucket do, and refuse a request that names several tenants. Results
// live in the request's arena.
#pragma once
#include "querier/api/request.h"

#include <protobuf-c/protobuf-c.h>

struct shelf {
    const char *folder;
    uint64_t version; // Of the content's format. An object with a later one is refused.
};

// A name is one part of a key.
MUST_USE bool shelf_put(const struct shelf *shelf, const struct request *request, const char *name,
                        struct bytes content, struct error *err);
MUST_USE bool shelf_put_message(const struct shelf *shelf, const struct request *request,
                                const char *name, const ProtobufCMessage *message,
                                struct error *err);
MUST_USE bool shelf_get(const struct shelf *shelf, const struct request *request, const char *name,
                        struct bytes *out, struct error *err);
MUST_USE bool shelf_get_message(const struct shelf *shelf, const struct request *request,
                                const char *name, const ProtobufCMessageDescriptor *type,
                                ProtobufCMessage **out, struct error *err);
MUST_USE bool shelf_delete(const struct shelf *shelf, const struct request *request,
                           const char *name, struct error *err);

// The names, in ascending order.
MUST_USE bool shelf_list(const struct shelf *shelf, const struct request *request,
                         const char ***names, size_t *count, struct error *err);
