// S3 with signature version 2, through libs3, for appliances that know no other. libs3 has no
// multipart upload, so a large object gathers in a temporary file and is sent in one request.
//
// libs3 2.0 is not to be believed about what came of a request:
// - It takes an answer that was cut short for a whole one, which would drop blocks from a listing.
//   So it only signs the URL of a GET, the one method that it can do that for, and web.c sends it.
// - It takes "100 Continue" for the outcome of a PUT, unless an error in S3's XML follows. So each
//   write carries a random ID, and counts only once that has been read back.
#include "common/remote/s3/s3.h"

#include "common/base/files.h"

#include <errno.h>
#include <libs3.h>
#include <unistd.h>

#define URL_LIFE_S (15 * 60)

// One request, as its callbacks see it.
struct exchange {
    const struct web_call *call;
    struct errand *errand;
    S3BucketContext bucket;
    uint64_t sent_size;
    bool has_failed; // The call's error has been filled.
};

static bool begin(struct store *store, const struct web_call *call, struct errand *errand,
                  struct exchange *out)
{
    struct s3 *s3 = as_s3(store);
    struct credentials credentials;
    if (!lease_get(&s3->lease, call, &credentials))
        return false;
    if (*credentials.token)
        return error_set(call->err, CODE_FAILED_PRECONDITION,
                         "signature version 2 cannot use temporary credentials");
    if (strchr(errand->key, ' '))
        return error_set(call->err, CODE_INVALID_ARGUMENT,
                         "signature version 2 would store the key's space as '+'");
    if (strlen(errand->key) >= S3_MAX_KEY_SIZE)
        return error_set(call->err, CODE_INVALID_ARGUMENT,
                         "with its prefix the key is over %d bytes", S3_MAX_KEY_SIZE - 1);
    *out =
        (struct exchange){.call = call,
                          .errand = errand,
                          .bucket = {s3->endpoint, s3->options->bucket_name,
                                     s3->is_plain_http ? S3ProtocolHTTP : S3ProtocolHTTPS,
                                     s3->is_virtual_host ? S3UriStyleVirtualHost : S3UriStylePath,
                                     credentials.id, credentials.secret}};
    return true;
}

static S3Status go_on_if(struct exchange *exchange, bool ok)
{
    exchange->has_failed = !ok || !deadline_check(exchange->call->deadline, exchange->call->err);
    return exchange->has_failed ? S3StatusAbortedByCallback : S3StatusOK;
}

static S3Status on_properties(const S3ResponseProperties *properties, void *exchange)
{
    (void)properties;
    return go_on_if(exchange, true);
}

static long http_status_of(S3Status status)
{
    switch (status) {
    case S3StatusErrorNoSuchKey:
    case S3StatusHttpErrorNotFound:
        return 404;
    case S3StatusErrorAccessDenied:
    case S3StatusErrorInvalidAccessKeyId:
    case S3StatusErrorSignatureDoesNotMatch:
    case S3StatusHttpErrorForbidden:
        return 403;
    default:
        return 0;
    }
}

static bool check_status(S3Status status, struct error *err)
{
    if (status == S3StatusOK)
        return true;
    if (status == S3StatusErrorNoSuchBucket)
        return error_set_no_bucket(err);
    const struct web_response response = {.status = http_status_of(status)};
    if (response.status)
        return web_check(&response, S3_get_status_name(status), err);
    return error_set(err, CODE_UNAVAILABLE, "%s", S3_get_status_name(status));
}

static void on_complete(S3Status status, const S3ErrorDetails *details, void *context)
{
    (void)details;
    struct exchange *exchange = context;
    if (!exchange->has_failed)
        exchange->has_failed = !check_status(status, exchange->call->err);
}

#define RESPONSE_HANDLER                                                                           \
    {                                                                                              \
        on_properties, on_complete                                                                 \
    }

// `key` is empty for the bucket itself. The request's first query pair is left for this to fill.
static bool send_get(struct store *store, const struct web_call *call, struct errand *errand,
                     const char *key, struct web_request request, struct web_response *response,
                     const struct xml **root)
{
    struct exchange exchange;
    if (!begin(store, call, errand, &exchange))
        return false;
    // The key's ID is not signed, and libs3 neither encodes it nor has room for a long one.
    request.query[0] = (struct web_pair){"AWSAccessKeyId", exchange.bucket.accessKeyId};
    exchange.bucket.accessKeyId = "";
    char url[S3_MAX_AUTHENTICATED_QUERY_STRING_SIZE];
    int64_t expires_s = clock_now_ns(store->options->clock) / NS_PER_SECOND + URL_LIFE_S;
    S3Status status =
        S3_generate_authenticated_query_string(url, &exchange.bucket, key, expires_s, NULL);
    const char *signature = status == S3StatusOK ? strstr(url, "&Expires=") : NULL;
    if (!signature)
        return error_set(call->err, CODE_FAILED_PRECONDITION, "libs3 cannot sign the request: %s",
                         S3_get_status_name(status));
    request.url =
        arena_printf(call->arena, call->err, "%.*s?%s", (int)strcspn(url, "?"), url, signature + 1);
    return s3_send(call, &request, response, !*key, root);
}

static bool get(struct store *store, const struct web_call *call, struct errand *errand)
{
    char range[RANGE_TEXT_BYTES];
    const struct web_request request = {"GET", .headers = {{"Range", errand_range(errand, range)}}};
    struct web_response response;
    const struct xml *root;
    return send_get(store, call, errand, errand->key, request, &response, &root) &&
           errand_take_body(errand, &response, call->err);
}

// Asks for the first byte, which an empty object lacks.
static bool peek(struct store *store, const struct web_call *call, struct errand *errand,
                 struct web_response *response)
{
    const struct web_request first = {"GET", .headers = {{"Range", "bytes=0-0"}}};
    const struct web_request whole = {.method = "GET"};
    const struct xml *root;
    return send_get(store, call, errand, errand->key, first, response, &root) ||
           (call->err->code == CODE_OUT_OF_RANGE &&
            send_get(store, call, errand, errand->key, whole, response, &root));
}

static bool measure(struct store *store, const struct web_call *call, struct errand *errand)
{
    struct web_response response;
    if (!peek(store, call, errand, &response))
        return false;
    const char *total = strchr(response.content_range, '/');
    return errand_take_size(errand, total ? total + 1 : response.content_length, call->err);
}

// From the file if the object came in parts, and otherwise from memory.
static int on_room(int room, char *into, void *context)
{
    struct exchange *exchange = context;
    const struct errand *errand = exchange->errand;
    ssize_t size;
    if (errand->parts->size) {
        size = pread(errand->parts->file, into, (size_t)room, (off_t)exchange->sent_size);
    } else {
        size = (ssize_t)MIN((size_t)room, errand->data.size - exchange->sent_size);
        memcpy(into, errand->data.data + exchange->sent_size, (size_t)size);
    }
    bool ok = size >= 0 || error_set_errno(exchange->call->err, errno, "read a temporary file");
    exchange->sent_size += (uint64_t)size;
    return go_on_if(exchange, ok) == S3StatusOK ? (int)size : -1;
}

static bool put(struct store *store, const struct web_call *call, struct errand *errand)
{
    static const S3PutObjectHandler handler = {RESPONSE_HANDLER, on_room};
    struct exchange exchange;
    if (!begin(store, call, errand, &exchange))
        return false;
    struct hash128 random = clock_random(store->options->clock);
    char id[2 * sizeof random + 1];
    bytes_to_hex((struct bytes){(const uint8_t *)&random, sizeof random}, id);
    const S3NameValue mark = {WRITE_ID_NAME, id};
    const S3PutProperties properties = {.expires = -1, .metaDataCount = 1, .metaData = &mark};
    S3_put_object(&exchange.bucket, errand->key, errand->parts->size + errand->data.size,
                  &properties, NULL, &handler, &exchange);
    if (exchange.has_failed)
        return false;
    struct web_response response;
    bool exists = peek(store, call, errand, &response);
    if (!exists && call->err->code != CODE_NOT_FOUND)
        return false;
    return (exists && strcmp(response.write_id, id) == 0) ||
           error_set(call->err, CODE_UNAVAILABLE, "the store did not keep what it was sent");
}

static bool remove_object(struct store *store, const struct web_call *call, struct errand *errand)
{
    static const S3ResponseHandler handler = RESPONSE_HANDLER;
    struct exchange exchange;
    if (!begin(store, call, errand, &exchange))
        return false;
    S3_delete_object(&exchange.bucket, errand->key, NULL, &handler, &exchange);
    return !exchange.has_failed;
}

// In the older form, whose next page starts after the last key.
static bool list(struct store *store, const struct web_call *call, struct errand *errand)
{
    const struct web_request request = {
        "GET", .query = {[1] = {"marker", errand->token}, {"prefix", errand->key}}};
    struct web_response response;
    const struct xml *root;
    if (!send_get(store, call, errand, "", request, &response, &root) ||
        !s3_take_listing(call, root, errand))
        return false;
    size_t count = errand->objects.count;
    const char *marker =
        count ? errand->objects.items[count - 1].key : xml_field(root, "NextMarker");
    errand->token = s3_is_truncated(root) ? marker : NULL;
    return true;
}

static void close_file(void *parts)
{
    close(((struct parts *)parts)->file);
}

static bool start_parts(struct store *store, const struct web_call *call, struct errand *errand)
{
    struct parts *parts = errand->parts;
    return nameless_file_open(store->options->temporary_directory, &parts->file, call->err) &&
           arena_defer(parts->arena, close_file, parts, call->err);
}

static bool put_part(struct store *store, const struct web_call *call, struct errand *errand)
{
    (void)store;
    ssize_t size = pwrite(errand->parts->file, errand->data.data, errand->data.size,
                          (off_t)errand->parts->size);
    return size == (ssize_t)errand->data.size ||
           error_set_errno(call->err, size < 0 ? errno : ENOSPC, "write a temporary file");
}

const struct store_ops s3_v2_ops = {get,  measure,     put,      remove_object,
                                    list, start_parts, put_part, .finish_parts = put};

static void stop_library(void *unused)
{
    (void)unused;
    S3_deinitialize();
}

bool s3_v2_set_up(struct s3 *s3, struct error *err)
{
    if (*s3->options->sse_type)
        return error_set(err, CODE_INVALID_ARGUMENT,
                         "signature version 2 cannot ask for server-side encryption");
    if (!s3->is_plain_http && !s3->store.options->skips_verification)
        return error_set(err, CODE_INVALID_ARGUMENT,
                         "with signature version 2 the server's certificate cannot be checked; use "
                         "version 4, or set -storage.s3.http.insecure-skip-verify");
    S3Status status = S3_initialize("kiln", S3_INIT_ALL, s3->endpoint);
    if (status != S3StatusOK)
        return error_set(err, CODE_INTERNAL, "libs3 cannot start: %s", S3_get_status_name(status));
    return arena_defer(&s3->store.arena, stop_library, NULL, err);
}
