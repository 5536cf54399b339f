// cmd/auth/guard.h: lets a request in by its token, and gives it the token's tenant. Handlers then
// find that tenant in X-Scope-OrgID, whatever the client had put there. Any thread may call.
#pragma once
#include "cmd/auth/tokens.h"
#include "common/http/server.h"

#include <pthread.h>

struct guard {
    struct http_guard http;
    bool needs_tenant_header; // From a token of every tenant. Otherwise, none means "anonymous".
    struct metrics *metrics;

    pthread_mutex_t mutex;
    struct arena arena;
    struct tokens tokens;
};

// It knows no token yet.
void guard_init(struct guard *guard, bool needs_tenant_header, struct metrics *metrics);
void guard_release(struct guard *guard);

// Puts a file's tokens in the place of all others. A failure changes nothing.
MUST_USE bool guard_load(struct guard *guard, const char *path, struct bytes text,
                         struct error *err);
