#include "common/limits/limits.h"

#include "common/base/clock.h"

int64_t limits_longest_retention_ns(const struct limits *limits)
{
    int64_t longest_ns = limits->retention_period_ns;
    for (size_t i = 0; longest_ns && i < limits->retention_rules.count; i++) {
        int64_t period_ns = limits->retention_rules.items[i].period_ns;
        longest_ns = period_ns ? MAX(longest_ns, period_ns) : 0;
    }
    return longest_ns;
}

struct limits limits_default(void)
{
    return (struct limits){
        // Twice the largest profile, so that setting a rate alone refuses none for its size.
        .ingestion_burst_size_bytes = 128 * MIB,
        .ingestion_body_limit_bytes = 256 * MIB,
        .max_profile_size_bytes = 64 * MIB,
        .max_profile_stacktrace_samples = 1000000,
        .max_profile_stacktrace_sample_labels = 100,
        .max_profile_stacktrace_depth = 1000,
        .max_profile_symbol_value_length = 65535,
        // Room for the labels of a Kubernetes pod and all those of a sample.
        .max_label_names_per_series = 256,
        .max_label_name_length = 1024,
        .max_label_value_length = 2048,
        .disable_label_sanitization = true,
        .reject_newer_than_ns = 10 * NS_PER_MINUTE,
        .max_flamegraph_nodes_default = 8192,
        .max_flamegraph_nodes_max = 1 << 20,
        .retention_period_ns = 31 * NS_PER_DAY,
    };
}
