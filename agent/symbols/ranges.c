#include "agent/symbols/ranges.h"

// How many ranges may start between an address and the start of the range that covers it.
#define MAX_OVERLAPS 64

static int compare_ranges(const void *left, const void *right)
{
    const struct code_range *a = left;
    const struct code_range *b = right;
    return a->start != b->start ? COMPARE(a->start, b->start) : COMPARE(a->name, b->name);
}

void code_ranges_sort(struct code_ranges *ranges)
{
    VECTOR_SORT(&ranges->list, compare_ranges);
    struct code_range *items = ranges->list.items;
    for (size_t i = 1; i < ranges->list.count; i++) {
        if (!items[i - 1].size)
            items[i - 1].size = (uint32_t)MIN(items[i].start - items[i - 1].start, UINT32_MAX);
    }
}

const struct code_range *code_ranges_find(const struct code_ranges *ranges, uint64_t address)
{
    const struct code_range *items = ranges->list.items;
    size_t after = 0;
    for (size_t end = ranges->list.count; after < end;) {
        size_t middle = after + (end - after) / 2;
        if (items[middle].start <= address)
            after = middle + 1;
        else
            end = middle;
    }
    const struct code_range *best = NULL;
    for (size_t i = after - MIN(after, MAX_OVERLAPS); i < after; i++) {
        if (address - items[i].start < items[i].size && (!best || items[i].name > best->name))
            best = &items[i];
    }
    return best;
}
