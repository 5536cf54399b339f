// OTLP profiles, over gRPC and over HTTP. Each of the two paths takes both, as Pyroscope's do.
#include "common/formats/otlp/otlp.h"

#include "common/rpc/codec.h"
#include "distributor/batch.h"
#include "distributor/routes.h"

#define STATUS_UNSUPPORTED_TYPE 415

struct encoding {
    const char *media_type;
    enum codec codec;
};

static const struct encoding encodings[] = {
    {"application/x-protobuf", CODEC_PROTO},
    {"application/protobuf", CODEC_PROTO},
    {"application/json", CODEC_JSON},
};

static const Otlp__ExportResponse success = OTLP__EXPORT_RESPONSE__INIT;

struct exporter {
    struct batch *batch;
    struct otlp_parts parts;
    struct hash128 payload_hash;
    // Profiles share the dictionary, so together they can be far larger than their request. They
    // obey the body's limit too, which bounds the work that one request can ask for.
    size_t room_bytes;
};

static bool decode_part(struct exporter *exporter, const struct otlp_part *part,
                        struct arena *arena, struct otlp_profile *out, struct refusal *refusal)
{
    size_t max_size = limit_or_none(exporter->batch->limits->max_profile_size_bytes);
    size_t room = exporter->room_bytes;
    // Even a decoder that fails at once has measured a string, which all the parts may share.
    if (!room)
        return batch_refuse_total(exporter->batch, refusal);
    bool decoded = otlp_decode(part, MIN(max_size, room), arena, out, &refusal->error);
    exporter->room_bytes -= MIN(out->size, room);
    if (decoded || refusal->error.code != CODE_OUT_OF_RANGE)
        return decoded;
    return max_size <= room ? batch_refuse_size(exporter->batch, refusal)
                            : batch_refuse_total(exporter->batch, refusal);
}

// Each profile gives its memory back as soon as it is durable.
static void export_part(struct exporter *exporter, size_t position)
{
    struct refusal refusal = {0};
    struct otlp_profile decoded = {0};
    struct arena *arena = arena_child(exporter->batch->arena, &refusal.error);
    if (arena &&
        decode_part(exporter, &exporter->parts.items[position], arena, &decoded, &refusal)) {
        const struct submission submission = {.labels = decoded.labels,
                                              .profile = &decoded.profile,
                                              .size = decoded.size,
                                              .payload_hash = &exporter->payload_hash,
                                              .part = position};
        batch_submit(exporter->batch, &submission, arena);
        return;
    }
    batch_refuse(exporter->batch, &refusal, decoded.size);
    if (arena)
        arena_release(arena);
}

static void export_request(struct batch *batch, const ProtobufCMessage *request,
                           struct bytes encoded)
{
    struct exporter exporter = {
        .batch = batch,
        .payload_hash = hash128(encoded, 0),
        .room_bytes = limit_or_none(batch->limits->ingestion_body_limit_bytes),
    };
    struct refusal refusal = {0};
    if (!otlp_split((const Otlp__ExportRequest *)request, batch->arena, &exporter.parts,
                    &refusal.error))
        batch_refuse(batch, &refusal, encoded.size);
    for (size_t i = 0; i < exporter.parts.count; i++)
        export_part(&exporter, i);
}

// The result borrows from `err`. Clients discard a Status whose message is not UTF-8.
static Otlp__Status status_of(struct error *err)
{
    struct bytes text = bytes_of(err->message);
    for (size_t at = 0; (at += bytes_utf8_prefix(bytes_slice(text, at, text.size))) < text.size;)
        err->message[at] = '?';
    Otlp__Status status = OTLP__STATUS__INIT;
    status.code = (int32_t)err->code;
    status.message = err->message;
    return status;
}

// Exporters drop what gets CODE_RESOURCE_EXHAUSTED over gRPC, unless it comes with a RetryInfo.
static void ask_for_retry(struct rpc_call *call, struct error err)
{
    Otlp__RetryDetail__Duration delay = OTLP__RETRY_DETAIL__DURATION__INIT;
    delay.seconds = 1;
    Otlp__RetryDetail__RetryInfo info = OTLP__RETRY_DETAIL__RETRY_INFO__INIT;
    info.retry_delay = &delay;
    Otlp__RetryDetail detail = OTLP__RETRY_DETAIL__INIT;
    detail.type_url = (char[]){"type.googleapis.com/google.rpc.RetryInfo"};
    detail.value = &info;
    Otlp__Status status = status_of(&err);
    status.details = (Otlp__RetryDetail *[]){&detail};
    status.n_details = 1;
    rpc_fail_with_status(call, &err, &status.base);
}

static void finish_grpc(void *call, const struct error *err)
{
    if (!err)
        rpc_reply(call, &success.base);
    else if (err->code == CODE_RESOURCE_EXHAUSTED)
        ask_for_retry(call, *err);
    else
        rpc_fail(call, err);
}

static void handle_grpc(struct distributor *distributor, struct http_request *request)
{
    struct rpc_call *call = gate_read_call(distributor, &otlp__export_request__descriptor, request);
    struct batch *batch =
        call ? batch_begin(distributor, request, call->deadline, finish_grpc, call) : NULL;
    if (!batch)
        return;
    export_request(batch, call->request, call->encoded);
    batch_end(batch);
}

// NULL if the request's content type is none of OTLP's.
static const struct encoding *encoding_of(const struct http_request *request)
{
    for (size_t i = 0; i < COUNT_OF(encodings); i++) {
        if (http_has_media_type(request, encodings[i].media_type))
            return &encodings[i];
    }
    return NULL;
}

// In the request's encoding. With no memory for the body, the status has to do.
static void respond(struct http_request *request, int status, const ProtobufCMessage *message)
{
    const struct encoding *encoding = encoding_of(request);
    if (!encoding)
        encoding = &encodings[0];
    struct error ignored;
    struct writer writer = writer_init(request->error_arena, &ignored);
    codec_encode(encoding->codec, message, &writer);
    struct http_response response = {.status = status, .content_type = encoding->media_type};
    struct bytes body;
    if (writer_finish(&writer, &body))
        response.body = body;
    http_respond(request, response);
}

static void fail_http(struct http_request *request, int status, struct error err)
{
    http_log_error(request, &err);
    Otlp__Status reply = status_of(&err);
    respond(request, status, &reply.base);
}

static void finish_http(void *context, const struct error *err)
{
    const struct plain_reply *reply = context;
    if (!err)
        respond(reply->request, 200, &success.base);
    else if (err->code == CODE_INVALID_ARGUMENT)
        fail_http(reply->request, reply->invalid_status, *err);
    else
        fail_http(reply->request, http_status_of(err->code), *err);
}

static bool export_body(struct batch *batch, enum codec codec, struct plain_reply *reply,
                        struct refusal *refusal)
{
    struct bytes encoded;
    reply->invalid_status = http_status_of(CODE_INVALID_ARGUMENT);
    if (!http_content(reply->request, limit_or_none(batch->limits->ingestion_body_limit_bytes),
                      &encoded, &refusal->error)) {
        if (refusal->error.code != CODE_OUT_OF_RANGE)
            return false;
        reply->invalid_status = STATUS_TOO_LARGE;
        return batch_refuse_total(batch, refusal);
    }
    ProtobufCMessage *request;
    if (!codec_decode(codec, &otlp__export_request__descriptor, encoded, batch->arena, &request,
                      &refusal->error))
        return false;
    export_request(batch, request, encoded);
    return true;
}

static void handle_http(struct distributor *distributor, struct http_request *request)
{
    struct refusal refusal = {0};
    const struct encoding *encoding = encoding_of(request);
    if (!encoding) {
        error_format(&refusal.error, CODE_INVALID_ARGUMENT,
                     "OTLP takes application/x-protobuf, application/json or gRPC, not '%.*s'",
                     BYTES_ARG(http_header(request, "content-type")));
        fail_http(request, STATUS_UNSUPPORTED_TYPE, refusal.error);
        return;
    }
    struct plain_reply *reply = ARENA_NEW(request->error_arena, struct plain_reply, &refusal.error);
    if (!reply) {
        fail_http(request, http_status_of(refusal.error.code), refusal.error);
        return;
    }
    *reply = (struct plain_reply){request, STATUS_TOO_LARGE};
    struct batch *batch = batch_begin(distributor, request, request->deadline, finish_http, reply);
    if (!batch)
        return;
    if (!export_body(batch, encoding->codec, reply, &refusal))
        batch_refuse(batch, &refusal, request->body.size);
    batch_end(batch);
}

static void handle(void *distributor, struct http_request *request)
{
    if (rpc_is_grpc(request))
        handle_grpc(distributor, request);
    else
        handle_http(distributor, request);
}

static void refuse(void *distributor, struct http_request *request, int status,
                   const struct error *err)
{
    gate_count_refusal(distributor, request, status);
    if (rpc_is_grpc(request))
        rpc_refuse(request, err);
    else
        fail_http(request, status, *err);
}

const struct http_route otlp_routes[] = {
    {.path = "/opentelemetry.proto.collector.profiles.v1development.ProfilesService/Export",
     .handle = handle,
     .refuse = refuse},
    {.path = "/v1development/profiles", .handle = handle, .refuse = refuse},
    {0},
};
