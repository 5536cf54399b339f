#include "common/symbols/name_tree.h"

bool name_tree_run_sums(const struct name_tree *tree, int64_t *sums, struct error *err)
{
    if (sums[SLOT_NONE])
        return error_set(err, CODE_DATA_LOSS, "a sample's stack is not in the tree of names");
    int64_t sum = 0;
    for (size_t i = 1; i < tree->slot_count; i++) {
        if (UNLIKELY(!int64_add(sum, sums[i], &sum)))
            return error_set_overflow(err);
        sums[i] = sum;
    }
    return true;
}

bool name_tree_view(const struct name_tree *tree, const int64_t *running, struct arena *arena,
                    struct tree *out, struct error *err)
{
    struct node *nodes = ARENA_ARRAY(arena, struct node, tree->twig_count, err);
    int64_t *self = ARENA_ARRAY(arena, int64_t, tree->twig_count, err);
    uint32_t *first_children = ARENA_ARRAY(arena, uint32_t, tree->twig_count, err);
    if (!nodes || !self || !first_children)
        return false;
    nodes[TRIE_ROOT] = (struct node){0};
    self[TRIE_ROOT] = twig_total(tree->twigs[TRIE_ROOT], running);
    first_children[TRIE_ROOT] = tree->twigs[TRIE_ROOT].first_child;
    uint32_t count = 1;
    for (uint32_t parent = 0; parent < count; parent++) {
        for (uint32_t next = first_children[parent]; next;) {
            struct twig twig = tree->twigs[next];
            int64_t total = twig_total(twig, running);
            next = twig.name & TWIG_IS_LAST ? 0 : next + 1;
            if (!total)
                continue;
            self[parent] -= total;
            self[count] = total;
            first_children[count] = twig.first_child;
            nodes[count++] = (struct node){parent, twig.name & ~TWIG_IS_LAST};
        }
    }
    *out = (struct tree){.frames = TREE_NAMES, .nodes = nodes, .self = self, .node_count = count};
    out->symbols.strings.items = (struct bytes *)tree->names;
    out->symbols.strings.count = tree->name_count;
    return true;
}
