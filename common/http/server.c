#include "common/http/server.h"

#include "common/http/connection.h"
#include "common/http/crowding.h"
#include "common/http/exchange.h"
#include "common/http/listener.h"

#include <signal.h>
#include <sys/resource.h>

#define MOST_CONNECTIONS 16384

// One timer looks at every timeout, so that a request arms none of its own.
#define TICK_MS 250

int64_t loop_time_after(const struct http_server *server, int64_t timeout_ns)
{
    int64_t time_ns;
    if (!timeout_ns || !int64_add(clock_steady_ns(server->options.clock), timeout_ns, &time_ns))
        return NEVER_NS;
    return time_ns;
}

// Accepts a handle that was never opened, or is closed already.
static void close_handle(void *handle)
{
    if (uv_handle_get_loop(handle) && !uv_is_closing(handle))
        uv_close(handle, NULL);
}

// With these closed and no connection left, the loop ends.
static void close_handles(struct http_server *server)
{
    close_handle(&server->listener);
    close_handle(&server->ticker);
    close_handle(&server->drain_timer);
    mailbox_close(&server->replies);
}

void loop_settle(struct http_server *server)
{
    if (server->draining) {
        if (!server->connection_count && !server->exchange_count)
            close_handles(server);
    } else if (server->client_waiting &&
               server->connection_count < server->options.max_connections) {
        server->client_waiting = !connection_accept(server);
    }
}

// At the limit, a client that waits is worth more than one that has nothing to ask.
static void admit_client(struct http_server *server)
{
    loop_settle(server);
    if (server->client_waiting)
        crowding_free_place(server);
}

static void on_client(uv_stream_t *listener, int status)
{
    struct http_server *server = listener->loop->data;
    if (status < 0)
        return;
    server->client_waiting = true;
    admit_client(server);
}

static void measure(const struct http_server *server)
{
    static const struct metric_family connections = {
        .name = "kiln_http_connections", .kind = METRIC_GAUGE, .help = "Open connections."};
    static const struct metric_family requests = {.name = "kiln_http_requests_in_flight",
                                                  .kind = METRIC_GAUGE,
                                                  .help = "Requests that are under way."};
    static const struct metric_family memory = {
        .name = "kiln_http_connection_memory_bytes",
        .kind = METRIC_GAUGE,
        .help = "What open connections hold, apart from their requests."};
    struct metrics *metrics = server->options.metrics;
    metric_set(metrics_get(metrics, &memory, NULL), (int64_t)server->connection_bytes);
    metric_set(metrics_get(metrics, &connections, NULL), (int64_t)server->connection_count);
    metric_set(metrics_get(metrics, &requests, NULL), (int64_t)server->exchange_count);
}

static void on_tick(uv_timer_t *ticker)
{
    struct http_server *server = ticker->loop->data;
    measure(server);
    int64_t now_ns = clock_steady_ns(server->options.clock);
    crowding_tick(server, now_ns);
    struct connection *connection;
    TAILQ_FOREACH (connection, &server->connections, link)
        connection_tick(connection, now_ns);
    if (server->client_waiting)
        admit_client(server);
}

static void on_drain_timeout(uv_timer_t *timer)
{
    struct http_server *server = timer->loop->data;
    struct connection *connection;
    TAILQ_FOREACH (connection, &server->connections, link)
        connection_close(connection);
}

static void on_drain_signal(uv_async_t *signal)
{
    struct http_server *server = signal->loop->data;
    server->draining = true;
    server->client_waiting = false;
    close_handle(signal);
    close_handle(&server->listener);
    uint64_t timeout_ms = (uint64_t)(atomic_load(&server->drain_timeout_ns) / NS_PER_MS);
    uv_timer_start(&server->drain_timer, on_drain_timeout, timeout_ms, 0);
    struct connection *connection;
    TAILQ_FOREACH (connection, &server->connections, link)
        connection_drain(connection);
    loop_settle(server);
}

static void *run_loop(void *argument)
{
    struct http_server *server = argument;
    // Only this thread writes to sockets, so the rest of the process keeps its own choice.
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &blocked, NULL);
    uv_run(&server->loop, UV_RUN_DEFAULT);
    return NULL;
}

static size_t default_max_connections(void)
{
    struct rlimit files = {.rlim_cur = RLIM_INFINITY};
    getrlimit(RLIMIT_NOFILE, &files);
    return MIN(files.rlim_cur / 2, MOST_CONNECTIONS);
}

static bool open_handles(struct http_server *server, struct error *err)
{
    uv_tcp_init(&server->loop, &server->listener);
    uv_timer_init(&server->loop, &server->drain_timer);
    uv_timer_init(&server->loop, &server->ticker);
    uv_timer_start(&server->ticker, on_tick, TICK_MS, TICK_MS);
    int failure = uv_async_init(&server->loop, &server->drain_signal, on_drain_signal);
    if (failure)
        return error_set_errno(err, -failure, "make the event loop's signal");
    return mailbox_open(&server->replies, &server->loop, exchange_deliver, err) &&
           listener_open(&server->listener, server->options.address, &server->port, on_client, err);
}

bool http_server_create(const struct http_server_options *options, struct http_server **out,
                        struct error *err)
{
    struct http_server *server = calloc(1, sizeof *server);
    if (!server)
        return error_set(err, CODE_RESOURCE_EXHAUSTED, "no memory for the HTTP server");
    int failure = uv_loop_init(&server->loop);
    if (failure) {
        free(server);
        return error_set_errno(err, -failure, "make the event loop");
    }
    server->loop.data = server;
    server->options = *options;
    if (!options->max_connections)
        server->options.max_connections = default_max_connections();
    server->port = options->port;
    TAILQ_INIT(&server->connections);
    measure(server);
    if (!open_handles(server, err)) {
        http_server_destroy(server);
        return false;
    }
    *out = server;
    return true;
}

struct arena *http_server_arena(struct http_server *server)
{
    return &server->arena;
}

bool http_server_route(struct http_server *server, const struct http_route *route,
                       struct error *err)
{
    ASSERT(!server->running);
    struct http_route copy = *route;
    copy.path = arena_string(&server->arena, bytes_of(route->path), err);
    return copy.path && VECTOR_PUSH(&server->arena, &server->routes, copy, err);
}

const struct http_route *http_server_routes(const struct http_server *server, size_t *count)
{
    *count = server->routes.count;
    return server->routes.items;
}

bool http_server_start(struct http_server *server, struct error *err)
{
    int failure = pthread_create(&server->thread, NULL, run_loop, server);
    if (failure)
        return error_set_errno(err, failure, "start the HTTP thread");
    pthread_setname_np(server->thread, "kiln-http");
    server->running = true;
    return true;
}

uint16_t http_server_port(const struct http_server *server)
{
    return server->port;
}

void http_server_drain(struct http_server *server, int64_t timeout_ns)
{
    if (!server->running)
        return;
    atomic_store(&server->drain_timeout_ns, MAX(timeout_ns, 0));
    uv_async_send(&server->drain_signal);
    pthread_join(server->thread, NULL);
    server->running = false;
}

void http_server_destroy(struct http_server *server)
{
    if (!server)
        return;
    http_server_drain(server, 0);
    // If the loop never ran, its handles are still open.
    close_handle(&server->drain_signal);
    close_handles(server);
    uv_run(&server->loop, UV_RUN_DEFAULT);
    int busy = uv_loop_close(&server->loop);
    ASSERT(!busy);
    arena_release(&server->arena);
    free(server);
}
