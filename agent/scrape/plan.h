// agent/scrape/plan.h: from a job's candidates to the URLs to scrape.
#pragma once
#include "agent/scrape/job.h"

// One kind of profile of one target.
struct plan {
    const struct kind *kind;
    const char *address; // Replicas share targets by it.
    const char *url;
    int64_t seconds;      // How long the URL asks the target to record for, or 0.
    struct labels labels; // Those of its profiles, but for the name.
    const char *fault;    // If not NULL, why it cannot be scraped.
};

typedef VECTOR(struct plan) plan_list;

// Orders by URL and kind, which together are an endpoint's identity.
int plan_compare_identity(const struct plan *a, const struct plan *b);

// Relabels the candidates. `*out` is in that order, has each endpoint once, and lives in `arena`
// alone.
MUST_USE bool plans_make(const struct job *job, candidate_list candidates, struct arena *arena,
                         plan_list *out, struct error *err);
