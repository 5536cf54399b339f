// distributor/normalize.h: from a decoded profile to what ingesters store, for every format.
// Any thread may call.
#pragma once
#include "common/formats/profile.h"
#include "common/limits/limits.h"
#include "common/model/record.h"
#include "distributor/discard.h"

// What the request says about a profile.
struct provenance {
    struct labels labels; // From labels_sort.
    struct profile_id id;
    int64_t now_ns;     // Also the time of a profile that has none.
    int64_t arrival_ns; // From clock_stamp_ns.
};

struct normalized {
    VECTOR(struct upload) uploads; // One for each service; none if no sample is left.
    bool was_dropped_by_rules;     // Some of it, at least.
};

// `*out` lives in `arena`, and borrows from the profile and the labels.
MUST_USE bool normalize(const struct profile *profile, const struct provenance *provenance,
                        const struct limits *limits, struct arena *arena, struct normalized *out,
                        struct refusal *refusal);
