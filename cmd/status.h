// cmd/status.h: the routes that tell how the process is doing: /ready and /metrics.
#pragma once
#include "cmd/cluster.h"
#include "cmd/storage/storage.h"
#include "common/http/server.h"
#include "querier/watch/watcher.h"

struct status {
    struct metrics *metrics;
    struct memory *memory;
    const char *version;
    struct cache *cache;
    const struct storage *storage;
    struct ingester *ingester; // NULL without one.
    struct cluster *cluster;   // NULL for a process on its own.
    struct watcher *watcher;   // NULL without a querier.
};

// `status` must outlive the server.
MUST_USE bool status_serve(struct status *status, struct http_server *server, struct error *err);
