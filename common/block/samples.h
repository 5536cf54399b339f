// common/block/samples.h: reads a partition's chunks and rollups, a batch of pages at a time.
// Nothing is cached. The partition's rows must have been loaded.
#pragma once
#include "common/block/partition.h"
#include "common/block/rollup.h"

// About how much of the partition may be fetched at once.
size_t block_batch_bytes(const struct partition *partition);

// As `struct partition_ops.samples`.
MUST_USE bool block_read_samples(const struct block_partition *self,
                                 const struct sample_reading *reading, struct error *err);

// Adds rollups to `sums`, an array of int64_t by their key. If that is NULL they are only decoded.
MUST_USE bool block_read_rollups(const struct block_partition *self, rollup_list rollups,
                                 void *sums, struct error *err);
