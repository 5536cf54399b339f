// A partition's name tree gives what its dictionary does.
#include "common/base/hash.h"
#include "common/block/name_page.h"
#include "common/block/reader.h"
#include "common/source/scan.h"
#include "tests/unit/block/made_partition.h"
#include "tests/unit/block/merged_block.h"
#include "tests/unit/support/fake_clock.h"
#include "tests/unit/support/test.h"

// The same for trees that give each path of names the same value.
static uint64_t digest_of(const struct tree *tree, struct arena *arena)
{
    struct error err;
    struct tree_builder builder;
    EXPECT_OK(tree_builder_init(&builder, TREE_NAMES, arena, &err) &&
              tree_builder_add(&builder, tree, &err));
    struct tree names = tree_builder_view(&builder);
    uint64_t *paths = ARENA_ZEROED(arena, uint64_t, names.node_count, &err);
    EXPECT_OK(paths);
    uint64_t digest = 0;
    for (size_t i = 1; i < names.node_count; i++) {
        struct node node = names.nodes[i];
        paths[i] = hash64(names.symbols.strings.items[node.frame], paths[node.parent] + 1);
        digest += (paths[i] | 1) * (uint64_t)names.self[i];
    }
    return digest;
}

struct coded {
    struct dictionary dictionary;
    struct name_page_shape shape;
    struct bytes page;
    uint32_t *slots;
};

// Samples have about half of the stacks, and every stack keeps its number.
static bool encode_random(uint64_t *random, size_t max_twigs, struct arena *arena,
                          struct coded *out, struct error *err)
{
    struct partition *source = made_partition(*random, "a", 1, 1 + test_random(random, 300), arena);
    EXPECT(source->ops->dictionary(source, &out->dictionary, err));
    uint32_t count = (uint32_t)out->dictionary.node_count;
    uint32_t *ids = ARENA_ZEROED(arena, uint32_t, count, err);
    out->slots = ARENA_ZEROED(arena, uint32_t, count, err);
    EXPECT(ids && out->slots);
    for (uint32_t i = 1; i < count; i++) {
        ids[i] = i;
        out->slots[i] = (uint32_t)test_random(random, 2);
    }
    struct writer writer = writer_init(arena, err);
    const struct name_page_source names = {&out->dictionary, ids, count, max_twigs};
    return name_page_encode(&names, out->slots, &out->shape, &writer, err) &&
           writer_finish(&writer, &out->page);
}

static bool decode(const struct coded *coded, struct arena *arena, struct name_tree *out,
                   struct error *err)
{
    struct reader reader = reader_init(coded->page);
    return name_page_decode(&reader, coded->shape, (uint32_t)coded->dictionary.node_count, arena,
                            out, err);
}

static uint64_t digest_of_join(const struct name_tree *names, const int64_t *running,
                               struct arena *arena)
{
    struct error err;
    struct grove grove;
    struct tree joined;
    bool fits;
    const struct groves side = {(const struct grove *[]){&grove}, 1};
    EXPECT_OK(grove_init(&grove, arena, &err) &&
              grove_borrow(&grove, names, running, &fits, &err) && fits &&
              grove_join(&side, 1, SIZE_MAX, DEADLINE_NEVER, arena, &joined, &err));
    return digest_of(&joined, arena);
}

TEST(sums_by_slot_give_the_tree_that_sums_by_stack_do)
{
    uint64_t random = test_seed();
    for (int round = 0; round < 500; round++) {
        CLEANUP(arena_release) struct arena arena = arena_init(NULL);
        struct error err;
        struct coded coded;
        struct name_tree names;
        EXPECT_OK(encode_random(&random, SIZE_MAX, &arena, &coded, &err) &&
                  decode(&coded, &arena, &names, &err));
        int64_t *by_stack = ARENA_ZEROED(&arena, int64_t, names.stack_count, &err);
        int64_t *by_slot = ARENA_ZEROED(&arena, int64_t, names.slot_count, &err);
        EXPECT_OK(by_stack && by_slot);
        for (size_t i = 1; i < names.stack_count; i++) {
            EXPECT_EQ(names.slots[i], coded.slots[i]);
            by_stack[i] = names.slots[i] == SLOT_NONE ? 0 : (int64_t)test_random(&random, 3);
            by_slot[names.slots[i]] += by_stack[i];
        }
        const struct tree whole = {TREE_LOCATIONS, coded.dictionary.symbols, coded.dictionary.nodes,
                                   by_stack, names.stack_count};
        struct tree viewed;
        EXPECT_OK(name_tree_run_sums(&names, by_slot, &err) &&
                  name_tree_view(&names, by_slot, &arena, &viewed, &err));
        EXPECT_EQ(digest_of(&viewed, &arena), digest_of(&whole, &arena));
        EXPECT_EQ(digest_of_join(&names, by_slot, &arena), digest_of(&whole, &arena));
    }
}

TEST(a_tree_past_its_limit_and_sums_past_64_bits_are_refused)
{
    CLEANUP(arena_release) struct arena arena = arena_init(NULL);
    struct error err;
    struct coded coded;
    uint64_t random = test_seed();
    EXPECT_ERROR(encode_random(&random, 1, &arena, &coded, &err), CODE_RESOURCE_EXHAUSTED,
                 "more than 1 nodes");
    const struct name_tree names = {.slot_count = 3};
    EXPECT_ERROR(name_tree_run_sums(&names, (int64_t[]){0, INT64_MAX, 1}, &err), CODE_OUT_OF_RANGE,
                 "exceeds 64 bits");
    EXPECT_ERROR(name_tree_run_sums(&names, (int64_t[]){1, 0, 0}, &err), CODE_DATA_LOSS,
                 "not in the tree");
}

// The sanitizers watch what becomes of a page that is wrong and is still accepted.
TEST(a_damaged_page_is_refused_or_is_a_sound_tree)
{
    uint64_t random = test_seed();
    size_t refusals = 0;
    for (int round = 0; round < 3000; round++) {
        CLEANUP(arena_release) struct arena arena = arena_init(NULL);
        struct error err;
        struct coded coded;
        struct name_tree names;
        EXPECT_OK(encode_random(&random, SIZE_MAX, &arena, &coded, &err));
        ((uint8_t *)coded.page.data)[test_random(&random, coded.page.size)] ^=
            (uint8_t)(1 << test_random(&random, 8));
        if (!decode(&coded, &arena, &names, &err)) {
            EXPECT_EQ(err.code, CODE_DATA_LOSS);
            refusals++;
            continue;
        }
        int64_t *sums = ARENA_ZEROED(&arena, int64_t, names.slot_count, &err);
        EXPECT_OK(sums);
        for (size_t i = 0; i < names.stack_count; i++)
            sums[names.slots[i]] += names.slots[i] != SLOT_NONE;
        struct tree viewed;
        EXPECT_OK(name_tree_run_sums(&names, sums, &err) &&
                  name_tree_view(&names, sums, &arena, &viewed, &err));
        EXPECT_EQ(digest_of_join(&names, sums, &arena), digest_of(&viewed, &arena));
    }
    EXPECT(refusals > 500);
}

static bool compare_scans(void *context, struct partition *partition, struct error *err)
{
    uint64_t *random = context;
    const char *const selectors[] = {"{__type__=\"a\"}", "{__type__=\"b\",pod=\"x\"}"};
    const struct name_tree *names;
    EXPECT(partition->ops->name_tree(partition, partition->arena, &names, err) && names);
    for (size_t i = 0; i < 6; i++) {
        CLEANUP(arena_release) struct arena arena = arena_init(NULL);
        struct selector selector = {0};
        EXPECT(selector_parse(&selector, bytes_of(selectors[i % 2]), &arena, err));
        int64_t start_ns = FAKE_CLOCK_START_NS + (int64_t)test_random(random, 15) * NS_PER_MINUTE;
        const struct scope scope = {"team", &selector, .range = {i < 2 ? 0 : start_ns, INT64_MAX}};
        const struct sample_filter filter = {0};
        struct selection picked[2];
        for (size_t j = 0; j < COUNT_OF(picked); j++)
            EXPECT(select_rows(partition, &scope, &(struct share){0}, (struct id_list){0},
                               &picked[j], err));
        struct tree whole;
        struct tree viewed;
        int64_t *sums;
        const int64_t *running;
        EXPECT(scan_tree(&picked[0], &filter, &whole, &sums, err) &&
               scan_slots(&picked[1], &filter, names, &arena, &running, err) &&
               name_tree_view(names, running, &arena, &viewed, err));
        EXPECT(viewed.node_count > 1);
        EXPECT_EQ(digest_of(&viewed, &arena), digest_of(&whole, &arena));
        // Rollups by slot stand for the whole of a type.
        EXPECT(i > 0 || picked[1].picks.count == 0);
    }
    return block_check_derived(partition, err);
}

TEST(a_large_partition_has_a_name_tree_and_rollups_by_slot)
{
    CLEANUP(arena_release) struct arena arena = arena_init(NULL);
    uint64_t random = test_seed();
    struct partition *source = made_partition_of_many_lines(random, 40, &arena);
    uint64_t before = random;
    merged_block_visit(source, NAME_TREES_IF_LARGE,
                       (struct partition_visitor){compare_scans, &random});
    EXPECT(random != before);
}
