// S3 with signature version 4.
#include "common/base64/base64.h"
#include "common/remote/s3/s3.h"
#include "common/remote/s3/signature.h"
#include "common/remote/s3/timestamp.h"

#include <openssl/evp.h>

// `key` is empty for the bucket itself. `root` is NULL unless the answer must be XML.
static bool send(struct store *store, const struct web_call *call, const char *key,
                 struct web_request request, struct web_response *response, const struct xml **root)
{
    struct s3 *s3 = as_s3(store);
    struct credentials credentials;
    if (!lease_get(&s3->lease, call, &credentials))
        return false;
    if (web_has_body(&request))
        web_add_header(&request, "content-type", OCTET_STREAM);
    request.url = web_url(call, s3->base_url, key, true);
    const struct xml *unwanted;
    return s3_sign(&credentials, s3->region, clock_now_ns(store->options->clock), call, &request) &&
           s3_send(call, &request, response, root, root ? root : &unwanted);
}

static bool get(struct store *store, const struct web_call *call, struct errand *errand)
{
    char range[RANGE_TEXT_BYTES];
    const struct web_request request = {"GET", .headers = {{"range", errand_range(errand, range)}}};
    struct web_response response;
    return send(store, call, errand->key, request, &response, NULL) &&
           errand_take_body(errand, &response, call->err);
}

static bool measure(struct store *store, const struct web_call *call, struct errand *errand)
{
    struct web_response response;
    return send(store, call, errand->key, (struct web_request){.method = "HEAD"}, &response,
                NULL) &&
           errand_take_size(errand, response.content_length, call->err);
}

static bool ask_for_encryption(struct store *store, const struct web_call *call,
                               struct web_request *request)
{
    const struct s3_options *options = as_s3(store)->options;
    if (!*options->sse_type)
        return true;
    bool is_kms = strcmp(options->sse_type, "SSE-KMS") == 0;
    const char *context = base64_string(bytes_of(options->sse_kms_context), call->arena, call->err);
    web_add_header(request, "x-amz-server-side-encryption", is_kms ? "aws:kms" : "AES256");
    if (is_kms && *options->sse_kms_key_id)
        web_add_header(request, "x-amz-server-side-encryption-aws-kms-key-id",
                       options->sse_kms_key_id);
    if (is_kms && *options->sse_kms_context)
        web_add_header(request, "x-amz-server-side-encryption-context", context);
    return context != NULL;
}

// A bucket with Object Lock refuses an object or a part without it. Where OpenSSL withholds MD5, as
// in FIPS mode, it is left out.
static bool add_md5(const struct web_call *call, struct web_request *request)
{
    uint8_t digest[EVP_MAX_MD_SIZE];
    unsigned size;
    if (!EVP_Digest(request->body.data, request->body.size, digest, &size, EVP_md5(), NULL))
        return true;
    const char *text = base64_string((struct bytes){digest, size}, call->arena, call->err);
    web_add_header(request, "content-md5", text);
    return text != NULL;
}

static bool put(struct store *store, const struct web_call *call, struct errand *errand)
{
    struct web_request request = {"PUT", .body = errand->data};
    struct web_response response;
    return ask_for_encryption(store, call, &request) && add_md5(call, &request) &&
           send(store, call, errand->key, request, &response, NULL);
}

// With an `upload_id` it aborts that upload instead.
static bool send_delete(struct store *store, const struct web_call *call, const char *key,
                        const char *upload_id)
{
    const struct web_request request = {"DELETE", .query = {{"uploadId", upload_id}}};
    struct web_response response;
    return send(store, call, key, request, &response, NULL);
}

static bool remove_object(struct store *store, const struct web_call *call, struct errand *errand)
{
    return send_delete(store, call, errand->key, NULL);
}

static bool list(struct store *store, const struct web_call *call, struct errand *errand)
{
    const struct web_request request = {"GET", .query = {{"continuation-token", errand->token},
                                                         {"list-type", "2"},
                                                         {"prefix", errand->key}}};
    struct web_response response;
    const struct xml *root;
    if (!send(store, call, "", request, &response, &root) || !s3_take_listing(call, root, errand))
        return false;
    errand->token = s3_is_truncated(root) ? xml_field(root, "NextContinuationToken") : NULL;
    return true;
}

static bool start_parts(struct store *store, const struct web_call *call, struct errand *errand)
{
    struct web_request request = {"POST", .query = {{"uploads", ""}}};
    struct web_response response;
    const struct xml *root;
    if (!ask_for_encryption(store, call, &request) ||
        !send(store, call, errand->key, request, &response, &root))
        return false;
    errand->parts->id =
        arena_string(errand->parts->arena, bytes_of(xml_field(root, "UploadId")), call->err);
    return errand->parts->id != NULL;
}

static bool put_part(struct store *store, const struct web_call *call, struct errand *errand)
{
    struct parts *parts = errand->parts;
    const char *number = arena_printf(call->arena, call->err, "%zu", parts->tags.count + 1);
    struct web_request request = {"PUT", .query = {{"partNumber", number}, {"uploadId", parts->id}},
                                  .body = errand->data};
    struct web_response response;
    if (!number || !add_md5(call, &request) ||
        !send(store, call, errand->key, request, &response, NULL))
        return false;
    const char *tag = arena_string(parts->arena, bytes_of(response.etag), call->err);
    return tag && VECTOR_PUSH(parts->arena, &parts->tags, tag, call->err);
}

static bool finish_parts(struct store *store, const struct web_call *call, struct errand *errand)
{
    const struct parts *parts = errand->parts;
    struct writer body = writer_init(call->arena, call->err);
    writer_bytes(&body, BYTES("<CompleteMultipartUpload>"));
    for (size_t i = 0; i < parts->tags.count; i++)
        writer_printf(&body, "<Part><PartNumber>%zu</PartNumber><ETag>%s</ETag></Part>", i + 1,
                      parts->tags.items[i]);
    writer_bytes(&body, BYTES("</CompleteMultipartUpload>"));
    struct web_request request = {"POST", .query = {{"uploadId", parts->id}}};
    struct web_response response;
    const struct xml *root;
    return writer_finish(&body, &request.body) &&
           send(store, call, errand->key, request, &response, &root) &&
           (xml_is(root, "CompleteMultipartUploadResult") ||
            error_set(call->err, CODE_UNAVAILABLE, "the answer does not confirm the upload"));
}

static bool abort_parts(struct store *store, const struct web_call *call, struct errand *errand)
{
    return send_delete(store, call, errand->key, errand->parts->id);
}

// Only blocks are ours to abort: the bucket may be shared. MinIO takes a prefix here as a whole
// key, so the uploads are filtered after listing.
static bool sweep(struct store *store, const struct web_call *call, struct errand *errand)
{
    const struct web_request request = {"GET",
                                        .query = {{"key-marker", errand->token}, {"uploads", ""}}};
    struct web_response response;
    const struct xml *root;
    if (!send(store, call, "", request, &response, &root))
        return false;
    for (const struct xml *upload = xml_child(root, "Upload"); upload; upload = xml_next(upload)) {
        const char *key = xml_field(upload, "Key");
        int64_t begun_ns;
        if (!bytes_has_prefix(bytes_of(key), bytes_of(errand->key)) ||
            !bytes_has_suffix(bytes_of(key), BYTES(".kiln")))
            continue;
        if (!s3_parse_timestamp(xml_field(upload, "Initiated"), &begun_ns, call->err) ||
            (begun_ns < errand->begun_before_ns &&
             !send_delete(store, call, key, xml_field(upload, "UploadId")) &&
             call->err->code != CODE_NOT_FOUND))
            return false;
    }
    errand->token = s3_is_truncated(root) ? xml_field(root, "NextKeyMarker") : NULL;
    return true;
}

const struct store_ops s3_v4_ops = {get,         measure,  put,          remove_object, list,
                                    start_parts, put_part, finish_parts, abort_parts,   sweep};

// Asking for the location takes a permission of its own, and on AWS the bucket's owner. But a
// request that is signed for the wrong region is refused with the name of the right one.
static void find_region(struct s3 *s3, struct error *err)
{
    const struct web_call call = store_setup_call(&s3->store, err);
    const struct web_request location = {"GET", .query = {{"location", ""}}};
    const struct web_request listing = {
        "GET", .query = {{"list-type", "2"}, {"max-keys", "1"}, {"prefix", s3->store.prefix}}};
    struct web_response response;
    const struct xml *root = NULL;
    bool has_answered = send(&s3->store, &call, "", location, &response, &root);
    const char *region = has_answered ? xml_text(root) : xml_field(root, "Region");
    if (!has_answered && !*region && !send(&s3->store, &call, "", listing, &response, &root))
        region = xml_field(root, "Region");
    // With no answer the default stands, and the first listing says what is wrong.
    if (*region)
        s3->region = strcmp(region, "EU") == 0 ? "eu-west-1" : region;
}

bool s3_v4_set_up(struct s3 *s3, struct error *err)
{
    const struct s3_options *options = s3->options;
    const char *scheme = s3->is_plain_http ? "http" : "https";
    struct arena *arena = &s3->store.arena;
    s3->base_url =
        s3->is_virtual_host
            ? arena_printf(arena, err, "%s://%s.%s/", scheme, options->bucket_name, s3->endpoint)
            : arena_printf(arena, err, "%s://%s/%s/", scheme, s3->endpoint, options->bucket_name);
    s3->region = *options->region ? options->region : "us-east-1";
    if (s3->base_url && !*options->region)
        find_region(s3, err);
    return s3->base_url != NULL;
}
