// common/block/rollup.h: sums made in advance, so that a day costs a query about what an hour does.
//
// Rollups span 15 minutes, 2 hours or 8, aligned to the epoch, so the short ones nest in the long.
// One serves if every row that it sums was picked, or so many that it is less work to subtract the
// others. That one test covers the range, the selector, removals, and records that another source
// counts.
#pragma once
#include "common/block/layout.h"

// A rollup is kept only if it has at most one stack for this many samples that it stands for.
#define ROLLUP_LEAST_SAVING 4

// `rollup` lacks its chunk. `sums` has one type, and the source's stacks or the slots.
typedef bool rollup_sink(void *context, struct rollup rollup, const struct samples *sums,
                         struct error *err);

// Makes the rollups that are worth their bytes. `source` must take picks in any order. If the
// layout has a name tree, `slots` gives the slot of each of the source's stacks.
MUST_USE bool rollups_make(struct partition *source, const struct layout *layout,
                           const uint32_t *slots, rollup_sink *sink, void *context,
                           struct error *err);

typedef VECTOR(const struct rollup *) rollup_list;

// Chooses rollups for picks of one profile type, and takes out the picks that they stand for.
// The rollups are in the order of their pages.
// `excess` is as in `struct partition_ops`.
MUST_USE bool rollups_choose(const struct row_page *rows, const struct series_page *series,
                             enum sum_key key, pick_list *picks, pick_list *excess,
                             struct arena *arena, rollup_list *out, struct error *err);
