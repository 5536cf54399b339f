// Writes that came in one message share one sync, and wait for no others.
#include "tests/unit/store/rig.h"

// The committer could run between any two of them.
static void send_burst(struct rig *rig, uint32_t first, uint32_t end)
{
    struct burst burst = {0};
    for (uint32_t profile = first; profile < end; profile++) {
        rig_send_in(rig, &burst, 0, profile);
        EXPECT(!fake_tasks_step(&rig->tasks, TASK_COMMIT));
    }
    burst.end(burst.subject);
    fake_tasks_drain(&rig->tasks);
}

static bool refuse_to_wait(struct tasks *tasks, struct latch *latch, int64_t timeout_ns)
{
    (void)tasks;
    (void)latch;
    test_fail(__FILE__, __LINE__, "the committer would wait for %lld ns", (long long)timeout_ns);
}

TEST(a_burst_is_one_sync_and_a_smaller_one_after_it_does_not_wait)
{
    struct error err;
    CLEANUP(rig_destroy) struct rig *rig = rig_create(test_seed());
    const struct tasks_ops *usual = rig->tasks.tasks.ops;
    struct tasks_ops impatient = *usual;
    impatient.wait = refuse_to_wait;
    rig->tasks.tasks.ops = &impatient;
    send_burst(rig, 0, 8);
    send_burst(rig, 8, 10);
    send_burst(rig, 10, 11);
    rig->tasks.tasks.ops = usual;
    EXPECT_EQ(rig->machines[0].wal.commit_count, 3);
    for (uint32_t profile = 0; profile < 11; profile++)
        EXPECT_EQ(rig->fates[profile], ACKNOWLEDGED);
    EXPECT_OK(rig_check(rig, &err));
}

TEST(the_rest_of_a_burst_is_synced_whichever_of_its_writes_is_refused)
{
    for (uint32_t refused = 0; refused < 3; refused++) {
        CLEANUP(rig_destroy) struct rig *rig = rig_create(test_seed());
        struct burst burst = {0};
        size_t limit_bytes = rig->heads.limit_bytes;
        for (uint32_t profile = 0; profile < 3; profile++) {
            rig->heads.limit_bytes = profile == refused ? 1 : limit_bytes;
            rig_send_in(rig, &burst, 0, profile);
        }
        rig->heads.limit_bytes = limit_bytes;
        burst.end(burst.subject);
        fake_tasks_drain(&rig->tasks);
        for (uint32_t profile = 0; profile < 3; profile++)
            EXPECT_EQ(rig->fates[profile], profile == refused ? UNANSWERED : ACKNOWLEDGED);
    }
}
