// agent/symbols/profile.h: builds a pprof from stacks of native frames.
// The first failure fills the error given at the start and turns later calls into no-ops, so only
// native_profile_finish needs checking. One thread at a time may use a profile.
#pragma once
#include "common/base/string_set.h"
#include "common/base/writer.h"

// Any text may be empty, and need not be UTF-8. A frame with no name keeps its file and offset, so
// that it can be looked up later; one with no file either is called "[unknown]".
struct native_frame {
    struct bytes name;
    struct bytes file;
    struct bytes build_id;
    uint64_t offset;
};

struct native_type {
    const char *name; // "cpu"
    const char *unit; // "nanoseconds"
};

// All that it points to must outlive the profile.
struct native_profile_header {
    const struct native_type *types;
    size_t type_count;
    struct native_type period_type; // May be zeroed.
    int64_t period;
    int64_t start_ns;
    int64_t duration_ns;      // May be changed until the profile is finished.
    const char *default_type; // The one that a viewer starts with. May be NULL.
};

struct native_profile {
    struct native_profile_header header;
    struct writer out;
    struct writer message;
    struct string_set strings;
    struct string_set mappings; // These three hold arrays of numbers.
    struct string_set locations;
    struct string_set stacks;
    VECTOR(int64_t) values; // `type_count` for each stack.
};

struct native_profile native_profile_init(struct native_profile_header header, struct arena *arena,
                                          struct error *err);

// Returns the frame's ID, which is the same for all frames of one function. Copies what it needs.
uint32_t native_profile_frame(struct native_profile *profile, struct native_frame frame);

// Adds one value of each type to the stack of these frames, the leaf first.
void native_profile_add(struct native_profile *profile, const uint32_t *frames, size_t depth,
                        const int64_t *values);

// Call once. `*out` is not compressed, and lives in the arena.
MUST_USE bool native_profile_finish(struct native_profile *profile, struct bytes *out);
