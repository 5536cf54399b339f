#include "tests/unit/simulation/world.h"
#include "tests/unit/support/test.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static uint64_t seed_count(void)
{
    const char *count = getenv("KILN_SEEDS");
    return count ? strtoull(count, NULL, 10) : 1000;
}

TEST(every_answer_holds_what_was_acknowledged_once)
{
    size_t answer_count = 0;
    size_t refusal_count = 0;
    size_t sharing_count = 0;
    for (uint64_t seed = test_seed(); seed < test_seed() + seed_count(); seed++) {
        struct model model = world_run(seed, PLANT_NONE);
        if (model.violation.code != CODE_OK)
            test_fail(__FILE__, __LINE__,
                      "%s; replay with KILN_TEST_SEED=%" PRIu64 " KILN_SEEDS=1 KILN_TRACE=1",
                      model.violation.message, seed);
        answer_count += model.answer_count;
        refusal_count += model.refusal_count;
        sharing_count += model.has_shared_uploads;
    }
    printf("%zu requests succeeded, and %zu were refused; replicas shared uploads in %zu runs\n",
           answer_count, refusal_count, sharing_count);
    // A cluster that refused everything would never be wrong, nor one that nothing troubled tried.
    EXPECT(seed_count() < 20 ||
           (answer_count > refusal_count && refusal_count > answer_count / 20));
    EXPECT(seed_count() < 100 || sharing_count > seed_count() / 5);
}

TEST(a_seed_replays_exactly)
{
    uint64_t first = world_run(test_seed(), PLANT_NONE).history;
    EXPECT(world_run(test_seed() + 1, PLANT_NONE).history != first);
    EXPECT(world_run(test_seed(), PLANT_NONE).history == first);
}

static void expect_caught(enum plant plant, const char *complaint)
{
    for (uint64_t seed = 1; seed <= 100; seed++) {
        if (strstr(world_run(seed, plant).violation.message, complaint))
            return;
    }
    test_fail(__FILE__, __LINE__, "no seed found a profile that \"%s\"", complaint);
}

TEST(a_planted_double_count_is_caught)
{
    expect_caught(PLANT_DOUBLE_COUNT, "counts 2 times");
}

TEST(a_planted_loss_is_caught)
{
    expect_caught(PLANT_LOSS, "is lost");
}
