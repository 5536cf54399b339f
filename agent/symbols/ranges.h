// agent/symbols/ranges.h: which function covers an address.
#pragma once
#include "common/base/vector.h"

struct code_range {
    uint64_t start;
    uint32_t size; // If 0, it reaches to the next range.
    uint32_t name; // Where its name is. Of ranges that overlap, the one with the highest wins.
};

// A zeroed one is empty. Push the ranges, then sort them once.
struct code_ranges {
    VECTOR(struct code_range) list;
};

void code_ranges_sort(struct code_ranges *ranges);

// NULL if there is none.
const struct code_range *code_ranges_find(const struct code_ranges *ranges, uint64_t address);
