// agent/ebpf/unwind.h: boils a file's unwinding information down to rows that the kernel program
// can search. It knows x86-64 alone. Code that it cannot describe gets RULE_FRAME_POINTER.
#pragma once
#include "agent/ebpf/kernel/shared.h"
#include "agent/symbols/elf.h"

// In order of address. Unless there are none, the first is for address 0.
struct unwind_rows {
    VECTOR(struct unwind_row) list;
};

// From .eh_frame and Go's line table. Bad input is CODE_INVALID_ARGUMENT.
MUST_USE bool unwind_rows_read(const struct elf_file *file, struct arena *arena,
                               struct unwind_rows *out, struct error *err);

// Lets `row` hold from `address` on. Ignores an address that is below the last, or past 4 GiB.
MUST_USE bool unwind_rows_add(struct unwind_rows *rows, uint64_t address, struct unwind_row row,
                              struct arena *arena, struct error *err);
