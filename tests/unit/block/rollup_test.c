// Rollups of every span and key give what the rows do, over a whole day.
#include "common/source/scan.h"
#include "tests/unit/block/made_partition.h"
#include "tests/unit/block/merged_block.h"
#include "tests/unit/support/fake_clock.h"
#include "tests/unit/support/test.h"

#define ROW_COUNT 12000
#define MAX_STACKS 64

struct by_rows {
    const struct selection *selection;
    int64_t sums[MAX_STACKS];
};

static bool add_row(void *context, size_t pick, const struct samples *samples, struct error *err)
{
    (void)err;
    struct by_rows *rows = context;
    const int64_t *values = samples->values[pick_type(rows->selection->picks.items[pick])];
    for (size_t i = 0; i < samples->count; i++)
        rows->sums[samples->stacks[i]] += values[i];
    return true;
}

// Returns how many of the picked rows were added one by one, in thousandths.
static size_t compare_in(struct partition *partition, const struct scope *scope,
                         const struct name_tree *names)
{
    struct error err;
    struct selection picked[3];
    for (size_t i = 0; i < COUNT_OF(picked); i++)
        EXPECT_OK(select_rows(partition, scope, &(struct share){0}, (struct id_list){0}, &picked[i],
                              &err));
    struct by_rows rows = {.selection = picked};
    const struct sample_reading reading = {picked->picks.items, picked->picks.count, false, add_row,
                                           &rows};
    const struct sample_filter all = {0};
    struct tree tree;
    int64_t *by_stack;
    const int64_t *running;
    EXPECT_OK(partition->ops->samples(partition, &reading, &err) &&
              scan_tree(&picked[1], &all, &tree, &by_stack, &err) &&
              scan_slots(&picked[2], &all, names, partition->arena, &running, &err));
    int64_t by_slot[MAX_STACKS] = {0};
    for (size_t i = 0; i < tree.node_count; i++) {
        EXPECT_EQ(by_stack[i], rows.sums[i]);
        by_slot[names->slots[i]] += rows.sums[i];
    }
    for (size_t i = 1; i < names->slot_count; i++)
        EXPECT_EQ(running[i] - running[i - 1], by_slot[i]);
    return 1000 * MAX(picked[1].picks.count, picked[2].picks.count) / (picked->picks.count + 1);
}

static bool compare(void *context, struct partition *partition, struct error *err)
{
    uint64_t *random = context;
    const struct name_tree *names;
    EXPECT(partition->ops->name_tree(partition, partition->arena, &names, err) && names &&
           names->stack_count <= MAX_STACKS);
    const char *const selectors[] = {"{__type__=\"a\"}", "{__type__=\"c\"}",
                                     "{__type__=\"b\",pod!=\"x\"}"};
    for (size_t i = 0; i < 45; i++) {
        struct selector selector = {0};
        EXPECT(selector_parse(&selector, bytes_of(selectors[i % 3]), partition->arena, err));
        const struct time_range range = {
            FAKE_CLOCK_START_NS + (int64_t)test_random(random, 600) * NS_PER_MINUTE,
            FAKE_CLOCK_START_NS + NS_PER_DAY - (int64_t)test_random(random, 600) * NS_PER_MINUTE};
        size_t added =
            compare_in(partition, &(struct scope){"team", &selector, .range = range}, names);
        EXPECT(i % 3 == 2 || added < 150);
    }
    return true;
}

TEST(any_range_of_a_day_sums_as_its_rows_do_and_reads_few_of_them)
{
    struct error err;
    CLEANUP(arena_release) struct arena arena = arena_init(NULL);
    uint64_t random = test_seed();
    struct partition *source = made_partition(random, "day", ROW_COUNT, 40, &arena);
    struct rows rows;
    struct dictionary dictionary;
    EXPECT_OK(source->ops->rows(source, &rows, &err) &&
              source->ops->dictionary(source, &dictionary, &err));
    // With inlined calls, the name tree might be too large to keep.
    for (size_t i = 0; i < dictionary.symbols.locations.count; i++)
        dictionary.symbols.locations.items[i].line_count &= 1;
    for (uint32_t i = 0; i < ROW_COUNT; i++)
        ((struct row *)rows.items)[i].time_ns =
            FAKE_CLOCK_START_NS + (int64_t)test_random(&random, 86400) * NS_PER_SECOND;
    uint64_t before = random;
    merged_block_visit(source, NAME_TREES_ALWAYS, (struct partition_visitor){compare, &random});
    EXPECT(random != before);
}
