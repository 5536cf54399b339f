#include "distributor/split.h"

#include "common/base/string_set.h"
#include "distributor/series_labels.h"

#define DROPPED UINT32_MAX

struct splitter {
    const struct profile *profile;
    struct labels request;
    const struct limits *limits;
    struct arena *arena;
    struct refusal *refusal;
    struct split *split;

    uint32_t columns[SERIES_MAX_TYPES]; // By type of the profile: that of the split, or DROPPED.
    int64_t totals[SERIES_MAX_TYPES];

    // Labels are relabelled and checked once for each distinct list of string IDs, which is a key.
    VECTOR(struct sample_label) key; // Of the sample at hand.
    struct string_set keys;
    VECTOR(uint32_t) key_groups;  // By key: its group, or DROPPED.
    struct string_set label_sets; // By group: its labels, encoded.
};

static bool clean_type(struct value_type *type, struct arena *arena, struct error *err)
{
    return series_clean_id_part(&type->type, arena, err) &&
           series_clean_id_part(&type->unit, arena, err);
}

static bool choose_columns(struct splitter *splitter)
{
    const struct profile *profile = splitter->profile;
    struct arena *arena = splitter->arena;
    struct error *err = &splitter->refusal->error;
    struct value_type *types = ARENA_ARRAY(arena, struct value_type, profile->type_count, err);
    if (!types)
        return false;
    struct string_set ids = {0};
    struct writer writer = writer_init(arena, err);
    for (size_t i = 0; i < profile->type_count; i++) {
        struct value_type type = profile->types[i];
        bool kept;
        if (!labels_keep_type(splitter->request, type, splitter->limits, arena, &kept, err))
            return false;
        splitter->columns[i] = DROPPED;
        splitter->split->was_dropped_by_rules |= !kept;
        if (!kept)
            continue;
        if (!clean_type(&type, arena, err))
            return false;
        // The part of the profile type ID that tells columns apart.
        writer_clear(&writer);
        writer_bytes(&writer, type.type);
        writer_u8(&writer, ':');
        writer_bytes(&writer, type.unit);
        struct bytes id;
        if (!writer_finish(&writer, &id) ||
            !string_set_add(&ids, arena, id, &splitter->columns[i], err))
            return false;
        types[splitter->columns[i]] = type;
    }
    splitter->split->types = types;
    splitter->split->type_count = ids.strings.count;
    return true;
}

static bool counts(const struct splitter *splitter, const int64_t *values)
{
    int64_t any_bits = 0;
    for (size_t i = 0; i < splitter->profile->type_count; i++)
        any_bits |= splitter->columns[i] == DROPPED ? 0 : values[i];
    return any_bits > 0;
}

// An ID that is not hex of the right length counts as absent.
static void read_id(struct bytes hex, uint8_t *out, size_t size)
{
    uint8_t id[sizeof(struct span)];
    if (bytes_from_hex(hex, id, size))
        memcpy(out, id, size);
}

// Sorts a sample's labels into its span and the splitter's key.
static bool read_labels(struct splitter *splitter, struct sample sample, struct span *span)
{
    const struct bytes *strings = splitter->profile->symbols.strings.items;
    splitter->key.count = 0;
    for (uint32_t i = 0; i < sample.label_count; i++) {
        struct sample_label label = sample.labels[i];
        struct bytes name = strings[label.name];
        if (bytes_equal(name, BYTES("span_id")) || bytes_equal(name, BYTES("profile_id")))
            read_id(strings[label.value], span->span_id, sizeof span->span_id);
        else if (bytes_equal(name, BYTES("trace_id")))
            read_id(strings[label.value], span->trace_id, sizeof span->trace_id);
        else if (!VECTOR_PUSH(splitter->arena, &splitter->key, label, &splitter->refusal->error))
            return false;
    }
    return true;
}

static bool resolve_key(struct splitter *splitter, uint32_t *group)
{
    struct arena *arena = splitter->arena;
    struct error *err = &splitter->refusal->error;
    const struct bytes *strings = splitter->profile->symbols.strings.items;
    struct label *items = ARENA_ARRAY(arena, struct label, splitter->key.count, err);
    if (!items)
        return false;
    for (size_t i = 0; i < splitter->key.count; i++) {
        struct sample_label label = splitter->key.items[i];
        items[i] = (struct label){strings[label.name], strings[label.value]};
    }
    struct group fresh = {0};
    if (!labels_of_series(splitter->request, (struct labels){items, splitter->key.count},
                          splitter->limits, arena, &fresh.labels, splitter->refusal))
        return false;
    struct split *split = splitter->split;
    if (!fresh.labels.count) {
        split->was_dropped_by_rules = true;
        *group = DROPPED;
        return true;
    }
    struct writer writer = writer_init(arena, err);
    labels_encode(fresh.labels, &writer);
    struct bytes encoded;
    return writer_finish(&writer, &encoded) &&
           string_set_add(&splitter->label_sets, arena, encoded, group, err) &&
           (*group < split->groups.count || VECTOR_PUSH(arena, &split->groups, fresh, err));
}

static bool find_group(struct splitter *splitter, uint32_t *group)
{
    struct error *err = &splitter->refusal->error;
    struct bytes key = {(const uint8_t *)splitter->key.items,
                        splitter->key.count * sizeof(struct sample_label)};
    uint32_t id;
    if (!string_set_add(&splitter->keys, splitter->arena, key, &id, err))
        return false;
    if (id == splitter->key_groups.count)
        return resolve_key(splitter, group) &&
               VECTOR_PUSH(splitter->arena, &splitter->key_groups, *group, err);
    *group = splitter->key_groups.items[id];
    return true;
}

// Pads the group's spans with "none", up to one for each sample.
static bool pad_spans(struct group *group, struct arena *arena, struct error *err)
{
    while (group->spans.count < group->stacks.count) {
        if (!VECTOR_PUSH(arena, &group->spans, ((struct span){0}), err))
            return false;
    }
    return true;
}

static bool add_span(struct group *group, const struct span *span, struct arena *arena,
                     struct error *err)
{
    static const struct span none;
    if (!group->spans.count && memcmp(span, &none, sizeof none) == 0)
        return true;
    return pad_spans(group, arena, err) && VECTOR_PUSH(arena, &group->spans, *span, err);
}

static bool add_values(struct splitter *splitter, struct group *group, const int64_t *values)
{
    size_t count = splitter->split->type_count;
    if (!VECTOR_RESERVE(splitter->arena, &group->values, count, &splitter->refusal->error))
        return false;
    int64_t *sums = memset(group->values.items + group->values.count, 0, count * sizeof *sums);
    group->values.count += count;
    for (size_t i = 0; i < splitter->profile->type_count; i++) {
        uint32_t column = splitter->columns[i];
        if (column == DROPPED)
            continue;
        if (!int64_add(splitter->totals[column], values[i], &splitter->totals[column]))
            return refusal_set(splitter->refusal, DISCARD_MALFORMED_PROFILE,
                               "the sum of its '%.*s' values exceeds 64 bits",
                               BYTES_ARG(splitter->profile->types[i].type));
        sums[column] += values[i];
    }
    return true;
}

bool split_profile(const struct profile *profile, struct labels request,
                   const struct limits *limits, struct arena *arena, struct split *out,
                   struct refusal *refusal)
{
    *out = (struct split){.period = profile->period};
    struct splitter splitter = {.profile = profile,
                                .request = request,
                                .limits = limits,
                                .arena = arena,
                                .refusal = refusal,
                                .split = out};
    if (!clean_type(&out->period, arena, &refusal->error) || !choose_columns(&splitter))
        return false;
    const struct sample *previous = NULL;
    uint32_t position = DROPPED;
    struct span span = {0};
    for (size_t i = 0; i < profile->samples.count; i++) {
        const struct sample *sample = &profile->samples.items[i];
        const int64_t *values = &profile->values.items[i * profile->type_count];
        if (!counts(&splitter, values))
            continue;
        // In most profiles no sample has labels, and this runs once.
        if (!previous || sample->label_count || previous->label_count) {
            span = (struct span){0};
            if (!read_labels(&splitter, *sample, &span) || !find_group(&splitter, &position))
                return false;
        }
        previous = sample;
        if (position == DROPPED)
            continue;
        struct group *group = &out->groups.items[position];
        if (!add_span(group, &span, arena, &refusal->error) ||
            !add_values(&splitter, group, values) ||
            !VECTOR_PUSH(arena, &group->stacks, sample->stack, &refusal->error))
            return false;
    }
    return true;
}
