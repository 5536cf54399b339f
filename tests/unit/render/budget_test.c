#include "common/base/writer.h"
#include "querier/render/dot.h"
#include "querier/render/flamegraph.h"
#include "querier/render/pprof.h"
#include "querier/render/stacks.h"
#include "querier/render/trim.h"
#include "tests/unit/render/fixture.h"

#define FORMAT_COUNT 7

static bool render(int format, struct tree names, struct tree locations, struct arena *arena,
                   struct error *err)
{
    struct profile_type type = fixture_type("n:t:u::");
    Api__FlameGraph *graph;
    Pprof__Profile profile = PPROF__PROFILE__INIT;
    struct bytes text;
    switch (format) {
    case 0:
        return flamegraph_render(&names, 500, arena, &graph, err);
    case 1:
        return flamegraph_render_diff(&names, &names, 500, arena, &graph, err);
    case 2:
        return stacks_render_tree(&names, 500, arena, &text, err);
    case 3:
        return stacks_render_collapsed(&names, 0, arena, &text, err);
    case 4:
        return dot_render(&locations, &type, 100, DEADLINE_NEVER, arena, &text, err);
    case 5:
        return trim_to_size(&locations, 500, DEADLINE_NEVER, arena, err) &&
               pprof_render(&locations, &type, 1, arena, &profile, err);
    default:
        return trim_for_pgo(&locations, 2, true, DEADLINE_NEVER, arena, err);
    }
}

TEST(every_format_fails_cleanly_when_its_budget_runs_out)
{
    CLEANUP(arena_release) struct arena trees = arena_init(NULL);
    struct error err;
    struct writer writer = writer_init(&trees, &err);
    for (int i = 1; i < 1000; i++)
        writer_printf(&writer, "a%d;b%d;c%d %d,", i % 7, i % 101, i, i);
    const char *stacks = writer_string(&writer);
    EXPECT_OK(stacks);
    struct tree names = fixture_tree(stacks, TREE_NAMES, &trees);
    struct tree locations = fixture_tree(stacks, TREE_LOCATIONS, &trees);

    for (int format = 0; format < FORMAT_COUNT; format++) {
        struct budget budget = {.name = "queries", .limit_bytes = 1};
        for (bool ok = false; !ok; budget.limit_bytes += 8 * KIB) {
            struct arena arena = arena_init(&budget);
            ok = render(format, names, locations, &arena, &err);
            arena_release(&arena);
            EXPECT(ok ? budget.limit_bytes > 1 : strstr(err.message, "queries") != NULL);
            EXPECT_EQ(budget.used_bytes, 0);
        }
    }
}
