// adhocprofiles.v1.AdHocProfileService: files that users upload to look at, apart from the store.
//
//   <ID>, version 1:  the file as it came, which is decoded again for each view
#include "common/base64/base64.h"
#include "querier/api/adhoc_file.h"
#include "querier/api/adhoc_id.h"
#include "querier/api/routes.h"
#include "querier/api/shelf.h"
#include "querier/protocol/services.pb-c.h"
#include "querier/render/flamegraph.h"
#include "querier/render/message.h"

#define SERVICE "/adhocprofiles.v1.AdHocProfileService/"

// Room for a file of 72 MiB in base64.
#define MAX_UPLOAD_BYTES (96 * MIB)

static const struct shelf shelf = {.folder = "adhoc", .version = 1};

// Sets what the ID tells.
static bool describe(const char *id, Api__AdhocProfile *out)
{
    const char *name;
    if (!adhoc_id_parse(id, &out->uploaded_at, &name))
        return false;
    out->id = (char *)id;
    out->name = (char *)name;
    return true;
}

static bool load(const struct request *request, const char *id, Api__AdhocProfile *about,
                 struct adhoc_file *out, struct error *err)
{
    if (!adhoc_id_check(id, err))
        return false;
    // A file that was accepted stays readable if the limit on size is lowered.
    struct bytes data;
    bool is_possible = describe(id, about);
    if (is_possible && shelf_get(&shelf, request, id, &data, err))
        return adhoc_file_decode(bytes_of(about->name), data, SIZE_MAX, request->arena, out, err);
    if (is_possible && err->code != CODE_NOT_FOUND)
        return false;
    return error_set(err, CODE_NOT_FOUND, "there is no ad hoc profile %.*s",
                     BYTES_ARG(bytes_of(id)));
}

static const struct adhoc_type *find_type(const struct adhoc_file *file, struct bytes name)
{
    for (size_t i = 0; i < file->types.count; i++) {
        if (bytes_equal(file->types.items[i].metadata.name, name))
            return &file->types.items[i];
    }
    return NULL;
}

// The names of the types of `file` that `other` has too. There is at least one.
static bool shared_types(const struct adhoc_file *file, const struct adhoc_file *other,
                         struct arena *arena, char ***names, size_t *count, struct error *err)
{
    *names = ARENA_ARRAY(arena, char *, file->types.count, err);
    if (!*names)
        return false;
    for (size_t i = 0; i < file->types.count; i++) {
        struct bytes name = file->types.items[i].metadata.name;
        if (!find_type(other, name))
            continue;
        (*names)[*count] = arena_string(arena, name, err);
        if (!(*names)[(*count)++])
            return false;
    }
    if (!*count)
        return error_set(err, CODE_INVALID_ARGUMENT, "the profiles have no type in common");
    return true;
}

// The flame graph of one file, or the diff of two, as flamebearer JSON.
static bool draw(const struct request *request, const struct adhoc_file *files, size_t file_count,
                 const char *type_name, int64_t max_nodes, char **out, struct error *err)
{
    size_t limit;
    if (!request_max_nodes(request, max_nodes, &limit, err))
        return false;
    struct flamebearer flamebearer = {.is_diff = file_count == 2};
    struct tree trees[2];
    for (size_t i = 0; i < file_count; i++) {
        const struct adhoc_type *type = find_type(&files[i], bytes_of(type_name));
        if (!type)
            return error_set(err, CODE_INVALID_ARGUMENT, "the profile has no type \"%.*s\"",
                             BYTES_ARG(bytes_of(type_name)));
        flamebearer.metadata = type->metadata;
        if (!adhoc_type_tree(type, request->deadline, request->arena, &trees[i], err))
            return false;
    }
    Api__FlameGraph *graph;
    if (flamebearer.is_diff
            ? !flamegraph_render_diff(&trees[0], &trees[1], limit, request->arena, &graph, err)
            : !flamegraph_render(&trees[0], limit, request->arena, &graph, err))
        return false;
    flamebearer.graph = graph;
    struct bytes text;
    if (!flamebearer_render(&flamebearer, request->arena, &text, err))
        return false;
    *out = arena_string(request->arena, text, err);
    return *out != NULL;
}

static bool view(const struct request *request, const struct adhoc_file *file,
                 const char *type_name, int64_t max_nodes, Api__AdhocProfile *out,
                 struct error *err)
{
    if (!shared_types(file, file, request->arena, &out->profile_types, &out->n_profile_types, err))
        return false;
    out->profile_type = type_name[0] ? (char *)type_name : out->profile_types[0];
    return draw(request, file, 1, out->profile_type, max_nodes, &out->flamebearer_profile, err);
}

static bool upload(const struct request *request, const void *message, void *response,
                   struct error *err)
{
    const Api__AdhocUploadRequest *in = message;
    Api__AdhocProfile *out = response;
    const char *id = adhoc_id_make(in->name, request->clock, request->arena, err);
    if (!id)
        return false;
    bool is_described = describe(id, out);
    ASSERT(is_described);
    int64_t max_bytes = request->limits.max_profile_size_bytes;
    struct bytes data;
    struct adhoc_file file;
    // Only a file that can be shown is kept.
    return base64_decode(bytes_trim(bytes_of(in->profile)), "profile", request->arena, &data,
                         err) &&
           adhoc_file_decode(bytes_of(out->name), data, limit_or_none(max_bytes), request->arena,
                             &file, err) &&
           view(request, &file, "", in->max_nodes, out, err) &&
           shelf_put(&shelf, request, id, data, err);
}

static bool get(const struct request *request, const void *message, void *out, struct error *err)
{
    const Api__AdhocGetRequest *in = message;
    struct adhoc_file file;
    return load(request, in->id, out, &file, err) &&
           view(request, &file, in->profile_type, in->max_nodes, out, err);
}

static bool list(const struct request *request, const void *in, void *response, struct error *err)
{
    (void)in;
    Api__AdhocListResponse *out = response;
    const char **ids;
    size_t count;
    if (!shelf_list(&shelf, request, &ids, &count, err))
        return false;
    out->profiles = MESSAGE_ARRAY(request->arena, api__adhoc_profile, count, err);
    if (!out->profiles)
        return false;
    while (count) {
        if (describe(ids[--count], out->profiles[out->n_profiles]))
            out->n_profiles++;
    }
    return true;
}

static bool diff(const struct request *request, const void *message, void *response,
                 struct error *err)
{
    const Api__AdhocDiffRequest *in = message;
    Api__AdhocDiffResponse *out = response;
    Api__AdhocProfile about = API__ADHOC_PROFILE__INIT;
    struct adhoc_file files[2];
    if (!load(request, in->left_id, &about, &files[0], err) ||
        !load(request, in->right_id, &about, &files[1], err) ||
        !shared_types(&files[0], &files[1], request->arena, &out->profile_types,
                      &out->n_profile_types, err))
        return false;
    const char *type_name = in->profile_type[0] ? in->profile_type : out->profile_types[0];
    return draw(request, files, 2, type_name, in->max_nodes, &out->flamebearer_profile, err);
}

const struct route adhoc_routes[] = {
    {ROUTE_METHOD(ACCESS_WRITE, SERVICE "Upload", upload, api__adhoc_upload_request,
                  api__adhoc_profile),
     .max_request_bytes = MAX_UPLOAD_BYTES},
    {ROUTE_METHOD(ACCESS_READ, SERVICE "Get", get, api__adhoc_get_request, api__adhoc_profile)},
    {ROUTE_METHOD(ACCESS_READ, SERVICE "List", list, api__empty, api__adhoc_list_response)},
    {ROUTE_METHOD(ACCESS_READ, SERVICE "Diff", diff, api__adhoc_diff_request,
                  api__adhoc_diff_response)},
    {0},
};
