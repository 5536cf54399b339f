#include "common/symbols/grove.h"

#include "common/symbols/namer.h"

struct planting {
    const struct node *nodes;
    size_t node_count;
    int64_t *totals;
    // By node: first its count of children. Once it is placed, one more than where its next child
    // goes, which is downwards; with TWIG_IS_LAST until one has gone there.
    uint32_t *places;
    struct namer namer;
    size_t twig_count;
};

bool grove_init(struct grove *grove, struct arena *arena, struct error *err)
{
    *grove = (struct grove){0};
    return interner_init(&grove->names, arena, err);
}

static bool add_up(struct planting *planting, struct error *err)
{
    const struct node *nodes = planting->nodes;
    int64_t *totals = planting->totals;
    uint32_t *child_counts = planting->places;
    size_t twig_count = 1;
    for (size_t i = planting->node_count - 1; i > 0; i--) {
        if (!totals[i])
            continue;
        struct node node = nodes[i];
        if (!int64_add(totals[node.parent], totals[i], &totals[node.parent]))
            return error_set_overflow(err);
        if (!namer_know(&planting->namer, node.frame, err))
            return false;
        child_counts[node.parent]++;
        twig_count += planting->namer.runs[node.frame].count;
    }
    planting->twig_count = twig_count;
    return true;
}

static void lay_out(const struct planting *planting, struct twig *twigs)
{
    const struct namer *namer = &planting->namer;
    uint32_t *places = planting->places;
    uint32_t end = 1 + places[TRIE_ROOT];
    twigs[0] = (struct twig){{planting->totals[TRIE_ROOT]}, TWIG_IS_LAST, 1};
    places[TRIE_ROOT] = end | TWIG_IS_LAST;
    for (size_t i = 1; i < planting->node_count; i++) {
        int64_t total = planting->totals[i];
        if (!total)
            continue;
        struct node node = planting->nodes[i];
        struct name_run run = namer->runs[node.frame];
        const uint32_t *name = namer->names.items + run.first;
        uint32_t is_last = places[node.parent] & TWIG_IS_LAST;
        uint32_t place = places[node.parent] -= is_last + 1;
        for (; UNLIKELY(run.count > 1); run.count--) {
            twigs[place] = (struct twig){{total}, *name++ | is_last, end};
            place = end++;
            is_last = TWIG_IS_LAST;
        }
        twigs[place] = (struct twig){{total}, *name | is_last, places[i] ? end : 0};
        end += places[i];
        places[i] = end | TWIG_IS_LAST;
    }
}

static bool take_room(struct grove *grove, size_t twig_count)
{
    long long count = (long long)twig_count;
    return count < TWIG_IS_LAST && (!grove->room || atomic_fetch_sub(grove->room, count) >= count);
}

bool grove_add(struct grove *grove, const struct tree *tree, int64_t *totals, bool *fits,
               struct error *err)
{
    struct arena *arena = grove->names.arena;
    CLEANUP(arena_release) struct arena scratch = arena_init(arena->budget);
    struct planting planting = {.nodes = tree->nodes,
                                .node_count = tree->node_count,
                                .places = ARENA_ZEROED(&scratch, uint32_t, tree->node_count, err)};
    planting.totals = totals;
    if (!planting.places || !namer_init(&planting.namer, tree, &grove->names, &scratch, err) ||
        !add_up(&planting, err) || !pace_check(&grove->pace, planting.twig_count, err))
        return false;
    *fits = take_room(grove, planting.twig_count);
    for (size_t i = 1; !*fits && i < tree->node_count; i++)
        totals[tree->nodes[i].parent] -= totals[i];
    if (!*fits || planting.twig_count == 1)
        return true;
    struct twig *twigs = ARENA_ARRAY(arena, struct twig, planting.twig_count, err);
    if (!twigs)
        return false;
    lay_out(&planting, twigs);
    return VECTOR_PUSH(arena, &grove->trees, ((struct grove_tree){.twigs = twigs}), err);
}

bool grove_borrow(struct grove *grove, const struct name_tree *tree, const int64_t *running,
                  bool *fits, struct error *err)
{
    size_t other_bytes =
        tree->stack_count * sizeof *tree->slots + tree->slot_count * sizeof *running;
    *fits = take_room(grove, tree->twig_count + other_bytes / sizeof(struct twig));
    if (!*fits)
        return true;
    uint32_t *names = ARENA_ARRAY(grove->names.arena, uint32_t, tree->name_count, err);
    for (size_t i = 0; names && i < tree->name_count; i++) {
        if (!interner_string(&grove->names, tree->names[i], &names[i], err))
            return false;
    }
    const struct grove_tree added = {tree->twigs, running, names, tree->name_count};
    return names && pace_check(&grove->pace, tree->name_count, err) &&
           VECTOR_PUSH(grove->names.arena, &grove->trees, added, err);
}

bool grove_of_names(const struct tree *tree, struct deadline deadline, struct arena *arena,
                    const struct grove **out, struct error *err)
{
    CLEANUP(arena_release) struct arena scratch = arena_init(arena->budget);
    struct grove *grove = ARENA_ARRAY(arena, struct grove, 1, err);
    int64_t *totals = ARENA_ARRAY(&scratch, int64_t, tree->node_count, err);
    if (!grove || !totals || !grove_init(grove, arena, err))
        return false;
    grove->pace.deadline = deadline;
    memcpy(totals, tree->self, tree->node_count * sizeof *totals);
    bool fits;
    if (!grove_add(grove, tree, totals, &fits, err))
        return false;
    ASSERT(fits); // It has a twig for each node.
    *out = grove;
    return true;
}
