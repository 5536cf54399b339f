// common/symbols/grove.h: trees side by side, to be joined only as far as a picture will show them.
//
// A day of one service has millions of nodes, and a flame graph shows some thousands. Joining a
// node by its name costs a cache miss or two; giving it its total and a place beside its siblings
// costs a tenth of that. With those, a join can start at the root and stop below whatever is too
// small.
#pragma once
#include "common/symbols/name_tree.h"

#define GROVE_MAX_SIDES 2

// Siblings may have equal names.
struct grove_tree {
    const struct twig *twigs;
    // For a name tree: its running sums, and by its name the grove's string. Otherwise both are
    // NULL, and the twigs have totals above 0 and the grove's strings.
    const int64_t *running;
    const uint32_t *names;
    size_t name_count;
};

struct grove {
    struct interner names;
    VECTOR(struct grove_tree) trees;
    atomic_llong *room; // If set: how many more twigs it may take, along with other groves.
    struct pace pace;   // Set its deadline to have grove_add give up then.
};

MUST_USE bool grove_init(struct grove *grove, struct arena *arena, struct error *err);

// Adds a tree, and keeps nothing of it. `totals` holds the values of its nodes, and is used up; but
// if there is no room, it is as before and `*fits` is false. Fails with CODE_OUT_OF_RANGE if their
// sum overflows, as grove_join does.
MUST_USE bool grove_add(struct grove *grove, const struct tree *tree, int64_t *totals, bool *fits,
                        struct error *err);

// The same for a name tree and its running sums, which must outlive the grove if they fit.
MUST_USE bool grove_borrow(struct grove *grove, const struct name_tree *tree,
                           const int64_t *running, bool *fits, struct error *err);

// Makes a grove of one tree of names.
MUST_USE bool grove_of_names(const struct tree *tree, struct deadline deadline, struct arena *arena,
                             const struct grove **out, struct error *err);

struct groves {
    const struct grove *const *items;
    size_t count;
};

// Sums each side into a tree of names. The trees share their nodes and symbols. A node weighs the
// largest of its totals. The `max_nodes` heaviest below the root, and all that tie with them, have
// all their children; any other node may be a leaf that holds its whole total. So a cut to that
// many nodes gives what it would of the whole sum.
MUST_USE bool grove_join(const struct groves *sides, size_t side_count, size_t max_nodes,
                         struct deadline deadline, struct arena *arena, struct tree *out,
                         struct error *err);
