// common/symbols/name_tree.h: a dictionary's stacks as a flame graph sees them, by names alone.
//
// Each path of names at which a stack ends is a slot, and the slots are numbered depth first. So
// those below a node adjoin, and once the values are running sums by slot, a node's total is one
// subtraction. A picture then costs what it shows, however large the tree is.
#pragma once
#include "common/symbols/tree.h"

// In a twig's name: no sibling follows it.
#define TWIG_IS_LAST (UINT32_C(1) << 31)

// The slot of a stack that no sample has. The others count from 1.
#define SLOT_NONE 0

// A node of a tree whose siblings adjoin. The root comes first, and children after their parent.
struct twig {
    union {
        int64_t total; // In a tree that was laid out for one query.
        struct {       // In a name tree.
            uint32_t slot_before;
            uint32_t last_slot;
        };
    };
    uint32_t name;
    uint32_t first_child; // 0 if it has none.
};

struct name_tree {
    const struct bytes *names;
    size_t name_count;
    const struct twig *twigs;
    size_t twig_count;
    const uint32_t *slots; // By stack.
    size_t stack_count;
    size_t slot_count; // With SLOT_NONE.
};

// `running` is by slot: the sum of the values up to and with it.
static inline int64_t twig_total(struct twig twig, const int64_t *running)
{
    return running[twig.last_slot] - running[twig.slot_before];
}

// Turns sums by slot into running ones. Fails with CODE_OUT_OF_RANGE if they overflow.
MUST_USE bool name_tree_run_sums(const struct name_tree *tree, int64_t *sums, struct error *err);

// Gives the part of the tree that has values, as a tree of names that borrows its strings.
MUST_USE bool name_tree_view(const struct name_tree *tree, const int64_t *running,
                             struct arena *arena, struct tree *out, struct error *err);
