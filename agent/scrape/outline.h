// agent/scrape/outline.h: as much of a pprof as it takes to compare it with another from the same
// process, and to write it again with other values. The rest stays encoded.
#pragma once
#include "common/base/writer.h"

struct outline {
    struct bytes message;
    int64_t time_ns;
    // Where the kernel put its vDSO, which differs from one start of a program to the next. 0 if
    // the profile does not say.
    uint64_t incarnation;
    VECTOR(struct bytes) types; // The names of the sample types.
    VECTOR(struct bytes) samples;
    int64_t *values; // Sample by sample. The caller may change them.
    uint64_t *keys;  // Of each sample's frames and labels, by content. Good within this process.
};

// Reads an unpacked message, from which `*out` borrows. Bad input is CODE_INVALID_ARGUMENT.
MUST_USE bool outline_read(struct bytes message, struct arena *arena, struct outline *out,
                           struct error *err);

// Writes the profile with the outline's time and values, and without samples that are all zeros.
// `*out` is empty if none is left.
MUST_USE bool outline_write(const struct outline *outline, struct arena *arena, struct bytes *out,
                            struct error *err);
