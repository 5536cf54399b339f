// ingester/head/head.h: one generation of recent records, of all tenants. Symbols, stacks and rows
// are in memory; samples are only in the write-ahead log. Any thread may call.
//
// A write goes through three steps, and only the last makes it visible:
//
//     head_append (any worker) ─► head_take_batch (the one committer) ─► sync ─► head_publish
#pragma once
#include "common/limits/allotments.h"
#include "common/source/holder.h"
#include "ingester/wal/wal.h"

#include <sys/queue.h>

struct head;
struct service_head;

// A write that waits for its sync. It lives in its call's arena.
struct pending_write {
    struct call *call;
    STAILQ_ENTRY(pending_write) link;
    uint32_t first_row;
    VECTOR(struct bytes)
    rows; // Encoded for the log. Records that the head already had are left out.
};

STAILQ_HEAD(pending_writes, pending_write);

// What one commit does for one service.
struct head_batch {
    struct service_head *service;
    struct pending_writes writes;
    uint32_t row_count; // The service's, with these writes.
};

typedef VECTOR(struct wal_entry) wal_entries;

// `random` makes the head's name differ from that of any other, before or after a restart.
MUST_USE bool head_create(uint64_t generation, struct hash128 random, struct wal *wal,
                          struct allotments *allotments, struct head **out, struct error *err);

// Fills a new head from its generation of the log. It can then be read and cut, but not appended
// to. The budget is overdrawn rather than anything left out.
MUST_USE bool head_replay(struct head *head, struct error *err);

// Accepts NULL.
void head_destroy(struct head *head);

const char *head_name(const struct head *head);
const struct budget *head_budget(const struct head *head);
size_t head_memory_bytes(const struct head *head);
size_t head_logged_bytes(const struct head *head);

// Interns the upload of a METHOD_WRITE call, and queues the call. `*newly_dirty` is the service if
// its queue was empty, and the caller must then see to a head_take_batch; otherwise it is NULL.
// A record that the head already has is not added, but its call still waits its turn, and so ends
// no sooner than the original's.
MUST_USE bool head_append(struct head *head, struct call *call, struct service_head **newly_dirty,
                          struct error *err);

// Moves a service's queue into `*batch`, even if it then fails, and adds to `entries` all of the
// service that has not been logged. If they are not committed, the head can take no further batch.
MUST_USE bool head_take_batch(struct service_head *service, struct arena *arena,
                              struct head_batch *batch, wal_entries *entries, struct error *err);

// Makes a batch visible, once its entries are synced.
void head_publish(const struct head_batch *batch);

// Shows the visitor what is visible of each service that the scope admits.
MUST_USE bool head_search(struct head *head, const struct search *search,
                          struct partition_visitor visitor, struct error *err);

// Opens a source that head_search has shown. The head must outlive `arena`.
MUST_USE bool head_open(struct head *head, const char *tenant, const struct source_id *source,
                        struct deadline deadline, struct arena *arena, struct partition **out,
                        struct error *err);

struct tenant_partition {
    const char *tenant;
    struct partition *partition;
};

// Opens every service, in no order. The head must outlive `arena`.
MUST_USE bool head_open_all(struct head *head, struct arena *arena, struct tenant_partition **out,
                            size_t *count, struct error *err);
