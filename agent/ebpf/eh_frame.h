// agent/ebpf/eh_frame.h: runs the call frame programs of x86-64's .eh_frame.
#pragma once
#include "agent/ebpf/unwind.h"

// `address` is the section's. A function is followed as far as it is understood, so this fails only
// for want of memory, or as unwind_rows_add does.
MUST_USE bool eh_frame_parse(struct bytes section, uint64_t address, struct arena *arena,
                             struct unwind_rows *out, struct error *err);
