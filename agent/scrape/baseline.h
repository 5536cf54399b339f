// agent/scrape/baseline.h: turns values that count from a process's start into what was added since
// the scrape before.
//
// At the first scrape nothing was added, since its values may have been counted by a scraper before
// us. After a restart of the target, all of them were.
#pragma once
#include "agent/scrape/kind.h"
#include "agent/scrape/outline.h"

// A zeroed one has seen no scrape.
struct baseline {
    bool is_set;
    uint64_t incarnation;
    const struct tally *tallies; // By key.
    size_t count;
    struct arena arena;
};

// Subtracts from the counters of `outline`, and makes the next baseline of their old values. It
// is the caller's, and is charged to `budget`. After a failure nothing has changed.
MUST_USE bool baseline_subtract(const struct baseline *baseline, const struct kind *kind,
                                struct outline *outline, struct budget *budget,
                                struct baseline *out, struct error *err);

// It can be used again.
void baseline_release(struct baseline *baseline);
