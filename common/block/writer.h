// common/block/writer.h: streams a block into a bucket, one partition at a time.
// docs/block-format.md describes what it writes. A writer belongs to one thread.
#pragma once
#include "common/block/footer.h"
#include "common/block/name.h"
#include "common/block/portion.h"

struct block_writer;

// The writer lives in `arena`; releasing that before the commit discards the block. A block above
// generation 0 gets rollups and name trees.
MUST_USE bool block_writer_create(struct bucket *bucket, const char *tenant,
                                  const struct block_meta *block, struct deadline deadline,
                                  struct arena *arena, struct block_writer **out,
                                  struct error *err);

// Gives even a small partition of a merged block a name tree, so that a test needs no large one.
void block_writer_name_all_trees(struct block_writer *writer);

// Adds distinct rows of `source`, with just the series and symbols that they need. They become
// several partitions if portions_cut says so.
MUST_USE bool block_writer_add(struct block_writer *writer, struct partition *source,
                               const uint32_t *rows, size_t count, size_t max_weight,
                               struct error *err);

// Makes the block durable and visible.
MUST_USE bool block_writer_commit(struct block_writer *writer, struct lineage lineage,
                                  uint64_t *size, struct error *err);
