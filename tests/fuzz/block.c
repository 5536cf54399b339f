// The target of blocks. A sound block is taken apart and put together again, with fresh checksums
// and offsets. Each column, each whole page, the trailer and a deletion are the pieces.
#include "common/block/partition.h"
#include "common/block/writer.h"
#include "common/bucket/envelope.h"
#include "common/removal/deletion.h"
#include "compactor/compactor.h"
#include "tests/fuzz/front.h"

#include <zstd.h>

#define PIECE_COUNT 256

// It lasts from input to input.
static struct {
    struct front front;
    struct block_meta cut;    // As an ingester wrote it.
    struct block_meta merged; // The same records, with rollups and name trees.
    struct fake_object deletion;
    uint64_t digest;
} sound;

struct forgery {
    struct bytes original;
    struct bytes edits;
    size_t piece_count;
    struct writer block;
    struct arena *arena;
};

static struct bytes edit(struct forgery *forgery, struct bytes piece)
{
    EXPECT(forgery->piece_count < PIECE_COUNT);
    return fuzz_edit(piece, forgery->piece_count++, PIECE_COUNT, forgery->edits, forgery->arena);
}

static struct reader unpack(const struct forgery *forgery, struct page_ref ref)
{
    struct error err;
    struct reader content;
    EXPECT_OK(page_unpack(bytes_slice(forgery->original, ref.offset, ref.offset + ref.size),
                          ref.offset, forgery->arena, &content, &err));
    return content;
}

// The frame has one raw block, which spares the compressor's time.
static struct page_ref seal(struct forgery *forgery, struct reader columns)
{
    struct error err;
    struct writer writer = writer_init(forgery->arena, &err);
    for (struct bytes column; reader_sized(&columns, &column);)
        writer_sized(&writer, edit(forgery, column));
    struct bytes content = edit(forgery, fuzz_written(&writer));

    struct writer *block = &forgery->block;
    size_t offset = writer_size(block);
    const uint8_t one_segment_with_wide_size = 0xe0;
    writer_bytes(block, (struct bytes){(const uint8_t *)&(uint32_t){htole32(ZSTD_MAGICNUMBER)}, 4});
    writer_u8(block, one_segment_with_wide_size);
    writer_u64(block, content.size);
    uint64_t last_raw_block = htole64(content.size << 3 | 1);
    writer_bytes(block, (struct bytes){(const uint8_t *)&last_raw_block, 3});
    writer_bytes(block, content);
    struct bytes written;
    EXPECT(writer_finish(block, &written));
    writer_u64(block, hash64(bytes_slice(written, offset, written.size), offset));
    return (struct page_ref){offset, writer_size(block) - offset};
}

static void move(struct forgery *forgery, struct page_ref *ref)
{
    if (ref->size)
        *ref = seal(forgery, unpack(forgery, *ref));
}

static void move_chunk(struct forgery *forgery, const struct chunk_ref *chunk)
{
    for (size_t i = 0; i < CHUNK_FIRST_VALUES + chunk->type_count; i++)
        move(forgery, &chunk->pages[i]);
}

static void move_partition(struct forgery *forgery, struct footer_entry *entry)
{
    struct error err;
    struct series_page series;
    struct row_page rows;
    struct reader content = unpack(forgery, entry->series);
    EXPECT_OK(series_page_decode(&content, forgery->arena, &series, &err));
    content = unpack(forgery, entry->rows);
    EXPECT_OK(row_page_decode(&content, entry, &series, forgery->arena, &rows, &err));
    EXPECT(rows.name_page.size && rows.rollup_count);

    move(forgery, &entry->dictionary);
    if (entry->names.size) {
        struct bytes lead = {forgery->block.buffer.items + entry->dictionary.offset,
                             entry->dictionary.size - sizeof(uint64_t)};
        entry->names = (struct page_lead){lead.size, hash64(lead, entry->dictionary.offset)};
    }
    for (size_t i = 0; i < rows.chunk_count; i++)
        move_chunk(forgery, &rows.chunks[i]);
    move(forgery, &rows.name_page);
    for (size_t i = 0; i < rows.rollup_count; i++)
        move_chunk(forgery, &rows.rollups[i].chunk);
    move(forgery, &entry->origins);
    struct writer writer = writer_init(forgery->arena, &err);
    row_page_encode(&rows, &series, &writer);
    entry->rows = seal(forgery, reader_init(fuzz_written(&writer)));
    move(forgery, &entry->series);
}

static struct page_ref *take_ref(const struct footer *footer, struct bytes *choices)
{
    struct footer_entry *entry =
        (struct footer_entry *)&footer->partitions[fuzz_choose(choices, footer->partition_count)];
    struct page_ref *refs[] = {&entry->series, &entry->rows, &entry->origins, &entry->dictionary};
    return refs[fuzz_choose(choices, COUNT_OF(refs))];
}

// `aliases` picks pairs of the footer's pages, of which the first then stands in for the second.
static struct bytes forge(struct forgery *forgery, struct bytes aliases)
{
    struct error err;
    struct page_ref ref;
    struct footer footer;
    EXPECT_OK(trailer_decode(forgery->original, forgery->original.size, &ref, &err));
    struct reader content = unpack(forgery, ref);
    EXPECT_OK(footer_decode(&content, forgery->original.size, forgery->arena, &footer, &err));
    for (size_t i = 0; i < footer.partition_count; i++)
        move_partition(forgery, (struct footer_entry *)&footer.partitions[i]);
    while (aliases.size) {
        ref = *take_ref(&footer, &aliases);
        *take_ref(&footer, &aliases) = ref;
    }
    struct writer writer = writer_init(forgery->arena, &err);
    footer_encode(&footer, &writer);
    ref = seal(forgery, reader_init(fuzz_written(&writer)));
    writer_clear(&writer);
    trailer_encode(ref.size, &writer);
    writer_bytes(&forgery->block, edit(forgery, fuzz_written(&writer)));
    return fuzz_written(&forgery->block);
}

static struct bytes content_of(const struct block_meta *block)
{
    const struct fake_object *object =
        fake_bucket_find(&sound.front.store->bucket, block_key(TENANT_DEFAULT, block->name).text);
    return (struct bytes){object->data, object->size};
}

static void write_merged(struct store *store, struct arena *arena)
{
    struct error err;
    struct block_shelf shelf = {&store->bucket.bucket, store->cache};
    const struct footer *footer;
    struct block_writer *writer;
    sound.merged = block_meta_new(1, sound.cut.range, (struct hash128){0});
    EXPECT_OK(
        block_footer(shelf, TENANT_DEFAULT, &sound.cut, DEADLINE_NEVER, arena, &footer, &err));
    EXPECT_OK(block_writer_create(shelf.bucket, TENANT_DEFAULT, &sound.merged, DEADLINE_NEVER,
                                  arena, &writer, &err));
    block_writer_name_all_trees(writer);
    for (uint32_t i = 0; i < footer->partition_count; i++) {
        const struct source_id id = {
            {sound.cut.name, sound.cut.size}, i, footer->partitions[i].row_count};
        struct partition *source;
        uint32_t *rows = ARENA_ARRAY(arena, uint32_t, id.record_count, &err);
        EXPECT_OK(rows);
        for (uint32_t row = 0; row < id.record_count; row++)
            rows[row] = row;
        EXPECT_OK(block_open(shelf, TENANT_DEFAULT, &id, DEADLINE_NEVER, arena, &source, &err));
        EXPECT_OK(block_writer_add(writer, source, rows, id.record_count, SIZE_MAX, &err));
    }
    const struct lineage lineage = {{&BYTES("gone.kiln"), 1}, FAKE_CLOCK_START_NS};
    EXPECT_OK(block_writer_commit(writer, lineage, &sound.merged.size, &err));
}

static void make_sound(struct arena *arena)
{
    struct error err;
    struct front *front = &sound.front;
    *front = front_init();
    struct store *store = front->store;
    // Only a long column of names is stored as a lead. Only many samples of a stack get rollups.
    const char *text = arena_printf(arena, &err, "a;b 1\na;%0300d 2\n", 0);
    for (int round = 0; round < 4; round++) {
        EXPECT_EQ(front_fill(front, round, arena), 200);
        EXPECT_EQ(front_ask(front, BYTES("/ingest?name=other&from=now-1m"), "text/plain",
                            bytes_of(text), arena),
                  200);
    }
    struct sums sums;
    struct block_list blocks;
    EXPECT_OK(store_read(store, &sums, &err));
    sound.digest = sums.digest;
    EXPECT_OK(ingester_flush(store->ingester, &err));
    EXPECT_OK(
        block_list(&store->bucket.bucket, TENANT_DEFAULT, DEADLINE_NEVER, arena, &blocks, &err));
    EXPECT_EQ(blocks.count, 1);
    sound.cut = blocks.items[0];
    write_merged(store, arena);
    EXPECT_OK(deletion_store(&store->bucket.bucket, TENANT_DEFAULT, BYTES("{pod=\"2\"}"),
                             sound.cut.range, &store->clock.clock, DEADLINE_NEVER, &err));
    sound.deletion = store->bucket.objects.items[store->bucket.objects.count - 1];
}

static void put_block(struct store *store, const struct block_meta *block, struct bytes content)
{
    struct error err;
    EXPECT_OK(bucket_put(&store->bucket.bucket, block_key(TENANT_DEFAULT, block->name).text,
                         content, DEADLINE_NEVER, &err));
}

static void put_deletion(struct store *store, struct forgery *forgery)
{
    struct error err;
    struct bytes content;
    EXPECT_OK(envelope_get(&sound.front.store->bucket.bucket, sound.deletion.key, 1, DEADLINE_NEVER,
                           forgery->arena, &content, &err));
    EXPECT_OK(envelope_put(&store->bucket.bucket, sound.deletion.key, 1, edit(forgery, content),
                           DEADLINE_NEVER, &err));
}

static void compact(struct store *store)
{
    static const int64_t range_ns = NS_PER_DAY;
    const struct compactor_options options = {.block_ranges_ns = &range_ns,
                                              .block_range_count = 1,
                                              .overrides = store->overrides,
                                              .bucket = &store->bucket.bucket,
                                              .budget = &store->requests,
                                              .tasks = &store->tasks.tasks,
                                              .clock = &store->clock.clock};
    struct error err;
    struct compactor *compactor;
    fake_clock_advance(&store->clock, NS_PER_DAY);
    EXPECT_OK(compactor_create(&options, &compactor, &err));
    compactor_tick(compactor);
    fake_tasks_drain(&store->tasks);
    compactor_destroy(compactor);
}

FUZZ(block)
{
    enum {
        ALONE,
        WITH_DELETION,
        BESIDE_ITS_INPUT,
        COMPACTED,
        WITH_ALIASES,
        SETTING_COUNT
    };
    size_t setting = fuzz_choose(&input, SETTING_COUNT);
    if (!sound.front.server)
        make_sound(arena);
    struct error err;
    struct bytes aliases = bytes_slice(input, 0, setting == WITH_ALIASES ? MIN(input.size, 4) : 0);
    input = bytes_slice(input, aliases.size, input.size);
    struct forgery forgery = {content_of(&sound.merged), input, 0, writer_init(arena, &err), arena};
    CLEANUP(store_destroy) struct store *store = store_create();
    put_block(store, &sound.merged, forge(&forgery, aliases));
    if (setting == WITH_DELETION)
        put_deletion(store, &forgery);
    if (setting == BESIDE_ITS_INPUT || setting == COMPACTED)
        put_block(store, &sound.cut, content_of(&sound.cut));
    if (setting == COMPACTED)
        compact(store);

    struct sums sums;
    if (!store_read(store, &sums, &err)) {
        EXPECT(err.code != CODE_INTERNAL && *err.message);
        return false;
    }
    return sums.digest == sound.digest;
}
