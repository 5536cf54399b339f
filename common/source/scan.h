// common/source/scan.h: adds the selected records of one partition to an answer.
#pragma once
#include "common/source/select.h"
#include "common/source/timeline.h"

// Sums the samples by the partition's own stacks, and uses up the picks. `*sums` is `out->self`,
// for the caller to change.
MUST_USE bool scan_tree(struct selection *selection, const struct sample_filter *filter,
                        struct tree *out, int64_t **sums, struct error *err);

// The same by the slots of its name tree, for a filter with no call site. The sums are running
// ones, and live in `arena`.
MUST_USE bool scan_slots(struct selection *selection, const struct sample_filter *filter,
                         const struct name_tree *tree, struct arena *arena, const int64_t **running,
                         struct error *err);

MUST_USE bool scan_timeline(const struct selection *selection, const struct sample_filter *filter,
                            const struct timeline_shape *shape, struct timeline_builder *builder,
                            struct error *err);
