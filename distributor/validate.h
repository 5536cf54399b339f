// distributor/validate.h: holds a decoded profile to its tenant's limits. Its labels are checked
// later, once they have been relabelled (series_labels.h). Any thread may call.
#pragma once
#include "common/formats/profile.h"
#include "common/limits/limits.h"
#include "distributor/discard.h"

// `time_ns` is the time under which it would be stored. A profile that passes has at most
// SERIES_MAX_TYPES types.
MUST_USE bool validate_profile(const struct profile *profile, int64_t time_ns, int64_t now_ns,
                               const struct limits *limits, struct refusal *refusal);
