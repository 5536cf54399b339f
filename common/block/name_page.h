// common/block/name_page.h: the page that holds a partition's name tree.
#pragma once
#include "common/base/writer.h"
#include "common/source/partition.h"

// What the rows page says of it. A partition without one has all zeros.
struct name_page_shape {
    uint32_t twig_count;
    uint32_t slot_count;
};

struct name_page_source {
    const struct dictionary *dictionary;
    const uint32_t *stack_ids; // By node: its stack in the block, or 0 if it is not kept.
    uint32_t stack_count;      // In the block.
    size_t max_twigs;
};

// `slots` is by node of the dictionary: first whether a sample has that stack, and then its slot.
// Fails with CODE_RESOURCE_EXHAUSTED if the tree has more than `max_twigs`.
MUST_USE bool name_page_encode(const struct name_page_source *source, uint32_t *slots,
                               struct name_page_shape *shape, struct writer *writer,
                               struct error *err);

// Nothing borrows from the input. Bad input is CODE_DATA_LOSS.
MUST_USE bool name_page_decode(struct reader *reader, struct name_page_shape shape,
                               uint32_t stack_count, struct arena *arena, struct name_tree *out,
                               struct error *err);
