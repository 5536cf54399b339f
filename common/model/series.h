// common/model/series.h: whose profiles these are, and what they measure.
//
// To the API, each sample type of a label set is a series of its own. They nearly always arrive
// together and share their stacks, so we keep them side by side: a `struct series` is the label set
// with all its types, and the API's series is a pair of that and a type index.
#pragma once
#include "common/base/hash.h"
#include "common/base/hash_index.h"
#include "common/model/labels.h"

#define LABEL_PROFILE_TYPE "__profile_type__"
#define LABEL_SERVICE_COPY "__service_name__"

#define SERIES_MAX_TYPES 64

// A series falls into one of these by its fingerprint. The number is part of the block format.
#define LANE_COUNT 64

struct value_type {
    struct bytes type;
    struct bytes unit;
};

struct series {
    // With `__name__` and `service_name`, and without those that series_is_derived_label names.
    struct labels labels;
    struct value_type period; // Either part may be empty.
    const struct value_type *types;
    size_t type_count; // At least 1. No two types give one profile type ID.

    // Set by series_decode:
    const struct bytes *type_ids; // "name:type:unit:period type:period unit", by type.
    struct hash128 fingerprint;   // Of the encoding.
};

// Colons divide a profile type ID, so those in one of its five parts become underscores.
MUST_USE bool series_clean_id_part(struct bytes *part, struct arena *arena, struct error *err);

// Equal series give equal bytes.
void series_encode(const struct series *series, struct writer *writer);

// `*out` borrows from `encoded`. Bad input is CODE_DATA_LOSS.
MUST_USE bool series_decode(struct bytes encoded, struct arena *arena, struct series *out,
                            struct error *err);

static inline uint32_t series_lane(const struct series *series)
{
    return (uint32_t)(series->fingerprint.high % LANE_COUNT);
}

// Whether a label is worked out from the profile type or the service, and so is never stored.
bool series_is_derived_label(struct bytes name);

// The value of a stored or derived label for one type of a decoded series; empty if it has none.
struct bytes series_label(const struct series *series, size_t type, struct bytes name);

// All stored and derived labels for one type of a decoded series. The text is borrowed from it.
MUST_USE bool series_labels(const struct series *series, size_t type, struct arena *arena,
                            struct labels *out, struct error *err);

// Distinct series, decoded, and numbered from 0 in order of arrival. A zeroed table is empty. Every
// call on one table must name the same arena.
struct series_table {
    struct series *items;
    size_t count;
    size_t capacity;
    struct hash_index index;
};

// Finds a series by its encoding, or else adds a copy.
MUST_USE bool series_table_add(struct series_table *table, struct arena *arena,
                               struct bytes encoded, uint32_t *id, struct error *err);
