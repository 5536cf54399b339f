// agent/scrape/groups.h: lists of `targets` and `labels`, as `static_configs` and files hold them.
#pragma once
#include "agent/scrape/job.h"
#include "common/document/document.h"

// Appends a candidate for each target. They borrow from `node`, and from `file`, which may be NULL.
MUST_USE bool groups_parse(const struct node *node, const char *file, struct arena *arena,
                           candidate_list *out, struct error *err);
