// ingester/cut.h: writes a head as blocks: one for each tenant and day that it touches.
#pragma once
#include "common/block/name.h"
#include "ingester/uploaded.h"

struct cut_block {
    const char *tenant; // Borrowed from the head.
    struct block_meta meta;
};

struct cut {
    VECTOR(struct cut_block) blocks;
    VECTOR(const char *) relieved_tenants; // Some of their records were left out.
    size_t skipped_count;                  // How many those were.
};

struct cut_options {
    struct bucket *into;
    struct clock *clock;
    struct deadline deadline;
    const struct uploaded_search *search; // If not NULL, what it finds is left out.
};

// Nothing may be appended to the head any more. After a failure, `out->blocks` are those that may
// have been written.
MUST_USE bool cut_head(struct head *head, struct cut_options options, struct arena *arena,
                       struct cut *out, struct error *err);
