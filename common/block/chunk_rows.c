// Puts rows into a chunk, and takes them out.
#include "common/block/chunk.h"

// A sample's new stack ID in the high half, and its position in the low half.
typedef uint64_t sort_key;

// A radix sort by stack: qsort would cost more than all else that writing a block does to a sample.
// Returns whichever of the two arrays holds the result.
static sort_key *sort_by_stack(sort_key *keys, sort_key *spare, size_t count, uint32_t stack_bits)
{
    for (unsigned shift = 32; stack_bits; shift += 8, stack_bits >>= 8) {
        uint32_t starts[256] = {0};
        for (size_t i = 0; i < count; i++)
            starts[(uint8_t)(keys[i] >> shift)]++;
        for (uint32_t digit = 0, start = 0; digit < 256; digit++) {
            uint32_t size = starts[digit];
            starts[digit] = start;
            start += size;
        }
        for (size_t i = 0; i < count; i++)
            spare[starts[(uint8_t)(keys[i] >> shift)]++] = keys[i];
        sort_key *sorted = spare;
        spare = keys;
        keys = sorted;
    }
    return keys;
}

// Once one row has spans, every sample of the chunk has a place for one.
static bool reserve_row(struct chunk *chunk, const struct samples *samples, size_t type_count,
                        struct arena *arena, struct error *err)
{
    for (size_t type = 0; type < type_count; type++) {
        if (!VECTOR_RESERVE(arena, &chunk->values[type], samples->count, err))
            return false;
    }
    if (samples->spans || chunk->spans.count) {
        size_t missing = chunk->stacks.count + samples->count - chunk->spans.count;
        if (!VECTOR_RESERVE(arena, &chunk->spans, missing, err))
            return false;
        memset(chunk->spans.items + chunk->spans.count, 0, missing * sizeof(struct span));
    }
    return VECTOR_RESERVE(arena, &chunk->stacks, samples->count, err);
}

bool chunk_add_row(struct chunk *chunk, const struct samples *samples, size_t type_count,
                   const uint32_t *stack_ids, struct arena *arena, struct error *err)
{
    CLEANUP(arena_release) struct arena scratch = arena_init(arena->budget);
    sort_key *keys = ARENA_ARRAY(&scratch, sort_key, 2 * samples->count, err);
    if (!keys || !reserve_row(chunk, samples, type_count, arena, err))
        return false;
    uint32_t stack_bits = 0;
    for (size_t i = 0; i < samples->count; i++) {
        uint32_t stack = stack_ids ? stack_ids[samples->stacks[i]] : samples->stacks[i];
        keys[i] = (sort_key)stack << 32 | i;
        stack_bits |= stack;
    }
    keys = sort_by_stack(keys, keys + samples->count, samples->count, stack_bits);

    size_t end = chunk->stacks.count;
    for (size_t i = 0; i < samples->count; i++) {
        uint32_t stack = (uint32_t)(keys[i] >> 32);
        uint32_t from = (uint32_t)keys[i];
        bool repeats = i > 0 && chunk->stacks.items[end - 1] == stack &&
                       (!samples->spans || memcmp(&chunk->spans.items[end - 1],
                                                  &samples->spans[from], sizeof(struct span)) == 0);
        end += !repeats;
        chunk->stacks.items[end - 1] = stack;
        if (samples->spans)
            chunk->spans.items[end - 1] = samples->spans[from];
        // The row's totals fit, so no part of them overflows.
        for (size_t type = 0; type < type_count; type++) {
            int64_t *value = &chunk->values[type].items[end - 1];
            *value = (repeats ? *value : 0) + samples->values[type][from];
        }
    }
    chunk->stacks.count = end;
    chunk->spans.count = chunk->spans.items ? end : 0;
    for (size_t type = 0; type < type_count; type++)
        chunk->values[type].count = end;
    return VECTOR_PUSH(arena, &chunk->row_ends, (uint32_t)end, err);
}

void chunk_row(const struct chunk *chunk, size_t row, uint64_t types, struct samples *out)
{
    size_t start = chunk_row_start(chunk, row);
    out->count = chunk->row_ends.items[row] - start;
    out->stacks = chunk->stacks.items + start;
    out->spans = chunk->spans.count ? chunk->spans.items + start : NULL;
    for (; types; types &= types - 1) {
        int type = __builtin_ctzll(types);
        out->values[type] = chunk->values[type].items + start;
    }
}
