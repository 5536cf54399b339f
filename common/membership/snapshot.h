// common/membership/snapshot.h: what one read of the registry says of the cluster. Private to this
// library. Once filled it never changes, so any thread may read it.
#pragma once
#include "common/membership/membership.h"

struct snapshot {
    struct view view;
    struct arena arena;
    atomic_size_t reference_count;
    uint64_t ticket;     // Reads that began later have higher ones.
    struct bytes roster; // Encoded.
    int64_t roster_version;
    int64_t version;
};

// Makes the view of `content`, which lives in the snapshot's arena. `before` was current when the
// read began, or is NULL.
MUST_USE bool snapshot_fill(struct snapshot *snapshot, const struct registry_content *content,
                            const struct snapshot *before, struct replication own,
                            struct error *err);

// Takes a `struct snapshot`, as arena_defer gives it, or NULL.
void snapshot_unref(void *subject);

// Marks the ingesters that are not present in `view`, and only those.
void roster_mark_silent(const struct view *view, struct roster *roster);
