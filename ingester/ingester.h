// ingester/ingester.h: makes records durable, answers for the recent ones, and moves them to the
// bucket as blocks. ingester/README.md has the states and the invariants. Any thread may call.
#pragma once
#include "common/bucket/bucket.h"
#include "common/cache/cache.h"
#include "common/http/server.h"
#include "common/transport/transport.h"
#include "ingester/wal/wal.h"

struct ingester;

// All that it points to must outlive the ingester.
struct ingester_options {
    bool multitenancy_enabled;
    bool shares_uploads; // It has replicas, and leaves out of its blocks what they have uploaded.
    int64_t max_head_age_ns;
    struct wal *wal;
    struct bucket *spool; // On local disk: blocks that wait for their upload.
    struct bucket *bucket;
    struct cache *cache;
    struct budget *budget;      // For heads.
    struct budget *read_budget; // For reading back what replicas have uploaded.
    struct tasks *tasks;
    struct clock *clock;
    struct metrics *metrics;
};

// Recovers what the log and the spool hold, and can answer for it on return.
MUST_USE bool ingester_create(const struct ingester_options *options, struct ingester **out,
                              struct error *err);

struct endpoint *ingester_endpoint(struct ingester *ingester);

// Adds the route that flushes. Its requests are charged to `budget`.
MUST_USE bool ingester_serve(struct ingester *ingester, struct http_server *server,
                             struct budget *budget, struct error *err);

// Starts whatever has fallen due: cutting an old head, or another try after a failure. The owner
// calls it a few times a second. It does not block.
void ingester_tick(struct ingester *ingester);

// Brings the metrics of what it holds up to date.
void ingester_measure(struct ingester *ingester);

// From now on, refuses writes that were placed by a ring older than `ring_revision`. A flush that
// follows covers all such writes that will ever be acknowledged.
void ingester_fence(struct ingester *ingester, uint64_t ring_revision);

// Returns once all that was acknowledged before the call is in the bucket.
MUST_USE bool ingester_flush(struct ingester *ingester, struct error *err);

// Ends its waits for the bucket, so that no flush succeeds any more. What is not uploaded stays for
// the next start. Accepts NULL.
void ingester_stop(struct ingester *ingester);

// Call once no call or task of its own is under way. Accepts NULL.
void ingester_destroy(struct ingester *ingester);
