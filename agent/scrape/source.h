// agent/scrape/source.h: somewhere that targets are discovered. Only the scraper's thread calls.
//
// A source that fails keeps the targets that it had, and says why in `fault`.
#pragma once
#include "agent/scrape/fetcher.h"

struct source {
    // Called about once a second. It starts what is due, and does not wait for a server.
    void (*poll)(struct source *source, int64_t steady_ns);
    // Appends the candidates, which last until the next poll or fetcher_wait.
    bool (*list)(struct source *source, struct arena *arena, candidate_list *out,
                 struct error *err);
    const char *name;
    bool has_changed;   // The caller clears it.
    struct error fault; // CODE_OK if all is well.
};

// A source lives in `arena`, borrows its other arguments, and charges its targets to that budget.

// The files that match a glob pattern.
MUST_USE bool files_create(const char *pattern, struct arena *arena, struct source **out,
                           struct error *err);

typedef VECTOR(struct source *) source_list;

// Appends a source of pods for each namespace of `config`, or one for all.
MUST_USE bool kubernetes_create(const struct kubernetes_config *config, struct fetcher *fetcher,
                                struct arena *arena, source_list *out, struct error *err);
