// querier/api/timeline.h: the selected samples over time.
//
//   start - step     start     start + step  ...     last     end
//        [─────────────](────────────](──     ────────]........
//
// A point stands at the end of its step, so the first reads from before `start`. What follows the
// last point is left out of a series, and is in one more slot of a heatmap.
#pragma once
#include "querier/api/selection.h"

struct timeline_options {
    int64_t step_ms;
    struct names group_by;
    bool average;
    bool with_exemplars;
    size_t limit; // On the number of series; 0 for none.
};

// `*out` has no field set before the call.
MUST_USE bool timeline_series(const struct request *request, const struct selection *selection,
                              const struct timeline_options *options, Api__TimelineResponse *out,
                              struct error *err);

// One point for each group that has anything in the query's range: its sum, and its count of
// records. `*out` lives in `arena`.
MUST_USE bool timeline_totals(const struct request *request, const struct query *query,
                              struct names group_by, struct arena *arena, struct timeline *out,
                              struct error *err);

// Reads a request's `step`.
MUST_USE bool timeline_check_step(double seconds, int64_t *out_ms, struct error *err);
