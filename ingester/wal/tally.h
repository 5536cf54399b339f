// ingester/wal/tally.h: how many entries each generation of the log has at least.
//
//     <directory>/head-<generation>.tally:  u64 count │ u64 its complement
//
// RocksDB cannot tell a file that has lost its end, or whose lengths are damaged, from one that a
// crash cut short, and silently opens what is left. A tally is written after the sync that it
// counts, and is not synced itself: a power cut can only leave it low, and so never raises an
// alarm. One that is missing or damaged counts as 0. One thread at a time may change them.
#pragma once
#include "common/base/vector.h"

typedef VECTOR(uint64_t) generation_list;

// Keeps open the tally that was last added to.
struct tally_writer {
    uint64_t generation; // 0 if none is open.
    int file;
    uint64_t count;
};

// A failure only leaves the tally low.
void tally_add(struct tally_writer *writer, const char *directory, uint64_t generation,
               uint64_t count);

// Call before a tally is removed, or the directory is.
void tally_close(struct tally_writer *writer);

// Fails with CODE_DATA_LOSS if `count` is below the tally.
MUST_USE bool tally_check(const char *directory, uint64_t generation, uint64_t count,
                          struct error *err);

// The generations that have a tally.
MUST_USE bool tally_list(const char *directory, struct arena *arena, generation_list *out,
                         struct error *err);

// Durably. Call it before the generation is dropped.
MUST_USE bool tally_remove(const char *directory, uint64_t generation, struct error *err);
