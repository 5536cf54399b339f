// ingester/uploaded.h: finds the rows of a head that another replica has put in the bucket, and
// that therefore need not be cut, uploaded and merged again.
//
// A row counts as uploaded only once its copy has been read back whole, with equal totals. The copy
// must have arrived no earlier, or a deletion could match it and spare the row. A block counts
// for nothing if it is found damaged, since its operator may then delete it, or if it vanishes.
#pragma once
#include "common/bucket/bucket.h"
#include "ingester/head/head.h"

struct uploaded_search {
    struct bucket *bucket;
    struct deadline deadline; // It has a clock.
    struct budget *budget;    // It takes at most half. May be NULL.
};

// `partitions` are one tenant's, sorted by service. `is_uploaded[i]` has a flag for each row of
// `partitions[i]`, all false at first. Those that are set hold even after a failure.
MUST_USE bool uploaded_find(const struct uploaded_search *search,
                            const struct tenant_partition *partitions, size_t count,
                            bool *const *is_uploaded, struct error *err);
