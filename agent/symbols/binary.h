// agent/symbols/binary.h: programs and libraries, each opened once for all the processes that map
// it, and the names of their functions. One thread at a time may use a set and its binaries.
#pragma once
#include "agent/symbols/elf.h"

struct binary;

// Set `budget` and zero the rest. It holds nothing once every binary has been given back.
struct binaries {
    struct budget *budget;
    struct binary *first;
};

// Finds or makes the binary of `image`, which it takes over. The separate debug file of a new one
// is sought by build ID and by debug link, beside `path` under the folder `root`; -1 seeks none.
MUST_USE bool binary_open(struct binaries *set, struct image image, int root, const char *path,
                          struct binary **out, struct error *err);

// Both accept NULL.
struct binary *binary_ref(struct binary *binary);
void binary_unref(struct binary *binary);

const struct elf_file *binary_file(const struct binary *binary);

// Lives as long as the binary, and is charged for it.
struct arena *binary_arena(struct binary *binary);

// A place for what the set's user has worked out about the binary. It starts as NULL.
void **binary_attachment(struct binary *binary);

// The demangled name of the function at one of the file's addresses. It lives as long as the
// binary, and is empty if there is none. Tables are read at the first call; a fault in them is
// logged.
struct bytes binary_name(struct binary *binary, uint64_t address);
