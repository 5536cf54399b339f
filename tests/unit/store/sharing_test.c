// Replicas leave out of their blocks what one of them has uploaded, and nothing else.
#include "common/block/reader.h"
#include "tests/unit/store/rig.h"

#define RECORDS_PER_PROFILE 2
#define LAST_TURN_NS (5 * NS_PER_MINUTE)

static struct rig *sharing_rig(uint64_t seed)
{
    struct rig *rig = rig_create(seed);
    rig->shares_uploads = true;
    for (size_t i = 0; i < NODE_COUNT; i++)
        rig_lose_power(rig, i);
    return rig;
}

static void flush(struct rig *rig, size_t machine)
{
    struct error err;
    EXPECT_OK(ingester_flush(rig->machines[machine].ingester, &err));
}

// Counts every copy.
static size_t uploaded_profiles(struct rig *rig)
{
    struct error err;
    CLEANUP(arena_release) struct arena arena = arena_init(NULL);
    struct block_list blocks;
    size_t count = 0;
    EXPECT_OK(block_list(&rig->bucket.bucket, TENANT, DEADLINE_NEVER, &arena, &blocks, &err));
    for (size_t i = 0; i < blocks.count; i++) {
        const struct footer *footer;
        EXPECT_OK(block_footer((struct block_shelf){&rig->bucket.bucket, rig->cache}, TENANT,
                               &blocks.items[i], DEADLINE_NEVER, &arena, &footer, &err));
        for (size_t j = 0; j < footer->partition_count; j++)
            count += footer->partitions[j].row_count;
    }
    return count / RECORDS_PER_PROFILE;
}

TEST(a_replica_uploads_only_what_the_bucket_lacks)
{
    struct error err;
    CLEANUP(rig_destroy) struct rig *rig = sharing_rig(test_seed());
    rig_replicate(rig, 0, 60);
    rig_write(rig, 0, 60, 70);
    flush(rig, 0);
    rig_replicate(rig, 70, 100);
    rig_write(rig, 1, 100, 110);
    flush(rig, 1);
    EXPECT_EQ(uploaded_profiles(rig), 110);
    size_t object_count = rig->bucket.objects.count;
    flush(rig, 0);
    EXPECT_EQ(rig->bucket.objects.count, object_count);
    rig_wait(rig, 0);
    EXPECT_EQ(rig->heads.used_bytes, 0);
    EXPECT_EQ(rig->machines[0].wal.entries.count + rig->machines[1].wal.entries.count, 0);
    EXPECT_OK(rig_check(rig, &err));
}

TEST(without_sharing_every_copy_is_uploaded)
{
    CLEANUP(rig_destroy) struct rig *rig = rig_create(test_seed());
    rig_replicate(rig, 0, 60);
    flush(rig, 0);
    flush(rig, 1);
    EXPECT_EQ(uploaded_profiles(rig), 120);
}

static void ignore(struct call *call)
{
    (void)call;
}

static upload_mark mark_of(struct rig *rig, size_t machine)
{
    CLEANUP(arena_release) struct arena arena = arena_init(NULL);
    static const struct selector everything;
    const struct survey_request request = {.scope = {TENANT, &everything, .range = {1, INT64_MAX}}};
    struct survey_response response;
    struct call call = {.method = METHOD_SURVEY,
                        .request = &request,
                        .response = &response,
                        .arena = &arena,
                        .done = ignore};
    struct endpoint *endpoint = ingester_endpoint(rig->machines[machine].ingester);
    endpoint->serve(endpoint, &call);
    EXPECT_EQ(call.error.code, CODE_OK);
    return response.mark;
}

// A querier that does not hear from the uploader has no other way to know.
TEST(a_replica_that_uploads_nothing_still_sends_queriers_to_the_bucket)
{
    CLEANUP(rig_destroy) struct rig *rig = sharing_rig(test_seed());
    rig_replicate(rig, 0, 20);
    upload_mark before = mark_of(rig, 1);
    flush(rig, 0);
    EXPECT(hash128_equal(mark_of(rig, 1), before));
    flush(rig, 1);
    EXPECT_EQ(uploaded_profiles(rig), 20);
    EXPECT(!hash128_equal(mark_of(rig, 1), before));
}

TEST(a_profile_that_is_sent_again_after_its_deletion_is_uploaded_again)
{
    struct error err;
    CLEANUP(rig_destroy) struct rig *rig = sharing_rig(test_seed());
    rig_write(rig, 0, 0, 30);
    flush(rig, 0);
    rig_delete(rig, 0);
    rig_write(rig, 1, 0, 30);
    flush(rig, 1);
    EXPECT_OK(rig_check(rig, &err));
}

// It has several services.
static struct fake_object largest_object(const struct fake_bucket *bucket)
{
    struct fake_object largest = {0};
    for (size_t i = 0; i < bucket->objects.count; i++) {
        if (bucket->objects.items[i].size > largest.size)
            largest = bucket->objects.items[i];
    }
    EXPECT(largest.size);
    return largest;
}

// An operator may then delete the damaged block.
TEST(a_copy_that_is_damaged_at_any_byte_does_not_stand_for_a_sound_one)
{
    for (size_t offset = 0, size = 1; offset < size; offset++) {
        struct error err;
        CLEANUP(rig_destroy) struct rig *rig = sharing_rig(test_seed());
        rig_replicate(rig, 0, 2 * SERVICE_NAME_COUNT);
        flush(rig, 0);
        struct fake_object damaged = largest_object(&rig->bucket);
        size = damaged.size;
        damaged.data[offset] ^= 0x10;
        flush(rig, 1);
        EXPECT_OK(bucket_delete(&rig->bucket.bucket, damaged.key, DEADLINE_NEVER, &err));
        EXPECT_OK(rig_check(rig, &err));
    }
}

static void delete_largest(void *bucket)
{
    struct error err;
    EXPECT_OK(bucket_delete(&((struct fake_bucket *)bucket)->bucket, largest_object(bucket).key,
                            DEADLINE_NEVER, &err));
}

// A block that is deleted after its last read is lost like any other.
TEST(a_block_that_vanishes_while_it_is_read_back_stands_for_nothing)
{
    // The listing, the footer, and two reads of the first partition and one of the second.
    for (size_t call = 1; call <= 5; call++) {
        struct error err;
        CLEANUP(rig_destroy) struct rig *rig = sharing_rig(test_seed());
        rig_replicate(rig, 0, 40);
        flush(rig, 0);
        while (rig->bucket.objects.count > 1)
            delete_largest(&rig->bucket);
        size_t before = rig->bucket.call_count;
        rig->bucket.hook = (struct fake_bucket_hook){before + call, delete_largest, &rig->bucket};
        flush(rig, 1);
        EXPECT_EQ(uploaded_profiles(rig), 40);
        EXPECT_OK(rig_check(rig, &err));
    }
}

TEST(a_failure_at_any_step_of_the_search_costs_only_copies)
{
    size_t least = SIZE_MAX;
    size_t most = 0;
    for (size_t call = 1, fired = true; fired; call++) {
        struct error err;
        CLEANUP(rig_destroy) struct rig *rig = sharing_rig(test_seed());
        rig_replicate(rig, 0, 40);
        flush(rig, 0);
        rig->bucket.fault = FAIL_CALL(rig->bucket.call_count + call);
        flush(rig, 1);
        fired = rig->bucket.fault_fired;
        rig->bucket.fault = NO_FAULT;
        least = MIN(least, uploaded_profiles(rig));
        most = MAX(most, uploaded_profiles(rig));
        EXPECT_OK(rig_check(rig, &err));
    }
    EXPECT(least == 40 && most == 80);
}

TEST(a_bucket_outage_still_costs_disk_and_not_memory)
{
    CLEANUP(rig_destroy) struct rig *rig = sharing_rig(test_seed());
    rig->bucket.down = true;
    rig_replicate(rig, 0, 50);
    rig_wait(rig, HEAD_AGE_NS);
    rig_wait(rig, LAST_TURN_NS);
    EXPECT_EQ(rig->heads.used_bytes, 0);
    EXPECT(rig->machines[0].spool.objects.count && rig->machines[1].spool.objects.count);
}

TEST(what_a_failed_cut_has_put_in_the_bucket_stays_for_those_who_rely_on_it)
{
    size_t left_count = 0;
    for (size_t call = 1, fired = true; fired; call++) {
        struct error err;
        CLEANUP(rig_destroy) struct rig *rig = sharing_rig(test_seed());
        rig_replicate(rig, 0, 10);
        rig->machines[0].spool.down = true;
        rig->bucket.fault = FAIL_CALL(rig->bucket.call_count + call);
        bool has_failed = !ingester_flush(rig->machines[0].ingester, &err);
        fired = rig->bucket.fault_fired;
        rig->bucket.fault = NO_FAULT;
        left_count += has_failed && rig->bucket.objects.count;
        flush(rig, 0);
        EXPECT_EQ(uploaded_profiles(rig), 10);
    }
    EXPECT(left_count > 0);
}

static size_t uncut_head_count(const struct rig *rig)
{
    size_t count = 0;
    for (size_t i = 0; i < NODE_COUNT; i++)
        count += rig->machines[i].wal.entries.count > 0;
    return count;
}

TEST(heads_of_different_ages_end_on_the_hour_and_are_cut_in_turns)
{
    size_t apart_count = 0;
    for (uint64_t seed = test_seed(); seed < test_seed() + 8; seed++) {
        CLEANUP(rig_destroy) struct rig *rig = sharing_rig(seed);
        rig_wait(rig, 10 * NS_PER_MINUTE);
        rig_write(rig, 0, 0, 5);
        rig_wait(rig, 10 * NS_PER_MINUTE);
        rig_replicate(rig, 5, 30);
        rig_wait(rig, 40 * NS_PER_MINUTE - 1);
        EXPECT_EQ(rig->bucket.objects.count, 0);
        bool were_apart = false;
        for (int64_t waited_ns = 0; waited_ns <= LAST_TURN_NS; waited_ns += NS_PER_SECOND) {
            rig_wait(rig, NS_PER_SECOND);
            were_apart |= uncut_head_count(rig) == 1;
        }
        EXPECT_EQ(uncut_head_count(rig), 0);
        EXPECT(!were_apart || uploaded_profiles(rig) == 30);
        apart_count += were_apart;
    }
    EXPECT(apart_count >= 5);
}

TEST(a_head_does_not_wait_for_its_turn_after_a_flush_or_when_memory_or_the_log_fails)
{
    enum {
        FLUSH,
        MEMORY,
        LOG,
        CAUSE_COUNT
    };
    for (int cause = 0; cause < CAUSE_COUNT; cause++) {
        CLEANUP(rig_destroy) struct rig *rig = sharing_rig(test_seed());
        rig_write(rig, 0, 0, 30);
        rig_wait(rig, HEAD_AGE_NS);
        EXPECT_EQ(rig->bucket.objects.count, 0);
        if (cause == FLUSH) {
            flush(rig, 0);
        } else if (cause == MEMORY) {
            rig->heads.limit_bytes = rig->heads.used_bytes * 3 / 2;
        } else {
            rig->machines[0].wal.fault = WAL_WRITE_FAILS;
            rig_send(rig, 0, 30);
        }
        rig_wait(rig, 0);
        EXPECT_EQ(uploaded_profiles(rig), 30);
    }
}

TEST(at_any_budget_for_reading_back_nothing_is_lost)
{
    size_t least = SIZE_MAX;
    size_t most = 0;
    for (size_t limit = KIB; limit <= MIB; limit += limit / 8) {
        struct error err;
        CLEANUP(rig_destroy) struct rig *rig = sharing_rig(test_seed());
        size_t usual = rig->queries.limit_bytes;
        rig_replicate(rig, 0, 40);
        flush(rig, 0);
        rig->queries.limit_bytes = limit;
        flush(rig, 1);
        rig->queries.limit_bytes = usual;
        least = MIN(least, uploaded_profiles(rig));
        most = MAX(most, uploaded_profiles(rig));
        EXPECT_OK(rig_check(rig, &err));
    }
    EXPECT(least == 40 && most == 80);
}

TEST(when_memory_is_short_a_head_does_not_wait_for_the_bucket_to_be_searched)
{
    CLEANUP(rig_destroy) struct rig *rig = sharing_rig(test_seed());
    rig_replicate(rig, 0, 30);
    flush(rig, 0);
    rig_wait(rig, 0);
    rig->heads.limit_bytes = rig->heads.used_bytes * 3 / 2;
    flush(rig, 1);
    EXPECT_EQ(rig->bucket.read_bytes, 0);
    EXPECT_EQ(uploaded_profiles(rig), 60);
}
