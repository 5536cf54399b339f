// querier/api/routes.h: every route of the read API. Each file of handlers lists its own.
// A handler only fills in its answer, or fails; querier.c does the rest.
#pragma once
#include "querier/api/request.h"

#include <protobuf-c/protobuf-c.h>

// An RPC method, or else a page that is fetched with GET.
struct route {
    const char *path; // NULL ends a list.

    // `in` and `out` are messages of the two types, and `out` starts with no field set.
    bool (*call)(const struct request *request, const void *in, void *out, struct error *err);
    const ProtobufCMessageDescriptor *request_type;
    const ProtobufCMessageDescriptor *response_type;
    size_t max_request_bytes; // 0 for the usual limit.

    // Sets the content type and the body.
    bool (*get)(const struct request *request, struct http_response *out, struct error *err);

    enum http_access access;
    bool refuses_unknown_fields;
    bool needs_no_tenant; // The request then has neither tenants nor limits.
};

// The fields of a method. The types are the prefixes of their generated functions.
#define ROUTE_METHOD(scope, method_path, handler, request, response)                               \
    .access = (scope), .path = (method_path), .call = (handler),                                   \
    .request_type = &request##__descriptor, .response_type = &response##__descriptor

#define QUERIER_SERVICE "/querier.v1.QuerierService/"

extern const struct route listing_routes[];
extern const struct route merge_routes[];
extern const struct route timeline_routes[];
extern const struct route legacy_routes[];
extern const struct route status_routes[];
extern const struct route settings_routes[];
extern const struct route adhoc_routes[];
extern const struct route admin_routes[];
