// ingester/wal/wal.h: the seam behind which heads are durable: keys and values, in one set for each
// generation of the head. Any thread may call. Calls block.
#pragma once
#include "common/base/writer.h"

struct wal_entry {
    uint64_t generation;
    struct bytes key;
    struct bytes value;
};

struct wal_generations {
    const uint64_t *items; // Ascending.
    size_t count;
};

struct wal_visitor {
    // `key` and `value` last for the call, which must not use the log.
    bool (*visit)(void *context, struct bytes key, struct bytes value, struct error *err);
    void *context;
};

struct wal {
    const struct wal_ops *ops;
};

struct wal_ops {
    // Stores all entries or none, and returns once they are synced. After a failure they may be
    // there all the same, what was committed before can still be read, and a later commit may work.
    // A generation is given each key only once.
    bool (*commit)(struct wal *wal, const struct wal_entry *entries, size_t count,
                   struct error *err);
    // Appends the value of a key to `out`.
    bool (*get)(struct wal *wal, uint64_t generation, struct bytes key, struct writer *out,
                struct error *err);
    bool (*list)(struct wal *wal, struct arena *arena, struct wal_generations *out,
                 struct error *err);
    // Shows a generation's entries in the order of their keys. Fails with CODE_DATA_LOSS if some
    // that were committed are gone.
    bool (*scan)(struct wal *wal, uint64_t generation, struct wal_visitor visitor,
                 struct error *err);
    // Deletes a generation, if there is such a one.
    bool (*drop)(struct wal *wal, uint64_t generation, struct error *err);
    void (*destroy)(struct wal *wal);
};

// Accepts NULL.
static inline void wal_destroy(struct wal *wal)
{
    if (wal)
        wal->ops->destroy(wal);
}
