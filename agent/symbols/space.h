// agent/symbols/space.h: the code in one process's address space, and what to call each address.
// Files are opened as the process sees them, so it may be in a container; and they stay open, so
// addresses can be named after it has gone. One thread at a time may use a space and its
// `binaries`.
//
//     struct binaries binaries = {.budget = budget};
//     struct space space;
//     space_open(&space, &binaries, 0, err) && space_refresh(&space, NULL, err)
//     ... struct native_frame frame = space_frame(&space, address) ...
//     space_release(&space);
#pragma once
#include "agent/symbols/binary.h"
#include "agent/symbols/listing.h"
#include "agent/symbols/profile.h"

// A part of a file that is mapped as code.
struct code_mapping {
    uint64_t start;
    uint64_t end;
    uint64_t offset;
    uint64_t inode;
    const char *path;
    struct binary *binary; // NULL if it cannot be read.
    uint64_t bias;         // An address in the process, less this, is one of the binary's.
};

struct code_mappings {
    VECTOR(struct code_mapping) list; // In order of address.
};

struct space {
    struct binaries *binaries;
    int folder; // The process's in /proc, which no later process with its ID takes over; or -1.
    struct arena arena;
    struct code_mappings mappings;
    struct image perf_map;
    struct arena jit_arena;
    struct listing jit;
    uint64_t jit_stamp; // Of the version of the map that `jit` holds.
};

// A `pid` of 0 is this process, which needs no privilege. After a failure the space is empty, and
// can be used and released all the same.
MUST_USE bool space_open(struct space *space, struct binaries *binaries, int pid,
                         struct error *err);
void space_release(struct space *space);

// Reads what is mapped now. `changed` may be NULL. After a failure the space stays as it was:
// CODE_NOT_FOUND says that the process has ended, or is a thread of the kernel.
MUST_USE bool space_refresh(struct space *space, bool *changed, struct error *err);

// Opens the perf-PID.map of a JIT compiler, if there is one by now, and returns whether it is open.
bool space_open_jit(struct space *space);

// Does that, and reads the map if it has changed or been replaced.
MUST_USE bool space_refresh_jit(struct space *space, struct error *err);

// Give a return address less 1, which lies in the call. The texts live until the next refresh.
struct native_frame space_frame(const struct space *space, uint64_t address);

// Parses the text of /proc/PID/maps, and leaves `binary` and `bias` zero.
MUST_USE bool code_mappings_parse(struct bytes text, struct arena *arena, struct code_mappings *out,
                                  struct error *err);
