// HTTP/2, on nghttp2. Each stream has an exchange, which is released when the stream closes.
#include "common/http/exchange.h"

#include <malloc.h>
#include <nghttp2/nghttp2.h>
#include <stdio.h>

#define MAX_STREAMS 128
// Bodies are charged to a budget as they come, so flow control need hold nobody back.
#define STREAM_WINDOW_BYTES (16 << 20)
#define CONNECTION_WINDOW_BYTES (64 << 20)
#define MAX_FRAME_BYTES (256 << 10)
// nghttp2 sends no larger piece: its frames are of 16 KiB.
#define OUTPUT_PIECE_BYTES (32 * KIB)
// A client that has let this many frames queue up is asking without reading.
#define MAX_QUEUED_FRAMES 4096
// One byte can stand for a header of 4 KiB, which nghttp2 checks each time. A client that sends
// more than every stream could have, and gets no reply meanwhile, only holds up the others.
#define MAX_UNANSWERED_BYTES (2 * MAX_HEAD_BYTES * MAX_STREAMS)
#define RESET_DELAY_NS NS_PER_SECOND

static struct exchange *exchange_of(nghttp2_session *session, int32_t stream_id)
{
    return nghttp2_session_get_stream_user_data(session, stream_id);
}

static bool opens_request(const nghttp2_frame *frame)
{
    return frame->hd.type == NGHTTP2_HEADERS && frame->headers.cat == NGHTTP2_HCAT_REQUEST;
}

static bool ends_stream(const nghttp2_frame *frame)
{
    return (frame->hd.type == NGHTTP2_HEADERS || frame->hd.type == NGHTTP2_DATA) &&
           (frame->hd.flags & NGHTTP2_FLAG_END_STREAM);
}

static nghttp2_nv field_of(const char *name, struct bytes value)
{
    return (nghttp2_nv){.name = (uint8_t *)name,
                        .namelen = strlen(name),
                        .value = (uint8_t *)value.data,
                        .valuelen = value.size};
}

// Makes a callback's result of a call's.
static int check(int result)
{
    return result ? NGHTTP2_ERR_CALLBACK_FAILURE : 0;
}

static int reset_stream(nghttp2_session *session, int32_t stream_id, uint32_t code)
{
    return nghttp2_submit_rst_stream(session, NGHTTP2_FLAG_NONE, stream_id, code);
}

static int on_begin_headers(nghttp2_session *session, const nghttp2_frame *frame, void *context)
{
    struct connection *connection = context;
    if (!opens_request(frame))
        return 0;
    // A stream that the client has reset counts until its handler has responded. Otherwise opening
    // and resetting streams would queue work without end.
    bool admitted = connection->exchange_count < (size_t)2 * MAX_STREAMS;
    struct exchange *exchange = admitted ? exchange_create(connection) : NULL;
    if (!exchange)
        return check(reset_stream(session, frame->hd.stream_id, NGHTTP2_REFUSED_STREAM));
    exchange->stream_id = frame->hd.stream_id;
    return check(nghttp2_session_set_stream_user_data(session, exchange->stream_id, exchange));
}

static int on_header(nghttp2_session *session, const nghttp2_frame *frame, const uint8_t *name_data,
                     size_t name_size, const uint8_t *value_data, size_t value_size, uint8_t flags,
                     void *context)
{
    (void)flags;
    struct connection *connection = context;
    connection->unanswered_size += name_size + value_size;
    if (connection->unanswered_size > MAX_UNANSWERED_BYTES)
        return NGHTTP2_ERR_CALLBACK_FAILURE;
    struct exchange *exchange = exchange_of(session, frame->hd.stream_id);
    if (!exchange || !opens_request(frame) ||
        !exchange_admit_head(exchange, name_size + value_size))
        return 0;
    struct bytes name = {name_data, name_size};
    struct bytes value = {value_data, value_size};
    if (bytes_equal(name, BYTES(":method")))
        exchange_set_method(exchange, value);
    else if (bytes_equal(name, BYTES(":path")))
        exchange_set_target(exchange, value);
    else if (bytes_equal(name, BYTES(":authority")))
        exchange_add_header(exchange, BYTES("host"), value);
    else if (!bytes_has_prefix(name, BYTES(":")))
        exchange_add_header(exchange, name, value);
    return 0;
}

static int on_data(nghttp2_session *session, uint8_t flags, int32_t stream_id, const uint8_t *data,
                   size_t size, void *context)
{
    (void)flags;
    (void)context;
    struct exchange *exchange = exchange_of(session, stream_id);
    if (exchange)
        exchange_add_body(exchange, (struct bytes){data, size});
    return 0;
}

static int on_frame_received(nghttp2_session *session, const nghttp2_frame *frame, void *context)
{
    (void)context;
    struct exchange *exchange = exchange_of(session, frame->hd.stream_id);
    if (!exchange)
        return 0;
    bool waits = opens_request(frame) && exchange_end_head(exchange);
    if (ends_stream(frame)) {
        exchange_end_request(exchange);
    } else if (waits) {
        nghttp2_nv status = field_of(":status", BYTES("100"));
        return check(nghttp2_submit_headers(session, NGHTTP2_FLAG_NONE, exchange->stream_id, NULL,
                                            &status, 1, NULL));
    }
    return 0;
}

// After an early refusal a client may go on sending, and a reset tells it to stop. But curl 7.88
// drops a reply that a reset follows closely, so the reset waits.
static int on_frame_sent(nghttp2_session *session, const nghttp2_frame *frame, void *context)
{
    (void)context;
    struct exchange *exchange = exchange_of(session, frame->hd.stream_id);
    if (exchange && ends_stream(frame) && !exchange->request_ended)
        exchange->expires_ns = loop_time_after(exchange->server, RESET_DELAY_NS);
    return 0;
}

static int on_stream_closed(nghttp2_session *session, int32_t stream_id, uint32_t code,
                            void *context)
{
    (void)code;
    (void)context;
    struct exchange *exchange = exchange_of(session, stream_id);
    if (exchange)
        exchange_release(exchange);
    return 0;
}

// nghttp2's allocator, which keeps count in `*context`.
static void *counted_realloc(void *old, size_t size, void *context)
{
    size_t old_size = malloc_usable_size(old);
    void *memory = realloc(old, MAX(size, 1));
    if (memory)
        *(size_t *)context += malloc_usable_size(memory) - old_size;
    return memory;
}

static void *counted_malloc(size_t size, void *context)
{
    return counted_realloc(NULL, size, context);
}

static void *counted_calloc(size_t count, size_t size, void *context)
{
    void *memory = calloc(count, size);
    *(size_t *)context += malloc_usable_size(memory);
    return memory;
}

static void counted_free(void *memory, void *context)
{
    *(size_t *)context -= malloc_usable_size(memory);
    free(memory);
}

static nghttp2_session *session_create(struct connection *connection)
{
    nghttp2_mem memory = {&connection->session_size, counted_malloc, counted_free, counted_calloc,
                          counted_realloc};
    nghttp2_session_callbacks *callbacks = NULL;
    nghttp2_option *options = NULL;
    nghttp2_session *session = NULL;
    if (nghttp2_session_callbacks_new(&callbacks) == 0 && nghttp2_option_new(&options) == 0) {
        nghttp2_session_callbacks_set_on_begin_headers_callback(callbacks, on_begin_headers);
        nghttp2_session_callbacks_set_on_header_callback(callbacks, on_header);
        nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
        nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame_received);
        nghttp2_session_callbacks_set_on_frame_send_callback(callbacks, on_frame_sent);
        nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_stream_closed);
        nghttp2_option_set_no_closed_streams(options, true);
        if (nghttp2_session_server_new3(&session, callbacks, connection, options, &memory) != 0)
            session = NULL;
    }
    nghttp2_option_del(options);
    nghttp2_session_callbacks_del(callbacks);
    return session;
}

static bool http2_create(struct connection *connection)
{
    static const nghttp2_settings_entry settings[] = {
        {NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, MAX_STREAMS},
        {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, STREAM_WINDOW_BYTES},
        {NGHTTP2_SETTINGS_MAX_FRAME_SIZE, MAX_FRAME_BYTES},
        {NGHTTP2_SETTINGS_MAX_HEADER_LIST_SIZE, MAX_HEAD_BYTES},
    };
    nghttp2_session *session = session_create(connection);
    if (!session ||
        nghttp2_submit_settings(session, NGHTTP2_FLAG_NONE, settings, COUNT_OF(settings)) ||
        nghttp2_session_set_local_window_size(session, NGHTTP2_FLAG_NONE, 0,
                                              CONNECTION_WINDOW_BYTES)) {
        nghttp2_session_del(session);
        return false;
    }
    connection->session = session;
    return true;
}

static void http2_destroy(struct connection *connection)
{
    nghttp2_session_del(connection->session);
}

// Gathers frames that are ready, so that a reply's headers, data and trailers leave in one write.
static bool gather(struct connection *connection, struct bytes *out)
{
    uint8_t *output = connection->server->output;
    size_t size = 0;
    while (IO_BUFFER_BYTES - size >= OUTPUT_PIECE_BYTES) {
        const uint8_t *piece;
        ssize_t piece_size = nghttp2_session_mem_send(connection->session, &piece);
        if (piece_size < 0)
            return false;
        if (!piece_size)
            break;
        ASSERT((size_t)piece_size <= OUTPUT_PIECE_BYTES);
        memcpy(output + size, piece, (size_t)piece_size);
        size += (size_t)piece_size;
    }
    *out = (struct bytes){output, size};
    return true;
}

static void flush(struct connection *connection)
{
    nghttp2_session *session = connection->session;
    if (connection->writing) {
        if (nghttp2_session_get_outbound_queue_size(session) > MAX_QUEUED_FRAMES)
            connection_close(connection);
        return;
    }
    struct bytes frames;
    do {
        if (!gather(connection, &frames)) {
            connection_close(connection);
            return;
        }
        if (frames.size && !connection_write(connection, frames, (struct bytes){0}))
            return;
    } while (frames.size);
    if (!nghttp2_session_want_read(session) && !nghttp2_session_want_write(session))
        connection_finish(connection);
}

static void http2_receive(struct connection *connection, struct bytes input)
{
    if (nghttp2_session_mem_recv(connection->session, input.data, input.size) < 0)
        connection_close(connection);
    else
        flush(connection);
}

// Makes fields of `headers`, after `spare_count` that are left for the caller to fill.
static nghttp2_nv *fields_of(struct exchange *exchange, const struct http_header *headers,
                             size_t count, size_t spare_count)
{
    struct error ignored;
    nghttp2_nv *fields =
        ARENA_ARRAY(&exchange->head_arena, nghttp2_nv, spare_count + count, &ignored);
    for (size_t i = 0; fields && i < count; i++)
        fields[spare_count + i] = field_of(headers[i].name, headers[i].value);
    return fields;
}

static ssize_t read_reply(nghttp2_session *session, int32_t stream_id, uint8_t *buffer, size_t room,
                          uint32_t *flags, nghttp2_data_source *source, void *context)
{
    (void)context;
    struct exchange *exchange = source->ptr;
    const struct http_response *response = &exchange->response;
    size_t size = MIN(room, response->body.size - exchange->sent_size);
    memcpy(buffer, response->body.data + exchange->sent_size, size);
    exchange->sent_size += size;
    if (exchange->sent_size < response->body.size)
        return (ssize_t)size;

    *flags |= NGHTTP2_DATA_FLAG_EOF;
    if (response->trailer_count) {
        *flags |= NGHTTP2_DATA_FLAG_NO_END_STREAM;
        nghttp2_nv *fields = fields_of(exchange, response->trailers, response->trailer_count, 0);
        if (!fields || nghttp2_submit_trailer(session, stream_id, fields, response->trailer_count))
            return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    }
    return (ssize_t)size;
}

static bool submit_reply(nghttp2_session *session, struct exchange *exchange)
{
    const struct http_response *response = &exchange->response;
    ASSERT(response->body.size || !response->trailer_count);
    char status[12];
    char length[24];
    snprintf(status, sizeof status, "%d", response->status);
    snprintf(length, sizeof length, "%zu", response->body.size);
    nghttp2_nv own[3] = {field_of(":status", bytes_of(status))};
    size_t own_count = 1;
    if (response->content_type)
        own[own_count++] = field_of("content-type", bytes_of(response->content_type));
    // With a length, some clients stop at the last byte and never see the trailers.
    if (response->body.size && !response->trailer_count)
        own[own_count++] = field_of("content-length", bytes_of(length));

    nghttp2_nv *fields = fields_of(exchange, response->headers, response->header_count, own_count);
    if (!fields)
        return false;
    memcpy(fields, own, own_count * sizeof *own);
    nghttp2_data_provider body = {.source.ptr = exchange, .read_callback = read_reply};
    return nghttp2_submit_response(session, exchange->stream_id, fields,
                                   own_count + response->header_count,
                                   exchange_reply_body(exchange).size ? &body : NULL) == 0;
}

static void http2_send(struct connection *connection, struct exchange *exchange)
{
    connection->unanswered_size = 0;
    if (submit_reply(connection->session, exchange) ||
        reset_stream(connection->session, exchange->stream_id, NGHTTP2_INTERNAL_ERROR) == 0)
        flush(connection);
    else
        connection_close(connection);
}

static void http2_drain(struct connection *connection)
{
    nghttp2_session *session = connection->session;
    int32_t last_id = nghttp2_session_get_last_proc_stream_id(session);
    if (nghttp2_submit_goaway(session, NGHTTP2_FLAG_NONE, last_id, NGHTTP2_NO_ERROR, NULL, 0) == 0)
        flush(connection);
    else
        connection_close(connection);
}

// Resets the streams that were refused early, and those that flow control has held back too long.
static void http2_tick(struct connection *connection, int64_t now_ns)
{
    nghttp2_session *session = connection->session;
    struct exchange *exchange;
    LIST_FOREACH (exchange, &connection->exchanges, link) {
        if (exchange->state != EXCHANGE_REPLYING || now_ns < exchange->expires_ns)
            continue;
        int32_t id = exchange->stream_id;
        bool answered = nghttp2_session_get_stream_local_close(session, id) == 1;
        if (reset_stream(session, id, answered ? NGHTTP2_NO_ERROR : NGHTTP2_CANCEL) == 0)
            exchange->expires_ns = NEVER_NS;
    }
    flush(connection);
}

const struct protocol http2_protocol = {
    .create = http2_create,
    .destroy = http2_destroy,
    .receive = http2_receive,
    .input_ended = connection_close,
    .send = http2_send,
    .written = flush,
    .drain = http2_drain,
    .tick = http2_tick,
};
