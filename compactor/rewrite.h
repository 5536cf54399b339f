// compactor/rewrite.h: which blocks to rewrite alone, for the records that they have to be rid of.
#pragma once
#include "compactor/jobs.h"
#include "compactor/pass.h"

// Adds a job for a block that no merge takes, if a deletion or a shorter retention has reached it.
// The longest retention needs none, since it takes whole blocks. The job borrows `block`.
MUST_USE bool rewrite_plan(const struct pass *pass, const struct block_meta *block,
                           struct arena *arena, job_list *jobs, struct error *err);
