// compactor/pass.h: what one pass of the compactor knows of one tenant.
#pragma once
#include "common/block/reader.h"
#include "common/removal/deletion.h"
#include "compactor/compactor.h"

struct pass {
    const struct compactor_options *options;
    struct block_shelf shelf;
    struct budget *budget;
    struct deadline deadline;
    int64_t now_ns;            // When it began, as far as the compactor trusts the clock.
    int64_t trusted_offset_ns; // That time less the steady one.

    struct scope scope; // All of the tenant's records, and its removals.
    struct deletions deletions;

    // Is called after each merge, and lets a cleanup in that has waited too long.
    void (*give_way)(struct compactor *compactor);
    struct compactor *compactor;
};

// Counts in a family whose two labels say what was done and whether it succeeded.
void pass_count(const struct pass *pass, const struct metric_family *family, const char *what,
                bool ok);

// Counts an attempt at a step, logs it if it failed, and returns whether it succeeded.
bool pass_note(const struct pass *pass, const char *step, bool ok, const struct error *err);

// Whether a part of the tenant's work falls to this compactor: a day to merge, by its number.
bool pass_owns(const struct pass *pass, uint32_t part);

// The time of a merge that ends now: by the clock, but at most a day past the trusted time.
int64_t pass_stamp_ns(const struct pass *pass);

// Merges and rewrites blocks until there is nothing to do. A job that fails is logged, and does not
// hold up the others; the result is then false.
bool pass_compact(const struct pass *pass);

// Deletes what has expired or been replaced. It fails as pass_compact does.
bool pass_clean(const struct pass *pass);
