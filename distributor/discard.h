// distributor/discard.h: why a profile was refused, and the metrics that count it.
#pragma once
#include "common/metrics/metrics.h"

enum discard_reason {
    DISCARD_MALFORMED_PROFILE,
    DISCARD_BODY_SIZE,
    DISCARD_PROFILE_SIZE,
    DISCARD_RATE_LIMITED,
    DISCARD_OUTSIDE_WINDOW,
    DISCARD_SAMPLES,
    DISCARD_SAMPLE_LABELS,
    DISCARD_INVALID_LABELS,
    DISCARD_MISSING_LABELS,
    DISCARD_LABEL_COUNT,
    DISCARD_LABEL_NAME_LENGTH,
    DISCARD_LABEL_VALUE_LENGTH,
    DISCARD_DUPLICATE_LABELS,
    DISCARD_RELABELED,
};

// An error, and what the metrics call it. A plain error counts as a malformed profile.
struct refusal {
    struct error error;
    enum discard_reason reason;
};

// As error_set, for input that can never be accepted.
#define refusal_set(refusal, why, ...)                                                             \
    ((refusal)->reason = (why), error_set(&(refusal)->error, CODE_INVALID_ARGUMENT, __VA_ARGS__))

// Counts one profile of `size` bytes.
void discard_count(struct metrics *metrics, const char *tenant, enum discard_reason reason,
                   size_t size);
