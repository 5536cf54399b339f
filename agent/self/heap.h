// agent/self/heap.h: samples where this process's arenas take their memory. There is one sampler in
// a process. Any thread may call.
//
// A chunk is sampled with a chance of its size over the period, and stands for all those that were
// not; so one of that size or more is always counted, and exactly.
#pragma once
#include "common/base/macros.h"

#define HEAP_MAX_SITES 4096
#define HEAP_MAX_DEPTH 32

enum heap_value {
    HEAP_ALLOC_OBJECTS,
    HEAP_ALLOC_BYTES,
    HEAP_INUSE_OBJECTS,
    HEAP_INUSE_BYTES,
    HEAP_VALUE_COUNT,
};

// A stack that has allocated. Those for which there is no room share one of depth 0.
struct heap_site {
    int64_t values[HEAP_VALUE_COUNT];
    size_t depth;
    uint64_t addresses[HEAP_MAX_DEPTH]; // The leaf first. Each lies in its call.
};

// Call it once, before any other thread starts. It lasts as long as the process.
void heap_sampler_start(size_t period_bytes);

// Copies a site; false past the last. A site keeps its index.
bool heap_sampler_site(size_t index, struct heap_site *out);
