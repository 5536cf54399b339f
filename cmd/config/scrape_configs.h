// cmd/config/scrape_configs.h: the jobs of pull mode, written in YAML as for Prometheus.
#pragma once
#include "agent/scrape/job.h"
#include "common/document/document.h"

// `node` is a list of jobs, or a scalar whose text is one. `*out` lives in `arena`, and borrows
// from `node`.
MUST_USE bool scrape_configs_parse(const struct node *node, struct arena *arena, struct jobs *out,
                                   struct error *err);
