// No choice of IDs or numbers in a file may make the tables of its decoder slow.
#include "common/formats/builder.h"
#include "common/formats/id_map.h"
#include "tests/unit/support/test.h"

#define ITEM_COUNT 4000

// A look-up may walk a whole run of taken slots. By chance, the longest has a few dozen.
static void expect_short_runs(const struct hash_index *index)
{
    EXPECT(index->count >= ITEM_COUNT);
    for (size_t i = 0, run = 0; i < index->capacity; i++) {
        run = index->slots[i].id_plus_one ? run + 1 : 0;
        EXPECT(run < ITEM_COUNT / 8);
    }
}

TEST(ids_that_collide_without_the_seed_are_spread)
{
    CLEANUP(arena_release) struct arena arena = arena_init(NULL);
    struct error err;
    struct id_map map = {0};
    for (uint64_t id = 2; map.others.count < ITEM_COUNT; id++) {
        if ((hash_tag(hash_mix(0, id)) & 0xffff) < 0x400)
            EXPECT_OK(id_map_add(&map, &arena, id, map.others.count, &err));
    }
    expect_short_runs(&map.index);
}

TEST(series_whose_fingerprints_collide_are_spread)
{
    CLEANUP(arena_release) struct arena arena = arena_init(NULL);
    struct error err;
    struct series_table table = {0};
    struct writer writer = writer_init(&arena, &err);
    for (uint64_t number = 0; table.count < ITEM_COUNT; number++) {
        const struct value_type type = {.type = {(const uint8_t *)&number, sizeof number}};
        struct bytes encoded;
        uint32_t id;
        writer_clear(&writer);
        series_encode(&(struct series){.types = &type, .type_count = 1}, &writer);
        EXPECT_OK(writer_finish(&writer, &encoded));
        if ((hash_tag(hash128(encoded, 0).low) & 0xffff) < 0x400)
            EXPECT_OK(series_table_add(&table, &arena, encoded, &id, &err));
    }
    expect_short_runs(&table.index);
}

TEST(line_numbers_that_differ_only_in_their_high_half_are_spread)
{
    CLEANUP(arena_release) struct arena arena = arena_init(NULL);
    struct error err;
    struct interner interner;
    EXPECT_OK(interner_init(&interner, &arena, &err));
    for (int64_t i = 0; i < ITEM_COUNT; i++) {
        uint32_t id;
        EXPECT_OK(
            interner_function(&interner, (struct function){.start_line = i << 32}, &id, &err));
        EXPECT_OK(interner_location(&interner, (struct location){.line_count = 1},
                                    &(struct line){.number = i << 32}, &id, &err));
    }
    expect_short_runs(&interner.functions);
    expect_short_runs(&interner.locations);
}
