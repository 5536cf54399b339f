// common/block/reader.h: a block's partitions, read by range and only as far as they are asked for.
// All but the samples is kept decoded in the cache. Any thread may call. Every error names the
// block; damage is CODE_DATA_LOSS.
#pragma once
#include "common/block/footer.h"
#include "common/block/name.h"
#include "common/cache/cache.h"
#include "common/source/holder.h"

// Where blocks are. Blocks of one name are equal, so shelves may share a cache.
struct block_shelf {
    struct bucket *bucket;
    struct cache *cache;
};

// Shows the visitor the partitions whose service and times the search's scope admits.
MUST_USE bool block_search(struct block_shelf shelf, struct container block,
                           const struct search *search, struct partition_visitor visitor,
                           struct error *err);

MUST_USE bool block_open(struct block_shelf shelf, const char *tenant,
                         const struct source_id *source, struct deadline deadline,
                         struct arena *arena, struct partition **out, struct error *err);

// `*out` lives as long as `arena`.
MUST_USE bool block_footer(struct block_shelf shelf, const char *tenant,
                           const struct block_meta *block, struct deadline deadline,
                           struct arena *arena, const struct footer **out, struct error *err);

// Says that all of a partition that was opened here is going to be read, so that one request may
// fetch it.
void block_read_ahead(struct partition *partition);

// Decodes the name tree and every rollup of a partition that was opened here.
MUST_USE bool block_check_derived(struct partition *partition, struct error *err);
