// agent/symbols/listing.h: functions that are listed as text, one to a line.
#pragma once
#include "agent/symbols/ranges.h"

enum listing_format {
    LISTING_KALLSYMS, // "address type name", and perhaps a tab and "[module]".
    LISTING_PERF_MAP, // "address size name". Where code has been replaced, the later line wins.
};

// A zeroed one is empty.
struct listing {
    struct code_ranges ranges;
    VECTOR(uint8_t) names;
};

// Skips lines that it does not understand, so it fails only for want of memory.
MUST_USE bool listing_parse(struct bytes text, enum listing_format format, struct arena *arena,
                            struct listing *out, struct error *err);

// Empty if no function covers `address`.
struct bytes listing_find(const struct listing *listing, uint64_t address);

// Takes a hex number, with or without "0x", and the `separator` after it.
MUST_USE bool take_hex(struct bytes *rest, uint8_t separator, uint64_t *out);
