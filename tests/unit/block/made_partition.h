// tests/unit/block/made_partition.h: a random partition in plain arrays.
#pragma once
#include "common/source/partition.h"

// It has three kinds of series, inlined calls, frames without symbols, spans, repeated stacks, and
// values that are random, multiples of a period, or nearly those of the row before.
struct partition *made_partition(uint64_t seed, const char *service, size_t row_count,
                                 size_t max_samples, struct arena *arena);

// It has over 100,000 stacks, most of which differ from others only in their lines.
struct partition *made_partition_of_many_lines(uint64_t seed, size_t row_count,
                                               struct arena *arena);
