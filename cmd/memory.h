// cmd/memory.h: divides -memory-limit. The shares are fixed, so no kind of work can starve another.
#pragma once
#include "cmd/config/config.h"
#include "common/base/budget.h"

struct memory {
    size_t limit_bytes;
    struct budget uploads; // Write requests under way.
    struct budget headers; // Of all requests under way.
    struct budget heads;
    struct budget queries;
    struct budget cache;
    struct budget compaction;
    struct budget admin; // Status pages and flushes, which must answer when all else is full.
    struct budget collecting;
    size_t unsent_bytes; // Collected profiles that wait for the server.
    size_t wal_bytes;
    size_t connection_bytes; // The public port's connections, apart from their requests.
};

// A process that runs only some of the `targets` gives them the others' shares too.
// Also sets the allocator up to keep little that is not in use.
void memory_init(struct memory *memory, size_t limit_bytes, unsigned targets);

// Near the limit, gives freed memory back to the kernel. Call it a few times a second.
void memory_trim(const struct memory *memory);
