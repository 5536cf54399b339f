// common/source/bins.h: the bin of each picked row in a breakdown: its label set and its batch.
// Rows come by series and time, so bins come in runs, and a row costs about one comparison.
#pragma once
#include "common/source/breakdown.h"
#include "common/source/select.h"

struct bin {
    uint32_t label_set;
    uint32_t batch;
};

struct bin_run {
    struct bin bin;
    uint32_t first_pick;
    uint32_t pick_count;
};

struct bins {
    VECTOR(struct bin_run) runs; // They cover the picks, in order.
    bool is_one_group;
};

// Also gives the builder the label sets, their wholes, and the count of uploads.
MUST_USE bool bins_assign(const struct selection *selection, const struct breakdown_shape *shape,
                          struct breakdown_builder *builder, struct bins *out, struct error *err);
