#include "common/http/connection.h"

#include "common/base/log.h"
#include "common/http/crowding.h"
#include "common/http/exchange.h"

// Longer than Go's clients keep an idle connection, so that they close it and never race with us.
#define IDLE_TIMEOUT_NS (2 * NS_PER_MINUTE)
// Lingering ends after this much silence, and at the latest after its limit.
#define LINGER_SILENCE_NS NS_PER_SECOND
#define LINGER_LIMIT_NS (30 * NS_PER_SECOND)

// Enough of HTTP/2's preface to tell it from every method of HTTP/1.
#define PREFACE BYTES("PRI ")

#define TLS_HANDSHAKE_RECORD 0x16
// Only a client that makes TLS answer, and does not read, gets this far.
#define MAX_SEALED_BYTES (4 * IO_BUFFER_BYTES)

static bool send_sealed(struct connection *connection);

static uv_stream_t *stream_of(struct connection *connection)
{
    return (uv_stream_t *)&connection->socket;
}

static int descriptor_of(const struct connection *connection)
{
    uv_os_fd_t descriptor = -1;
    uv_fileno((const uv_handle_t *)&connection->socket, &descriptor);
    return descriptor;
}

static int64_t now_of(const struct connection *connection)
{
    return clock_steady_ns(connection->server->options.clock);
}

static void end_session(struct connection *connection)
{
    if (connection->protocol)
        connection->protocol->destroy(connection);
    connection->protocol = NULL;
    tls_stream_destroy(connection->tls);
    connection->tls = NULL;
}

static void on_closed(uv_handle_t *socket)
{
    struct connection *connection = socket->data;
    struct http_server *server = connection->server;
    end_session(connection);
    while (!LIST_EMPTY(&connection->exchanges))
        exchange_orphan(LIST_FIRST(&connection->exchanges));
    TAILQ_REMOVE(&server->connections, connection, link);
    server->connection_count--;
    free(connection);
    loop_settle(server);
}

void connection_close(struct connection *connection)
{
    if (connection->state == CONNECTION_CLOSING)
        return;
    connection->state = CONNECTION_CLOSING;
    connection->server->connection_bytes -= connection->size;
    uv_close((uv_handle_t *)&connection->socket, on_closed);
}

void connection_finish(struct connection *connection)
{
    if (connection->state != CONNECTION_OPEN)
        return;
    if (connection->tls) {
        tls_stream_end(connection->tls);
        send_sealed(connection);
    }
    if (connection->state != CONNECTION_OPEN || connection->input_ended ||
        shutdown(descriptor_of(connection), SHUT_WR) != 0) {
        connection_close(connection);
        return;
    }
    connection->state = CONNECTION_LINGERING;
    connection->idle_since_ns = now_of(connection);
    connection->linger_expires_ns = connection->idle_since_ns + LINGER_SILENCE_NS;
    connection_set_reading(connection, true);
}

static void choose_protocol(struct connection *connection, struct bytes input)
{
    struct bytes held = bytes_slice(PREFACE, 0, connection->preface_size);
    struct bytes missing = bytes_slice(PREFACE, held.size, PREFACE.size);
    bool is_http2 = bytes_has_prefix(input, missing);
    if (!is_http2 && bytes_has_prefix(missing, input)) {
        connection->preface_size += input.size;
        return;
    }
    const struct protocol *protocol = is_http2 ? &http2_protocol : &http1_protocol;
    if (!protocol->create(connection)) {
        connection_close(connection);
        return;
    }
    connection->protocol = protocol;
    if (held.size)
        protocol->receive(connection, held);
    if (connection->state == CONNECTION_OPEN)
        protocol->receive(connection, input);
}

static void lend_buffer(uv_handle_t *socket, size_t suggested_size, uv_buf_t *buffer)
{
    (void)suggested_size;
    struct http_server *server = socket->loop->data;
    *buffer = (uv_buf_t){.base = (char *)server->input, .len = sizeof server->input};
}

static void receive(struct connection *connection, struct bytes input)
{
    if (connection->protocol)
        connection->protocol->receive(connection, input);
    else
        choose_protocol(connection, input);
}

static void end_input(struct connection *connection)
{
    if (!connection->protocol || connection->state != CONNECTION_OPEN) {
        connection_close(connection);
        return;
    }
    connection->input_ended = true;
    connection_set_reading(connection, false);
    connection->protocol->input_ended(connection);
}

static bool begin_tls(struct connection *connection, struct bytes input)
{
    if (input.data[0] != TLS_HANDSHAKE_RECORD) {
        connection_try_write(connection,
                             BYTES("HTTP/1.1 400 Bad Request\r\nConnection: close\r\n\r\n"
                                   "this port takes only TLS: use https://\n"));
        connection_finish(connection);
        return false;
    }
    connection->tls = tls_stream_create(connection->server->options.certificates);
    if (!connection->tls)
        connection_close(connection);
    return connection->tls;
}

// The protocol gets all of it in one call, as from a socket, since it may stop the reading.
static void receive_sealed(struct connection *connection, struct bytes input)
{
    if (!connection->tls && !begin_tls(connection, input))
        return;
    uint8_t *plain = connection->server->decrypted;
    size_t size;
    bool has_ended;
    struct error err;
    bool ok = tls_stream_read(connection->tls, input, plain, &size, &has_ended, &err);
    send_sealed(connection);
    if (!ok) {
        log_write(LOG_DEBUG, "a client's TLS failed: %s", err.message);
        (connection->protocol ? connection_close : connection_finish)(connection);
        return;
    }
    if (size && connection->state == CONNECTION_OPEN)
        receive(connection, (struct bytes){plain, size});
    if (has_ended)
        end_input(connection);
}

static void on_read(uv_stream_t *socket, ssize_t size, const uv_buf_t *buffer)
{
    struct connection *connection = socket->data;
    if (size > 0) {
        struct bytes input = {(const uint8_t *)buffer->base, (size_t)size};
        if (connection->state == CONNECTION_LINGERING)
            connection->linger_expires_ns = now_of(connection) + LINGER_SILENCE_NS;
        else if (connection->server->options.certificates)
            receive_sealed(connection, input);
        else
            receive(connection, input);
        crowding_weigh(connection);
        // Its memory no longer counts, and a thousand others may be read before on_closed.
        if (connection->state == CONNECTION_CLOSING)
            end_session(connection);
    } else if (size == UV_EOF) {
        end_input(connection);
    } else if (size < 0) {
        connection_close(connection);
    }
}

void connection_set_reading(struct connection *connection, bool reading)
{
    if (reading)
        uv_read_start(stream_of(connection), lend_buffer, on_read);
    else
        uv_read_stop(stream_of(connection));
}

bool connection_accept(struct http_server *server)
{
    struct connection *connection = calloc(1, sizeof *connection);
    if (!connection)
        return false;
    connection->server = server;
    connection->idle_since_ns = now_of(connection);
    TAILQ_INSERT_TAIL(&server->connections, connection, link);
    server->connection_count++;
    uv_tcp_init(&server->loop, &connection->socket);
    connection->socket.data = connection;
    if (uv_accept((uv_stream_t *)&server->listener, stream_of(connection)) != 0 ||
        uv_tcp_nodelay(&connection->socket, true) != 0)
        connection_close(connection);
    else
        connection_set_reading(connection, true);
    crowding_weigh(connection);
    return true;
}

static uv_buf_t buffer_of(struct bytes data)
{
    return (uv_buf_t){.base = (char *)data.data, .len = data.size};
}

static void on_written(uv_write_t *write, int status)
{
    struct connection *connection = write->handle->data;
    free(connection->write_copy);
    connection->write_copy = NULL;
    connection->write_copy_size = 0;
    if (status < 0)
        connection_close(connection);
    if (connection->state != CONNECTION_OPEN || (connection->tls && !send_sealed(connection)) ||
        !connection->writing)
        return;
    connection->writing = false;
    connection->protocol->written(connection);
}

static bool write_later(struct connection *connection, struct bytes head, struct bytes body)
{
    uint8_t *copy = malloc(head.size + 1);
    if (!copy)
        return false;
    memcpy(copy, head.data, head.size);
    uv_buf_t parts[] = {buffer_of((struct bytes){copy, head.size}), buffer_of(body)};
    if (uv_write(&connection->write, stream_of(connection), parts, COUNT_OF(parts), on_written)) {
        free(copy);
        return false;
    }
    connection->write_copy = copy;
    connection->write_copy_size = head.size;
    crowding_weigh(connection);
    return true;
}

// True if the socket took it all. Otherwise on_written follows, unless the connection closes.
static bool send_now(struct connection *connection, struct bytes head, struct bytes body)
{
    uv_buf_t parts[] = {buffer_of(head), buffer_of(body)};
    int result = uv_try_write(stream_of(connection), parts, body.size ? 2 : 1);
    size_t sent = result > 0 ? (size_t)result : 0;
    if (sent == head.size + body.size)
        return true;
    size_t head_sent = MIN(sent, head.size);
    if ((result < 0 && result != UV_EAGAIN) ||
        !write_later(connection, bytes_slice(head, head_sent, head.size),
                     bytes_slice(body, sent - head_sent, body.size)))
        connection_close(connection);
    return false;
}

// Sends TLS's output, and says whether all has gone. A body is encrypted only as fast as it leaves.
static bool send_sealed(struct connection *connection)
{
    while (!connection->write_copy && connection->state == CONNECTION_OPEN) {
        struct bytes rest = connection->unsealed;
        size_t size = MIN(rest.size, IO_BUFFER_BYTES);
        connection->unsealed = bytes_slice(rest, size, rest.size);
        if (!tls_stream_write(connection->tls, bytes_slice(rest, 0, size))) {
            connection_close(connection);
            return false;
        }
        struct bytes sealed = tls_stream_output(connection->tls);
        if (!sealed.size)
            return true;
        send_now(connection, sealed, (struct bytes){0});
        tls_stream_clear_output(connection->tls);
    }
    if (tls_stream_output(connection->tls).size > MAX_SEALED_BYTES)
        connection_close(connection);
    return false;
}

static bool seal(struct connection *connection, struct bytes head, struct bytes body)
{
    connection->unsealed = body;
    if (!tls_stream_write(connection->tls, head))
        connection_close(connection);
    return send_sealed(connection);
}

bool connection_write(struct connection *connection, struct bytes head, struct bytes body)
{
    ASSERT(!connection->writing);
    if ((connection->tls ? seal : send_now)(connection, head, body))
        return true;
    connection->writing = true;
    connection->write_expires_ns =
        loop_time_after(connection->server, connection->server->options.write_timeout_ns);
    return false;
}

bool connection_try_write(struct connection *connection, struct bytes data)
{
    // What has been encrypted cannot be taken back, so it leaves sooner or later.
    if (connection->tls)
        return seal(connection, data, (struct bytes){0}) || connection->state == CONNECTION_OPEN;
    uv_buf_t part = buffer_of(data);
    int result = uv_try_write(stream_of(connection), &part, 1);
    if (result != (int)data.size && result != UV_EAGAIN)
        connection_close(connection);
    return result == (int)data.size;
}

bool connection_is_reset(const struct connection *connection)
{
    int failure = 0;
    socklen_t size = sizeof failure;
    return getsockopt(descriptor_of(connection), SOL_SOCKET, SO_ERROR, &failure, &size) || failure;
}

void connection_drain(struct connection *connection)
{
    if (!connection->protocol)
        connection_close(connection);
    else if (connection->state == CONNECTION_OPEN)
        connection->protocol->drain(connection);
}

static bool has_idled(const struct connection *connection, int64_t now_ns)
{
    return !connection->exchange_count && !connection->writing &&
           now_ns - connection->idle_since_ns >= IDLE_TIMEOUT_NS;
}

static bool has_expired(const struct connection *connection, int64_t now_ns)
{
    if (connection->state == CONNECTION_LINGERING)
        return now_ns - connection->idle_since_ns >= LINGER_LIMIT_NS ||
               now_ns >= connection->linger_expires_ns;
    return connection->writing && now_ns >= connection->write_expires_ns;
}

void connection_tick(struct connection *connection, int64_t now_ns)
{
    if (has_expired(connection, now_ns))
        connection_close(connection);
    if (connection->state != CONNECTION_OPEN)
        return;
    if (has_idled(connection, now_ns)) {
        connection_drain(connection);
        connection_close(connection);
        return;
    }
    struct exchange *exchange;
    LIST_FOREACH (exchange, &connection->exchanges, link)
        exchange_tick(exchange, now_ns);
    if (connection->protocol)
        connection->protocol->tick(connection, now_ns);
    crowding_weigh(connection);
}
