// cmd/config/storage_lists.h: the compactor's block ranges, and retention rules.
// Results live in `arena`, and borrow nothing from `node`.
#pragma once
#include "cmd/config/config.h"
#include "common/document/document.h"

// `node` is a list of durations, or a scalar that has them with commas between.
MUST_USE bool block_ranges_parse(const struct node *node, struct arena *arena,
                                 struct durations *out, struct error *err);

// `node` is a list of rules, or a scalar whose text is one, as a flag gives it.
MUST_USE bool retention_rules_parse(const struct node *node, struct arena *arena,
                                    struct retention_rules *out, struct error *err);
