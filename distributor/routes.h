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

MUST_USE bool push_serve(struct distributor *distributor, struct http_server *server,
                         struct error *err);
MUST_USE bool ingest_serve(struct distributor *distributor, struct http_server *server,
                           struct error *err);
MUST_USE bool otlp_serve(struct distributor *distributor, struct http_server *server,
                         struct error *err);
