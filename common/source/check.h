// common/source/check.h: reads rows back, before their partition is trusted with the only copy.
#pragma once
#include "common/source/partition.h"

// Decodes the dictionary and the samples of `picks`, which are sorted by row and have all their
// types. Samples that do not add up to their row's totals are CODE_DATA_LOSS.
MUST_USE bool partition_check_rows(struct partition *partition, const struct pick *picks,
                                   size_t count, struct error *err);
