#include "common/rpc/dialect.h"

#include "common/base64/base64.h"
#include "common/message/message.h"

#define FLAG_COMPRESSED 0x01
#define FLAG_TRAILERS 0x80

static const struct dialect dialects[] = {
    {"application/proto", PROTOCOL_CONNECT, CODEC_PROTO},
    {"application/json", PROTOCOL_CONNECT, CODEC_JSON},
    {"application/grpc", PROTOCOL_GRPC, CODEC_PROTO},
    {"application/grpc+proto", PROTOCOL_GRPC, CODEC_PROTO},
    {"application/grpc+json", PROTOCOL_GRPC, CODEC_JSON},
    {"application/grpc-web", PROTOCOL_GRPC_WEB, CODEC_PROTO},
    {"application/grpc-web+proto", PROTOCOL_GRPC_WEB, CODEC_PROTO},
    {"application/grpc-web+json", PROTOCOL_GRPC_WEB, CODEC_JSON},
};

const struct dialect *dialect_of(const struct http_request *request)
{
    for (size_t i = 0; i < COUNT_OF(dialects); i++) {
        if (http_has_media_type(request, dialects[i].content_type))
            return &dialects[i];
    }
    return NULL;
}

void dialect_refuse_content_type(struct http_request *request)
{
    struct error ignored;
    struct writer list = writer_init(request->error_arena, &ignored);
    for (size_t i = 0; i < COUNT_OF(dialects); i++)
        writer_printf(&list, "%s%s", i ? ", " : "", dialects[i].content_type);
    struct http_response response = {.status = 415};
    struct http_header *accepted = ARENA_NEW(request->error_arena, struct http_header, &ignored);
    if (accepted && writer_finish(&list, &accepted->value)) {
        accepted->name = "accept-post";
        response.headers = accepted;
        response.header_count = 1;
    }
    http_respond(request, response);
}

// 0 if `letter` is no unit of grpc-timeout.
static int64_t unit_ns(uint8_t letter)
{
    static const char letters[] = {'H', 'M', 'S', 'm', 'u', 'n'};
    static const int64_t units[] = {NS_PER_HOUR, NS_PER_MINUTE, NS_PER_SECOND, NS_PER_MS, 1000, 1};
    const char *found = memchr(letters, letter, sizeof letters);
    return found ? units[found - letters] : 0;
}

bool dialect_timeout(const struct dialect *dialect, const struct http_request *request,
                     int64_t *timeout_ns, struct error *err)
{
    bool is_connect = dialect->protocol == PROTOCOL_CONNECT;
    const char *name = is_connect ? "connect-timeout-ms" : "grpc-timeout";
    struct bytes text = http_header(request, name);
    *timeout_ns = INT64_MAX;
    if (!text.size)
        return true;
    struct bytes digits = is_connect ? text : bytes_slice(text, 0, text.size - 1);
    int64_t unit = is_connect ? NS_PER_MS : unit_ns(text.data[digits.size]);
    int64_t count;
    if (!unit || !bytes_to_int64(digits, &count) || count < 0)
        return error_set(err, CODE_INVALID_ARGUMENT, "the header %s holds no timeout: \"%.*s\"",
                         name, BYTES_ARG(text));
    if (!int64_mul(count, unit, timeout_ns))
        *timeout_ns = INT64_MAX;
    return true;
}

bool dialect_message(const struct dialect *dialect, const struct http_request *request,
                     size_t max_bytes, struct bytes *out, struct error *err)
{
    if (dialect->protocol == PROTOCOL_CONNECT)
        return http_content(request, max_bytes, out, err);

    struct reader reader = reader_init(request->body);
    uint8_t flags;
    uint32_t size;
    if (!reader_u8(&reader, &flags) || !reader_copy(&reader, &size, sizeof size) ||
        !reader_bytes(&reader, be32toh(size), out))
        return error_set(err, CODE_INVALID_ARGUMENT, "the gRPC frame is cut short at %zu bytes",
                         request->body.size);
    if (reader_remaining(&reader))
        return error_set(err, CODE_INVALID_ARGUMENT, "a unary call takes exactly one gRPC frame");
    if (!flags)
        return true;
    if (flags != FLAG_COMPRESSED)
        return error_set(err, CODE_INVALID_ARGUMENT, "the gRPC frame has unknown flags %#x", flags);
    struct bytes coding = http_header(request, "grpc-encoding");
    if (!coding.size || bytes_equal(coding, BYTES("identity")))
        return error_set(err, CODE_INVALID_ARGUMENT,
                         "the gRPC frame is compressed, but grpc-encoding does not say how");
    return http_decompress(coding, *out, max_bytes, request->arena, out, err);
}

static void write_frame(struct writer *writer, uint8_t flags, struct bytes content)
{
    uint32_t size = htobe32((uint32_t)content.size);
    writer_u8(writer, flags);
    writer_bytes(writer, (struct bytes){(const uint8_t *)&size, sizeof size});
    writer_bytes(writer, content);
}

static bool frame_reply(const struct dialect *dialect, const struct http_request *request,
                        struct http_response *response, struct error *err)
{
    static const struct http_header compressed = {"grpc-encoding", BYTES_INIT("gzip")};
    static const struct http_header success = {"grpc-status", BYTES_INIT("0")};
    struct bytes success_lines = BYTES("grpc-status: 0\r\n");

    struct bytes message = response->body;
    if (http_compress(request, "grpc-accept-encoding", &message)) {
        response->headers = &compressed;
        response->header_count = 1;
    }
    if (message.size > UINT32_MAX)
        return error_set(err, CODE_RESOURCE_EXHAUSTED, "a reply of %zu bytes fits no gRPC frame",
                         message.size);
    struct writer frames = writer_init(request->arena, err);
    writer_reserve(&frames, message.size + success_lines.size + (size_t)2 * RPC_FRAME_BYTES);
    write_frame(&frames, response->header_count ? FLAG_COMPRESSED : 0, message);
    if (dialect->protocol == PROTOCOL_GRPC_WEB) {
        write_frame(&frames, FLAG_TRAILERS, success_lines);
    } else {
        response->trailers = &success;
        response->trailer_count = 1;
    }
    return writer_finish(&frames, &response->body);
}

bool dialect_reply(const struct dialect *dialect, struct http_request *request,
                   const ProtobufCMessage *message, struct error *err)
{
    static const struct http_header compressed = {"content-encoding", BYTES_INIT("gzip")};
    struct http_response response = {.status = 200, .content_type = dialect->content_type};
    struct writer writer = writer_init(request->arena, err);
    codec_encode(dialect->codec, message, &writer);
    if (!writer_finish(&writer, &response.body))
        return false;
    if (dialect->protocol != PROTOCOL_CONNECT) {
        if (!frame_reply(dialect, request, &response, err))
            return false;
    } else if (http_compress(request, "accept-encoding", &response.body)) {
        response.headers = &compressed;
        response.header_count = 1;
    }
    http_respond(request, response);
    return true;
}

// Percent-encoded UTF-8. A space at either end is encoded too, since a header cannot have one.
static void write_grpc_message(struct writer *writer, struct bytes text)
{
    for (size_t at = 0, valid_end = 0; at < text.size; at++) {
        if (at >= valid_end)
            valid_end = at + bytes_utf8_prefix(bytes_slice(text, at, text.size));
        uint8_t byte = text.data[at];
        bool inner_space = byte == ' ' && at > 0 && at + 1 < text.size;
        if (at == valid_end)
            writer_bytes(writer, BYTES("%EF%BF%BD"));
        else if (inner_space || (byte > ' ' && byte <= '~' && byte != '%'))
            writer_u8(writer, byte);
        else
            writer_printf(writer, "%%%02X", byte);
    }
}

// NULL if there is no memory for it.
static const char *encode_details(const ProtobufCMessage *details, struct arena *arena)
{
    struct error ignored;
    struct bytes packed;
    return message_pack(details, arena, &packed, &ignored) ? base64_string(packed, arena, &ignored)
                                                           : NULL;
}

void dialect_fail(const struct dialect *dialect, struct http_request *request,
                  const struct error *err, const ProtobufCMessage *details)
{
    if (dialect->protocol == PROTOCOL_CONNECT) {
        http_respond_error(request, 0, err);
        return;
    }
    http_log_error(request, err);
    struct error ignored;
    struct writer writer = writer_init(request->error_arena, &ignored);
    write_grpc_message(&writer, bytes_of(err->message));
    struct bytes message;
    const char *status = arena_printf(request->error_arena, &ignored, "%d", err->code);
    const char *detail_text = details ? encode_details(details, request->error_arena) : "";
    struct http_header *headers =
        ARENA_ARRAY(request->error_arena, struct http_header, 4, &ignored);
    if (!status || !detail_text || !headers || !writer_finish(&writer, &message)) {
        // Clients of gRPC read this status as "unavailable".
        http_respond(request, (struct http_response){.status = 503});
        return;
    }
    headers[0] = (struct http_header){"grpc-status", bytes_of(status)};
    headers[1] = (struct http_header){"grpc-message", message};
    headers[2] = (struct http_header){"grpc-accept-encoding", BYTES("gzip")};
    headers[3] = (struct http_header){"grpc-status-details-bin", bytes_of(detail_text)};
    http_respond(request, (struct http_response){.status = 200,
                                                 .content_type = dialect->content_type,
                                                 .meant_status = http_status_of(err->code),
                                                 .headers = headers,
                                                 .header_count = details ? 4 : 3});
}
