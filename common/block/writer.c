// for each partition:  dictionary │ chunks … │ name tree │ rollups … │ origins │ rows
// then:                each partition's series │ footer │ trailer
//
// In a large block the series come in several such runs, each after its partitions.
#include "common/block/writer.h"

#include "common/block/dictionary.h"
#include "common/block/name_index.h"
#include "common/block/rollup.h"

// A chunk ends with the row that takes it to this many samples. Larger ones compress better, and
// smaller ones waste less on a query for one series, or for the rows beside a rollup.
#define CHUNK_SAMPLES ((size_t)1 << 16)

// Or with the row that gives it both of these: by then, more rows compress no better.
#define ENOUGH_ROWS 64
#define ENOUGH_SAMPLES ((size_t)1 << 14)

// A smaller trie is joined by its names in a millisecond or two, and gets no name tree.
#define NAME_TREE_LEAST_NODES ((size_t)1 << 16)

// Series pages wait in memory, to be written together, until they come to this.
#define WAITING_SERIES_BYTES (512 * KIB)

struct block_writer {
    struct arena *arena;
    struct bucket_writer *output;
    struct page_packer *packer;
    uint64_t size;
    struct page_lead lead; // Of the last page.
    bool is_merged;        // Only then does it last long enough for rollups and name trees to pay.
    size_t name_tree_least_nodes;
    VECTOR(struct footer_entry) partitions;
    struct writer waiting_series; // The unpacked pages of the last partitions, each one sized.
    size_t placed_count;          // Of the partitions whose series have been written.
};

static bool write_bytes(struct block_writer *writer, struct bytes data, struct error *err)
{
    writer->size += data.size;
    return bucket_append(writer->output, data, err);
}

static bool write_page(struct block_writer *writer, struct bytes content, struct page_ref *ref,
                       struct error *err)
{
    CLEANUP(arena_release) struct arena scratch = arena_init(writer->arena->budget);
    struct bytes page;
    if (!page_pack(writer->packer, content, writer->size, &scratch, &page, err))
        return false;
    *ref = (struct page_ref){writer->size, page.size};
    writer->lead = page_packer_lead(writer->packer, page, writer->size);
    return write_bytes(writer, page, err);
}

// Writes what `content` holds as a page, and clears it for the next.
static bool flush_page(struct block_writer *writer, struct writer *content, struct page_ref *ref,
                       struct error *err)
{
    struct bytes bytes;
    bool ok = writer_finish(content, &bytes) && write_page(writer, bytes, ref, err);
    writer_clear(content);
    return ok;
}

static bool write_waiting_series(struct block_writer *writer, struct error *err)
{
    struct bytes pages;
    if (!writer_finish(&writer->waiting_series, &pages))
        return false;
    struct reader reader = reader_init(pages);
    for (struct bytes page; reader_sized(&reader, &page);) {
        if (!write_page(writer, page, &writer->partitions.items[writer->placed_count++].series,
                        err))
            return false;
    }
    writer_clear(&writer->waiting_series);
    return true;
}

struct partition_writer {
    struct block_writer *block;
    struct arena *arena;
    struct layout layout;
    uint32_t *stack_ids; // By the source's node.
    // By the source's node, if there may be a name tree: whether a sample has it, and then its
    // slot.
    uint32_t *slots;
    struct arena chunk_memory;
    struct chunk chunk;
    VECTOR(struct chunk_ref) chunks;
    VECTOR(struct rollup) rollups;
};

static bool mark_stacks(void *context, size_t pick, const struct samples *samples,
                        struct error *err)
{
    (void)pick;
    (void)err;
    uint32_t *marks = context;
    for (size_t i = 0; i < samples->count; i++)
        marks[samples->stacks[i]] = 1;
    return true;
}

static bool mark_used_stacks(struct partition_writer *writer, struct partition *source,
                             const struct dictionary *dictionary, struct arena *scratch,
                             struct error *err)
{
    size_t node_count = dictionary->node_count;
    size_t count = writer->layout.rows.row_count;
    bool takes_all = dictionary->is_all_used && count == source->id.record_count;
    struct pick *picks = ARENA_ARRAY(scratch, struct pick, count, err);
    writer->stack_ids = ARENA_ARRAY(writer->arena, uint32_t, node_count, err);
    if (!picks || !writer->stack_ids)
        return false;
    for (size_t i = 0; i < node_count; i++)
        writer->stack_ids[i] = takes_all;
    for (size_t i = 0; i < count; i++)
        picks[i] = (struct pick){.row = writer->layout.picks[i].row};
    const struct sample_reading stacks_only = {picks, count, false, mark_stacks, writer->stack_ids};
    return takes_all || source->ops->samples(source, &stacks_only, err);
}

static bool write_dictionary(struct partition_writer *writer, struct partition *source,
                             struct footer_entry *entry, struct error *err)
{
    CLEANUP(arena_release) struct arena scratch = arena_init(writer->arena->budget);
    struct dictionary dictionary;
    if (!source->ops->dictionary(source, &dictionary, err))
        return false;
    struct writer content = writer_init(&scratch, err);
    if (!mark_used_stacks(writer, source, &dictionary, &scratch, err) ||
        !dictionary_encode(&dictionary, writer->stack_ids, &entry->node_count, &content, err) ||
        !flush_page(writer->block, &content, &entry->dictionary, err))
        return false;
    if (name_index_is_complete(&dictionary, writer->stack_ids))
        entry->names = writer->block->lead;
    if (!writer->block->is_merged || entry->node_count < writer->block->name_tree_least_nodes)
        return true;
    writer->slots = ARENA_ZEROED(writer->arena, uint32_t, dictionary.node_count, err);
    return writer->slots != NULL;
}

// Queries can do without one. So there is none if it takes more memory than there is, or if inlined
// calls make it larger than the trie, which is what the partition was weighed by.
static bool write_name_tree(struct partition_writer *writer, struct partition *source,
                            uint32_t node_count, struct error *err)
{
    CLEANUP(arena_release) struct arena scratch = arena_init(writer->arena->budget);
    struct row_page *rows = &writer->layout.rows;
    struct dictionary dictionary;
    if (!source->ops->dictionary(source, &dictionary, err))
        return false;
    const struct name_page_source names = {&dictionary, writer->stack_ids, node_count, node_count};
    struct writer content = writer_init(&scratch, err);
    if (name_page_encode(&names, writer->slots, &rows->name_shape, &content, err))
        return flush_page(writer->block, &content, &rows->name_page, err);
    rows->name_shape = (struct name_page_shape){0};
    writer->slots = NULL;
    return err->code == CODE_RESOURCE_EXHAUSTED;
}

static bool write_chunk_pages(struct partition_writer *writer, const struct chunk *chunk,
                              struct chunk_ref *ref, struct error *err)
{
    size_t page_count = CHUNK_FIRST_VALUES + ref->type_count;
    ref->row_count = (uint32_t)chunk->row_ends.count;
    ref->pages = ARENA_ZEROED(writer->arena, struct page_ref, page_count, err);
    for (size_t page = 0; ref->pages && page < page_count; page++) {
        if (page == CHUNK_SPANS && !chunk->spans.count)
            continue;
        CLEANUP(arena_release) struct arena scratch = arena_init(writer->arena->budget);
        struct writer content = writer_init(&scratch, err);
        chunk_encode(chunk, page, &content);
        if (!flush_page(writer->block, &content, &ref->pages[page], err))
            return false;
    }
    return ref->pages != NULL;
}

static bool write_chunk(struct partition_writer *writer, size_t end_row, size_t type_count,
                        struct error *err)
{
    struct chunk_ref ref = {.first_row = (uint32_t)(end_row - writer->chunk.row_ends.count),
                            .type_count = type_count};
    if (!write_chunk_pages(writer, &writer->chunk, &ref, err))
        return false;
    arena_release(&writer->chunk_memory);
    writer->chunk = (struct chunk){0};
    return VECTOR_PUSH(writer->arena, &writer->chunks, ref, err);
}

static bool write_rollup(void *context, struct rollup rollup, const struct samples *sums,
                         struct error *err)
{
    struct partition_writer *writer = context;
    CLEANUP(arena_release) struct arena scratch = arena_init(writer->arena->budget);
    struct chunk chunk = {0};
    rollup.chunk.type_count = 1;
    return chunk_add_row(&chunk, sums, 1, rollup.key == SUM_BY_STACK ? writer->stack_ids : NULL,
                         &scratch, err) &&
           write_chunk_pages(writer, &chunk, &rollup.chunk, err) &&
           VECTOR_PUSH(writer->arena, &writer->rollups, rollup, err);
}

static int compare_rollups(const void *a, const void *b)
{
    const struct rollup *left = a;
    const struct rollup *right = b;
    return left->slice_count != right->slice_count
               ? COMPARE(right->slice_count, left->slice_count)
               : COMPARE(left->chunk.pages->offset, right->chunk.pages->offset);
}

static bool write_rollups(struct partition_writer *writer, struct partition *source,
                          struct error *err)
{
    if (!rollups_make(source, &writer->layout, writer->slots, write_rollup, writer, err))
        return false;
    VECTOR_SORT(&writer->rollups, compare_rollups);
    writer->layout.rows.rollups = writer->rollups.items;
    writer->layout.rows.rollup_count = writer->rollups.count;
    return true;
}

static const struct series *series_of_row(const struct layout *layout, size_t row)
{
    return &layout->series.series[layout->rows.rows.items[row].series];
}

static bool is_same_kind(const struct series *a, const struct series *b)
{
    return a->type_count == b->type_count && bytes_equal(a->type_ids[0], b->type_ids[0]);
}

static bool add_samples(void *context, size_t row, const struct samples *samples, struct error *err)
{
    struct partition_writer *writer = context;
    const struct series *series = series_of_row(&writer->layout, row);
    if ((writer->slots && !mark_stacks(writer->slots, row, samples, err)) ||
        !chunk_add_row(&writer->chunk, samples, series->type_count, writer->stack_ids,
                       &writer->chunk_memory, err))
        return false;
    size_t limit = writer->chunk.row_ends.count < ENOUGH_ROWS ? CHUNK_SAMPLES : ENOUGH_SAMPLES;
    bool goes_on = row + 1 < writer->layout.rows.row_count && writer->chunk.stacks.count < limit &&
                   is_same_kind(series, series_of_row(&writer->layout, row + 1));
    return goes_on || write_chunk(writer, row + 1, series->type_count, err);
}

static bool write_chunks(struct partition_writer *writer, struct partition *source,
                         struct error *err)
{
    struct row_page *rows = &writer->layout.rows;
    const struct sample_reading reading = {writer->layout.picks, rows->row_count, true, add_samples,
                                           writer};
    writer->chunk_memory = arena_init(writer->arena->budget);
    bool ok = source->ops->samples(source, &reading, err);
    arena_release(&writer->chunk_memory);
    rows->chunks = writer->chunks.items;
    rows->chunk_count = writer->chunks.count;
    return ok;
}

static bool write_partition(struct block_writer *block, struct partition *source,
                            const uint32_t *rows, size_t count, struct error *err)
{
    CLEANUP(arena_release) struct arena scratch = arena_init(block->arena->budget);
    struct partition_writer writer = {.block = block, .arena = &scratch};
    const struct layout *layout = &writer.layout;
    struct footer_entry entry = {.row_count = (uint32_t)count};
    if (!layout_build(source, rows, count, &scratch, &writer.layout, err) ||
        !write_dictionary(&writer, source, &entry, err) || !write_chunks(&writer, source, err) ||
        (writer.slots && !write_name_tree(&writer, source, entry.node_count, err)) ||
        (block->is_merged && !write_rollups(&writer, source, err)))
        return false;
    entry.range = layout->range;

    struct writer content = writer_init(&scratch, err);
    origin_page_encode(&layout->rows, layout->origins, &content);
    if (!flush_page(block, &content, &entry.origins, err))
        return false;
    row_page_encode(&layout->rows, &layout->series, &content);
    if (!flush_page(block, &content, &entry.rows, err))
        return false;
    series_page_encode(&layout->series, &content);
    block->waiting_series.err = err;
    writer_end_columns(&block->waiting_series, &content, 1);
    return !block->waiting_series.failed &&
           arena_copy(block->arena, source->service, &entry.service, err) &&
           VECTOR_PUSH(block->arena, &block->partitions, entry, err) &&
           (writer_size(&block->waiting_series) < WAITING_SERIES_BYTES ||
            write_waiting_series(block, err));
}

static void close_output(void *writer)
{
    bucket_writer_destroy(&((struct block_writer *)writer)->output);
}

bool block_writer_create(struct bucket *bucket, const char *tenant, const struct block_meta *block,
                         struct deadline deadline, struct arena *arena, struct block_writer **out,
                         struct error *err)
{
    struct block_writer *writer = ARENA_NEW(arena, struct block_writer, err);
    if (!writer)
        return false;
    writer->arena = arena;
    writer->waiting_series = writer_init(arena, err);
    writer->is_merged = block->generation > 0;
    writer->name_tree_least_nodes = NAME_TREE_LEAST_NODES;
    *out = writer;
    return page_packer_create(arena, &writer->packer, err) &&
           arena_defer(arena, close_output, writer, err) &&
           bucket_begin(bucket, block_key(tenant, block->name).text, deadline, &writer->output,
                        err);
}

void block_writer_name_all_trees(struct block_writer *writer)
{
    writer->name_tree_least_nodes = 0;
}

bool block_writer_add(struct block_writer *writer, struct partition *source, const uint32_t *rows,
                      size_t count, size_t max_weight, struct error *err)
{
    CLEANUP(arena_release) struct arena scratch = arena_init(writer->arena->budget);
    portion_ends ends;
    bool ok = portions_cut(source, rows, count, max_weight, &scratch, &ends, err);
    for (size_t i = 0, first = 0; ok && i < ends.count; first = ends.items[i++])
        ok = write_partition(writer, source, rows + first, ends.items[i] - first, err);
    return ok || error_wrap(err, "service %.*s", BYTES_ARG(source->service));
}

bool block_writer_commit(struct block_writer *writer, struct lineage lineage, uint64_t *size,
                         struct error *err)
{
    if (!write_waiting_series(writer, err))
        return false;
    struct writer content = writer_init(writer->arena, err);
    struct page_ref footer;
    footer_encode(&(struct footer){writer->partitions.items, writer->partitions.count, lineage},
                  &content);
    if (!flush_page(writer, &content, &footer, err))
        return false;
    struct bytes trailer;
    trailer_encode(footer.size, &content);
    if (!writer_finish(&content, &trailer) || !write_bytes(writer, trailer, err))
        return false;
    *size = writer->size;
    return bucket_commit(writer->output, err);
}
