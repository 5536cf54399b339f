// Each allocation fails in turn, on the paths that tests/blackbox/test_fault_sweeps.py cannot
// repeat quickly; and the log's own records are damaged.
#include "common/base/log.h"
#include "tests/unit/store/rig.h"

static const struct rig *swept; // NULL while no allocation is to fail.
static size_t allocations_left;

// A real log commits all or nothing, and a real bucket keeps the old object. The fakes do neither
// if they run out of memory.
bool arena_should_fail(const struct arena *arena)
{
    bool is_fake = (const void *)arena >= (const void *)swept &&
                   (const void *)arena < (const void *)(swept + 1);
    return swept && !is_fake && allocations_left && --allocations_left == 0;
}

// Blocks and a head, all of which overlap.
static struct rig *rig_with_everything(void)
{
    struct error err;
    struct rig *rig = rig_create(test_seed());
    for (uint32_t first = 0; first < 4; first += 2) {
        rig_write(rig, 0, first, first + 3);
        EXPECT_OK(ingester_flush(rig->machines[0].ingester, &err));
    }
    rig_write(rig, 1, 4, 7);
    return rig;
}

// `act` may fail for want of memory. Afterwards, with memory, the answers must be right.
static void sweep(struct rig *(*prepare)(void), bool (*act)(struct rig *, struct error *),
                  void (*check)(struct rig *))
{
    log_set_level(LOG_ERROR + 1);
    size_t nth = 0;
    do {
        struct error err;
        CLEANUP(rig_destroy) struct rig *rig = prepare();
        swept = rig;
        allocations_left = ++nth;
        bool ok = act(rig, &err);
        swept = NULL;
        if (!ok && (allocations_left || err.code != CODE_UNAVAILABLE))
            test_fail(__FILE__, __LINE__, "allocation %zu: %s", nth, err.message);
        if (check)
            check(rig);
        if (!rig_check(rig, &err))
            test_fail(__FILE__, __LINE__, "after allocation %zu: %s", nth, err.message);
    } while (!allocations_left);
    log_set_level(LOG_INFO);
    EXPECT(nth > 20);
}

TEST(without_memory_a_query_with_an_empty_cache_is_exact_or_refused)
{
    sweep(rig_with_everything, rig_check, NULL);
}

static bool restart(struct rig *rig, struct error *err)
{
    struct machine *machine = &rig->machines[1];
    ingester_destroy(machine->ingester);
    machine->ingester = NULL;
    return rig_start(rig, machine, err);
}

static void start_if_down(struct rig *rig)
{
    struct error err;
    EXPECT_OK(rig->machines[1].ingester || restart(rig, &err));
}

static struct rig *rig_with_spool_and_head(void)
{
    struct rig *rig = rig_create(test_seed());
    rig->bucket.down = true;
    rig_write(rig, 1, 0, 3);
    rig_wait(rig, HEAD_AGE_NS);
    rig->bucket.down = false;
    rig_write(rig, 1, 3, 7);
    EXPECT(rig->machines[1].spool.objects.count && rig->machines[1].wal.entries.count);
    return rig;
}

TEST(without_memory_a_replay_is_whole_or_stops_the_start)
{
    sweep(rig_with_spool_and_head, restart, start_if_down);
}

// Blocks that overlap. Service 0 is deleted, and service 1 stays.
static struct rig *rig_with_deletion(void)
{
    struct error err;
    struct rig *rig = rig_create(test_seed());
    for (uint32_t first = 0; first < 2; first++) {
        rig_write(rig, 0, first, 2);
        EXPECT_OK(ingester_flush(rig->machines[0].ingester, &err));
    }
    rig_delete(rig, 0);
    return rig;
}

static bool compact_and_clean(struct rig *rig, struct error *err)
{
    (void)err;
    rig_compact(rig);
    fake_clock_advance(&rig->clock, DELETION_DELAY_NS);
    rig_compact(rig);
    return true;
}

static void finish_compacting(struct rig *rig)
{
    struct error err;
    EXPECT_OK(rig_check(rig, &err) && compact_and_clean(rig, &err));
    fake_clock_advance(&rig->clock, NS_PER_MINUTE); // The querier lists the bucket again.
    EXPECT(rig->bucket.objects.count <= 3);         // One for each day, and the deletion.
}

TEST(without_memory_compaction_and_cleanup_change_no_answer_and_go_on_later)
{
    sweep(rig_with_deletion, compact_and_clean, finish_compacting);
}

TEST(a_deletion_succeeds_only_when_it_is_in_the_bucket)
{
    for (int loses_reply = 0; loses_reply < 2; loses_reply++) {
        for (size_t nth = 1;; nth++) {
            struct error err;
            CLEANUP(rig_destroy) struct rig *rig = rig_with_everything();
            EXPECT_OK(rig_check(rig, &err));
            rig->bucket.fault =
                (struct fake_bucket_fault){rig->bucket.call_count + nth, loses_reply};
            bool is_deleted = rig_try_delete(rig, 0, &err);
            rig->bucket.fault = NO_FAULT;
            EXPECT_EQ(is_deleted, !rig->bucket.fault_fired);
            EXPECT_OK(rig_check(rig, &err));
            if (is_deleted) {
                EXPECT(nth > 1);
                break;
            }
        }
    }
}

// Checksums are RocksDB's, so this is damage that was done before a record was handed to it.
TEST(a_record_of_the_log_that_is_cut_short_is_harmless_or_an_error)
{
    log_set_level(LOG_ERROR + 1);
    struct error err;
    CLEANUP(rig_destroy) struct rig *rig = rig_create(test_seed());
    rig_write(rig, 1, 0, 1);
    const struct fake_wal *wal = &rig->machines[1].wal;
    EXPECT_EQ(wal->entries.count, 4);
    for (size_t i = 0; i < wal->entries.count; i++) {
        struct bytes *value = &wal->entries.items[i].entry.value;
        size_t size = value->size;
        for (value->size = 0; value->size < size; value->size++) {
            if (!(restart(rig, &err) && rig_check(rig, &err)) &&
                (err.code != CODE_DATA_LOSS || !strstr(err.message, "write-ahead log")))
                test_fail(__FILE__, __LINE__, "entry %zu, %zu bytes: %s", i, value->size,
                          err.message);
        }
    }
    log_set_level(LOG_INFO);
}

TEST(a_newer_format_of_the_log_is_refused_by_its_version)
{
    struct error err;
    CLEANUP(rig_destroy) struct rig *rig = rig_create(test_seed());
    rig_write(rig, 1, 0, 1);
    ++*(uint8_t *)rig->machines[1].wal.entries.items[0].entry.value.data;
    EXPECT_ERROR(restart(rig, &err), CODE_FAILED_PRECONDITION,
                 "write-ahead log: it has format version 2, and this kiln reads version 1");
}
