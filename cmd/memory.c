#include "cmd/memory.h"

#include <malloc.h>
#include <uv.h>

// Code, stacks and the libraries' own tables.
#define PROGRAM_BYTES (24 * MIB)

// Of the rest. What is left is for writing a block, and for the allocator's slack.
#define SHARED_PERCENT 90
// Of that slack: connections seldom use it.
#define CONNECTION_PERCENT 4

// Past this much of the limit, what the allocator holds in reserve goes back to the kernel.
#define TRIM_PERCENT 60

#define WRITERS (TARGET_DISTRIBUTOR | TARGET_INGESTER)
#define READERS (TARGET_INGESTER | TARGET_QUERIER | TARGET_STORE_GATEWAY)

void memory_init(struct memory *memory, size_t limit_bytes, unsigned targets)
{
    *memory = (struct memory){
        .limit_bytes = limit_bytes,
        .uploads = {.name = "uploads"},
        .headers = {.name = "request headers"},
        .heads = {.name = "recent profiles"},
        .queries = {.name = "queries"},
        .cache = {.name = "the cache"},
        .compaction = {.name = "compaction"},
        .admin = {.name = "status requests", .limit_bytes = 4 * MIB},
        // Without an agent, these serve the process's own profiles, from the slack.
        .collecting = {.name = "collecting", .limit_bytes = 16 * MIB},
        .unsent_bytes = MIB,
    };
    const struct {
        size_t *bytes;
        size_t weight; // Those of TARGET_ALL add up to SHARED_PERCENT.
        unsigned users;
    } shares[] = {
        {&memory->uploads.limit_bytes, 18, WRITERS},
        {&memory->headers.limit_bytes, 3, TARGET_ALL | TARGET_AGENT},
        {&memory->heads.limit_bytes, 15, TARGET_INGESTER},
        {&memory->queries.limit_bytes, 22, READERS},
        {&memory->cache.limit_bytes, 6, READERS},
        {&memory->compaction.limit_bytes, 20, TARGET_COMPACTOR},
        {&memory->wal_bytes, 6, TARGET_INGESTER},
        {&memory->collecting.limit_bytes, 15, TARGET_AGENT},
        {&memory->unsent_bytes, 5, TARGET_AGENT},
    };
    size_t percent = (limit_bytes - PROGRAM_BYTES) / 100;
    memory->connection_bytes = MAX(CONNECTION_PERCENT * percent, 4 * MIB);
    size_t total_weight = 0;
    for (size_t i = 0; i < COUNT_OF(shares); i++)
        total_weight += shares[i].users & targets ? shares[i].weight : 0;
    for (size_t i = 0; i < COUNT_OF(shares); i++) {
        if (shares[i].users & targets)
            *shares[i].bytes = SHARED_PERCENT * percent / total_weight * shares[i].weight;
    }

    // Left alone, glibc hands a request's buffers back to the kernel and faults them in again for
    // the next, or else raises both thresholds until it keeps hundreds of megabytes.
    int kept_bytes = (int)MIN(percent, 8 * MIB);
    mallopt(M_MMAP_THRESHOLD, kept_bytes);
    mallopt(M_TRIM_THRESHOLD, 2 * kept_bytes);
}

// glibc gives each thread a heap of its own, which shrinks only from its end. So every heap stays
// near its own peak, though the threads that draw on one share peak at different times.
void memory_trim(const struct memory *memory)
{
    size_t resident_bytes;
    if (uv_resident_set_memory(&resident_bytes) != 0 ||
        resident_bytes > memory->limit_bytes / 100 * TRIM_PERCENT)
        malloc_trim(0);
}
