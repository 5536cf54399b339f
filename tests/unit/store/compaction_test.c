// Compaction changes no answer, and what has expired or been deleted stays gone.
#include "common/block/lineage.h"
#include "common/block/reader.h"
#include "tests/unit/store/rig.h"

static void flush(struct rig *rig, size_t machine)
{
    struct error err;
    EXPECT_OK(ingester_flush(rig->machines[machine].ingester, &err));
}

// Six blocks over two days, from ingesters that overlap.
static struct rig *rig_with_blocks(uint32_t third)
{
    struct rig *rig = rig_create(test_seed());
    rig_write(rig, 0, 0, 2 * third);
    flush(rig, 0);
    rig_write(rig, 1, third, 3 * third);
    flush(rig, 1);
    rig_write(rig, 0, 2 * third, 3 * third);
    flush(rig, 0);
    EXPECT_EQ(rig->bucket.objects.count, 6);
    return rig;
}

static void settle(struct rig *rig)
{
    rig_compact(rig);
    rig_wait(rig, DELETION_DELAY_NS);
    rig_compact(rig);
}

struct census {
    size_t block_count;
    size_t partition_count;
    size_t row_count;
    size_t own_frame_count; // Strings that name a profile.
};

static bool count_partition(void *context, struct partition *partition, struct error *err)
{
    struct census *census = context;
    struct dictionary dictionary;
    census->partition_count++;
    census->row_count += partition->id.record_count;
    EXPECT(partition->ops->dictionary(partition, &dictionary, err));
    for (size_t i = 0; i < dictionary.symbols.strings.count; i++)
        census->own_frame_count +=
            bytes_has_prefix(dictionary.symbols.strings.items[i], BYTES("#"));
    return true;
}

// What is in the bucket, whether or not a query would count it.
static struct census take_census(struct rig *rig)
{
    struct error err;
    CLEANUP(arena_release) struct arena arena = arena_init(NULL);
    struct block_list blocks;
    EXPECT_OK(block_list(&rig->bucket.bucket, TENANT, DEADLINE_NEVER, &arena, &blocks, &err));
    struct census census = {.block_count = blocks.count};
    static const struct selector everything;
    const struct scope scope = {TENANT, &everything, .range = {0, INT64_MAX}};
    for (size_t i = 0; i < blocks.count; i++)
        EXPECT_OK(block_search((struct block_shelf){&rig->bucket.bucket, rig->cache},
                               (struct container){blocks.items[i].name, blocks.items[i].size},
                               &(struct search){.scope = &scope},
                               (struct partition_visitor){count_partition, &census}, &err));
    return census;
}

static void expect_only(struct rig *rig, size_t profile_count)
{
    struct error err;
    struct census census = take_census(rig);
    EXPECT_EQ(census.row_count, 2 * profile_count);
    EXPECT_EQ(census.own_frame_count, profile_count);
    EXPECT_OK(rig_check(rig, &err));
}

TEST(compaction_leaves_one_copy_and_deletes_its_inputs_after_the_delay)
{
    struct error err;
    CLEANUP(rig_destroy) struct rig *rig = rig_with_blocks(100);
    EXPECT_OK(rig_check(rig, &err));
    rig_compact(rig);
    rig_wait(rig, DELETION_DELAY_NS - 1);
    rig_compact(rig);
    EXPECT_EQ(rig->bucket.objects.count, 8);
    // The inputs are still there, but no longer asked.
    size_t disputes = rig->call_counts[METHOD_IDENTIFY];
    EXPECT_OK(rig_check(rig, &err));
    EXPECT_EQ(rig->call_counts[METHOD_IDENTIFY], disputes);
    rig_wait(rig, 1);
    rig_compact(rig);
    EXPECT_EQ(rig->bucket.objects.count, 2);
    expect_only(rig, 300);
}

struct slow_bucket {
    struct rig *rig;
    size_t most_objects;
};

// Is run before a call that is not counted yet, and again before the next.
static void dawdle(void *context)
{
    struct slow_bucket *slow = context;
    struct fake_bucket *bucket = &slow->rig->bucket;
    fake_clock_advance(&slow->rig->clock, DELETION_DELAY_NS);
    slow->most_objects = MAX(slow->most_objects, bucket->objects.count);
    bucket->hook = (struct fake_bucket_hook){bucket->call_count + 2, dawdle, slow};
}

TEST(cleanup_does_not_wait_for_the_end_of_a_long_compaction)
{
    CLEANUP(rig_destroy) struct rig *rig = rig_with_blocks(100);
    struct slow_bucket slow = {.rig = rig};
    dawdle(&slow);
    rig_compact(rig);
    // The first day's inputs had gone when the second day's output came.
    EXPECT_EQ(slow.most_objects, 7);
    EXPECT_EQ(rig->bucket.objects.count, 2);
    expect_only(rig, 300);
}

TEST(a_small_budget_makes_more_partitions_and_the_same_answers)
{
    struct error err;
    CLEANUP(rig_destroy) struct rig *rig = rig_with_blocks(130);
    size_t try_count = 0;
    for (rig->compaction.limit_bytes = 16 * KIB; take_census(rig).block_count != 2;
         rig->compaction.limit_bytes += 16 * KIB, try_count++) {
        settle(rig);
        EXPECT_OK(rig_check(rig, &err));
    }
    struct census census = take_census(rig);
    EXPECT(try_count > 1); // The first ran out of memory.
    EXPECT(census.partition_count > (size_t)2 * SERVICE_NAME_COUNT);
    EXPECT_EQ(census.row_count, 2 * 390);
}

TEST(copies_are_dropped_when_their_identities_do_not_fit_in_memory_at_once)
{
    struct error err;
    CLEANUP(rig_destroy) struct rig *rig = rig_create(test_seed());
    for (uint32_t i = 0; i < 24; i++) {
        rig_write(rig, i % 2, 8 * i, 8 * i + 200);
        flush(rig, i % 2);
    }
    rig->compaction.limit_bytes = 640 * KIB;
    settle(rig);
    EXPECT_EQ(take_census(rig).block_count, 2);
    EXPECT_EQ(take_census(rig).row_count, 2 * (8 * 23 + 200));
    EXPECT_OK(rig_check(rig, &err));
}

// A compactor that is killed makes no further call, which is what a bucket that stays down shows.
static void take_bucket_down(struct rig *rig)
{
    rig->bucket.down = true;
}

struct interference {
    struct rig *rig;
    void (*run)(struct rig *rig);
};

static void interfere_now(void *context)
{
    struct interference *interference = context;
    interference->run(interference->rig);
}

// Runs compaction and then cleanup, with `run` called before the nth call to the bucket. False if
// there were fewer calls.
static bool settle_with(struct rig *rig, size_t nth, void (*run)(struct rig *))
{
    struct interference interference = {rig, run};
    rig->bucket.hook =
        (struct fake_bucket_hook){rig->bucket.call_count + nth, interfere_now, &interference};
    settle(rig);
    bool fired = !rig->bucket.hook.call;
    rig->bucket.hook.call = 0;
    rig->bucket.down = false;
    return fired;
}

typedef struct rig *rig_maker(void);

static struct rig *fresh_blocks(void)
{
    return rig_with_blocks(4);
}

// Inputs that wait to be deleted, their outputs, a deletion that has yet to reach those, and a late
// block for one of the days. It too has 12 profiles, 4 of each service.
static struct rig *three_generations(void)
{
    struct rig *rig = rig_with_blocks(4);
    rig_compact(rig);
    rig_delete(rig, 0);
    for (uint32_t profile = 0; profile < 12; profile += SERVICE_NAME_COUNT)
        rig_write(rig, 1, profile ? profile : 12, (profile ? profile : 12) + 1);
    flush(rig, 1);
    return rig;
}

static rig_maker *const starts[] = {fresh_blocks, three_generations};

// Each call fails in turn, once with no effect and once with only its reply lost.
static void fail_each_call(rig_maker *start)
{
    for (size_t nth = 2;; nth++) {
        struct error err;
        CLEANUP(rig_destroy) struct rig *rig = start();
        rig->bucket.fault = (struct fake_bucket_fault){rig->bucket.call_count + nth / 2, nth % 2};
        settle(rig);
        rig->bucket.fault = NO_FAULT;
        EXPECT_OK(rig_check(rig, &err));
        settle(rig);
        expect_only(rig, 12);
        if (!rig->bucket.fault_fired) {
            EXPECT(nth > 100);
            break;
        }
    }
}

TEST(any_failed_bucket_call_changes_no_answer)
{
    for (size_t i = 0; i < COUNT_OF(starts); i++)
        fail_each_call(starts[i]);
}

// A block that was deleted before its own inputs would let those be read and merged again.
TEST(no_failed_bucket_call_brings_a_replaced_block_back)
{
    for (size_t nth = 1;; nth++) {
        struct error err;
        CLEANUP(rig_destroy) struct rig *rig = three_generations();
        rig_compact(rig);
        rig_wait(rig, DELETION_DELAY_NS);
        rig->bucket.fault = FAIL_CALL(rig->bucket.call_count + nth);
        rig_compact(rig);
        rig->bucket.fault = NO_FAULT;

        CLEANUP(arena_release) struct arena arena = arena_init(NULL);
        struct block_shelf shelf = {&rig->bucket.bucket, rig->cache};
        struct block_list live;
        EXPECT_OK(block_list(shelf.bucket, TENANT, DEADLINE_NEVER, &arena, &live, &err));
        EXPECT_OK(blocks_drop_replaced(shelf, TENANT, &live, DEADLINE_NEVER, NULL, &err));
        EXPECT_EQ(live.count, 2);
        if (!rig->bucket.fault_fired) {
            EXPECT(nth > 20);
            break;
        }
    }
}

TEST(a_query_whose_blocks_are_replaced_and_deleted_under_it_is_exact)
{
    for (size_t nth = 1;; nth++) {
        struct error err;
        CLEANUP(rig_destroy) struct rig *rig = three_generations();
        struct interference interference = {rig, settle};
        rig->bucket.hook =
            (struct fake_bucket_hook){rig->bucket.call_count + nth, interfere_now, &interference};
        EXPECT_OK(rig_check(rig, &err));
        if (rig->bucket.hook.call) {
            EXPECT(nth > 20);
            break;
        }
    }
}

static void race(struct rig *rig)
{
    struct error err;
    // The compactor that was interrupted has queued its cleanup, which must wait its turn.
    struct task_queue waiting = rig->tasks.queues[TASK_COMPACT];
    rig->tasks.queues[TASK_COMPACT] = (struct task_queue){0};
    EXPECT_OK(rig_check(rig, &err));
    settle(rig);
    EXPECT_OK(rig_check(rig, &err));
    rig->tasks.queues[TASK_COMPACT] = waiting;
}

static void delete_a_service(struct rig *rig)
{
    rig_delete(rig, 1);
}

static void keep_service_1_for_an_hour(struct rig *rig)
{
    struct error err;
    CLEANUP(arena_release) struct arena arena = arena_init(NULL);
    struct retention_rule *rule = ARENA_NEW(&arena, struct retention_rule, &err);
    struct tenant_limits *own = ARENA_NEW(&arena, struct tenant_limits, &err);
    EXPECT_OK(rule && own);
    rule->period_ns = NS_PER_HOUR;
    EXPECT_OK(selector_parse(&rule->selector, BYTES("{service_name=\"service-1\"}"), &arena, &err));
    *own = (struct tenant_limits){TENANT, limits_default()};
    own->limits.retention_period_ns = 30 * NS_PER_DAY;
    own->limits.retention_rules = (struct retention_rules){rule, 1};
    EXPECT_OK(overrides_replace(rig->overrides, own, 1, &arena, &err));
    fake_clock_advance(&rig->clock, 2 * NS_PER_HOUR);
    for (uint32_t profile = 1; profile < PROFILE_COUNT; profile += SERVICE_NAME_COUNT)
        rig->fates[profile] = NEVER_SENT;
}

static void expire_everything(struct rig *rig)
{
    memset(rig->fates, 0, sizeof rig->fates);
    fake_clock_advance(&rig->clock, 32 * NS_PER_DAY);
    race(rig);
}

static void sweep_from(rig_maker *start, void (*interfere)(struct rig *), size_t profiles_left)
{
    for (size_t nth = 1;; nth++) {
        struct error err;
        CLEANUP(rig_destroy) struct rig *rig = start();
        if (!settle_with(rig, nth, interfere)) {
            EXPECT(nth > 50);
            break;
        }
        EXPECT_OK(rig_check(rig, &err));
        settle(rig);
        expect_only(rig, profiles_left);
    }
}

// Has something happen before each call to the bucket in turn.
static void sweep(void (*interfere)(struct rig *), size_t profiles_left)
{
    for (size_t i = 0; i < COUNT_OF(starts); i++)
        sweep_from(starts[i], interfere, profiles_left);
}

TEST(a_compactor_killed_at_any_step_changes_no_answer)
{
    sweep(take_bucket_down, 12);
}

TEST(a_second_compactor_that_overtakes_at_any_step_changes_no_answer)
{
    sweep(race, 12);
}

// The interrupted merge then publishes records that the bucket had already been rid of.
static void delete_a_service_and_race(struct rig *rig)
{
    delete_a_service(rig);
    race(rig);
}

static void keep_service_1_for_an_hour_and_race(struct rig *rig)
{
    keep_service_1_for_an_hour(rig);
    race(rig);
}

TEST(what_is_deleted_in_the_middle_of_a_compaction_stays_gone)
{
    sweep(delete_a_service, 8);
    sweep(delete_a_service_and_race, 8);
}

TEST(what_expires_in_the_middle_of_a_compaction_stays_gone)
{
    sweep(keep_service_1_for_an_hour, 8);
    sweep(keep_service_1_for_an_hour_and_race, 8);
    sweep(expire_everything, 0);
}

static void step_ten_years_forward(void *clock)
{
    ((struct fake_clock *)clock)->now_ns += 3650 * NS_PER_DAY;
}

TEST(a_merge_under_a_clock_that_is_years_ahead_holds_up_a_deletion_by_a_day_at_most)
{
    CLEANUP(rig_destroy) struct rig *rig = rig_with_blocks(4);
    rig_delete(rig, 1);
    int64_t true_ns = rig->clock.now_ns;
    rig->bucket.hook =
        (struct fake_bucket_hook){rig->bucket.call_count + 1, step_ten_years_forward, &rig->clock};
    rig_compact(rig);
    EXPECT(rig->clock.now_ns > true_ns);
    EXPECT_EQ(take_census(rig).block_count, 8);
    rig->clock.now_ns = true_ns;
    rig_wait(rig, NS_PER_DAY);
    settle(rig);
    expect_only(rig, 8);
}

TEST(a_profile_sent_again_after_its_deletion_stays)
{
    // Its first copy is in a head, a block or a compacted block, and so is its second.
    for (int stage = 0; stage < 9; stage++) {
        struct error err;
        CLEANUP(rig_destroy) struct rig *rig = rig_create(test_seed());
        for (int copy = 0, steps = stage % 3; copy < 2; copy++, steps = stage / 3) {
            rig_write(rig, 0, 0, copy ? 15 : 30);
            if (steps > 0)
                flush(rig, 0);
            if (steps > 1) {
                rig_wait(rig, 2 * NS_PER_DAY);
                settle(rig);
            }
            if (!copy)
                rig_delete(rig, 0);
            EXPECT_OK(rig_check(rig, &err));
        }
        flush(rig, 0);
        settle(rig);
        expect_only(rig, 25);
    }
}

TEST(once_all_has_expired_the_bucket_is_empty)
{
    CLEANUP(rig_destroy) struct rig *rig = rig_with_blocks(4);
    for (uint32_t service = 0; service < SERVICE_NAME_COUNT; service++)
        rig_delete(rig, service);
    settle(rig);
    EXPECT_EQ(take_census(rig).block_count, 0);
    EXPECT_EQ(rig->bucket.objects.count, SERVICE_NAME_COUNT); // The deletions.
    rig_wait(rig, 32 * NS_PER_DAY);
    rig_compact(rig);
    EXPECT_EQ(rig->bucket.objects.count, 0);
}

TEST(a_block_stays_until_its_last_profile_has_been_expired_for_the_delay)
{
    struct error err;
    CLEANUP(rig_destroy) struct rig *rig = rig_with_blocks(4);
    CLEANUP(arena_release) struct arena arena = arena_init(NULL);
    settle(rig);
    struct block_list blocks;
    EXPECT_OK(block_list(&rig->bucket.bucket, TENANT, DEADLINE_NEVER, &arena, &blocks, &err));
    EXPECT_EQ(blocks.count, 2);
    struct time_range range = blocks.items[0].range;
    EXPECT(range.start_ns < range.end_ns && range.end_ns < blocks.items[1].range.start_ns);
    int64_t due_ns = range.end_ns + limits_default().retention_period_ns + DELETION_DELAY_NS;
    rig_wait(rig, due_ns - clock_now_ns(&rig->clock.clock));
    rig_compact(rig);
    EXPECT_EQ(rig->bucket.objects.count, 2);
    rig_wait(rig, 1);
    rig_compact(rig);
    EXPECT_EQ(rig->bucket.objects.count, 1);
}

// Or a longer retention would bring back what was deleted.
TEST(a_deletion_outlasts_an_expired_block_that_could_not_be_deleted)
{
    size_t left_count = 0;
    for (size_t nth = 1;; nth++) {
        CLEANUP(rig_destroy) struct rig *rig = rig_with_blocks(4);
        rig_delete(rig, 1);
        rig_wait(rig, 32 * NS_PER_DAY);
        rig->bucket.fault = FAIL_CALL(rig->bucket.call_count + nth);
        rig_compact(rig);
        rig->bucket.fault = NO_FAULT;
        if (!rig->bucket.fault_fired)
            break;
        size_t block_count = take_census(rig).block_count;
        EXPECT(!block_count || rig->bucket.objects.count == block_count + 1);
        left_count += block_count == 1;
    }
    EXPECT_EQ(left_count, 6);
}

TEST(inputs_outlast_an_output_that_does_not_read_back)
{
    CLEANUP(rig_destroy) struct rig *rig = rig_with_blocks(4);
    rig_compact(rig);
    for (size_t i = 0; i < rig->bucket.objects.count; i++) {
        if (strstr(rig->bucket.objects.items[i].key, "/001-"))
            rig->bucket.objects.items[i].data[20] ^= 1;
    }
    settle(rig);
    EXPECT_EQ(rig->bucket.objects.count, 8);
}

static struct fake_object *first_block(struct rig *rig, const char *generation)
{
    struct fake_object *object = rig->bucket.objects.items;
    while (!strstr(object->key, generation))
        object++;
    return object;
}

TEST(a_damaged_block_holds_up_neither_the_merging_of_its_neighbours_nor_a_deletion_in_them)
{
    for (int is_in_footer = 0; is_in_footer < 2; is_in_footer++) {
        CLEANUP(rig_destroy) struct rig *rig = rig_with_blocks(20);
        const struct fake_object damaged = *first_block(rig, "/000-");
        uint8_t *byte = &damaged.data[is_in_footer ? damaged.size - 20 : 20];
        *byte ^= 1;
        rig_delete(rig, 1);
        settle(rig);
        EXPECT(fake_bucket_has(&rig->bucket, damaged.key));
        EXPECT_EQ(rig->bucket.objects.count, 4); // It, a block for each day, and the deletion.
        *byte ^= 1;
        settle(rig);
        expect_only(rig, 40);
    }
}

TEST(an_output_whose_footer_is_damaged_can_be_thrown_away_and_stops_no_other_merge)
{
    struct error err;
    CLEANUP(rig_destroy) struct rig *rig = rig_with_blocks(4);
    rig_compact(rig);
    const struct fake_object damaged = *first_block(rig, "/001-");
    damaged.data[damaged.size - 20] ^= 1;
    settle(rig);
    EXPECT_EQ(rig->bucket.objects.count, 3);
    EXPECT_OK(bucket_delete(&rig->bucket.bucket, damaged.key, DEADLINE_NEVER, &err));
    expect_only(rig, 12);
}

TEST(a_stray_file_among_the_deletions_is_passed_over)
{
    struct error err;
    CLEANUP(rig_destroy) struct rig *rig = rig_with_blocks(4);
    EXPECT_OK(bucket_put(&rig->bucket.bucket, TENANT "/deletions/.DS_Store", BYTES("x"),
                         DEADLINE_NEVER, &err));
    rig_delete(rig, 1);
    settle(rig);
    expect_only(rig, 8);
}
