// common/symbols/subset.h: a part of some symbol tables, sorted so that it compresses well: strings
// by their bytes, functions by name, and locations by mapping, address, function and line. Nearly
// every reference is then a small step from the one before.
#pragma once
#include "common/symbols/symbols.h"

// Copies the locations at which `location_ids` is above 0, with all that they refer to, and leaves
// their new IDs there. The strings of `*out` are borrowed from `symbols`.
MUST_USE bool symbols_subset(const struct symbols *symbols, uint32_t *location_ids,
                             struct arena *arena, struct symbols *out, struct error *err);
