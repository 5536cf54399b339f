#include "querier/api/shelf.h"

#include "common/bucket/envelope.h"
#include "common/message/message.h"
#include "common/rpc/codec.h"

static const char *key_of(const struct shelf *shelf, const struct request *request,
                          const char *name, struct error *err)
{
    const char *tenant;
    if (!request_one_tenant(request, &tenant, err))
        return NULL;
    return arena_printf(request->arena, err, "%s/%s/%s", tenant, shelf->folder, name);
}

bool shelf_put(const struct shelf *shelf, const struct request *request, const char *name,
               struct bytes content, struct error *err)
{
    const char *key = key_of(shelf, request, name, err);
    return key &&
           envelope_put(request->bucket, key, shelf->version, content, request->deadline, err);
}

bool shelf_put_message(const struct shelf *shelf, const struct request *request, const char *name,
                       const ProtobufCMessage *message, struct error *err)
{
    struct bytes content;
    return message_pack(message, request->arena, &content, err) &&
           shelf_put(shelf, request, name, content, err);
}

bool shelf_get(const struct shelf *shelf, const struct request *request, const char *name,
               struct bytes *out, struct error *err)
{
    const char *key = key_of(shelf, request, name, err);
    return key && envelope_get(request->bucket, key, shelf->version, request->deadline,
                               request->arena, out, err);
}

bool shelf_get_message(const struct shelf *shelf, const struct request *request, const char *name,
                       const ProtobufCMessageDescriptor *type, ProtobufCMessage **out,
                       struct error *err)
{
    struct bytes content;
    if (!shelf_get(shelf, request, name, &content, err))
        return false;
    if (codec_decode(CODEC_PROTO, type, content, request->arena, out, err))
        return true;
    if (err->code == CODE_INVALID_ARGUMENT)
        err->code = CODE_DATA_LOSS;
    return error_wrap(err, "%s/%s", shelf->folder, name);
}

bool shelf_delete(const struct shelf *shelf, const struct request *request, const char *name,
                  struct error *err)
{
    const char *key = key_of(shelf, request, name, err);
    return key && bucket_delete(request->bucket, key, request->deadline, err);
}

bool shelf_list(const struct shelf *shelf, const struct request *request, const char ***names,
                size_t *count, struct error *err)
{
    const char *prefix = key_of(shelf, request, "", err);
    struct bucket_listing listing;
    if (!prefix ||
        !bucket_list(request->bucket, prefix, request->deadline, request->arena, &listing, err))
        return false;
    *names = ARENA_ARRAY(request->arena, const char *, listing.count, err);
    if (!*names)
        return false;
    for (size_t i = 0; i < listing.count; i++)
        (*names)[i] = listing.items[i].key + strlen(prefix);
    *count = listing.count;
    return true;
}
