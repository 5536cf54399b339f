// common/formats/profile.h: a profile as every decoder gives it, whatever the format.
//
//   sample ──► stack ──► locations in `symbols`
//      ├──► labels ──► strings in `symbols`
//      └──► one value for each type
//
// Every reference has been checked, and all text is UTF-8 with no NUL in it. Nothing else is:
// values may be negative or zero, and samples, stacks and symbols may repeat or go unused.
//
// Decoders allocate in the arena that they are given and may borrow from their input. Bad input is
// CODE_INVALID_ARGUMENT.
#pragma once
#include "common/model/series.h"
#include "common/symbols/symbols.h"

// The one frame of a sample that came with none, so that a flame graph's total is the timeline's.
#define FRAME_UNKNOWN "unknown"

// The least that a frame takes in folded text, so that a limit means the same for every format.
#define PROFILE_FRAME_BYTES 2

struct profile_stack {
    const uint32_t *locations; // Leaf first.
    uint32_t depth;            // At least 1.
};

struct sample_label {
    uint32_t name;
    uint32_t value;
};

struct sample {
    const struct sample_label *labels; // In any order. Samples may share them.
    uint32_t label_count;
    uint32_t stack;
};

// Copying one makes a read-only view.
struct profile {
    int64_t time_ns; // 0 or less if it has none.
    const struct value_type *types;
    size_t type_count;        // At least 1.
    struct value_type period; // Either part may be empty.
    VECTOR(struct sample) samples;
    VECTOR(int64_t) values; // Sample by sample.
    struct symbols symbols;
    const struct profile_stack *stacks;
    size_t stack_count;
};

// Appends a sample, with one of `values` for each of the profile's types.
MUST_USE bool profile_add_sample(struct profile *profile, struct arena *arena, struct sample sample,
                                 const int64_t *values, struct error *err);

// Makes `*text` fit for a profile: refuses it if it is not UTF-8, and replaces each NUL by U+FFFD,
// in a copy.
MUST_USE bool profile_clean_text(struct bytes *text, struct arena *arena, struct error *err);
