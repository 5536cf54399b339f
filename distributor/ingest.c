// /ingest: one payload in any of many formats, described by query parameters.
#include "distributor/ingest.h"

#include "common/gzip/gzip.h"
#include "common/timespec/timespec.h"
#include "distributor/routes.h"
#include "distributor/series_labels.h"

#include <stdio.h>

#define DEFAULT_SAMPLE_RATE 100
#define STATUS_BAD_REQUEST 400
#define STATUS_TIMEOUT 408
#define STATUS_UNPROCESSABLE 422

struct format {
    const char *name;
    const char *media_type; // One that selects it too, or NULL.
    ingest_handler *handle;
    const char *part; // The one that holds the payload, if the body is a form.
    // The status for a profile that was read and then refused. One that cannot be read gets 422.
    int refusal_status;
};

// The first that matches applies.
static const struct format formats[] = {
    {"trie", "binary/octet-stream+trie", ingest_trie, "profile", STATUS_BAD_REQUEST},
    {"tree", "binary/octet-stream+tree", ingest_tree, "profile", STATUS_BAD_REQUEST},
    {"lines", NULL, ingest_lines, "profile", STATUS_BAD_REQUEST},
    {"jfr", NULL, ingest_jfr, "jfr", STATUS_UNPROCESSABLE},
    {"pprof", NULL, ingest_pprof, "profile", STATUS_UNPROCESSABLE},
    {"speedscope", NULL, ingest_speedscope, "profile", STATUS_UNPROCESSABLE},
    {"perf_script", NULL, ingest_perf_script, "profile", STATUS_UNPROCESSABLE},
    {"cpuprofile", NULL, ingest_cpuprofile, "profile", STATUS_UNPROCESSABLE},
};

// For a name that is missing or unknown.
static const struct format default_form = {
    .handle = ingest_pprof, .part = "profile", .refusal_status = STATUS_UNPROCESSABLE};
static const struct format default_text = {.handle = ingest_folded,
                                           .refusal_status = STATUS_BAD_REQUEST};

static void fail(struct http_request *request, int status, struct error err)
{
    // As Pyroscope does, which finds the code from the status.
    if (status == STATUS_TIMEOUT || status == STATUS_UNPROCESSABLE)
        err.code = CODE_UNKNOWN;
    http_respond_error(request, status, &err);
}

static void finish(void *context, const struct error *err)
{
    const struct plain_reply *reply = context;
    if (!err) {
        http_respond(reply->request, (struct http_response){.status = 200});
        return;
    }
    fail(reply->request, err->code == CODE_INVALID_ARGUMENT ? reply->invalid_status : 0, *err);
}

void ingest_submit(struct ingest *ingest, struct bytes app, struct submission submission)
{
    bool has_service = labels_get(ingest->labels, BYTES(LABEL_SERVICE)).size > 0;
    const struct label defaults[] = {{BYTES(LABEL_DELTA), BYTES("false")},
                                     {BYTES(LABEL_SPY), ingest->spy},
                                     {has_service ? BYTES("app_name") : BYTES(LABEL_SERVICE), app}};
    const struct labels own = submission.labels;
    struct refusal refusal = {0};
    struct label *items =
        ARENA_ARRAY(ingest->batch->arena, struct label,
                    own.count + ingest->labels.count + COUNT_OF(defaults), &refusal.error);
    if (!items) {
        batch_refuse(ingest->batch, &refusal, submission.size);
        return;
    }
    size_t count = 0;
    for (size_t i = 0; i < own.count; i++)
        items[count++] = own.items[i];
    for (size_t i = 0; i < COUNT_OF(defaults); i++) {
        if (!labels_get(ingest->labels, defaults[i].name).size)
            items[count++] = defaults[i];
    }
    for (size_t i = 0; i < ingest->labels.count; i++) {
        if (!labels_get(own, ingest->labels.items[i].name).size)
            items[count++] = ingest->labels.items[i];
    }
    submission.labels = (struct labels){items, count};

    struct profile profile = *submission.profile;
    submission.profile = &profile;
    if (profile.time_ns <= 0) {
        profile.time_ns = ingest->from_ns;
        if (!ingest->is_from_absolute)
            submission.payload_hash = NULL;
    }
    batch_submit(ingest->batch, &submission, ingest->batch->arena);
}

static bool read_parameters(struct ingest *ingest, const struct http_request *request,
                            struct bytes *format, struct refusal *refusal)
{
    struct error *err = &refusal->error;
    struct bytes name;
    struct bytes from;
    struct bytes rate;
    if (!http_parameter(request, "name", &name, err) ||
        !http_parameter(request, "from", &from, err) ||
        !http_parameter(request, "sampleRate", &rate, err) ||
        !http_parameter(request, "spyName", &ingest->spy, err) ||
        !http_parameter(request, "format", format, err))
        return false;
    if (!app_name_parse(name, request->arena, &ingest->app, &ingest->labels, err)) {
        refusal->reason = DISCARD_INVALID_LABELS;
        return error_wrap(err, "the parameter 'name'");
    }
    if (!ingest->spy.size)
        ingest->spy = BYTES("unknown");
    if (!bytes_to_int64(rate, &ingest->sample_rate) || ingest->sample_rate < 0 ||
        ingest->sample_rate > NS_PER_SECOND)
        ingest->sample_rate = DEFAULT_SAMPLE_RATE;
    // Pyroscope refuses no spelling of a time, so neither may we.
    ingest->is_from_absolute = timespec_parse_absolute(from, &ingest->from_ns);
    if (!timespec_parse(from, ingest->batch->now_ns, &ingest->from_ns))
        ingest->from_ns = ingest->batch->now_ns;
    return true;
}

static const struct format *find_format(const struct http_request *request, struct bytes name,
                                        bool is_form)
{
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        if (bytes_equal(name, bytes_of(formats[i].name)) ||
            (formats[i].media_type && http_has_media_type(request, formats[i].media_type)))
            return &formats[i];
    }
    return is_form ? &default_form : &default_text;
}

// Go's SDK may leave its profile out. Any other form without one has it under a wrong name.
static bool find_payload(const struct multipart *form, const struct format *format,
                         struct bytes *payload, struct error *err)
{
    struct bytes config;
    if (multipart_find(form, format->part, payload) ||
        (format->handle == ingest_pprof &&
         (!form->count || multipart_find(form, "sample_type_config", &config))))
        return true;
    error_format(err, CODE_INVALID_ARGUMENT, "the form has no part '%s'", format->part);
    if (form->count)
        error_format(err, CODE_INVALID_ARGUMENT, "the form has no part '%s'; its first is '%.*s'",
                     format->part, BYTES_ARG(form->parts[0].name));
    return false;
}

// Its first bytes tell whether a body is gzipped: some clients announce the gzip that is part of a
// pprof, and Alloy relays a body without its Content-Encoding.
static bool read_form(struct ingest *ingest, struct bytes content_type, struct multipart *form,
                      struct refusal *refusal)
{
    size_t max_size = limit_or_none(ingest->batch->limits->ingestion_body_limit_bytes);
    if (gzip_has_magic(ingest->body) &&
        !gzip_inflate(ingest->body, max_size, ingest->batch->arena, &ingest->body, &refusal->error))
        return refusal->error.code == CODE_OUT_OF_RANGE &&
               refusal_set(refusal, DISCARD_BODY_SIZE,
                           "unpacked, the body has more than the %zu bytes that "
                           "-distributor.ingestion-body-limit-mb allows",
                           max_size);
    ingest->form = form;
    return multipart_parse(content_type, ingest->body, form, &refusal->error);
}

// What is not folded text has most likely come without its format, or with a misspelt one.
static void suggest_formats(struct bytes name, struct error *err)
{
    if (bytes_equal(name, BYTES("folded")))
        return;
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        size_t size = strlen(err->message);
        snprintf(err->message + size, sizeof err->message - size, "%s%s",
                 i ? ", " : "; if it is in another format, set 'format' to one of ",
                 formats[i].name);
    }
}

static bool ingest_request(struct batch *batch, struct plain_reply *reply, struct refusal *refusal)
{
    const struct http_request *request = reply->request;
    struct ingest ingest = {.batch = batch, .body = request->body};
    struct bytes format_name;
    reply->invalid_status = STATUS_BAD_REQUEST;
    if (!read_parameters(&ingest, request, &format_name, refusal))
        return false;

    struct bytes content_type = http_header(request, "content-type");
    bool is_form = multipart_is_form(content_type);
    const struct format *format = find_format(request, format_name, is_form);
    struct multipart form;
    bool ok = !is_form || (read_form(&ingest, content_type, &form, refusal) &&
                           find_payload(&form, format, &ingest.body, &refusal->error));
    ok = ok && batch_unpack(batch, &ingest.body, batch->arena, refusal) &&
         format->handle(&ingest, refusal);
    bool was_read = ok || refusal->reason == DISCARD_PROFILE_SIZE;
    if (!was_read && format == &default_text && refusal->error.code == CODE_INVALID_ARGUMENT)
        suggest_formats(format_name, &refusal->error);
    reply->invalid_status = was_read ? format->refusal_status : STATUS_UNPROCESSABLE;
    if (!ok && refusal->reason == DISCARD_BODY_SIZE)
        reply->invalid_status = STATUS_TOO_LARGE;
    return ok;
}

static void handle(void *distributor, struct http_request *request)
{
    struct refusal refusal = {0};
    struct plain_reply *reply = ARENA_NEW(request->error_arena, struct plain_reply, &refusal.error);
    if (!reply) {
        http_respond_error(request, 0, &refusal.error);
        return;
    }
    *reply = (struct plain_reply){request, STATUS_TOO_LARGE};
    struct batch *batch = batch_begin(distributor, request, request->deadline, finish, reply);
    if (!batch)
        return;
    if (!ingest_request(batch, reply, &refusal))
        batch_refuse(batch, &refusal, request->body.size);
    batch_end(batch);
}

static void refuse(void *distributor, struct http_request *request, int status,
                   const struct error *err)
{
    gate_count_refusal(distributor, request, status);
    fail(request, status, *err);
}

const struct http_route ingest_routes[] = {
    {.path = "/ingest", .handle = handle, .refuse = refuse},
    {.path = "/pyroscope/ingest", .handle = handle, .refuse = refuse},
    {0},
};
