// cmd/config/rules.h: relabel rules, written in YAML as for Prometheus.
#pragma once
#include "common/document/document.h"
#include "common/relabel/relabel.h"

// `node` is a list of rules, or a scalar whose text is one, as a flag gives it. `*out` lives in
// `arena`, and borrows nothing from `node`.
MUST_USE bool rules_parse(const struct node *node, struct arena *arena, struct relabel_rules *out,
                          struct error *err);
