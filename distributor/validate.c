#include "distributor/validate.h"

#include "common/base/clock.h"

#include <time.h>

struct time_text {
    char text[32];
};

static struct time_text format_time(int64_t time_ns)
{
    struct time_text out = {0};
    time_t seconds = time_ns / NS_PER_SECOND;
    struct tm parts;
    if (gmtime_r(&seconds, &parts))
        (void)strftime(out.text, sizeof out.text, "%Y-%m-%dT%H:%M:%SZ", &parts);
    return out;
}

// `distance_ns` is from now, and `sign` says which way.
static bool check_window_end(int64_t time_ns, int64_t now_ns, int64_t sign, int64_t distance_ns,
                             const char *flag, struct refusal *refusal)
{
    if (!distance_ns || sign * (time_ns - now_ns) < distance_ns)
        return true;
    return refusal_set(refusal, DISCARD_OUTSIDE_WINDOW,
                       "its time, %s, is outside the ingestion window, which by %s %s at %s",
                       format_time(time_ns).text, flag, sign < 0 ? "starts" : "ends",
                       format_time(now_ns + sign * distance_ns).text);
}

static bool check_window(int64_t time_ns, int64_t now_ns, const struct limits *limits,
                         struct refusal *refusal)
{
    return check_window_end(time_ns, now_ns, -1, limits->reject_older_than_ns,
                            "-validation.reject-older-than", refusal) &&
           check_window_end(time_ns, now_ns, -1, limits_longest_retention_ns(limits),
                            "-retention-period", refusal) &&
           check_window_end(time_ns, now_ns, 1, limits->reject_newer_than_ns,
                            "-validation.reject-newer-than", refusal);
}

static bool check_samples(const struct profile *profile, const struct limits *limits,
                          struct refusal *refusal)
{
    size_t max_samples = limit_or_none(limits->max_profile_stacktrace_samples);
    if (profile->samples.count > max_samples)
        return refusal_set(
            refusal, DISCARD_SAMPLES,
            "it has %zu samples, and -validation.max-profile-stacktrace-samples allows %zu",
            profile->samples.count, max_samples);
    size_t max_labels = limit_or_none(limits->max_profile_stacktrace_sample_labels);
    for (size_t i = 0; i < profile->samples.count; i++) {
        size_t count = profile->samples.items[i].label_count;
        if (count > max_labels)
            return refusal_set(refusal, DISCARD_SAMPLE_LABELS,
                               "a sample has %zu labels, and "
                               "-validation.max-profile-stacktrace-sample-labels allows %zu",
                               count, max_labels);
    }
    return true;
}

// A profile spells a location's inlined calls once, but a query does for each stack that has them.
static bool check_inlining(const struct profile *profile, const struct limits *limits,
                           struct refusal *refusal)
{
    const struct location *locations = profile->symbols.locations.items;
    size_t max_count = limit_or_none(limits->max_profile_size_bytes) / PROFILE_FRAME_BYTES;
    size_t most_lines = 1;
    for (size_t i = 0; i < profile->symbols.locations.count; i++)
        most_lines = MAX(most_lines, locations[i].line_count);
    size_t frame_count = 0;
    for (size_t i = 0; i < profile->stack_count; i++)
        frame_count += profile->stacks[i].depth;
    // Hardly any profile needs a look at its frames.
    if (most_lines == 1 || frame_count <= max_count / (most_lines - 1))
        return true;
    size_t count = 0;
    for (size_t i = 0; i < profile->stack_count; i++) {
        for (size_t j = 0; j < profile->stacks[i].depth; j++)
            count += location_frame_count(&locations[profile->stacks[i].locations[j]]) - 1;
    }
    return count <= max_count || refusal_set(refusal, DISCARD_PROFILE_SIZE,
                                             "its stacks have %zu inlined calls, and "
                                             "-validation.max-profile-size-bytes allows %zu",
                                             count, max_count);
}

// Both become labels of every series.
static bool check_type_size(struct value_type type, const struct limits *limits,
                            struct refusal *refusal)
{
    size_t size = MAX(type.type.size, type.unit.size);
    size_t max_size = limit_or_none(limits->max_label_value_length);
    return size <= max_size || refusal_set(refusal, DISCARD_LABEL_VALUE_LENGTH,
                                           "the name or unit of the type '%.*s' has %zu bytes, and "
                                           "-validation.max-length-label-value allows %zu",
                                           BYTES_ARG(type.type), size, max_size);
}

static bool check_types(const struct profile *profile, const struct limits *limits,
                        struct refusal *refusal)
{
    if (profile->type_count > SERIES_MAX_TYPES)
        return refusal_set(refusal, DISCARD_MALFORMED_PROFILE,
                           "it has %zu sample types, and the most is %d", profile->type_count,
                           SERIES_MAX_TYPES);
    for (size_t i = 0; i < profile->type_count; i++) {
        if (!check_type_size(profile->types[i], limits, refusal))
            return false;
        if (bytes_find(profile->types[i].type, BYTES("-"), NULL))
            return refusal_set(refusal, DISCARD_MALFORMED_PROFILE,
                               "the name of the sample type '%.*s' holds a '-'",
                               BYTES_ARG(profile->types[i].type));
    }
    return check_type_size(profile->period, limits, refusal);
}

bool validate_profile(const struct profile *profile, int64_t time_ns, int64_t now_ns,
                      const struct limits *limits, struct refusal *refusal)
{
    return check_window(time_ns, now_ns, limits, refusal) &&
           check_samples(profile, limits, refusal) && check_types(profile, limits, refusal) &&
           check_inlining(profile, limits, refusal);
}
