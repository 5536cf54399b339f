// cmd/pages.h: the routes that show how the process is set up, and what its bucket holds.
#pragma once
#include "cmd/config/config.h"
#include "cmd/memory.h"
#include "common/bucket/bucket.h"
#include "common/http/server.h"

struct pages {
    const struct config *config;
    struct overrides *overrides;
    struct bucket *bucket; // NULL if the process has none.
    struct memory *memory;
    struct http_server *server;
};

// `pages` must outlive the server.
MUST_USE bool pages_serve(struct pages *pages, struct error *err);
