// tests/unit/block/merged_block.h: a partition as it is after a merge.
#pragma once
#include "common/source/partition.h"

enum name_trees {
    NAME_TREES_IF_LARGE,
    NAME_TREES_ALWAYS
};

// Writes every row of `source` to a merged block of the tenant "team", and shows the visitor its
// partitions. Any failure is the test's.
void merged_block_visit(struct partition *source, enum name_trees name_trees,
                        struct partition_visitor visitor);
