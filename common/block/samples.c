#include "common/block/samples.h"

#include "common/symbols/tree.h"

// Sample pages are fetched in batches of about this size, or of this share of a small budget.
#define FETCH_BYTES (4 * MIB)
#define FETCH_SHARE 16

size_t block_batch_bytes(const struct partition *partition)
{
    const struct budget *budget = partition->arena->budget;
    return budget ? MIN(FETCH_BYTES, budget->limit_bytes / FETCH_SHARE + 1) : FETCH_BYTES;
}

// A chunk that has picks.
struct errand {
    const struct chunk_ref *chunk;
    size_t first_pick;
    size_t end_pick;
    uint64_t types;
    bool with_spans;
    uint32_t stack_count;
};

static bool errand_needs(const struct errand *errand, size_t page)
{
    if (page == CHUNK_SPANS)
        return errand->with_spans && errand->chunk->pages[page].size;
    return page == CHUNK_STACKS || errand->types & type_bit(page - CHUNK_FIRST_VALUES);
}

// The pages of some errands, to be fetched together.
struct batch {
    VECTOR(struct page_ref) refs;
    size_t size;
};

static bool add_errand(struct batch *batch, struct errand errand, struct arena *arena,
                       struct error *err)
{
    for (size_t page = 0; page < CHUNK_FIRST_VALUES + errand.chunk->type_count; page++) {
        if (!errand_needs(&errand, page))
            continue;
        struct page_ref ref = errand.chunk->pages[page];
        batch->size += batch->refs.count
                           ? block_fetch_bytes(batch->refs.items[batch->refs.count - 1], ref)
                           : ref.size;
        if (!VECTOR_PUSH(arena, &batch->refs, ref, err))
            return false;
    }
    return true;
}

// Takes the errand's pages from the front of `*pages`.
static bool run_errand(const struct block_partition *self, const struct errand *errand,
                       const struct bytes **pages, const struct sample_reading *reading,
                       struct error *err)
{
    CLEANUP(arena_release) struct arena scratch = arena_init(self->partition.arena->budget);
    const struct chunk_ref *ref = errand->chunk;
    struct reader contents[CHUNK_FIRST_VALUES + SERIES_MAX_TYPES];
    struct chunk_reading wanted = {.pages = contents,
                                   .page_count = CHUNK_FIRST_VALUES + ref->type_count,
                                   .rows = ARENA_ZEROED(&scratch, bool, ref->row_count, err),
                                   .row_count = ref->row_count,
                                   .node_count = errand->stack_count};
    if (!wanted.rows)
        return false;
    for (size_t i = errand->first_pick; i < errand->end_pick; i++)
        wanted.rows[reading->picks[i].row - ref->first_row] = true;
    for (size_t page = 0; page < wanted.page_count; page++) {
        contents[page] = (struct reader){0};
        if (errand_needs(errand, page) &&
            !page_unpack(*(*pages)++, ref->pages[page].offset, &scratch, &contents[page], err))
            return error_wrap_block(err, &self->file);
    }
    struct chunk chunk = {0};
    if (!chunk_decode(&wanted, &scratch, &chunk, err))
        return error_wrap_block(err, &self->file);
    struct samples samples;
    for (size_t i = errand->first_pick; i < errand->end_pick; i++) {
        struct pick pick = reading->picks[i];
        chunk_row(&chunk, pick.row - ref->first_row, pick.types, &samples);
        if (!reading->visit(reading->context, i, &samples, err))
            return false;
    }
    return deadline_check(self->partition.deadline, err);
}

static bool run_errands(const struct block_partition *self, const struct errand *errands,
                        size_t count, const struct sample_reading *reading, struct error *err)
{
    for (size_t first = 0, end = 0; first < count; first = end) {
        CLEANUP(arena_release) struct arena scratch = arena_init(self->partition.arena->budget);
        struct batch batch = {0};
        while (end < count && batch.size < block_batch_bytes(&self->partition)) {
            if (!add_errand(&batch, errands[end++], &scratch, err))
                return false;
        }
        struct bytes *fetched = ARENA_ARRAY(&scratch, struct bytes, batch.refs.count, err);
        if (!fetched || !block_file_fetch(&self->file, batch.refs.items, batch.refs.count, &scratch,
                                          fetched, err))
            return error_wrap_block(err, &self->file);
        const struct bytes *pages = fetched;
        for (size_t i = first; i < end; i++) {
            if (!run_errand(self, &errands[i], &pages, reading, err))
                return false;
        }
    }
    return true;
}

bool block_read_samples(const struct block_partition *self, const struct sample_reading *reading,
                        struct error *err)
{
    VECTOR(struct errand) errands = {0};
    size_t next = 0;
    for (size_t i = 0; i < self->rows->chunk_count; i++) {
        const struct chunk_ref *chunk = &self->rows->chunks[i];
        struct errand errand = {chunk, next, next, 0, reading->with_spans, self->entry->node_count};
        while (next < reading->pick_count &&
               reading->picks[next].row - chunk->first_row < chunk->row_count)
            errand.types |= reading->picks[next++].types;
        errand.end_pick = next;
        if (next > errand.first_pick && !VECTOR_PUSH(self->partition.arena, &errands, errand, err))
            return false;
    }
    ASSERT(next == reading->pick_count);
    return run_errands(self, errands.items, errands.count, reading, err);
}

static bool add_rollup(void *context, size_t pick, const struct samples *samples, struct error *err)
{
    (void)pick;
    int64_t *sums = context;
    for (size_t i = 0; sums && i < samples->count; i++) {
        if (!int64_add(sums[samples->stacks[i]], samples->values[0][i], &sums[samples->stacks[i]]))
            return error_set_overflow(err);
    }
    return true;
}

// Each is a chunk of one row and one type.
bool block_read_rollups(const struct block_partition *self, rollup_list rollups, void *sums,
                        struct error *err)
{
    struct errand *errands = ARENA_ARRAY(self->partition.arena, struct errand, rollups.count, err);
    if (!errands)
        return false;
    const uint32_t sum_counts[SUM_KEY_COUNT] = {[SUM_BY_STACK] = self->entry->node_count,
                                                [SUM_BY_SLOT] = self->rows->name_shape.slot_count};
    for (size_t i = 0; i < rollups.count; i++)
        errands[i] = (struct errand){.chunk = &rollups.items[i]->chunk,
                                     .end_pick = 1,
                                     .types = type_bit(0),
                                     .stack_count = sum_counts[rollups.items[i]->key]};
    const struct sample_reading reading = {&(struct pick){0, type_bit(0)}, 1, false, add_rollup,
                                           sums};
    return run_errands(self, errands, rollups.count, &reading, err);
}
