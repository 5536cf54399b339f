// Values are summed by stack for as long as the label set and the batch stay the same, and only
// then become cells. For functions they are summed once more, over all batches, so that a stack is
// walked once for each label set.
#include "common/source/scan_breakdown.h"

#include "common/source/bins.h"

// Sums by stack, with a list of those that have one.
struct pile {
    int64_t *sums;
    uint32_t *stacks;
    size_t count;
};

struct function_sums {
    uint32_t last_stack; // So that recursion counts once.
    int64_t self;
    int64_t total;
};

struct scanning {
    struct selection *selection;
    struct partition *partition;
    const struct breakdown_shape *shape;
    struct breakdown_builder *builder;
    struct matching matching;
    struct pace pace;
    struct bins bins;
    const struct bin_run *run; // That of the pick at hand.
    struct bin open;           // What the piles are of.
    struct pile batch;

    // For functions.
    struct pile group;
    struct function_sums *functions; // By name.
    VECTOR(uint32_t) names;          // Those with a sum.

    // For stacks.
    uint32_t *places; // By node: the builder's, or 0 before it is needed.
    VECTOR(uint32_t) path;
};

static bool pile_init(struct pile *pile, const struct scanning *scanning, struct error *err)
{
    struct arena *arena = scanning->partition->arena;
    *pile = (struct pile){ARENA_ZEROED(arena, int64_t, scanning->matching.node_count, err),
                          ARENA_ARRAY(arena, uint32_t, scanning->matching.stacks.count, err), 0};
    return pile->sums && pile->stacks;
}

static inline bool pile_add(struct pile *pile, uint32_t stack, int64_t value, struct error *err)
{
    if (!pile->sums[stack] && value)
        pile->stacks[pile->count++] = stack;
    return int64_add(pile->sums[stack], value, &pile->sums[stack]) || error_set_overflow(err);
}

static int64_t pile_take(struct pile *pile, uint32_t stack)
{
    int64_t value = pile->sums[stack];
    pile->sums[stack] = 0;
    return value;
}

static bool credit_functions(struct scanning *scanning, uint32_t stack, int64_t value,
                             struct error *err)
{
    const struct matching *matching = &scanning->matching;
    for (uint32_t node = matching->nearest[stack]; node;
         node = matching->nearest[matching->nodes[node].parent]) {
        struct matched_location location = matching_at(matching, node);
        for (uint32_t i = 0; i < location.count; i++) {
            uint32_t name = matching->frames.items[location.first + i];
            struct function_sums *sums = &scanning->functions[name];
            if (!sums->total &&
                !VECTOR_PUSH(scanning->partition->arena, &scanning->names, name, err))
                return false;
            if (sums->last_stack != stack && !int64_add(sums->total, value, &sums->total))
                return error_set_overflow(err);
            sums->last_stack = stack;
            if (node == stack && location.ends_in_match && i + 1 == location.count)
                sums->self += value;
        }
        if (!pace_check(&scanning->pace, location.count, err))
            return false;
    }
    return true;
}

static bool close_group(struct scanning *scanning, struct error *err)
{
    struct pile *group = &scanning->group;
    while (group->count) {
        uint32_t stack = group->stacks[--group->count];
        if (!credit_functions(scanning, stack, pile_take(group, stack), err))
            return false;
    }
    while (scanning->names.count) {
        uint32_t name = scanning->names.items[--scanning->names.count];
        struct function_sums sums = scanning->functions[name];
        struct breakdown_cell cell = {scanning->open.label_set, 0, TRIE_ROOT, sums.self,
                                      sums.total};
        scanning->functions[name] = (struct function_sums){0};
        if (!breakdown_builder_descend(
                scanning->builder, scanning->matching.names.strings.items[name], &cell.node, err) ||
            !breakdown_builder_count(scanning->builder, cell, err))
            return false;
    }
    return true;
}

static bool place_stack(struct scanning *scanning, uint32_t stack, uint32_t *out, struct error *err)
{
    const struct matching *matching = &scanning->matching;
    for (; stack && !scanning->places[stack]; stack = matching->nodes[stack].parent) {
        if (!VECTOR_PUSH(scanning->partition->arena, &scanning->path, stack, err))
            return false;
    }
    *out = scanning->places[stack];
    while (scanning->path.count) {
        stack = scanning->path.items[--scanning->path.count];
        struct matched_location location = matching_at(matching, stack);
        for (uint32_t i = 0; i < location.count; i++) {
            uint32_t name = matching->frames.items[location.first + i];
            if (!breakdown_builder_descend(scanning->builder, matching->names.strings.items[name],
                                           out, err))
                return false;
        }
        scanning->places[stack] = *out;
        if (!pace_check(&scanning->pace, location.count, err))
            return false;
    }
    return true;
}

static bool close_batch(struct scanning *scanning, struct error *err)
{
    struct pile *batch = &scanning->batch;
    struct breakdown_cell together = {scanning->open.label_set, .batch = scanning->open.batch};
    while (batch->count) {
        uint32_t stack = batch->stacks[--batch->count];
        int64_t value = pile_take(batch, stack);
        if (scanning->shape->kind == BREAKDOWN_STACKS) {
            struct breakdown_cell cell = {together.label_set, together.batch, 0, value, value};
            if (!place_stack(scanning, stack, &cell.node, err) ||
                !breakdown_builder_count(scanning->builder, cell, err))
                return false;
            continue;
        }
        if (!int64_add(together.total, value, &together.total))
            return error_set_overflow(err);
        together.self += matching_at(&scanning->matching, stack).ends_in_match ? value : 0;
        if (!pile_add(&scanning->group, stack, value, err))
            return false;
    }
    return breakdown_builder_count(scanning->builder, together, err);
}

static bool move_to(struct scanning *scanning, struct bin bin, struct error *err)
{
    bool is_same_group = bin.label_set == scanning->open.label_set;
    if (is_same_group && bin.batch == scanning->open.batch)
        return true;
    bool ok = close_batch(scanning, err) && (is_same_group || close_group(scanning, err));
    scanning->open = bin;
    return ok;
}

static bool add_samples(void *context, size_t index, const struct samples *samples,
                        struct error *err)
{
    struct scanning *scanning = context;
    struct pick pick = scanning->selection->picks.items[index];
    const int64_t *values = samples->values[pick_type(pick)];
    while (index >= scanning->run->first_pick + scanning->run->pick_count)
        scanning->run++;
    if (!move_to(scanning, scanning->run->bin, err))
        return false;
    for (size_t i = 0; i < samples->count; i++) {
        if (scanning->matching.nearest[samples->stacks[i]] &&
            !pile_add(&scanning->batch, samples->stacks[i], values[i], err))
            return false;
    }
    return true;
}

static int compare_places(const void *a, const void *b)
{
    const struct bin_run *left = a;
    const struct bin_run *right = b;
    return COMPARE(left->first_pick, right->first_pick);
}

static int compare_runs(const void *a, const void *b)
{
    const struct bin_run *left = a;
    const struct bin_run *right = b;
    return left->bin.batch != right->bin.batch ? COMPARE(left->bin.batch, right->bin.batch)
                                               : compare_places(a, b);
}

// `runs` are those of one batch, and are emptied if rollups stand for all of it. `offered` has room
// for their picks, and `is_left` is by row.
static bool roll_batch_up(struct scanning *scanning, struct bin_run *runs, size_t run_count,
                          struct pick *offered, bool *is_left, struct error *err)
{
    struct pile *pile = &scanning->batch;
    const struct matching *matching = &scanning->matching;
    size_t count = 0;
    for (size_t i = 0; i < run_count; i++) {
        memcpy(offered + count, scanning->selection->picks.items + runs[i].first_pick,
               runs[i].pick_count * sizeof *offered);
        count += runs[i].pick_count;
    }
    // This also sums the stacks that hold no match, and nothing looks at those.
    pick_list left = {.items = offered, .count = count};
    if (!move_to(scanning, runs->bin, err) ||
        !scanning->partition->ops->rollups(scanning->partition, SUM_BY_STACK, &left, NULL,
                                           pile->sums, err))
        return false;
    for (size_t i = 0; left.count < count && i < matching->stacks.count; i++) {
        if (pile->sums[matching->stacks.items[i]])
            pile->stacks[pile->count++] = matching->stacks.items[i];
    }
    for (size_t i = 0; i < left.count; i++)
        is_left[offered[i].row] = true;
    for (size_t i = 0; !left.count && i < run_count; i++)
        runs[i].pick_count = 0;
    return true;
}

static void keep_picks(struct scanning *scanning, const bool *is_left)
{
    struct pick *picks = scanning->selection->picks.items;
    uint32_t kept = 0;
    for (size_t i = 0; i < scanning->bins.runs.count; i++) {
        struct bin_run *run = &scanning->bins.runs.items[i];
        uint32_t first = kept;
        for (size_t j = run->first_pick; j < run->first_pick + run->pick_count; j++) {
            if (is_left[picks[j].row])
                picks[kept++] = picks[j];
        }
        *run = (struct bin_run){run->bin, first, kept - first};
    }
    scanning->selection->picks.count = kept;
}

// Takes out the picks that rollups stand for. A rollup serves only if it lies within one batch.
static bool add_rollups(struct scanning *scanning, struct error *err)
{
    struct partition *partition = scanning->partition;
    struct bin_run *runs = scanning->bins.runs.items;
    size_t run_count = scanning->bins.runs.count;
    bool *is_left = ARENA_ZEROED(partition->arena, bool, partition->id.record_count, err);
    struct pick *offered =
        ARENA_ARRAY(partition->arena, struct pick, scanning->selection->picks.count, err);
    if (!is_left || !offered)
        return false;
    SORT(runs, run_count, compare_runs);
    for (size_t first = 0, end = 0; first < run_count; first = end) {
        while (end < run_count && runs[end].bin.batch == runs[first].bin.batch)
            end++;
        if (!roll_batch_up(scanning, runs + first, end - first, offered, is_left, err))
            return false;
    }
    SORT(runs, run_count, compare_places);
    keep_picks(scanning, is_left);
    return true;
}

static bool prepare(struct scanning *scanning, struct error *err)
{
    struct arena *arena = scanning->partition->arena;
    if (!pile_init(&scanning->batch, scanning, err))
        return false;
    if (scanning->shape->kind == BREAKDOWN_STACKS) {
        scanning->places = ARENA_ZEROED(arena, uint32_t, scanning->matching.node_count, err);
        return scanning->places != NULL;
    }
    scanning->functions =
        ARENA_ZEROED(arena, struct function_sums, scanning->matching.names.strings.count, err);
    return scanning->functions && pile_init(&scanning->group, scanning, err);
}

bool scan_breakdown(struct selection *selection, const struct breakdown_shape *shape,
                    const struct pattern *pattern, struct breakdown_builder *builder,
                    struct error *err)
{
    struct partition *partition = selection->partition;
    struct scanning scanning = {selection, partition, shape, builder,
                                .pace = {.deadline = partition->deadline}};
    if (!matching_init(&scanning.matching, partition, pattern, err))
        return false;
    if (!scanning.matching.stacks.count)
        return breakdown_builder_pass(builder, partition->service, err);
    // A rollup sums all series, so it can serve only where they are one group.
    if (!prepare(&scanning, err) || !bins_assign(selection, shape, builder, &scanning.bins, err) ||
        (scanning.bins.is_one_group && partition->ops->rollups && !add_rollups(&scanning, err)))
        return false;
    scanning.run = scanning.bins.runs.items;
    const struct sample_reading reading = {.picks = selection->picks.items,
                                           .pick_count = selection->picks.count,
                                           .visit = add_samples,
                                           .context = &scanning};
    return partition->ops->samples(partition, &reading, err) && close_batch(&scanning, err) &&
           close_group(&scanning, err);
}
