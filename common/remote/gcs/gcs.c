// Google Cloud Storage, by its JSON API. A large object is a resumable upload, which the store
// expires by itself if it is abandoned.
#include "common/document/text.h"
#include "common/remote/fields.h"
#include "common/remote/gcs/account.h"
#include "common/remote/store.h"

#include <inttypes.h>

#define RESUME_INCOMPLETE 308

struct gcs {
    struct store store;
    const char *endpoint;    // Ends in '/'.
    const char *objects_url; // Without a last '/'.
    const char *upload_url;
    struct service_account account;
    struct lease lease;
};

static struct gcs *as_gcs(struct store *store)
{
    return CONTAINER_OF(store, struct gcs, store);
}

static bool send(struct store *store, const struct web_call *call, struct web_request request,
                 struct web_response *response)
{
    struct credentials credentials;
    if (!lease_get(&as_gcs(store)->lease, call, &credentials))
        return false;
    const char *bearer = arena_printf(call->arena, call->err, "Bearer %s", credentials.token);
    web_add_header(&request, "Authorization", bearer);
    if (web_has_body(&request))
        web_add_header(&request, "Content-Type", OCTET_STREAM);
    if (!bearer || !web_send(call, &request, response))
        return false;
    if (response->status / 100 == 2 || (response->status == RESUME_INCOMPLETE && request.body.size))
        return true;
    json_t *answer = NULL;
    bool is_json = json_answer(call, response->body, &answer);
    return web_check(response,
                     is_json ? json_field(json_object_get(answer, "error"), "message") : "",
                     call->err);
}

static const char *object_url(struct store *store, const struct web_call *call, const char *key)
{
    const char *base = arena_printf(call->arena, call->err, "%s/", as_gcs(store)->objects_url);
    return base ? web_url(call, base, key, false) : NULL;
}

static bool get(struct store *store, const struct web_call *call, struct errand *errand)
{
    char range[RANGE_TEXT_BYTES];
    const struct web_request request = {"GET", object_url(store, call, errand->key),
                                        .query = {{"alt", "media"}},
                                        .headers = {{"Range", errand_range(errand, range)}}};
    struct web_response response;
    return send(store, call, request, &response) && errand_take_body(errand, &response, call->err);
}

static bool measure(struct store *store, const struct web_call *call, struct errand *errand)
{
    const struct web_request request = {"GET", .url = object_url(store, call, errand->key)};
    struct web_response response;
    json_t *object;
    return send(store, call, request, &response) && json_answer(call, response.body, &object) &&
           errand_take_size(errand, json_field(object, "size"), call->err);
}

static bool put(struct store *store, const struct web_call *call, struct errand *errand)
{
    const struct web_request request = {"POST", as_gcs(store)->upload_url,
                                        .query = {{"name", errand->key}, {"uploadType", "media"}},
                                        .body = errand->data};
    struct web_response response;
    return send(store, call, request, &response);
}

static bool remove_object(struct store *store, const struct web_call *call, struct errand *errand)
{
    const struct web_request request = {"DELETE", .url = object_url(store, call, errand->key)};
    struct web_response response;
    return send(store, call, request, &response);
}

static bool list(struct store *store, const struct web_call *call, struct errand *errand)
{
    const struct web_request request = {"GET", as_gcs(store)->objects_url,
                                        .query = {{"fields", "kind,items(name,size),nextPageToken"},
                                                  {"maxResults", "1000"},
                                                  {"pageToken", errand->token},
                                                  {"prefix", errand->key}}};
    struct web_response response;
    json_t *page;
    if (!send(store, call, request, &response))
        return call->err->code == CODE_NOT_FOUND && error_set_no_bucket(call->err);
    if (!json_answer(call, response.body, &page))
        return false;
    // An empty page has nothing else to be known by.
    if (strcmp(json_field(page, "kind"), "storage#objects") != 0)
        return error_set(call->err, CODE_FAILED_PRECONDITION, "the answer is not a listing");
    const json_t *items = json_object_get(page, "items");
    for (size_t i = 0; i < json_array_size(items); i++) {
        const json_t *item = json_array_get(items, i);
        if (!errand_add_object(errand, call, json_field(item, "name"), json_field(item, "size")))
            return false;
    }
    const char *token = json_field(page, "nextPageToken");
    errand->token = *token ? token : NULL;
    return true;
}

static bool start_parts(struct store *store, const struct web_call *call, struct errand *errand)
{
    const struct web_request request = {
        "POST", as_gcs(store)->upload_url,
        .query = {{"name", errand->key}, {"uploadType", "resumable"}}};
    struct web_response response;
    if (!send(store, call, request, &response))
        return false;
    // Our token goes with every part.
    if (!bytes_has_prefix(bytes_of(response.location), bytes_of(as_gcs(store)->endpoint)))
        return error_set(call->err, CODE_FAILED_PRECONDITION,
                         "the store sends the upload elsewhere");
    errand->parts->id = arena_string(errand->parts->arena, bytes_of(response.location), call->err);
    return errand->parts->id != NULL;
}

// The store ignores bytes that it already has, so a part that it kept only some of is sent again.
static bool put_part(struct store *store, const struct web_call *call, struct errand *errand)
{
    struct arena *arena = call->arena;
    uint64_t first = errand->parts->size;
    uint64_t last = first + errand->data.size - 1;
    const char *total =
        errand->is_last_part ? arena_printf(arena, call->err, "%" PRIu64, last + 1) : "*";
    const char *range = total ? arena_printf(arena, call->err, "bytes %" PRIu64 "-%" PRIu64 "/%s",
                                             first, last, total)
                              : NULL;
    const char *all_kept = arena_printf(arena, call->err, "bytes=0-%" PRIu64, last);
    const struct web_request request = {
        "PUT", errand->parts->id, .headers = {{"Content-Range", range}}, .body = errand->data};
    struct web_response response;
    if (!range || !all_kept || !send(store, call, request, &response))
        return false;
    return (errand->is_last_part ? response.status != RESUME_INCOMPLETE
                                 : strcmp(response.range, all_kept) == 0) ||
           error_set(call->err, CODE_UNAVAILABLE, "the store kept only some of a part");
}

static bool load_account(struct gcs *gcs, const struct gcs_options *options,
                         const struct web_call *call)
{
    struct bytes json = bytes_of(options->service_account);
    const char *path = getenv("GOOGLE_APPLICATION_CREDENTIALS");
    struct clock *clock = gcs->store.options->clock;
    gcs->account =
        (struct service_account){.token_url = options->metadata_endpoint, .clock = clock};
    gcs->lease =
        (struct lease){.fetch = service_account_fetch, .source = &gcs->account, .clock = clock};
    if (!lease_start(&gcs->lease, call->arena, call->err))
        return false;
    if (!json.size && (!path || !*path))
        return *options->metadata_endpoint ||
               error_set(call->err, CODE_INVALID_ARGUMENT,
                         "set -storage.gcs.service-account or GOOGLE_APPLICATION_CREDENTIALS, or "
                         "for an instance's account -storage.gcs.instance-metadata-endpoint");
    return (json.size || text_read_without_bom(path, call->arena, &json, call->err)) &&
           service_account_parse(call, json, clock, &gcs->account);
}

static bool set_up(struct gcs *gcs, const struct gcs_options *options, struct error *err)
{
    if (!store_check_name(options->bucket_name, "-storage.gcs.bucket-name", err))
        return false;
    const struct web_call call = store_setup_call(&gcs->store, err);
    bool has_slash = bytes_has_suffix(bytes_of(options->endpoint), BYTES("/"));
    gcs->endpoint = arena_printf(call.arena, err, "%s%s", options->endpoint, has_slash ? "" : "/");
    if (!gcs->endpoint)
        return false;
    const char *name = options->bucket_name;
    gcs->objects_url = arena_printf(call.arena, err, "%sstorage/v1/b/%s/o", gcs->endpoint, name);
    gcs->upload_url =
        arena_printf(call.arena, err, "%supload/storage/v1/b/%s/o", gcs->endpoint, name);
    return gcs->objects_url && gcs->upload_url && load_account(gcs, options, &call);
}

bool gcs_bucket_create(const struct remote_options *remote, const struct gcs_options *options,
                       struct bucket **out, struct error *err)
{
    static const struct store_ops ops = {
        get, measure, put, remove_object, list, start_parts, .put_part = put_part};
    struct store *store = store_create(sizeof(struct gcs), &ops, remote, err);
    return store &&
           store_open(store, set_up(as_gcs(store), options, err), options->bucket_name, out, err);
}
