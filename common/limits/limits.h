// common/limits/limits.h: what one tenant may write and ask. Unless noted, 0 lifts a limit.
#pragma once
#include "common/relabel/relabel.h"
#include "common/selector/selector.h"

// Where the built-in relabel rules run, beside the tenant's own.
enum default_rules_position {
    DEFAULT_RULES_FIRST,
    DEFAULT_RULES_LAST,
    DEFAULT_RULES_DISABLED,
};

struct retention_rule {
    struct selector selector;
    int64_t period_ns; // 0 keeps for ever.
};

struct retention_rules {
    const struct retention_rule *items;
    size_t count;
};

struct limits {
    // Writing.
    int64_t ingestion_rate_bytes;       // A second.
    int64_t ingestion_burst_size_bytes; // Counts only while there is a rate.
    int64_t ingestion_body_limit_bytes;
    int64_t max_profile_size_bytes; // Unpacked.
    int64_t max_profile_stacktrace_samples;
    int64_t max_profile_stacktrace_sample_labels;
    int64_t max_profile_stacktrace_depth;    // A deeper stack is cut, not refused.
    int64_t max_profile_symbol_value_length; // A longer string is cut, not refused.
    int64_t max_label_names_per_series;
    int64_t max_label_name_length;
    int64_t max_label_value_length;
    int64_t max_sessions_per_series; // 0 drops the session label.
    bool disable_label_sanitization;
    int64_t reject_older_than_ns;
    int64_t reject_newer_than_ns;
    struct relabel_rules ingestion_relabeling_rules; // The tenant's own, without the built-in ones.
    enum default_rules_position ingestion_relabeling_default_rules_position;
    struct relabel_rules sample_type_relabeling_rules; // Only keep and drop.

    // Reading.
    int64_t max_query_lookback_ns;
    int64_t max_query_length_ns;
    int64_t max_flamegraph_nodes_default;
    int64_t max_flamegraph_nodes_max;
    bool max_flamegraph_nodes_on_select_merge_profile;

    // An older profile is not returned, unless the first rule that matches it says otherwise.
    int64_t retention_period_ns;
    struct retention_rules retention_rules;
};

// The age past which no profile is kept, whatever its labels; 0 if there is none.
int64_t limits_longest_retention_ns(const struct limits *limits);

// kiln's defaults.
struct limits limits_default(void);

// The most that a field of `struct limits` allows, where 0 lifts it.
static inline size_t limit_or_none(int64_t limit)
{
    return limit > 0 ? (size_t)limit : SIZE_MAX;
}

struct tenant_limits {
    const char *tenant;
    struct limits limits;
};

// Every tenant's limits. Any thread may call.
struct overrides;

// Copies `defaults`, which serve every tenant that has no limits of its own. Their rules are
// borrowed until overrides_destroy.
MUST_USE bool overrides_create(const struct limits *defaults, struct overrides **out,
                               struct error *err);
void overrides_destroy(struct overrides *overrides);

// `*out` stays valid and unchanged until `arena` is released.
MUST_USE bool overrides_get(struct overrides *overrides, const char *tenant, struct arena *arena,
                            const struct limits **out, struct error *err);

// The tenants that have limits of their own, in order, and valid for as long.
MUST_USE bool overrides_list(struct overrides *overrides, struct arena *arena,
                             const struct tenant_limits **out, size_t *count, struct error *err);

// Puts `tenants` in force, in place of all those given before. They are distinct, and live in
// `arena`, which a successful call takes over and leaves empty.
MUST_USE bool overrides_replace(struct overrides *overrides, struct tenant_limits *tenants,
                                size_t count, struct arena *arena, struct error *err);
