// common/source/partition.h: some records of one service, with the symbols that they need. Heads
// and blocks both look like this to whatever reads them: a query, or the writer of a block.
//
//   series ◄── row ──► samples ──► stack (a trie node) ──► location ──► names
//
// A row is a record without its samples. No two rows of a partition have the same identity.
// A partition never changes. It belongs to one thread, and lives in the arena that it was opened
// in, as does all that it hands out. Whatever it hands out has been checked: every index is in
// range.
#pragma once
#include "common/base/clock.h"
#include "common/transport/messages.h"

// What a partition holds of one series.
struct extent {
    struct time_range range;
    uint64_t types; // A bit for each type that has a value above 0.
};

struct row {
    int64_t time_ns;
    uint32_t series;
    uint32_t first_total; // Its totals are adjacent, one for each type of the series.
};

struct rows {
    const struct row *items;
    const int64_t *totals;
};

struct row_origin {
    struct profile_id id;
    int64_t arrival_ns;
};

// A trie whose frames are locations.
struct dictionary {
    struct symbols symbols;
    const struct node *nodes;
    size_t node_count;
    bool is_all_used; // Every node is known to be in a stack of some row.
};

// One row, and a bit for each type whose values are wanted.
struct pick {
    uint32_t row;
    uint64_t types;
};

typedef VECTOR(struct pick) pick_list;

// The samples of one row. A stack may occur several times, and is never the root.
struct samples {
    size_t count;
    const uint32_t *stacks;
    const int64_t *values[SERIES_MAX_TYPES]; // For the types that were picked. Never negative.
    const struct span *spans;                // NULL if there are none, or they were not wanted.
};

struct sample_reading {
    const struct pick *picks; // A block needs them sorted by row.
    size_t pick_count;
    bool with_spans;
    // Called for each pick in turn. `samples` lasts for the call.
    bool (*visit)(void *context, size_t pick, const struct samples *samples, struct error *err);
    void *context;
};

// What an array of sums is indexed by.
enum sum_key {
    SUM_BY_STACK,
    SUM_BY_SLOT, // Of the name tree.
    SUM_KEY_COUNT
};

struct partition {
    const struct partition_ops *ops;
    struct source_id id;
    struct bytes service;
    const struct series *series; // Decoded.
    const struct extent *extents;
    size_t series_count;
    const struct cell *cells; // Sorted by key.
    size_t cell_count;
    struct arena *arena;
    struct deadline deadline;
};

// Rows and origins are `id.record_count` long.
struct partition_ops {
    bool (*rows)(struct partition *partition, struct rows *out, struct error *err);
    bool (*origins)(struct partition *partition, const struct row_origin **out, struct error *err);
    bool (*dictionary)(struct partition *partition, struct dictionary *out, struct error *err);
    bool (*samples)(struct partition *partition, const struct sample_reading *reading,
                    struct error *err);
    // Adds to `sums` whatever sums were made in advance of rows that are all picked, and takes
    // those rows out of `picks`, which are of one profile type. NULL if there never are any.
    // With an `excess`, most rows being picked is enough. The picks must then be sorted by row, and
    // the others are listed there, for the caller to subtract.
    bool (*rollups)(struct partition *partition, enum sum_key key, pick_list *picks,
                    pick_list *excess, int64_t *sums, struct error *err);
    // Sets `*out` to the name tree, which lives as long as `user`, or to NULL if there is none.
    // NULL if there never is one.
    bool (*name_tree)(struct partition *partition, struct arena *user, const struct name_tree **out,
                      struct error *err);
    // Text that holds the name of every frame, each with a line feed, and costs far less than the
    // dictionary. It is empty, or this is NULL, if there is none.
    bool (*names)(struct partition *partition, struct bytes *out, struct error *err);
};

// A partition that has all but its samples in memory.
struct resident_partition {
    struct partition partition;
    struct rows rows;
    const struct row_origin *origins;
    struct dictionary dictionary;
};

bool resident_rows(struct partition *partition, struct rows *out, struct error *err);
bool resident_origins(struct partition *partition, const struct row_origin **out,
                      struct error *err);
bool resident_dictionary(struct partition *partition, struct dictionary *out, struct error *err);

#define RESIDENT_PARTITION_OPS(samples)                                                            \
    {                                                                                              \
        resident_rows, resident_origins, resident_dictionary, samples, NULL, NULL, NULL            \
    }

// Is shown partitions one by one. A partition lasts for the call.
struct partition_visitor {
    bool (*visit)(void *context, struct partition *partition, struct error *err);
    void *context;
};

static inline uint64_t type_bit(size_t type)
{
    return UINT64_C(1) << type;
}

static inline uint64_t series_all_types(const struct series *series)
{
    return UINT64_MAX >> (SERIES_MAX_TYPES - series->type_count);
}

static inline struct hash128 row_identity(const struct partition *partition, struct rows rows,
                                          const struct row_origin *origins, uint32_t row)
{
    return record_identity(&partition->series[rows.items[row].series], rows.items[row].time_ns,
                           origins[row].id);
}
