// common/block/chunk.h: the samples of a run of rows. Each column is a page of its own, so a query
// unpacks the stacks and the one type that it asks for.
#pragma once
#include "common/block/page.h"
#include "common/source/partition.h"

// The pages of a chunk, in order.
enum {
    CHUNK_STACKS,
    CHUNK_SPANS,        // Its size is 0 if no sample has a span.
    CHUNK_FIRST_VALUES, // One for each type.
};

struct chunk_ref {
    uint32_t first_row;
    uint32_t row_count;
    size_t type_count;
    struct page_ref *pages;
};

// A zeroed chunk is empty. Every call on one chunk must name the same arena.
struct chunk {
    VECTOR(uint32_t) row_ends; // By row: where its samples end.
    VECTOR(uint32_t) stacks;   // Ascending within a row.
    VECTOR(struct span) spans; // By sample, or empty.
    VECTOR(int64_t) values[SERIES_MAX_TYPES];
};

static inline size_t chunk_row_start(const struct chunk *chunk, size_t row)
{
    return row ? chunk->row_ends.items[row - 1] : 0;
}

// Adds a row: renumbers its stacks by `stack_ids` unless that is NULL, sorts them, and sums those
// that are equal.
MUST_USE bool chunk_add_row(struct chunk *chunk, const struct samples *samples, size_t type_count,
                            const uint32_t *stack_ids, struct arena *arena, struct error *err);

// Writes one of the pages.
void chunk_encode(const struct chunk *chunk, size_t page, struct writer *writer);

struct chunk_reading {
    const struct reader *pages; // Unpacked. One that is not wanted has no `data`.
    size_t page_count;
    bool *rows; // Whether each is wanted. Decoding adds those that their values rest on.
    uint32_t row_count;
    uint32_t node_count;
};

// The samples of the other rows are passed over, and left unset. Bad input is CODE_DATA_LOSS.
MUST_USE bool chunk_decode(const struct chunk_reading *reading, struct arena *arena,
                           struct chunk *chunk, struct error *err);

// Shows one row, with the values of `types`.
void chunk_row(const struct chunk *chunk, size_t row, uint64_t types, struct samples *out);
