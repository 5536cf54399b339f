// settings.v1.SettingsService. Each setting is an object of its own, so that writers of different
// settings cannot undo each other, on however many queriers. Of two that race for one, either wins.
//
//   <hash of the name>, version 1:  sized name | sized value | uvarint time of the change in ms
#include "querier/api/routes.h"
#include "querier/api/shelf.h"
#include "querier/protocol/services.pb-c.h"
#include "querier/render/message.h"

#include <inttypes.h>

#define SERVICE "/settings.v1.SettingsService/"

static const struct shelf shelf = {.folder = "settings", .version = 1};

// A setting's name is any text, which a key is not.
static const char *object_name(const struct request *request, const char *name, struct error *err)
{
    struct hash128 hash = hash128(bytes_of(name), 0);
    return arena_printf(request->arena, err, "%016" PRIx64 "%016" PRIx64, hash.high, hash.low);
}

// Someone may have left a backup or a note in the folder.
static bool is_object_name(const char *object)
{
    uint8_t hash[sizeof(struct hash128)];
    return bytes_from_hex(bytes_of(object), hash, sizeof hash);
}

static bool load(const struct request *request, const char *object, Api__Setting *out,
                 struct error *err)
{
    struct bytes content;
    if (!shelf_get(&shelf, request, object, &content, err))
        return false;
    struct reader reader = reader_init(content);
    struct bytes name;
    struct bytes value;
    if (!reader_sized(&reader, &name) || !reader_sized(&reader, &value) ||
        !reader_natural(&reader, &out->modifiedat))
        return error_set(err, CODE_DATA_LOSS, "the stored setting %s is incomplete", object);
    out->name = arena_string(request->arena, name, err);
    out->value = arena_string(request->arena, value, err);
    return out->name && out->value;
}

static bool store(const struct request *request, const char *object, const Api__Setting *setting,
                  struct error *err)
{
    struct writer writer = writer_init(request->arena, err);
    writer_sized(&writer, bytes_of(setting->name));
    writer_sized(&writer, bytes_of(setting->value));
    writer_uvarint(&writer, (uint64_t)setting->modifiedat);
    struct bytes content;
    return writer_finish(&writer, &content) && shelf_put(&shelf, request, object, content, err);
}

static int setting_compare(const void *a, const void *b)
{
    return strcmp((*(Api__Setting *const *)a)->name, (*(Api__Setting *const *)b)->name);
}

static bool get_settings(const struct request *request, const void *in, void *response,
                         struct error *err)
{
    (void)in;
    Api__SettingsResponse *out = response;
    const char **objects;
    size_t count;
    if (!shelf_list(&shelf, request, &objects, &count, err))
        return false;
    out->settings = MESSAGE_ARRAY(request->arena, api__setting, count, err);
    if (!out->settings)
        return false;
    for (size_t i = 0; i < count; i++) {
        if (!is_object_name(objects[i]))
            continue;
        if (load(request, objects[i], out->settings[out->n_settings], err))
            out->n_settings++;
        else if (err->code != CODE_NOT_FOUND) // Deleted since it was listed.
            return false;
    }
    SORT(out->settings, out->n_settings, setting_compare);
    return true;
}

static bool set_setting(const struct request *request, const void *message, void *response,
                        struct error *err)
{
    const Api__OneSetting *in = message;
    Api__OneSetting *out = response;
    if (!in->setting || !in->setting->name[0])
        return error_set(err, CODE_INVALID_ARGUMENT, "a setting with a name is required");
    const char *object = object_name(request, in->setting->name, err);
    Api__Setting *setting = out->setting = MESSAGE_NEW(request->arena, api__setting, err);
    if (!object || !setting)
        return false;
    setting->name = in->setting->name;
    setting->value = in->setting->value;
    // Setting a damaged one anew is the way to mend it.
    Api__Setting stored = API__SETTING__INIT;
    if (!load(request, object, &stored, err) && err->code != CODE_NOT_FOUND &&
        err->code != CODE_DATA_LOSS)
        return false;
    // A change without a time is the latest, also if another querier's clock is ahead of ours.
    int64_t now_ms = MAX(clock_now_ns(request->clock) / NS_PER_MS, stored.modifiedat);
    setting->modifiedat = in->setting->modifiedat > 0 ? in->setting->modifiedat : now_ms;
    if (stored.modifiedat > setting->modifiedat)
        return error_set(err, CODE_ALREADY_EXISTS,
                         "the setting \"%.*s\" was changed at %" PRId64 ", after %" PRId64,
                         BYTES_ARG(bytes_of(setting->name)), stored.modifiedat,
                         setting->modifiedat);
    return store(request, object, setting, err);
}

static bool delete_setting(const struct request *request, const void *message, void *out,
                           struct error *err)
{
    (void)out;
    const Api__DeleteSettingRequest *in = message;
    if (!in->name[0])
        return error_set(err, CODE_INVALID_ARGUMENT, "name is required");
    const char *object = object_name(request, in->name, err);
    return object && shelf_delete(&shelf, request, object, err);
}

const struct route settings_routes[] = {
    {ROUTE_METHOD(ACCESS_READ, SERVICE "Get", get_settings, api__empty, api__settings_response)},
    {ROUTE_METHOD(ACCESS_WRITE, SERVICE "Set", set_setting, api__one_setting, api__one_setting)},
    {ROUTE_METHOD(ACCESS_WRITE, SERVICE "Delete", delete_setting, api__delete_setting_request,
                  api__empty)},
    {0},
};
