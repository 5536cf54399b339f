// The heaviest node that has not been opened is opened next: the children of all its twigs are
// grouped by name, and each group becomes a node.
#include "common/symbols/grove.h"

// How many broods ahead their twigs are fetched.
#define PREFETCH_DISTANCE 12

// One tree of a grove.
struct stand {
    const struct twig *twigs;
    const int64_t *running; // NULL if the twigs have totals.
    const uint32_t *names;  // By a twig's name: the answer's.
    size_t side;
};

// The children of one twig.
struct brood {
    uint32_t stand;
    uint32_t first;
};

// A node that can be opened.
struct bud {
    int64_t weight;
    uint32_t node;
    uint32_t brood_count;
    size_t first_brood;
};

struct found_brood {
    struct brood brood;
    uint32_t child; // Among those of the node that is being opened.
};

struct join {
    struct arena *scratch;
    size_t side_count;
    struct pace pace;
    VECTOR(struct stand) stands;
    VECTOR(struct brood) broods;
    VECTOR(struct bud) heap;
    // By name: the latest node that has it. That is a child of the node at hand if it is new
    // enough.
    uint32_t *latest;
    VECTOR(struct found_brood) found;
    VECTOR(struct bud) children;

    struct interner names;
    VECTOR(struct node) nodes;
    VECTOR(int64_t) values[GROVE_MAX_SIDES]; // A node's total, less its children's once it is open.
};

static bool heap_push(struct join *join, struct bud bud, struct error *err)
{
    if (!VECTOR_PUSH(join->scratch, &join->heap, bud, err))
        return false;
    struct bud *heap = join->heap.items;
    size_t at = join->heap.count - 1;
    for (; at && heap[(at - 1) / 2].weight < bud.weight; at = (at - 1) / 2)
        heap[at] = heap[(at - 1) / 2];
    heap[at] = bud;
    return true;
}

static struct bud heap_pop(struct join *join)
{
    struct bud *heap = join->heap.items;
    struct bud top = heap[0];
    size_t count = --join->heap.count;
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        child += heap[child + 1].weight > heap[child].weight;
        if (heap[child].weight <= heap[count].weight)
            break;
        heap[at] = heap[child];
    }
    heap[at] = heap[count];
    return top;
}

static bool add_node(struct join *join, struct node node, struct error *err)
{
    struct arena *arena = join->names.arena;
    if (join->nodes.count >= INT32_MAX)
        return error_set(err, CODE_RESOURCE_EXHAUSTED, "more than 2^31 nodes in a tree");
    for (size_t side = 0; side < join->side_count; side++) {
        if (!VECTOR_PUSH(arena, &join->values[side], 0, err))
            return false;
    }
    struct bud bud = {.node = (uint32_t)join->nodes.count};
    return VECTOR_PUSH(join->scratch, &join->children, bud, err) &&
           VECTOR_PUSH(arena, &join->nodes, node, err);
}

static inline int64_t total_in(struct stand stand, struct twig twig)
{
    return stand.running ? twig_total(twig, stand.running) : twig.total;
}

static bool group_brood(struct join *join, uint32_t parent, uint32_t first_child,
                        struct brood brood, struct error *err)
{
    const struct stand stand = join->stands.items[brood.stand];
    uint32_t *latest = join->latest;
    struct twig twig = {0};
    for (const struct twig *next = stand.twigs + brood.first; !(twig.name & TWIG_IS_LAST); next++) {
        twig = *next;
        int64_t total = total_in(stand, twig);
        if (!total)
            continue;
        uint32_t name = stand.names[twig.name & ~TWIG_IS_LAST];
        uint32_t node = latest[name];
        if (UNLIKELY(node < first_child)) {
            node = latest[name] = (uint32_t)join->nodes.count;
            if (!add_node(join, (struct node){parent, name}, err))
                return false;
        }
        if (!VECTOR_RESERVE(join->scratch, &join->found, 1, err))
            return false;
        // Whether a twig has children cannot be predicted, so nothing branches on it.
        size_t found_count = join->found.count;
        prefetch(stand.twigs + twig.first_child);
        join->found.items[found_count] =
            (struct found_brood){{brood.stand, twig.first_child}, node - first_child};
        join->found.count = found_count + (twig.first_child != 0);
        join->children.items[node - first_child].brood_count += twig.first_child != 0;
        // No part of a side's total overflows.
        join->values[stand.side].items[node] += total;
    }
    return true;
}

static bool settle_children(struct join *join, uint32_t parent, struct error *err)
{
    if (!VECTOR_RESERVE(join->scratch, &join->broods, join->found.count, err))
        return false;
    for (size_t i = 0; i < join->children.count; i++) {
        struct bud *child = &join->children.items[i];
        for (size_t side = 0; side < join->side_count; side++) {
            int64_t *values = join->values[side].items;
            child->weight = MAX(child->weight, values[child->node]);
            values[parent] -= values[child->node];
        }
        child->first_brood = join->broods.count;
        join->broods.count += child->brood_count;
        if (!heap_push(join, *child, err))
            return false;
    }
    for (size_t i = 0; i < join->found.count; i++) {
        struct found_brood found = join->found.items[i];
        join->broods.items[join->children.items[found.child].first_brood++] = found.brood;
    }
    return true;
}

static bool open_bud(struct join *join, struct bud bud, struct error *err)
{
    uint32_t first_child = (uint32_t)join->nodes.count;
    join->found.count = join->children.count = 0;
    const struct brood *broods = join->broods.items + bud.first_brood;
    for (size_t i = 0, fetched = 0; i < bud.brood_count; i++) {
        for (; fetched < MIN(bud.brood_count, i + PREFETCH_DISTANCE); fetched++)
            prefetch(join->stands.items[broods[fetched].stand].twigs + broods[fetched].first);
        if (!group_brood(join, bud.node, first_child, broods[i], err))
            return false;
    }
    return settle_children(join, bud.node, err) && pace_check(&join->pace, bud.brood_count, err);
}

// `names` is by the grove's string.
static bool add_stand(struct join *join, struct grove_tree tree, const uint32_t *names, size_t side,
                      struct error *err)
{
    uint32_t *own_names = ARENA_ARRAY(join->scratch, uint32_t, tree.name_count, err);
    if (!own_names)
        return false;
    for (size_t i = 0; i < tree.name_count; i++)
        own_names[i] = names[tree.names[i]];
    const struct stand stand = {tree.twigs, tree.running, tree.names ? own_names : names, side};
    const struct brood brood = {(uint32_t)join->stands.count, tree.twigs->first_child};
    int64_t *total = join->values[side].items;
    if (!int64_add(*total, total_in(stand, *tree.twigs), total))
        return error_set_overflow(err);
    return VECTOR_PUSH(join->scratch, &join->stands, stand, err) &&
           VECTOR_PUSH(join->scratch, &join->broods, brood, err);
}

static bool add_grove(struct join *join, const struct grove *grove, size_t side, struct error *err)
{
    const struct symbols *symbols = &grove->names.symbols;
    uint32_t *names = ARENA_ARRAY(join->scratch, uint32_t, symbols->strings.count, err);
    for (size_t i = 0; names && i < symbols->strings.count; i++) {
        if (!interner_string(&join->names, symbols->strings.items[i], &names[i], err) ||
            !pace_check(&join->pace, 1, err))
            return false;
    }
    for (size_t i = 0; names && i < grove->trees.count; i++) {
        if (!add_stand(join, grove->trees.items[i], names, side, err))
            return false;
    }
    return names != NULL;
}

bool grove_join(const struct groves *sides, size_t side_count, size_t max_nodes,
                struct deadline deadline, struct arena *arena, struct tree *out, struct error *err)
{
    ASSERT(side_count > 0 && side_count <= GROVE_MAX_SIDES);
    CLEANUP(arena_release) struct arena scratch = arena_init(arena->budget);
    struct join join = {.scratch = &scratch, .side_count = side_count, .pace.deadline = deadline};
    if (!interner_init(&join.names, arena, err) || !add_node(&join, (struct node){0}, err))
        return false;
    for (size_t side = 0; side < side_count; side++) {
        for (size_t i = 0; i < sides[side].count; i++) {
            if (!add_grove(&join, sides[side].items[i], side, err))
                return false;
        }
    }
    join.latest = ARENA_ZEROED(&scratch, uint32_t, join.names.symbols.strings.count, err);
    struct bud bud = {.brood_count = (uint32_t)join.broods.count};
    if (!join.latest || (bud.brood_count && !open_bud(&join, bud, err)))
        return false;
    for (size_t opened = 0;
         join.heap.count && (opened < max_nodes || join.heap.items->weight >= bud.weight);
         opened++) {
        bud = heap_pop(&join);
        if (bud.brood_count && !open_bud(&join, bud, err))
            return false;
    }
    for (size_t side = 0; side < side_count; side++)
        out[side] = (struct tree){.frames = TREE_NAMES,
                                  .symbols = join.names.symbols,
                                  .nodes = join.nodes.items,
                                  .self = join.values[side].items,
                                  .node_count = join.nodes.count};
    return true;
}
