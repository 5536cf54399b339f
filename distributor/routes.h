// distributor/routes.h: the distributor as its own routes see it.
#pragma once
#include "common/limits/allotments.h"
#include "distributor/gate.h"
#include "distributor/rate_limiter.h"
#include "distributor/replicator.h"

struct distributor {
    struct distributor_options options;
    struct allotments allotments;
    struct rate_limiter rate_limiter;
    struct replicator replicator;
};

// Each list is for gate_serve.
extern const struct http_route push_routes[];
extern const struct http_route ingest_routes[];
extern const struct http_route otlp_routes[];
