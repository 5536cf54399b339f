#include "querier/render/pprof.h"

#include "common/base/writer.h"
#include "querier/render/trim.h"
#include "tests/unit/render/fixture.h"

static Pprof__Profile render(const struct tree *tree, const char *type_id, struct arena *arena)
{
    struct error err;
    struct profile_type type = fixture_type(type_id);
    Pprof__Profile profile = PPROF__PROFILE__INIT;
    EXPECT_OK(pprof_render(tree, &type, 77, arena, &profile, &err));
    return profile;
}

// The samples as fixture_tree takes them, sorted. Every location must be in use.
static struct bytes samples_of(const struct tree *tree, struct arena *arena)
{
    struct error err;
    Pprof__Profile profile = render(tree, "n:t:u::", arena);
    const char **texts = ARENA_ARRAY(arena, const char *, profile.n_sample, &err);
    EXPECT_OK(texts);
    uint64_t used = 0;
    for (size_t i = 0; i < profile.n_sample; i++) {
        const Pprof__Sample *sample = profile.sample[i];
        struct writer writer = writer_init(arena, &err);
        for (size_t at = sample->n_location_id; at-- > 0;) {
            const Pprof__Location *location = profile.location[sample->location_id[at] - 1];
            const Pprof__Function *function = profile.function[location->line[0]->function_id - 1];
            EXPECT_EQ(location->id, sample->location_id[at]);
            EXPECT_EQ(function->id, location->line[0]->function_id);
            used |= UINT64_C(1) << (location->id - 1);
            writer_printf(&writer, "%s:%d%c", profile.string_table[function->name],
                          (int)location->line[0]->line, at ? ';' : ' ');
        }
        writer_printf(&writer, "%d", (int)sample->value[0]);
        texts[i] = writer_string(&writer);
        EXPECT_OK(texts[i]);
    }
    EXPECT_EQ(__builtin_popcountll(used), profile.n_location);
    return fixture_sorted(texts, profile.n_sample, arena);
}

static struct bytes cut(const char *stacks, size_t max_nodes, struct arena *arena)
{
    struct error err;
    struct tree tree = fixture_tree(stacks, TREE_LOCATIONS, arena);
    EXPECT_OK(trim_to_size(&tree, max_nodes, DEADLINE_NEVER, arena, &err));
    return samples_of(&tree, arena);
}

static struct bytes pgo(const char *stacks, uint32_t keep, bool aggregate, struct arena *arena)
{
    struct error err;
    struct tree tree = fixture_tree(stacks, TREE_LOCATIONS, arena);
    EXPECT_OK(trim_for_pgo(&tree, keep, aggregate, DEADLINE_NEVER, arena, &err));
    return samples_of(&tree, arena);
}

TEST(an_empty_profile_has_its_whole_header)
{
    CLEANUP(arena_release) struct arena arena = arena_init(NULL);
    struct tree tree = fixture_tree("", TREE_LOCATIONS, &arena);
    Pprof__Profile profile = render(&tree, "memory:inuse_space:bytes:space:B:delta", &arena);
    char **strings = profile.string_table;
    EXPECT_BYTES(bytes_of(strings[0]), "");
    EXPECT_EQ(profile.n_sample_type, 1);
    EXPECT_BYTES(bytes_of(strings[profile.sample_type[0]->type]), "inuse_space");
    EXPECT_BYTES(bytes_of(strings[profile.sample_type[0]->unit]), "bytes");
    EXPECT_BYTES(bytes_of(strings[profile.default_sample_type]), "inuse_space");
    EXPECT_BYTES(bytes_of(strings[profile.period_type->type]), "space");
    EXPECT_BYTES(bytes_of(strings[profile.period_type->unit]), "B");
    EXPECT_EQ(profile.period, 524288);
    EXPECT_EQ(profile.time_nanos, 77);
    EXPECT_EQ(profile.n_sample + profile.n_location + profile.n_mapping, 0);
    EXPECT_EQ(render(&tree, "process_cpu:samples:count::", &arena).period, 1000000000);
    EXPECT_EQ(render(&tree, "goroutine:goroutine:count::", &arena).period, 1);
}

TEST(a_profile_type_has_five_or_six_parts)
{
    struct error err;
    struct profile_type type;
    EXPECT_BYTES(fixture_type("a:b:c:d:e:delta").id, "a:b:c:d:e");
    EXPECT_BYTES(fixture_type("::::").id, "::::");
    EXPECT_ERROR(profile_type_parse(BYTES("a:b:c:d"), &type, &err), CODE_INVALID_ARGUMENT,
                 "\"a:b:c:d\"");
    EXPECT_ERROR(profile_type_parse(BYTES("::::::"), &type, &err), CODE_INVALID_ARGUMENT, "<name>");
}

TEST(a_cut_stack_ends_in_other)
{
    CLEANUP(arena_release) struct arena arena = arena_init(NULL);
    const char *stacks = "a:1 1, a:1;b:2 2, a:1;b:2;d:3 3, a:1;c:4 4, a:5;b:2 5";
    EXPECT_BYTES(cut(stacks, 4, &arena), "a:1 1, a:1;b:2 2, a:1;b:2;d:3 3, a:1;c:4 4, a:5;b:2 5");
    EXPECT_BYTES(cut(stacks, 2, &arena),
                 "a:1 1, a:1;b:2 2, a:1;b:2;other:0 3, a:1;other:0 4, a:5;b:2 5");
    EXPECT_BYTES(cut(stacks, 1, &arena), "a:1 1, a:1;other:0 9, a:5;other:0 5");
    EXPECT_BYTES(cut("a:1 2, b:1 2", 1, &arena), "a:1 2, b:1 2");
}

TEST(pgo_keeps_the_leaves_and_merges_what_becomes_equal)
{
    CLEANUP(arena_release) struct arena arena = arena_init(NULL);
    const char *stacks = "m:1;a:2;b:3 1, n:1;a:2;b:3 2, m:1;a:2;b:4 4, m:1;a:2 8";
    EXPECT_BYTES(pgo(stacks, 0, false, &arena),
                 "m:1;a:2 8, m:1;a:2;b:3 1, m:1;a:2;b:4 4, n:1;a:2;b:3 2");
    EXPECT_BYTES(pgo(stacks, 2, false, &arena), "a:2;b:3 3, a:2;b:4 4, m:1;a:2 8");
    // a:2 is a leaf in one stack, and keeps its line where it is a caller.
    EXPECT_BYTES(pgo(stacks, 2, true, &arena), "a:2;b:0 7, m:1;a:0 8");
    EXPECT_BYTES(pgo("", UINT32_MAX, true, &arena), "");
}
