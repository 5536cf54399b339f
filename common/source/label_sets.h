// common/source/label_sets.h: collects distinct label sets, as copies.
#pragma once
#include "common/base/string_set.h"
#include "common/source/partition.h"

// Starts as zeros but for `arena`.
struct label_set_builder {
    struct arena *arena;
    struct string_set encodings;
    VECTOR(struct labels) sets;
    struct writer scratch;
};

MUST_USE bool label_set_builder_add(struct label_set_builder *builder, struct labels labels,
                                    uint32_t *id, struct error *err);

// Adds the labels of one type of the series at `index`: all of them if `names` is NULL, and
// otherwise those of `names` that it has, in that order.
MUST_USE bool label_set_builder_add_series(struct label_set_builder *builder,
                                           const struct partition *partition, size_t index,
                                           size_t type, const struct names *names, uint32_t *id,
                                           struct error *err);

static inline struct label_sets label_set_builder_view(const struct label_set_builder *builder)
{
    return (struct label_sets){builder->sets.items, builder->sets.count};
}
