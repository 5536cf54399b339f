// pprof on /ingest. Unlike a Push it comes with no `__name__`, and perhaps from an old SDK whose
// faults Pyroscope repairs.
#include "common/formats/pprof.h"
#include "common/json/json.h"
#include "distributor/ingest.h"

#include <jansson.h>

#define YEAR_1971_NS (365 * NS_PER_DAY)

struct alias {
    const char *from;
    const char *to;
};

// `config` is the part `sample_type_config`, or NULL. It replaces all the default names.
static struct bytes display_name(struct bytes type, const json_t *config)
{
    static const struct alias defaults[] = {{"samples", "cpu"},
                                            {"goroutine", "goroutines"},
                                            {"contentions", "mutex_count"},
                                            {"delay", "mutex_duration"}};
    if (config) {
        const json_t *entry = json_object_getn(config, (const char *)type.data, type.size);
        struct bytes name = bytes_of(json_string_value(json_object_get(entry, "display-name")));
        return name.size ? name : type;
    }
    for (size_t i = 0; i < COUNT_OF(defaults); i++) {
        if (bytes_equal(type, bytes_of(defaults[i].from)))
            return bytes_of(defaults[i].to);
    }
    return type;
}

static struct bytes profile_name(const struct profile *profile, const json_t *config)
{
    // From a part of a display name.
    static const struct alias names[] = {{"cpu", "process_cpu"}, {"alloc_", "memory"},
                                         {"inuse_", "memory"},   {"mutex_", "mutex"},
                                         {"block_", "block"},    {"goroutines", "goroutines"}};
    for (size_t i = 0; i < profile->type_count; i++) {
        if (bytes_equal(profile->types[i].type, BYTES("wall")))
            return BYTES("wall");
    }
    // One with more types is refused later, and each of them may name the same long text.
    struct bytes shown = {0};
    for (size_t i = 0; i < MIN(profile->type_count, SERIES_MAX_TYPES); i++) {
        shown = display_name(profile->types[i].type, config);
        if (bytes_equal(shown, BYTES("space")) || bytes_equal(shown, BYTES("objects")))
            return BYTES("memory");
        for (size_t j = 0; j < COUNT_OF(names); j++) {
            if (bytes_find(shown, bytes_of(names[j].from), NULL))
                return bytes_of(names[j].to);
        }
    }
    return shown;
}

// In a script, many functions of different files have one name.
static bool qualify_script_frames(struct symbols *symbols, struct bytes spy, struct arena *arena,
                                  struct error *err)
{
    bool is_python = bytes_equal(spy, BYTES("pyspy"));
    if (!is_python && !bytes_equal(spy, BYTES("rbspy")) && !bytes_equal(spy, BYTES("scripting")))
        return true;
    for (size_t i = 0; i < symbols->functions.count; i++) {
        struct function *function = &symbols->functions.items[i];
        struct bytes file = symbols->strings.items[function->filename];
        struct bytes name = symbols->strings.items[function->name];
        if ((is_python && bytes_has_prefix(file, BYTES("/"))) ||
            (!file.size && bytes_equal(name, BYTES(FRAME_UNKNOWN))))
            continue;
        struct writer writer = writer_init(arena, err);
        writer_reserve(&writer, file.size + 1 + name.size);
        writer_bytes(&writer, file);
        writer_u8(&writer, ' ');
        writer_bytes(&writer, name);
        function->name = (uint32_t)symbols->strings.count;
        if (!writer_finish(&writer, &name) || !VECTOR_PUSH(arena, &symbols->strings, name, err))
            return false;
    }
    return true;
}

static bool replace_hyphens(struct profile *profile, struct arena *arena, struct error *err)
{
    struct value_type *types = ARENA_ARRAY(arena, struct value_type, profile->type_count, err);
    if (!types)
        return false;
    for (size_t i = 0; i < profile->type_count; i++) {
        char *name = arena_string(arena, profile->types[i].type, err);
        if (!name)
            return false;
        for (char *hyphen = strchr(name, '-'); hyphen; hyphen = strchr(hyphen, '-'))
            *hyphen = '_';
        types[i] = (struct value_type){bytes_of(name), profile->types[i].unit};
    }
    profile->types = types;
    return true;
}

static bool read_form(const struct ingest *ingest, json_t **config, struct error *err)
{
    struct bytes part;
    if (multipart_find(ingest->form, "prev_profile", &part) && part.size)
        return error_set(err, CODE_INVALID_ARGUMENT,
                         "the part 'prev_profile' is not supported: this Go SDK is too old; "
                         "upgrade to github.com/grafana/pyroscope-go");
    if (!multipart_find(ingest->form, "sample_type_config", &part) || !part.size)
        return true;
    if (!json_parse(part, ingest->batch->arena, config, err))
        return error_wrap(err, "the part 'sample_type_config'");
    return json_is_object(*config) ||
           error_set(err, CODE_INVALID_ARGUMENT, "the part 'sample_type_config' is not an object");
}

bool ingest_pprof(struct ingest *ingest, struct refusal *refusal)
{
    struct arena *arena = ingest->batch->arena;
    struct error *err = &refusal->error;
    struct bytes payload = ingest->body;
    json_t *config = NULL;
    if (ingest->form && !read_form(ingest, &config, err))
        return false;
    if (!payload.size)
        return true;

    bool is_old_dotnet =
        bytes_equal(ingest->spy, BYTES("dotnetspy")) ||
        (bytes_equal(ingest->spy, BYTES("unknown")) && json_object_get(config, "inuse-space"));
    struct profile profile;
    if (!batch_unpack(ingest->batch, &payload, arena, refusal) ||
        !pprof_decode(payload, is_old_dotnet ? PPROF_OLD_DOTNET : PPROF_STANDARD, arena, &profile,
                      err) ||
        (is_old_dotnet && !replace_hyphens(&profile, arena, err)) ||
        !qualify_script_frames(&profile.symbols, ingest->spy, arena, err))
        return false;
    // Old SDKs give microseconds.
    if (profile.time_ns < YEAR_1971_NS)
        profile.time_ns = 0;

    const struct label name = {BYTES(LABEL_NAME), profile_name(&profile, config)};
    struct hash128 payload_hash = hash128(payload, 0);
    bool has_service = labels_get(ingest->labels, BYTES(LABEL_SERVICE)).size > 0;
    ingest_submit(ingest, has_service ? BYTES("") : ingest->app,
                  (struct submission){.labels = {&name, 1},
                                      .profile = &profile,
                                      .size = payload.size,
                                      .payload_hash = &payload_hash});
    return true;
}
