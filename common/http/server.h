// common/http/server.h: one port that speaks HTTP/1.1 and HTTP/2, in the clear or over TLS.
// An event loop on its own thread owns the sockets; handlers run as tasks. Only the server's owner
// calls these functions.
#pragma once
#include "common/http/http.h"
#include "common/metrics/metrics.h"
#include "common/tls/certificates.h"

struct http_server;

// Sees each request for a route that is not open, as soon as its headers have come.
struct http_guard {
    // It must not block. A failure is the reply, and no body is read.
    bool (*admit)(struct http_guard *guard, enum http_access access, struct http_request *request,
                  struct error *err);
};

// For a guard: gives the request a copy of this header, in place of all that have its name.
MUST_USE bool http_replace_header(struct http_request *request, struct http_header header,
                                  struct error *err);

struct http_server_options {
    const char *address;         // Empty for every interface.
    uint16_t port;               // 0 for any free one.
    const char *path_prefix;     // Routes also answer below it. No slash at its ends. May be NULL.
    int64_t read_timeout_ns;     // For a whole request to arrive; 0 for no limit.
    int64_t write_timeout_ns;    // For a whole reply to leave; 0 for no limit.
    size_t max_connections;      // 0 for half of the process's limit on open files.
    size_t max_connection_bytes; // For their own state and buffers, together; 0 for no limit.
    struct budget *head_budget;  // For what a request holds before its route is known.
    struct certificates *certificates; // NULL for no TLS.
    struct http_guard *guard;          // NULL lets everyone in.
    struct tasks *tasks;
    struct clock *clock;
    struct metrics *metrics;
};

// Binds the port, but answers nothing yet.
MUST_USE bool http_server_create(const struct http_server_options *options,
                                 struct http_server **out, struct error *err);

// Copies `route`. Routes are added before http_server_start.
MUST_USE bool http_server_route(struct http_server *server, const struct http_route *route,
                                struct error *err);

// All routes so far. Once the server has started, any thread may call.
const struct http_route *http_server_routes(const struct http_server *server, size_t *count);

// Memory that lives as long as the server, for the contexts of routes.
struct arena *http_server_arena(struct http_server *server);

MUST_USE bool http_server_start(struct http_server *server, struct error *err);

uint16_t http_server_port(const struct http_server *server);

// Takes no more connections or requests, and waits up to `timeout_ns` for those under way. Then it
// closes every connection, and returns once every handler has responded.
void http_server_drain(struct http_server *server, int64_t timeout_ns);

// Drains with no grace if that has not been done. Accepts NULL.
void http_server_destroy(struct http_server *server);
