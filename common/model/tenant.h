// common/model/tenant.h: who a request is for. A tenant ID is safe as a part of a path or a key.
#pragma once
#include "common/base/arena.h"

#define TENANT_HEADER "x-scope-orgid"
#define TENANT_DEFAULT "anonymous"
#define TENANT_MAX_BYTES 150

struct tenants {
    const char *const *items; // Sorted and distinct; at least one.
    size_t count;
};

// Reads the value of the tenant header, "a" or "a|b". With multi-tenancy off it is ignored, and the
// tenant is "anonymous". A missing or malformed ID is CODE_UNAUTHENTICATED.
MUST_USE bool tenants_parse(bool multitenancy_enabled, struct bytes header, struct arena *arena,
                            struct tenants *out, struct error *err);

// The same, but refuses several tenants.
MUST_USE bool tenant_parse(bool multitenancy_enabled, struct bytes header, struct arena *arena,
                           const char **out, struct error *err);

MUST_USE bool tenant_check(struct bytes id, struct error *err);
