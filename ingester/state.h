// ingester/state.h: what the parts of the ingester share.
#pragma once
#include "common/block/reader.h"
#include "common/tasks/crowd.h"
#include "ingester/cut.h"
#include "ingester/ingester.h"

// Tenants share this many counters of uploads. Sharing one only costs a needless listing.
#define UPLOAD_COUNTER_COUNT 256

enum holding_state {
    HOLDING_OPEN,    // A head that takes writes. There is at most one.
    HOLDING_SEALED,  // A head that waits to be cut, or a block that waits to be uploaded.
    HOLDING_RETIRED, // Its records are safe elsewhere. Only queries under way still find it.
};

// A head, or a block in the spool. The ingester's mutex guards what is below `block`.
struct holding {
    struct ingester *ingester;
    uint64_t generation; // A block has that of its head, or 0 if it was found at the start.
    struct head *head;   // NULL for a block.
    char tenant[TENANT_MAX_BYTES + 1];
    struct block_meta block;

    TAILQ_ENTRY(holding) link;
    enum holding_state state;
    int64_t life_ns;         // For how long a head takes writes.
    int64_t opened_ns;       // By the steady clock, as are the next two.
    int64_t turn_ns;         // A sealed head is cut no sooner, unless there is a hurry.
    int64_t pinned_until_ns; // A query has surveyed it, and will be back for round two.
    size_t reader_count;
    size_t writer_count; // Writes that have started and not ended.
    bool log_failed;     // A commit failed, so the log lacks part of what the head has interned.
};

TAILQ_HEAD(holdings, holding);

// A service with writes that wait for the committer. It lives in the arena of the first of them.
struct dirty_service {
    STAILQ_ENTRY(dirty_service) link;
    struct holding *holding;
    struct service_head *service;
    struct head_batch batch; // Filled by the committer.
};

STAILQ_HEAD(dirty_services, dirty_service);

struct flush_waiter {
    SLIST_ENTRY(flush_waiter) link;
    uint64_t generation; // It waits for all up to this one.
    struct call *call;
};

SLIST_HEAD(flush_waiters, flush_waiter);

// Background work that runs one at a time, and backs off after a failure.
struct chore {
    struct task task;
    bool is_running;
    int64_t backoff_ns;
    int64_t not_before_ns;
};

struct ingester {
    struct ingester_options options;
    struct allotments allotments; // Of the heads' budget.
    struct endpoint endpoint;
    struct holder holder;
    struct hash128 run_id;
    struct metric *commit_seconds;
    struct metric *commit_failures;
    struct metric *skipped_records;
    atomic_bool is_stopping; // Ends an upload.
    atomic_bool ends_search; // The cutter's, for what other replicas have uploaded.

    // It is taken with no other lock held, and held across no I/O or callback.
    pthread_mutex_t mutex;
    struct holdings holdings; // In the order in which they are seen to.
    struct holding *open;     // NULL until the next write.
    uint64_t last_generation;
    uint64_t upload_counts[UPLOAD_COUNTER_COUNT];
    uint64_t seal_count;
    uint64_t fence_revision;

    struct dirty_services dirty;
    struct crowd writes;
    struct latch *gathered; // The committer's, while it waits for the crowd.
    int64_t next_sync_ns;   // By the steady clock: how long it may wait.
    struct task committer;
    bool is_committing;
    struct error log_failure; // Writes are refused with it until `refuse_until_ns`.
    int64_t refuse_until_ns;

    struct chore cutter;
    struct chore uploader;
    struct flush_waiters flush_waiters;
};

// holdings.c

// These make holdings that are sealed, and in no list.
MUST_USE bool holding_create_head(struct ingester *ingester, uint64_t generation,
                                  struct holding **out, struct error *err);
MUST_USE bool holding_create_block(struct ingester *ingester, uint64_t generation,
                                   struct bytes tenant, const struct block_meta *block,
                                   struct holding **out, struct error *err);
void holding_destroy(struct holding *holding);

uint64_t *upload_counter_locked(struct ingester *ingester, const char *tenant);

extern const struct holder_ops ingester_holder_ops;

// writes.c

void ingester_write(struct ingester *ingester, struct call *call);
void ingester_commit(struct task *committer);

// upkeep.c

// Seals the open head if it is due, and starts the chores that have work.
void upkeep_check_locked(struct ingester *ingester);
void upkeep_seal_locked(struct ingester *ingester);
int64_t upkeep_head_life_ns(const struct ingester *ingester); // Of one that opens now.
// When the cutter is to stop looking for what other replicas have uploaded.
struct deadline upkeep_start_search(struct ingester *ingester);

void upkeep_flush(struct ingester *ingester, struct call *call);
void upkeep_cut(struct task *cutter);
void upkeep_upload(struct task *uploader);

// steps.c

// These retire a sealed holding, and are called with no lock held.
MUST_USE bool holding_cut(struct holding *holding, struct error *err);
MUST_USE bool holding_upload(struct holding *holding, struct error *err);

// Destroys a retired holding that has left the list, and deletes what it has on disk.
void holding_discard(struct holding *holding);
