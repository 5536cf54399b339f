#include "querier/render/flamegraph.h"

#include "common/base/writer.h"
#include "querier/render/cut.h"
#include "querier/render/stacks.h"
#include "tests/unit/render/fixture.h"

#define EXAMPLE "a 1, a;b 2, a;b;d 3, a;c 4, e;b 5"

// The names, and then each level, with bars between them.
static struct bytes describe(const Api__FlameGraph *graph, struct arena *arena)
{
    struct error err;
    struct writer writer = writer_init(arena, &err);
    for (size_t i = 0; i < graph->n_names; i++)
        writer_printf(&writer, "%s ", graph->names[i]);
    for (size_t i = 0; i < graph->n_levels; i++) {
        writer_u8(&writer, '|');
        writer_bytes(&writer,
                     fixture_numbers(graph->levels[i]->values, graph->levels[i]->n_values, arena));
    }
    struct bytes text;
    EXPECT_OK(writer_finish(&writer, &text));
    return text;
}

static Api__FlameGraph *single(const char *stacks, size_t max_nodes, struct arena *arena)
{
    struct error err;
    struct tree tree = fixture_tree(stacks, TREE_NAMES, arena);
    Api__FlameGraph *graph;
    EXPECT_OK(flamegraph_render(&tree, max_nodes, arena, &graph, &err));
    return graph;
}

static Api__FlameGraph *diff(const char *left, const char *right, size_t max_nodes,
                             struct arena *arena)
{
    struct error err;
    struct tree trees[] = {fixture_tree(left, TREE_NAMES, arena),
                           fixture_tree(right, TREE_NAMES, arena)};
    Api__FlameGraph *graph;
    EXPECT_OK(flamegraph_render_diff(&trees[0], &trees[1], max_nodes, arena, &graph, &err));
    return graph;
}

TEST(a_flame_graph_is_laid_out_as_pyroscope_does_it)
{
    CLEANUP(arena_release) struct arena arena = arena_init(NULL);
    Api__FlameGraph *whole = single(EXAMPLE, 0, &arena);
    EXPECT_BYTES(describe(whole, &arena),
                 "total e b a c d |0,15,0,0|0,10,1,3,0,5,0,1|1,5,2,2,0,4,4,4,0,5,5,2|3,3,3,5");
    EXPECT_EQ(whole->total, 15);
    EXPECT_EQ(whole->max_self, 5);
    EXPECT_BYTES(describe(single(EXAMPLE, 4, &arena), &arena),
                 "total e b a other |0,15,0,0|0,10,1,3,0,5,0,1|1,5,2,2,0,4,4,4,0,5,5,2|3,3,3,4");
}

TEST(a_diff_is_laid_out_as_pyroscope_does_it)
{
    CLEANUP(arena_release) struct arena arena = arena_init(NULL);
    Api__FlameGraph *whole = diff("a 1, a;b 2, a;c 3", "a;b 4, a;d 5", 0, &arena);
    EXPECT_BYTES(describe(whole, &arena), "total a d c b |0,6,0,0,9,0,0|0,6,1,0,9,0,1"
                                          "|1,2,2,0,4,4,4,0,3,3,0,0,0,3,0,0,0,0,5,5,2");
    EXPECT_EQ(whole->leftticks, 6);
    EXPECT_EQ(whole->rightticks, 9);
    EXPECT_EQ(whole->total, 15);
    EXPECT_EQ(whole->max_self, 5);
    EXPECT_BYTES(describe(diff("a 1, a;b 2, a;c 3", "a;b 4, a;d 5", 4, &arena), &arena),
                 "total a other d b |0,6,0,0,9,0,0|0,6,1,0,9,0,1"
                 "|1,2,2,0,4,4,4,0,0,0,0,5,5,3,0,3,3,0,0,0,2");
}

TEST(no_data_is_a_bare_root)
{
    CLEANUP(arena_release) struct arena arena = arena_init(NULL);
    EXPECT_BYTES(describe(single("", 1, &arena), &arena), "total |0,0,0,0");
    EXPECT_BYTES(describe(diff("", "", 1, &arena), &arena), "total |0,0,0,0,0,0,0");
}

TEST(functions_called_other_and_total_share_those_names)
{
    CLEANUP(arena_release) struct arena arena = arena_init(NULL);
    EXPECT_BYTES(describe(single("other;x 8, total 7, z 1", 3, &arena), &arena),
                 "total other |0,16,0,0|0,7,7,0,0,9,9,1");
}

TEST(a_diff_whose_total_overflows_is_refused)
{
    CLEANUP(arena_release) struct arena arena = arena_init(NULL);
    struct error err;
    struct tree tree = fixture_tree("a 4611686018427387904", TREE_NAMES, &arena);
    Api__FlameGraph *graph;
    EXPECT_ERROR(flamegraph_render_diff(&tree, &tree, 0, &arena, &graph, &err), CODE_OUT_OF_RANGE,
                 "64 bits");
}

TEST(a_huge_max_nodes_takes_no_more_memory)
{
    CLEANUP(arena_release) struct arena trees = arena_init(NULL);
    struct tree tree = fixture_tree(EXAMPLE, TREE_NAMES, &trees);
    struct budget budget = {.name = "queries", .limit_bytes = 64 * KIB};
    CLEANUP(arena_release) struct arena arena = arena_init(&budget);
    struct error err;
    Api__FlameGraph *graph;
    EXPECT_OK(flamegraph_render(&tree, SIZE_MAX, &arena, &graph, &err));
    EXPECT_EQ(graph->n_names, 6);
    EXPECT_OK(flamegraph_render_diff(&tree, &tree, SIZE_MAX, &arena, &graph, &err));
    EXPECT_EQ(graph->n_names, 6);
}

TEST(depth_does_not_use_the_call_stack)
{
    enum {
        DEPTH = 300000
    };
    CLEANUP(arena_release) struct arena arena = arena_init(NULL);
    struct error err;
    struct tree_builder builder;
    uint32_t name;
    uint32_t node = TRIE_ROOT;
    EXPECT_OK(tree_builder_init(&builder, TREE_NAMES, &arena, &err));
    EXPECT_OK(interner_string(&builder.interner, BYTES("f"), &name, &err));
    for (size_t i = 0; i < DEPTH; i++)
        EXPECT_OK(trie_child(&builder.trie, node, name, &node, &err));
    EXPECT_OK(tree_builder_count(&builder, node, 1, &err));
    struct tree tree = tree_builder_view(&builder);
    Api__FlameGraph *graph;
    struct bytes text;
    EXPECT_OK(flamegraph_render(&tree, 10, &arena, &graph, &err));
    EXPECT_EQ(graph->n_levels, DEPTH + 1); // They all tie.
    EXPECT_OK(stacks_render_collapsed(&tree, 0, &arena, &text, &err));
    EXPECT_EQ(text.size, 2 * DEPTH + 2);
}

TEST(the_threshold_is_the_nth_largest_weight)
{
    uint64_t random = test_seed();
    for (int round = 0; round < 500; round++) {
        int64_t weights[40] = {0};
        size_t count = 2 + test_random(&random, COUNT_OF(weights) - 1);
        for (size_t i = 1; i < count; i++) {
            weights[i] = (int64_t)test_random(&random, UINT64_C(2) << test_random(&random, 63));
            weights[0] = MAX(weights[0], weights[i]);
        }
        size_t n = 1 + test_random(&random, count - 1);
        int64_t threshold = cut_threshold(weights, count, n);
        size_t above = 0;
        size_t equal = 0;
        for (size_t i = 0; i < count; i++) {
            above += weights[i] > threshold;
            equal += weights[i] == threshold;
        }
        EXPECT(above < n && n <= above + equal);
    }
}

// The model: a stack is a string of letters, one for each frame, and '~' stands for "other", which
// so sorts last. A node is a prefix of a stack.
#define MODEL_STACKS 12
#define MODEL_DEPTH 4

struct model {
    size_t side_count;
    char stacks[MODEL_STACKS][MODEL_DEPTH + 1];
    int64_t values[MODEL_STACKS][2];
};

struct model_node {
    int64_t start;
    int64_t total;
    int64_t self;
};

static struct model_node model_node(const struct model *model, const char *path, size_t depth,
                                    size_t side)
{
    struct model_node node = {0};
    for (size_t i = 0; i < MODEL_STACKS; i++) {
        int order = strncmp(model->stacks[i], path, depth);
        node.start += order < 0 ? model->values[i][side] : 0;
        node.total += order == 0 ? model->values[i][side] : 0;
        node.self += order == 0 && !model->stacks[i][depth] ? model->values[i][side] : 0;
    }
    return node;
}

static int64_t model_weight(const struct model *model, const char *path, size_t depth)
{
    return MAX(model_node(model, path, depth, 0).total, model_node(model, path, depth, 1).total);
}

// Whether the first `depth` frames of a stack are a node that no earlier stack has.
static bool model_is_new_node(const struct model *model, size_t stack, size_t depth)
{
    for (size_t i = 0; i < stack; i++) {
        if (strncmp(model->stacks[i], model->stacks[stack], depth) == 0)
            return false;
    }
    return strlen(model->stacks[stack]) >= depth;
}

// A node stays if fewer than `max_nodes` are heavier.
static bool model_stays(const struct model *model, const char *path, size_t depth, size_t max_nodes)
{
    size_t heavier = 0;
    for (size_t i = 0; i < MODEL_STACKS; i++) {
        for (size_t at = model->side_count == 2 ? 0 : 1; at <= MODEL_DEPTH; at++)
            heavier += model_is_new_node(model, i, at) &&
                       model_weight(model, model->stacks[i], at) > model_weight(model, path, depth);
    }
    return heavier < max_nodes;
}

static struct model model_cut(const struct model *model, size_t max_nodes)
{
    struct model cut = *model;
    for (size_t i = 0; i < MODEL_STACKS; i++) {
        char *stack = cut.stacks[i];
        for (size_t at = 0; stack[at]; at++) {
            if (stack[at] == '~' || !model_stays(model, stack, at + 1, max_nodes))
                memcpy(stack + at, "~", 2);
        }
    }
    return cut;
}

static struct model model_random(uint64_t *random)
{
    struct model model = {.side_count = 1 + test_random(random, 2)};
    for (size_t i = 0; i < MODEL_STACKS; i++) {
        for (size_t at = 0, depth = 1 + test_random(random, MODEL_DEPTH); at < depth; at++)
            model.stacks[i][at] = "aaaBBzz~"[test_random(random, 8)];
        for (size_t side = 0; side < model.side_count; side++)
            model.values[i][side] = (int64_t)test_random(random, 4);
        model.values[i][test_random(random, model.side_count)]++;
    }
    return model;
}

static const char *model_text(const struct model *model, size_t side, struct arena *arena)
{
    struct error err;
    struct writer writer = writer_init(arena, &err);
    for (size_t i = 0; i < MODEL_STACKS; i++) {
        if (!model->values[i][side])
            continue;
        for (const char *frame = model->stacks[i]; *frame; frame++) {
            writer_bytes(&writer,
                         *frame == '~' ? BYTES("other") : bytes_slice(bytes_of(frame), 0, 1));
            writer_u8(&writer, frame[1] ? ';' : ' ');
        }
        writer_printf(&writer, "%d,", (int)model->values[i][side]);
    }
    const char *text = writer_string(&writer);
    EXPECT_OK(text);
    return text;
}

static int path_compare(const void *a, const void *b)
{
    return strcmp(a, b);
}

static void expect_level(const struct model *model, const Api__FlameGraph *graph, size_t depth)
{
    char paths[MODEL_STACKS][MODEL_DEPTH + 1] = {0};
    size_t count = 0;
    for (size_t i = 0; i < MODEL_STACKS; i++) {
        if (model_is_new_node(model, i, depth))
            memcpy(paths[count++], model->stacks[i], depth);
    }
    EXPECT_EQ(depth<graph->n_levels, count> 0);
    if (!count)
        return;
    qsort(paths, count, sizeof paths[0], path_compare);
    EXPECT_EQ(graph->levels[depth]->n_values, count * (3 * model->side_count + 1));
    const int64_t *values = graph->levels[depth]->values;
    int64_t ends[2] = {0};
    for (size_t i = 0; i < count; i++) {
        for (size_t side = 0; side < model->side_count; side++) {
            struct model_node node = model_node(model, paths[i], depth, side);
            EXPECT_EQ(*values++, node.start - ends[side]);
            EXPECT_EQ(*values++, node.total);
            EXPECT_EQ(*values++, node.self);
            ends[side] = node.start + node.total;
        }
        const char *name = depth ? paths[i] + depth - 1 : "total";
        EXPECT_BYTES(bytes_of(graph->names[*values++]), *name == '~' ? "other" : name);
    }
}

TEST(random_graphs_and_diffs_equal_a_naive_model)
{
    uint64_t random = test_seed();
    for (int round = 0; round < 300; round++) {
        CLEANUP(arena_release) struct arena arena = arena_init(NULL);
        struct model model = model_random(&random);
        size_t max_nodes = 1 + test_random(&random, 25);
        const char *left = model_text(&model, 0, &arena);
        const Api__FlameGraph *graph =
            model.side_count == 1 ? single(left, max_nodes, &arena)
                                  : diff(left, model_text(&model, 1, &arena), max_nodes, &arena);
        struct model cut = model_cut(&model, max_nodes);
        for (size_t depth = 0; depth <= MODEL_DEPTH; depth++)
            expect_level(&cut, graph, depth);
    }
}
