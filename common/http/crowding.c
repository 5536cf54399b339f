#include "common/http/crowding.h"

#include "common/http/exchange.h"

// A request or reply has stalled if it takes longer than this to move so many bytes.
#define STALL_NS (2 * NS_PER_SECOND)
#define STRIDE_BYTES (64 * KIB)
// Those that have may together hold one part in this many of a budget.
#define STALLED_SHARE 4
#define EVICTABLE_AFTER_NS NS_PER_SECOND
// More than a process has.
#define MAX_BUDGETS 16

struct holding {
    const struct budget *budget;
    size_t size;
};

// It changes by as many bytes as come or leave.
static int64_t position_of(const struct exchange *exchange)
{
    const struct connection *connection = exchange->connection;
    if (exchange->state == EXCHANGE_READING)
        return (int64_t)exchange->request.body.size;
    return (int64_t)exchange->sent_size -
           (int64_t)(connection->socket.write_queue_size + connection->unsealed.size);
}

static void note_progress(struct exchange *exchange, int64_t now_ns)
{
    int64_t position = position_of(exchange);
    if (llabs(position - exchange->stride_position) < (int64_t)STRIDE_BYTES)
        return;
    exchange->stride_position = position;
    exchange->stride_ns = now_ns;
}

static bool has_stalled(const struct exchange *exchange, int64_t now_ns)
{
    return exchange->state != EXCHANGE_HANDLING && now_ns - exchange->stride_ns >= STALL_NS;
}

// Adds `size` to what the stalled hold of `budget`, unless that would be more than their share.
static bool tolerate(struct holding *holdings, const struct budget *budget, size_t size)
{
    if (!budget)
        return true;
    size_t i = 0;
    while (holdings[i].budget && holdings[i].budget != budget)
        i++;
    ASSERT(i + 1 < MAX_BUDGETS);
    if (holdings[i].size + size > budget->limit_bytes / STALLED_SHARE)
        return false;
    holdings[i] = (struct holding){budget, holdings[i].size + size};
    return true;
}

static void drop(struct exchange *exchange, int64_t now_ns)
{
    if (exchange->state == EXCHANGE_REPLYING) {
        exchange->expires_ns = exchange->connection->write_expires_ns = now_ns;
        return;
    }
    struct error err;
    error_format(&err, CODE_DEADLINE_EXCEEDED,
                 "the request has stalled, and slow clients hold all that -memory-limit leaves "
                 "for them");
    exchange_refuse(exchange, 408, &err);
}

void crowding_tick(struct http_server *server, int64_t now_ns)
{
    server->has_none_to_evict = false;
    struct holding holdings[MAX_BUDGETS] = {0};
    struct connection *connection;
    TAILQ_FOREACH (connection, &server->connections, link) {
        struct exchange *exchange;
        LIST_FOREACH (exchange, &connection->exchanges, link) {
            if (exchange->state != EXCHANGE_HANDLING)
                note_progress(exchange, now_ns);
            if (has_stalled(exchange, now_ns) &&
                !(tolerate(holdings, exchange->route ? exchange->route->budget : NULL,
                           exchange->budget.used_bytes) &&
                  tolerate(holdings, exchange->head_arena.budget, exchange->head_arena.size)))
                drop(exchange, now_ns);
        }
    }
}

static bool is_evictable(const struct connection *connection, int64_t now_ns)
{
    const struct exchange *exchange;
    LIST_FOREACH (exchange, &connection->exchanges, link) {
        if (!has_stalled(exchange, now_ns))
            return false;
    }
    return connection->exchange_count || now_ns - connection->idle_since_ns >=
                                             (connection->writing ? STALL_NS : EVICTABLE_AFTER_NS);
}

void crowding_free_place(struct http_server *server)
{
    int64_t now_ns = clock_steady_ns(server->options.clock);
    struct connection *connection;
    TAILQ_FOREACH (connection, &server->connections, link) {
        if (connection->state == CONNECTION_CLOSING || is_evictable(connection, now_ns)) {
            connection_close(connection);
            return;
        }
    }
}

static bool is_overweight(const struct http_server *server)
{
    size_t limit = server->options.max_connection_bytes;
    return limit && server->connection_bytes > limit;
}

// A search that fails is not repeated before the next tick, since it looks at every connection.
static void free_memory(struct http_server *server, const struct connection *spared)
{
    if (server->has_none_to_evict)
        return;
    int64_t now_ns = clock_steady_ns(server->options.clock);
    for (struct connection *other = TAILQ_FIRST(&server->connections);
         other && is_overweight(server); other = TAILQ_NEXT(other, link)) {
        if (other != spared && is_evictable(other, now_ns))
            connection_close(other);
    }
    server->has_none_to_evict = is_overweight(server);
}

void crowding_weigh(struct connection *connection)
{
    if (connection->state == CONNECTION_CLOSING)
        return;
    struct http_server *server = connection->server;
    size_t size = sizeof *connection + connection->session_size + connection->write_copy_size +
                  (connection->tls ? tls_stream_size(connection->tls) : 0);
    bool has_grown = size > connection->size;
    server->connection_bytes += size - connection->size;
    connection->size = size;
    if (!has_grown || !is_overweight(server))
        return;
    free_memory(server, connection);
    if (is_overweight(server))
        connection_close(connection);
}
