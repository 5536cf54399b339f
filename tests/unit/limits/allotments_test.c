#include "common/limits/allotments.h"
#include "tests/unit/support/test.h"

static struct budget *part_of(struct allotments *allotments, const char *tenant,
                              struct arena *holder)
{
    struct error err;
    struct budget *part;
    EXPECT_OK(allotments_get(allotments, tenant, holder, &part, &err));
    return part;
}

// Returns how much the part then holds.
static size_t take_all(struct budget *part)
{
    struct error err;
    while (budget_take(part, KIB, 0, &err))
        continue;
    EXPECT_EQ(err.code, CODE_UNAVAILABLE);
    return part->used_bytes;
}

TEST(greedy_tenants_leave_room_for_the_next)
{
    struct error err;
    struct budget share = {.name = "tests", .limit_bytes = 1000 * KIB};
    struct allotments allotments = allotments_init(&share, true);
    CLEANUP(arena_release) struct arena holder = arena_init(NULL);
    struct budget *parts[] = {part_of(&allotments, "a", &holder),
                              part_of(&allotments, "b", &holder),
                              part_of(&allotments, "c", &holder)};
    EXPECT_EQ(take_all(parts[0]), 800 * KIB);
    EXPECT_EQ(take_all(parts[1]), 160 * KIB);
    EXPECT_EQ(take_all(parts[2]), 32 * KIB);

    // What the first gives up, it cannot take back while the others hold theirs.
    budget_return(parts[0], 100 * KIB);
    struct budget request = budget_within(part_of(&allotments, "a", &holder));
    EXPECT_ERROR(budget_take(&request, KIB, 0, &err), CODE_UNAVAILABLE, "try again");
    EXPECT_ERROR(budget_take(&request, 801 * KIB, 0, &err), CODE_RESOURCE_EXHAUSTED, "tests");
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        budget_return(parts[i], parts[i]->used_bytes);
    EXPECT_OK(budget_take(&request, 800 * KIB, 0, &err));
    budget_return(&request, 800 * KIB);
    EXPECT_EQ(share.used_bytes, 0);
}

TEST(without_tenants_the_whole_share_is_for_one)
{
    struct budget share = {.name = "tests", .limit_bytes = 1000 * KIB};
    struct allotments allotments = allotments_init(&share, false);
    CLEANUP(arena_release) struct arena holder = arena_init(NULL);
    EXPECT_EQ(take_all(part_of(&allotments, "anonymous", &holder)), 1000 * KIB);
}
