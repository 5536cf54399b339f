// HTTP/1.1, on llhttp. A connection has one exchange at a time. Input that comes before the reply
// has left is put aside, and reading stops until then, so pipelining costs at most one buffer.
#include "common/http/exchange.h"

#include "common/json/json.h"

#include <llhttp.h>

#define STATUS_LINE_START BYTES("HTTP/1.1 ")

struct session {
    struct connection *connection;
    llhttp_t parser;
    struct exchange *exchange;
    bool head_ended;
    bool keep_alive;
    bool broken;              // The input made no sense, and the rest of it is dropped.
    bool status_line_started; // See input_ended.

    // The URL, or a header's name and then its value, which may each come in pieces.
    struct writer token;
    size_t name_size;
    struct error token_err;

    struct arena backlog_arena;
    struct bytes backlog;
};

static int on_message_begin(llhttp_t *parser)
{
    struct session *session = parser->data;
    session->exchange = exchange_create(session->connection);
    if (!session->exchange)
        return -1;
    session->head_ended = false;
    session->keep_alive = false;
    session->token = writer_init(&session->exchange->head_arena, &session->token_err);
    return 0;
}

// The trailers of a chunked body come through the same callbacks, and are dropped.
static int on_token(llhttp_t *parser, const char *data, size_t size)
{
    struct session *session = parser->data;
    if (!session->head_ended && exchange_admit_head(session->exchange, size))
        writer_bytes(&session->token, (struct bytes){(const uint8_t *)data, size});
    return 0;
}

static bool take_token(struct session *session, struct bytes *token)
{
    if (session->head_ended)
        return false;
    if (!writer_finish(&session->token, token))
        exchange_refuse(session->exchange, 0, &session->token_err);
    writer_clear(&session->token);
    return session->exchange->state == EXCHANGE_READING;
}

static int on_url_complete(llhttp_t *parser)
{
    struct session *session = parser->data;
    struct bytes url;
    if (take_token(session, &url)) {
        exchange_set_method(session->exchange, bytes_of(llhttp_method_name(parser->method)));
        exchange_set_target(session->exchange, url);
    }
    return 0;
}

static int on_header_field_complete(llhttp_t *parser)
{
    struct session *session = parser->data;
    session->name_size = writer_size(&session->token);
    return 0;
}

static int on_header_value_complete(llhttp_t *parser)
{
    struct session *session = parser->data;
    struct bytes header;
    if (take_token(session, &header))
        exchange_add_header(session->exchange, bytes_slice(header, 0, session->name_size),
                            bytes_slice(header, session->name_size, header.size));
    return 0;
}

static int on_headers_complete(llhttp_t *parser)
{
    struct session *session = parser->data;
    bool is_1_1 = parser->http_major == 1 && parser->http_minor == 1;
    // Java's client offers an upgrade to HTTP/2 with every request. We go on in HTTP/1.1.
    parser->upgrade = 0;
    session->head_ended = true;
    session->keep_alive = is_1_1 && llhttp_should_keep_alive(parser);
    if (exchange_end_head(session->exchange) && is_1_1)
        connection_try_write(session->connection, BYTES("HTTP/1.1 100 Continue\r\n\r\n"));
    return 0;
}

static int on_body(llhttp_t *parser, const char *data, size_t size)
{
    struct session *session = parser->data;
    exchange_add_body(session->exchange, (struct bytes){(const uint8_t *)data, size});
    return 0;
}

static int on_message_complete(llhttp_t *parser)
{
    struct session *session = parser->data;
    exchange_end_request(session->exchange);
    return HPE_PAUSED;
}

static bool http1_create(struct connection *connection)
{
    static const llhttp_settings_t callbacks = {
        .on_message_begin = on_message_begin,
        .on_url = on_token,
        .on_url_complete = on_url_complete,
        .on_header_field = on_token,
        .on_header_field_complete = on_header_field_complete,
        .on_header_value = on_token,
        .on_header_value_complete = on_header_value_complete,
        .on_headers_complete = on_headers_complete,
        .on_body = on_body,
        .on_message_complete = on_message_complete,
    };
    struct session *session = calloc(1, sizeof *session);
    if (!session)
        return false;
    session->connection = connection;
    connection->session_size = sizeof *session;
    llhttp_init(&session->parser, HTTP_REQUEST, &callbacks);
    session->parser.data = session;
    connection->session = session;
    return true;
}

static void http1_destroy(struct connection *connection)
{
    struct session *session = connection->session;
    arena_release(&session->backlog_arena);
    free(session);
}

static void reject_input(struct session *session)
{
    session->broken = true;
    if (!session->exchange) {
        connection_close(session->connection);
        return;
    }
    struct error err;
    error_format(&err, CODE_INVALID_ARGUMENT, "malformed HTTP request: %s",
                 llhttp_get_error_reason(&session->parser));
    exchange_refuse(session->exchange, 0, &err);
}

// Parses up to the end of one request, and returns the rest.
static struct bytes parse(struct session *session, struct bytes input)
{
    if (session->exchange && session->exchange->request_ended)
        return input;
    if (session->broken)
        return (struct bytes){0};
    const char *text = (const char *)input.data;
    llhttp_errno_t result = llhttp_execute(&session->parser, text, input.size);
    if (result == HPE_PAUSED) {
        size_t parsed = (size_t)(llhttp_get_error_pos(&session->parser) - text);
        llhttp_reset(&session->parser);
        return bytes_slice(input, parsed, input.size);
    }
    if (result != HPE_OK)
        reject_input(session);
    return (struct bytes){0};
}

static void http1_receive(struct connection *connection, struct bytes input)
{
    struct session *session = connection->session;
    ASSERT(!session->backlog.size);
    struct bytes rest = parse(session, input);
    if (!rest.size)
        return;
    struct error ignored;
    if (!arena_copy(&session->backlog_arena, rest, &session->backlog, &ignored)) {
        connection_close(connection);
        return;
    }
    connection->session_size += session->backlog_arena.size;
    connection_set_reading(connection, false);
}

static void parse_backlog(struct session *session)
{
    session->backlog = parse(session, session->backlog);
    if (session->backlog.size)
        return;
    session->connection->session_size -= session->backlog_arena.size;
    arena_release(&session->backlog_arena);
    connection_set_reading(session->connection, true);
}

// A client that has left looks the same as one that closed only its sending side and still waits.
// So the first bytes of the reply, which never vary, go out early: one that has left answers them
// with a reset, and the next tick sees that.
static void http1_input_ended(struct connection *connection)
{
    struct session *session = connection->session;
    struct exchange *exchange = session->exchange;
    if (!exchange) {
        connection_close(connection);
    } else if (exchange->state == EXCHANGE_READING) {
        struct error err;
        error_format(&err, CODE_UNKNOWN, "the request was cut short after %zu bytes of its body",
                     exchange->request.body.size);
        exchange_refuse(exchange, 408, &err);
    } else if (exchange->state == EXCHANGE_HANDLING) {
        session->status_line_started = connection_try_write(connection, STATUS_LINE_START);
    }
}

static void http1_tick(struct connection *connection, int64_t now_ns)
{
    (void)now_ns;
    if (connection->input_ended && connection_is_reset(connection))
        connection_close(connection);
}

static void http1_written(struct connection *connection)
{
    struct session *session = connection->session;
    exchange_release(session->exchange);
    session->exchange = NULL;
    if (!session->keep_alive || connection->input_ended)
        connection_finish(connection);
    else if (session->backlog.size)
        parse_backlog(session);
}

static const char *reason_of(int status)
{
    switch (status) {
    case 200:
        return "OK";
    case 400:
        return "Bad Request";
    case 401:
        return "Unauthorized";
    case 403:
        return "Forbidden";
    case 404:
        return "Not Found";
    case 405:
        return "Method Not Allowed";
    case 408:
        return "Request Timeout";
    case 413:
        return "Content Too Large";
    case 415:
        return "Unsupported Media Type";
    case 422:
        return "Unprocessable Content";
    case 429:
        return "Too Many Requests";
    case 500:
        return "Internal Server Error";
    case 503:
        return "Service Unavailable";
    default:
        return ""; // The reason is optional.
    }
}

static void write_header(struct writer *head, const char *name, struct bytes value)
{
    writer_bytes(head, bytes_of(name));
    writer_bytes(head, BYTES(": "));
    writer_bytes(head, value);
    writer_bytes(head, BYTES("\r\n"));
}

static void write_head(const struct session *session, const struct http_response *response,
                       struct writer *head)
{
    if (!session->status_line_started)
        writer_bytes(head, STATUS_LINE_START);
    json_write_int64(head, response->status);
    writer_u8(head, ' ');
    writer_bytes(head, bytes_of(reason_of(response->status)));
    if (response->trailer_count) {
        writer_bytes(head, BYTES("\r\nTransfer-Encoding: chunked"));
    } else {
        writer_bytes(head, BYTES("\r\nContent-Length: "));
        json_write_uint64(head, response->body.size);
    }
    writer_bytes(head, BYTES("\r\n"));
    if (response->content_type)
        write_header(head, "Content-Type", bytes_of(response->content_type));
    if (!session->keep_alive)
        write_header(head, "Connection", BYTES("close"));
    for (size_t i = 0; i < response->header_count; i++)
        write_header(head, response->headers[i].name, response->headers[i].value);
    writer_bytes(head, BYTES("\r\n"));
}

// Only a chunked body can have trailers. profilecli needs them: it sends gRPC over HTTP/1.1 to any
// URL without TLS.
static bool add_trailers(struct exchange *exchange, struct bytes *body)
{
    const struct http_response *response = &exchange->response;
    if (!response->trailer_count || !body->size)
        return true;
    struct error ignored;
    struct writer writer = writer_init(exchange->request.arena, &ignored);
    writer_printf(&writer, "%zx\r\n", body->size);
    writer_bytes(&writer, *body);
    writer_bytes(&writer, BYTES("\r\n0\r\n"));
    for (size_t i = 0; i < response->trailer_count; i++)
        write_header(&writer, response->trailers[i].name, response->trailers[i].value);
    writer_bytes(&writer, BYTES("\r\n"));
    return writer_finish(&writer, body);
}

static void http1_send(struct connection *connection, struct exchange *exchange)
{
    struct session *session = connection->session;
    if (!exchange->request_ended || connection->server->draining || connection->input_ended)
        session->keep_alive = false;
    // A request that was refused early may still be coming.
    session->broken |= !exchange->request_ended;

    struct error ignored;
    struct writer writer = writer_init(&exchange->head_arena, &ignored);
    write_head(session, &exchange->response, &writer);
    struct bytes head;
    struct bytes body = exchange_reply_body(exchange);
    if (!writer_finish(&writer, &head) || !add_trailers(exchange, &body))
        connection_close(connection);
    else if (connection_write(connection, head, body))
        http1_written(connection);
}

static void http1_drain(struct connection *connection)
{
    struct session *session = connection->session;
    session->keep_alive = false;
    if (!session->exchange)
        connection_close(connection);
}

const struct protocol http1_protocol = {
    .create = http1_create,
    .destroy = http1_destroy,
    .receive = http1_receive,
    .input_ended = http1_input_ended,
    .send = http1_send,
    .written = http1_written,
    .drain = http1_drain,
    .tick = http1_tick,
};
