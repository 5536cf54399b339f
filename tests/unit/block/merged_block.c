#include "tests/unit/block/merged_block.h"

#include "common/block/reader.h"
#include "common/block/writer.h"
#include "tests/unit/support/fake_bucket.h"
#include "tests/unit/support/test.h"

void merged_block_visit(struct partition *source, enum name_trees name_trees,
                        struct partition_visitor visitor)
{
    struct error err;
    CLEANUP(fake_bucket_release) struct fake_bucket fake = fake_bucket_init(NO_FAULT);
    CLEANUP(arena_release) struct arena arena = arena_init(NULL);
    struct block_meta block = {.name = "001-1-2-test.kiln", .generation = 1};
    uint32_t row_count = source->id.record_count;
    uint32_t *rows = ARENA_ARRAY(&arena, uint32_t, row_count, &err);
    struct block_writer *writer;
    EXPECT_OK(rows && block_writer_create(&fake.bucket, "team", &block, DEADLINE_NEVER, &arena,
                                          &writer, &err));
    for (uint32_t i = 0; i < row_count; i++)
        rows[i] = i;
    if (name_trees == NAME_TREES_ALWAYS)
        block_writer_name_all_trees(writer);
    EXPECT_OK(block_writer_add(writer, source, rows, row_count, SIZE_MAX, &err) &&
              block_writer_commit(writer, (struct lineage){0}, &block.size, &err));

    struct budget budget = {.name = "everything", .limit_bytes = GIB};
    struct block_shelf shelf = {.bucket = &fake.bucket};
    struct selector all = {0};
    const struct search search = {.scope = &(struct scope){"team", &all, .range = {0, INT64_MAX}},
                                  .budget = &budget};
    EXPECT_OK(
        cache_create(&budget, &shelf.cache, &err) &&
        block_search(shelf, (struct container){block.name, block.size}, &search, visitor, &err));
    cache_destroy(shelf.cache);
}
