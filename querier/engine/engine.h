// querier/engine/engine.h: answers a query from all heads and blocks, counting each record once.
// What has expired or been deleted is left out.
// An answer is exact or an error. Any task may call; calls block, and results live in `arena`.
#pragma once
#include "common/bucket/bucket.h"
#include "common/cache/cache.h"
#include "common/limits/limits.h"
#include "common/model/tenant.h"
#include "common/ring/ring.h"
#include "common/tasks/tasks.h"
#include "common/transport/transport.h"

struct engine;

// All that it points to must outlive the engine.
struct engine_options {
    struct ring_store *ingesters;
    struct ring_store *gateways;
    struct transport *transport;
    struct overrides *overrides; // For retention.
    struct bucket *bucket; // For listings, footers and deletions; store-gateways read the rest.
    struct cache *cache;
    struct tasks *tasks;
    struct clock *clock;
};

struct query {
    struct tenants tenants;
    struct selector selector; // For any sum, with the profile type as a matcher.
    struct time_range range;
    struct deadline deadline;
};

MUST_USE bool engine_create(const struct engine_options *options, struct engine **out,
                            struct error *err);
void engine_destroy(struct engine *engine);

// For a caller that runs several queries side by side.
struct tasks *engine_tasks(const struct engine *engine);

// The label sets of the matching series, derived labels included, reduced to `label_names` if there
// are any; a set may then be empty. A series that has records on both sides of the range but none
// inside may be among them.
MUST_USE bool engine_list(struct engine *engine, const struct query *query,
                          struct names label_names, struct arena *arena, struct label_sets *out,
                          struct error *err);

// The times of the oldest and newest records of the matching series that reach into the range, or
// TIME_RANGE_EMPTY.
MUST_USE bool engine_extent(struct engine *engine, const struct query *query, struct arena *arena,
                            struct time_range *out, struct error *err);

// `*out` is as a tree_builder makes it.
MUST_USE bool engine_merge(struct engine *engine, const struct query *query,
                           const struct sample_filter *filter, enum tree_frames frames,
                           struct arena *arena, struct tree *out, struct error *err);

// The same sum of names, for grove_join.
MUST_USE bool engine_groves(struct engine *engine, const struct query *query,
                            const struct sample_filter *filter, struct arena *arena,
                            struct groves *out, struct error *err);

// Sums by step, by profile or by span, as `shape` says.
MUST_USE bool engine_timeline(struct engine *engine, const struct query *query,
                              const struct sample_filter *filter,
                              const struct timeline_shape *shape, struct arena *arena,
                              struct timeline *out, struct error *err);

// Sums by function or by stack (common/model/breakdown.h).
MUST_USE bool engine_breakdown(struct engine *engine, const struct query *query,
                               const struct breakdown_shape *shape, struct arena *arena,
                               struct breakdown *out, struct error *err);

// Deletes the records of the query's one tenant that match it and have arrived by now. They are in
// no later answer. `selector_text` is what the query's selector was parsed from.
MUST_USE bool engine_delete(struct engine *engine, const struct query *query,
                            struct bytes selector_text, struct error *err);
