// common/bucket/meter.h: a bucket that passes every call on to another, and counts and times it.
//
// A read counts as one request for each of its ranges, and any other call as one. An object store
// may take fewer, where it joins ranges, or more, for retries, parts and the pages of a listing.
#pragma once
#include "common/bucket/bucket.h"
#include "common/metrics/metrics.h"

// `*out` lives in `arena`, and is not to be destroyed. `behind` and `metrics` must outlive it.
MUST_USE bool metered_bucket_create(struct bucket *behind, struct clock *clock,
                                    struct metrics *metrics, struct arena *arena,
                                    struct bucket **out, struct error *err);
