#include "common/model/series.h"

enum derived {
    DERIVED_PERIOD_TYPE,
    DERIVED_PERIOD_UNIT,
    DERIVED_PROFILE_TYPE,
    DERIVED_SERVICE,
    DERIVED_TYPE,
    DERIVED_UNIT,
    DERIVED_COUNT,
};

static const struct bytes derived_names[DERIVED_COUNT] = {
    [DERIVED_PERIOD_TYPE] = BYTES_INIT("__period_type__"),
    [DERIVED_PERIOD_UNIT] = BYTES_INIT("__period_unit__"),
    [DERIVED_PROFILE_TYPE] = BYTES_INIT(LABEL_PROFILE_TYPE),
    [DERIVED_SERVICE] = BYTES_INIT(LABEL_SERVICE_COPY),
    [DERIVED_TYPE] = BYTES_INIT("__type__"),
    [DERIVED_UNIT] = BYTES_INIT("__unit__"),
};

static void value_type_encode(struct value_type value, struct writer *writer)
{
    writer_sized(writer, value.type);
    writer_sized(writer, value.unit);
}

static bool value_type_decode(struct reader *reader, struct value_type *out)
{
    return reader_sized(reader, &out->type) && reader_sized(reader, &out->unit);
}

// Fingerprints are hashes of this encoding, and are stored, so it never changes.
void series_encode(const struct series *series, struct writer *writer)
{
    writer_uvarint(writer, series->type_count);
    for (size_t i = 0; i < series->type_count; i++)
        value_type_encode(series->types[i], writer);
    value_type_encode(series->period, writer);
    labels_encode(series->labels, writer);
}

bool series_clean_id_part(struct bytes *part, struct arena *arena, struct error *err)
{
    if (!bytes_find(*part, BYTES(":"), NULL))
        return true;
    struct writer writer = writer_init(arena, err);
    for (size_t i = 0; i < part->size; i++)
        writer_u8(&writer, part->data[i] == ':' ? '_' : part->data[i]);
    return writer_finish(&writer, part);
}

static bool make_type_id(const struct series *series, size_t type, struct arena *arena,
                         struct bytes *out, struct error *err)
{
    const struct bytes parts[] = {labels_get(series->labels, BYTES(LABEL_NAME)),
                                  series->types[type].type, series->types[type].unit,
                                  series->period.type, series->period.unit};
    size_t size = COUNT_OF(parts) - 1;
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        size += parts[i].size;
    struct writer writer = writer_init(arena, err);
    writer_reserve(&writer, size);
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        if (i > 0)
            writer_u8(&writer, ':');
        writer_bytes(&writer, parts[i]);
    }
    return writer_finish(&writer, out);
}

bool series_decode(struct bytes encoded, struct arena *arena, struct series *out, struct error *err)
{
    struct reader reader = reader_init(encoded);
    uint32_t type_count;
    if (!reader_index(&reader, SERIES_MAX_TYPES + 1, &type_count) || !type_count)
        return error_set(err, CODE_DATA_LOSS, "a series has a bad count of sample types");
    struct value_type *types = ARENA_ARRAY(arena, struct value_type, type_count, err);
    struct bytes *type_ids = ARENA_ARRAY(arena, struct bytes, type_count, err);
    if (!types || !type_ids)
        return false;
    *out = (struct series){.types = types,
                           .type_count = type_count,
                           .type_ids = type_ids,
                           .fingerprint = hash128(encoded, 0)};
    for (size_t i = 0; i <= type_count; i++) {
        if (!value_type_decode(&reader, i < type_count ? &types[i] : &out->period))
            return error_set(err, CODE_DATA_LOSS, "the types of a series are cut short");
    }
    if (!labels_decode(&reader, arena, &out->labels, err))
        return false;
    for (size_t i = 0; i < type_count; i++) {
        if (!make_type_id(out, i, arena, &type_ids[i], err))
            return false;
    }
    return true;
}

// DERIVED_COUNT if the label is not derived.
static enum derived find_derived(struct bytes name)
{
    enum derived which = 0;
    while (which < DERIVED_COUNT && !bytes_equal(name, derived_names[which]))
        which++;
    return which;
}

static struct bytes derived_value(const struct series *series, size_t type, enum derived which)
{
    switch (which) {
    case DERIVED_PERIOD_TYPE:
        return series->period.type;
    case DERIVED_PERIOD_UNIT:
        return series->period.unit;
    case DERIVED_PROFILE_TYPE:
        return series->type_ids[type];
    case DERIVED_TYPE:
        return series->types[type].type;
    case DERIVED_UNIT:
        return series->types[type].unit;
    default:
        return labels_get(series->labels, BYTES(LABEL_SERVICE));
    }
}

bool series_is_derived_label(struct bytes name)
{
    return find_derived(name) != DERIVED_COUNT;
}

struct bytes series_label(const struct series *series, size_t type, struct bytes name)
{
    enum derived which = find_derived(name);
    return which == DERIVED_COUNT ? labels_get(series->labels, name)
                                  : derived_value(series, type, which);
}

bool series_labels(const struct series *series, size_t type, struct arena *arena,
                   struct labels *out, struct error *err)
{
    struct label *items =
        ARENA_ARRAY(arena, struct label, series->labels.count + DERIVED_COUNT, err);
    if (!items)
        return false;
    size_t count = 0;
    for (; count < series->labels.count; count++)
        items[count] = series->labels.items[count];
    for (enum derived which = 0; which < DERIVED_COUNT; which++) {
        items[count] = (struct label){derived_names[which], derived_value(series, type, which)};
        count += items[count].value.size > 0;
    }
    SORT(items, count, label_compare);
    *out = (struct labels){items, count};
    return true;
}

bool series_table_add(struct series_table *table, struct arena *arena, struct bytes encoded,
                      uint32_t *id, struct error *err)
{
    struct hash128 fingerprint = hash128(encoded, 0);
    uint64_t hash = hash128_seeded(fingerprint);
    struct hash_probe probe = hash_index_probe(&table->index, hash);
    while (hash_probe_next(&probe, id)) {
        if (hash128_equal(table->items[*id].fingerprint, fingerprint))
            return true;
    }
    struct series series;
    *id = (uint32_t)table->count;
    if (!arena_copy(arena, encoded, &encoded, err) ||
        !series_decode(encoded, arena, &series, err) ||
        !hash_index_reserve(&table->index, arena, 1, err) ||
        !VECTOR_PUSH(arena, table, series, err))
        return false;
    hash_index_put(&table->index, hash, *id);
    return true;
}
