#include "tests/unit/block/made_partition.h"

#include "tests/unit/support/fake_clock.h"
#include "tests/unit/support/test.h"

#define SERIES_COUNT 6

struct made {
    struct resident_partition tables;
    struct arena *arena;
    uint64_t random;
    struct interner interner;
    struct trie trie;
    struct series series[SERIES_COUNT];
    struct row *rows;
    struct row_origin *origins;
    struct samples *samples;
    VECTOR(int64_t) totals;
};

static struct made *as_made(struct partition *partition)
{
    return CONTAINER_OF(partition, struct made, tables.partition);
}

static bool made_samples(struct partition *partition, const struct sample_reading *reading,
                         struct error *err)
{
    for (size_t i = 0; i < reading->pick_count; i++) {
        if (!reading->visit(reading->context, i,
                            &as_made(partition)->samples[reading->picks[i].row], err))
            return false;
    }
    return true;
}

static uint32_t below(struct made *made, size_t limit)
{
    return (uint32_t)test_random(&made->random, limit);
}

static uint32_t random_string(struct made *made, const char *prefix)
{
    struct error err;
    uint32_t id;
    const char *text = arena_printf(made->arena, &err, "%s%u", prefix, below(made, 8));
    EXPECT_OK(text && interner_string(&made->interner, bytes_of(text), &id, &err));
    return below(made, 8) ? id : 0;
}

static uint32_t random_location(struct made *made)
{
    struct error err;
    struct line lines[2];
    struct location location = {.line_count = below(made, 3), .is_folded = !below(made, 9)};
    location.address = location.line_count ? 0 : UINT64_MAX - below(made, 5);
    for (size_t i = 0; i < location.line_count; i++) {
        struct function function = {.name = random_string(made, "function"),
                                    .start_line = below(made, 2) ? INT64_MIN : 10};
        function.system_name = below(made, 2) ? function.name : random_string(made, "_Z");
        function.filename = random_string(made, "file");
        lines[i].number = below(made, 2) ? INT64_MAX : 12;
        EXPECT_OK(interner_function(&made->interner, function, &lines[i].function, &err));
    }
    struct mapping mapping = {1, UINT64_MAX, below(made, 2), random_string(made, "lib"), 0, 5};
    uint32_t id;
    EXPECT_OK(interner_mapping(&made->interner, mapping, &location.mapping, &err));
    EXPECT_OK(interner_location(&made->interner, location, lines, &id, &err));
    return id;
}

static void make_dictionary(struct made *made, size_t size)
{
    struct error err;
    EXPECT_OK(interner_init(&made->interner, made->arena, &err));
    EXPECT_OK(trie_init(&made->trie, made->arena, &err));
    for (size_t i = 0; i < size; i++) {
        size_t known = made->interner.symbols.locations.count;
        uint32_t location = known && below(made, 4) ? below(made, known) : random_location(made);
        uint32_t node;
        EXPECT_OK(
            trie_child(&made->trie, below(made, made->trie.nodes.count), location, &node, &err));
    }
}

static void make_series(struct made *made)
{
    static const struct value_type types[] = {{BYTES_INIT("a"), BYTES_INIT("count")},
                                              {BYTES_INIT("b"), BYTES_INIT("bytes")},
                                              {BYTES_INIT("c"), BYTES_INIT("")}};
    for (size_t i = 0; i < SERIES_COUNT; i++) {
        struct error err;
        const struct label labels[] = {{BYTES(LABEL_NAME), BYTES("name")},
                                       {BYTES("pod"), i % 2 ? BYTES("x") : BYTES("y")},
                                       {BYTES(LABEL_SERVICE), made->tables.partition.service}};
        struct series series = {.labels = {labels, 3}, .types = types, .type_count = 1 + i / 2};
        struct writer writer = writer_init(made->arena, &err);
        series_encode(&series, &writer);
        struct bytes encoded;
        EXPECT_OK(writer_finish(&writer, &encoded));
        EXPECT_OK(series_decode(encoded, made->arena, &made->series[i], &err));
    }
}

static int64_t random_value(struct made *made, size_t type, uint32_t stack)
{
    if (type == 0)
        return (1 + below(made, 4)) * INT64_C(10000000);
    if (type == 1)
        return below(made, 10) ? (int64_t)stack * 1001 : (int64_t)below(made, 2) << 40;
    return below(made, 2) ? 0 : below(made, 1000);
}

static void make_row(struct made *made, size_t index, size_t max_samples)
{
    struct error err;
    struct arena *arena = made->arena;
    made->rows[index] = (struct row){FAKE_CLOCK_START_NS + below(made, 50) * NS_PER_MINUTE,
                                     below(made, SERIES_COUNT), (uint32_t)made->totals.count};
    made->origins[index] = (struct row_origin){profile_id_of((struct hash128){index, 0}),
                                               FAKE_CLOCK_START_NS + below(made, 9)};
    size_t count = 1 + below(made, max_samples);
    uint32_t *stacks = ARENA_ARRAY(arena, uint32_t, count, &err);
    struct span *spans = ARENA_ZEROED(arena, struct span, count, &err);
    EXPECT_OK(stacks && spans);
    for (size_t i = 0; i < count; i++) {
        stacks[i] = 1 + below(made, made->trie.nodes.count - 1);
        spans[i].span_id[7] = (uint8_t)below(made, 3);
        spans[i].trace_id[0] = (uint8_t)below(made, 2);
    }
    struct samples *samples = &made->samples[index];
    *samples = (struct samples){count, stacks, .spans = below(made, 4) ? NULL : spans};
    for (size_t type = 0; type < made->series[made->rows[index].series].type_count; type++) {
        int64_t *values = ARENA_ARRAY(arena, int64_t, count, &err);
        EXPECT_OK(values);
        int64_t total = 0;
        for (size_t i = 0; i < count; i++)
            total += values[i] = random_value(made, type, stacks[i]);
        samples->values[type] = values;
        EXPECT_OK(VECTOR_PUSH(arena, &made->totals, total, &err));
    }
}

struct partition *made_partition(uint64_t seed, const char *service, size_t row_count,
                                 size_t max_samples, struct arena *arena)
{
    static const struct partition_ops ops = RESIDENT_PARTITION_OPS(made_samples);
    struct error err;
    struct made *made = ARENA_NEW(arena, struct made, &err);
    EXPECT_OK(made);
    *made = (struct made){.tables.partition = {.ops = &ops,
                                               .id.record_count = (uint32_t)row_count,
                                               .service = bytes_of(service),
                                               .series = made->series,
                                               .series_count = SERIES_COUNT,
                                               .arena = arena},
                          .arena = arena,
                          .random = seed,
                          .rows = ARENA_ARRAY(arena, struct row, row_count, &err),
                          .origins = ARENA_ARRAY(arena, struct row_origin, row_count, &err),
                          .samples = ARENA_ARRAY(arena, struct samples, row_count, &err)};
    EXPECT_OK(made->rows && made->origins && made->samples);
    make_dictionary(made, 1 + max_samples / 2);
    make_series(made);
    for (size_t i = 0; i < row_count; i++)
        make_row(made, i, max_samples);
    made->tables.rows = (struct rows){made->rows, made->totals.items};
    made->tables.origins = made->origins;
    made->tables.dictionary = (struct dictionary){made->interner.symbols, made->trie.nodes.items,
                                                  made->trie.nodes.count, false};
    return &made->tables.partition;
}

struct partition *made_partition_of_many_lines(uint64_t seed, size_t row_count, struct arena *arena)
{
    struct partition *partition = made_partition(seed, "lines", row_count, 1, arena);
    struct made *made = as_made(partition);
    struct error err;
    uint32_t locations[100];
    for (size_t i = 0; i < COUNT_OF(locations); i++)
        locations[i] = random_location(made);
    for (size_t i = 0; i < 120000; i++) {
        uint32_t node = TRIE_ROOT;
        for (size_t depth = 0; depth < 3; depth++)
            EXPECT_OK(trie_child(&made->trie, node, locations[below(made, COUNT_OF(locations))],
                                 &node, &err));
    }
    for (size_t i = 0; i < made->interner.symbols.functions.count; i++)
        made->interner.symbols.functions.items[i].name =
            made->interner.symbols.functions.items[i % 2].name;
    made->totals.count = 0;
    for (size_t i = 0; i < row_count; i++)
        make_row(made, i, 20000);
    made->tables.rows.totals = made->totals.items;
    made->tables.dictionary = (struct dictionary){made->interner.symbols, made->trie.nodes.items,
                                                  made->trie.nodes.count, false};
    return partition;
}
