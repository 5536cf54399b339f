// distributor/split.h: deals a profile's samples out to series.
//
// A sample's span and trace IDs stay with it. Every other label of a sample becomes a label of its
// series, so a profile has one series for each distinct set.
#pragma once
#include "common/formats/profile.h"
#include "common/limits/limits.h"
#include "common/model/record.h"
#include "distributor/discard.h"

// As a `struct record`, but its stacks are still the profile's.
struct group {
    struct labels labels;
    VECTOR(uint32_t) stacks;
    VECTOR(int64_t) values;
    VECTOR(struct span) spans; // Empty if no sample has one.
};

struct split {
    struct value_type period;
    const struct value_type *types; // Those that the tenant keeps, each once.
    size_t type_count;
    VECTOR(struct group) groups; // None is empty, and no two have the same labels.
    bool was_dropped_by_rules;   // Some of it, at least.
};

// Leaves out samples that have a negative value or none above 0. `request` is what
// labels_of_request gave. The profile has at most SERIES_MAX_TYPES types.
MUST_USE bool split_profile(const struct profile *profile, struct labels request,
                            const struct limits *limits, struct arena *arena, struct split *out,
                            struct refusal *refusal);
