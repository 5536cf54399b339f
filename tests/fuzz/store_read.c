// Reads all that a store holds, by every kind of query.
#include "tests/fuzz/store.h"

void expect_sound_symbols(const struct symbols *symbols)
{
    size_t string_count = symbols->strings.count;
    for (size_t i = 0; i < symbols->functions.count; i++) {
        const struct function *function = &symbols->functions.items[i];
        EXPECT(MAX(MAX(function->name, function->system_name), function->filename) < string_count);
    }
    for (size_t i = 0; i < symbols->mappings.count; i++) {
        const struct mapping *mapping = &symbols->mappings.items[i];
        EXPECT(MAX(mapping->filename, mapping->build_id) < string_count);
    }
    for (size_t i = 0; i < symbols->locations.count; i++) {
        const struct location *location = &symbols->locations.items[i];
        EXPECT(location->mapping < symbols->mappings.count);
        EXPECT((size_t)location->first_line + location->line_count <= symbols->lines.count);
        for (uint32_t frame = 0; frame < location->line_count; frame++)
            EXPECT(location_frame_function(symbols, location, frame) < symbols->functions.count);
    }
}

static uint64_t sum_tree(const struct tree *tree, struct arena *arena, uint64_t *digest)
{
    struct error err;
    bool has_names = tree->frames == TREE_NAMES;
    uint64_t *paths = ARENA_ZEROED(arena, uint64_t, tree->node_count, &err);
    EXPECT_OK(paths);
    EXPECT(tree->node_count && !tree->self[TRIE_ROOT]);
    expect_sound_symbols(&tree->symbols);
    int64_t total = 0;
    for (size_t i = 1; i < tree->node_count; i++) {
        struct node node = tree->nodes[i];
        EXPECT(node.parent < i && tree->self[i] >= 0 && int64_add(total, tree->self[i], &total));
        EXPECT(node.frame <
               (has_names ? tree->symbols.strings.count : tree->symbols.locations.count));
        if (has_names)
            paths[i] = hash64(tree->symbols.strings.items[node.frame], paths[node.parent]);
        *digest += paths[i] * (uint64_t)tree->self[i];
    }
    return (uint64_t)total;
}

static uint64_t sum_timeline(const struct timeline *timeline, uint64_t *digest)
{
    uint64_t total = 0;
    for (size_t i = 0; i < timeline->point_count; i++) {
        const struct point *point = &timeline->points[i];
        EXPECT(point->label_set < timeline->label_sets.count && point->value > 0);
        struct labels labels = timeline->label_sets.items[point->label_set];
        uint64_t hash = (uint64_t)point->time_ms;
        for (size_t j = 0; j < labels.count; j++)
            hash = hash64(labels.items[j].value, hash64(labels.items[j].name, hash));
        if (timeline->origins) {
            const struct span *span = &timeline->origins[i].span;
            hash = hash64((struct bytes){span->span_id, sizeof span->span_id}, hash);
        }
        *digest += hash * (uint64_t)point->value;
        total += (uint64_t)point->value;
    }
    return total;
}

static uint64_t sum_breakdown(const struct breakdown *breakdown)
{
    uint64_t total = 0;
    for (size_t i = 0; i < breakdown->cell_count; i++) {
        const struct breakdown_cell *cell = &breakdown->cells[i];
        EXPECT(cell->node < breakdown->node_count && cell->label_set < breakdown->label_sets.count);
        EXPECT(cell->self >= 0 && cell->self <= cell->total);
        total += (uint64_t)cell->self;
    }
    return total;
}

static bool read_type(struct store *store, struct query query, struct bytes type, struct sums *sums,
                      struct error *err)
{
    static const struct sample_filter all = {0};
    static const struct timeline_shape by_step = {.kind = POINT_PER_STEP, .step_ms = 60000};
    static const struct timeline_shape by_span = {.kind = POINT_PER_SPAN};
    static const struct breakdown_shape by_stack = {.kind = BREAKDOWN_STACKS};
    static const struct breakdown_shape by_function = {.pattern = BYTES_INIT("a")};
    CLEANUP(arena_release) struct arena arena = arena_init(&store->requests);
    struct engine *engine = store->engine;
    struct tree names;
    struct tree locations;
    struct groves groves;
    struct tree joined;
    struct timeline steps;
    struct timeline spans;
    struct breakdown stacks;
    struct breakdown functions;
    if (!selector_require(&query.selector, BYTES(LABEL_PROFILE_TYPE), type, &arena, err) ||
        !engine_merge(engine, &query, &all, TREE_NAMES, &arena, &names, err) ||
        !engine_merge(engine, &query, &all, TREE_LOCATIONS, &arena, &locations, err) ||
        !engine_groves(engine, &query, &all, &arena, &groves, err) ||
        !grove_join(&groves, 1, 4, DEADLINE_NEVER, &arena, &joined, err) ||
        !engine_timeline(engine, &query, &all, &by_step, &arena, &steps, err) ||
        !engine_timeline(engine, &query, &all, &by_span, &arena, &spans, err) ||
        !engine_breakdown(engine, &query, &by_stack, &arena, &stacks, err) ||
        !engine_breakdown(engine, &query, &by_function, &arena, &functions, err))
        return false;
    uint64_t ignored = 0;
    sums->of_names += sum_tree(&names, &arena, &sums->digest);
    sums->of_locations += sum_tree(&locations, &arena, &ignored);
    sums->of_groves += sum_tree(&joined, &arena, &ignored);
    sums->of_timeline += sum_timeline(&steps, &sums->digest);
    sums->of_stacks += sum_breakdown(&stacks);
    sum_timeline(&spans, &sums->digest);
    sums->digest += sum_breakdown(&functions);
    return true;
}

bool store_read(struct store *store, struct sums *out, struct error *err)
{
    static const char *const tenant = TENANT_DEFAULT;
    static const struct bytes type_label = BYTES_INIT(LABEL_PROFILE_TYPE);
    const struct query query = {.tenants = {&tenant, 1}, .range = {1, INT64_MAX}};
    CLEANUP(arena_release) struct arena arena = arena_init(&store->requests);
    struct label_sets types;
    *out = (struct sums){0};
    bool ok =
        engine_list(store->engine, &query, (struct names){&type_label, 1}, &arena, &types, err);
    for (size_t i = 0; ok && i < types.count; i++)
        ok = read_type(store, query, labels_get(types.items[i], type_label), out, err);
    return ok;
}

uint64_t store_expect_total(struct store *store, uint64_t total)
{
    struct error err;
    struct sums sums;
    if (!store_read(store, &sums, &err)) {
        EXPECT_ERROR(false, CODE_OUT_OF_RANGE, "64 bits");
        return 0;
    }
    EXPECT_EQ(sums.of_names, total);
    EXPECT_EQ(sums.of_locations, total);
    EXPECT_EQ(sums.of_groves, total);
    EXPECT_EQ(sums.of_timeline, total);
    EXPECT_EQ(sums.of_stacks, total);
    return sums.digest;
}
