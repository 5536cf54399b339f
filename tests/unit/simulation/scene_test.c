#include "tests/unit/simulation/world.h"
#include "tests/unit/support/test.h"

static void pass_time(struct stage stage)
{
    scheduler_run(stage.scheduler, 2 * LEASE_NS);
}

// Only the newcomers, and one front, can reach the registry.
static void join_unseen(struct stage stage)
{
    for (size_t i = 0; i < 3; i++)
        stage.ingesters[i].process.is_unlisted = true;
    stage.fronts[0].process.is_unlisted = true;
    machine_start(&stage.ingesters[3]);
    machine_start(&stage.ingesters[4]);
    pass_time(stage);
    client_write(stage.model, &stage.fronts[1], 0);
    pass_time(stage);
}

static void ask_without_the_registry(struct stage stage)
{
    join_unseen(stage);
    client_query(stage.model, &stage.fronts[0]);
    pass_time(stage);
}

TEST(a_querier_hears_of_newcomers_from_ingesters_that_were_only_greeted)
{
    struct model model = world_play(ask_without_the_registry);
    EXPECT_BYTES(bytes_of(model.violation.message), "");
    EXPECT(model.is_acknowledged[0]);
    EXPECT(strstr(model.refusal.message, "the ring has changed"));
}

static void ask_just_before_the_registry_returns(struct stage stage)
{
    join_unseen(stage);
    client_query(stage.model, &stage.fronts[0]);
    scheduler_run(stage.scheduler, 2 * NS_PER_SECOND);
    stage.fronts[0].process.is_unlisted = false;
    pass_time(stage);
}

TEST(a_querier_that_has_heard_of_a_new_ring_waits_a_little_for_the_registry)
{
    struct model model = world_play(ask_just_before_the_registry_returns);
    EXPECT_BYTES(bytes_of(model.violation.message), "");
    EXPECT_BYTES(bytes_of(model.refusal.message), "");
    EXPECT(model.is_acknowledged[0] && model.answer_count == 2);
}

static void ask_again_without_the_registry(struct stage stage)
{
    ask_without_the_registry(stage);
    client_query(stage.model, &stage.fronts[0]);
    scheduler_run(stage.scheduler, NS_PER_SECOND);
    EXPECT(stage.model->refusal_count == 2);
    pass_time(stage);
}

TEST(once_a_query_has_waited_for_the_registry_in_vain_the_next_does_not)
{
    EXPECT(strstr(world_play(ask_again_without_the_registry).refusal.message, "has changed"));
}

static void write_by_the_ring_before_a_loss(struct stage stage)
{
    stage.fronts[0].process.is_unlisted = true;
    machine_crash(&stage.ingesters[0]);
    pass_time(stage);
    machine_wipe(&stage.ingesters[0]);
    machine_start(&stage.ingesters[0]);
    pass_time(stage);
    client_write(stage.model, &stage.fronts[0], 0);
    client_write(stage.model, &stage.fronts[1], 1);
    pass_time(stage);
}

// The lost ingester may have been one of the two that acknowledged it.
TEST(after_a_loss_is_made_up_for_no_write_by_an_older_ring_is_taken)
{
    struct model model = world_play(write_by_the_ring_before_a_loss);
    EXPECT(!model.is_acknowledged[0] && model.is_acknowledged[1]);
}
