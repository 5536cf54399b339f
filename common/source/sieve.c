#include "common/source/sieve.h"

#define LEFT_CALL_SITE UINT32_MAX

// Carries `*matched` on through the frames of one location.
static bool follow(const struct symbols *symbols, const struct location *location,
                   struct names call_site, struct arena *arena, uint32_t *matched,
                   struct error *err)
{
    for (uint32_t frame = 0; *matched < call_site.count && frame < location_frame_count(location);
         frame++) {
        struct bytes name;
        if (!symbols_frame_name(symbols, location, frame, arena, &name, err))
            return false;
        *matched = bytes_equal(name, call_site.items[*matched]) ? *matched + 1 : LEFT_CALL_SITE;
    }
    return true;
}

bool sieve_init(struct sieve *sieve, const struct sample_filter *filter,
                struct partition *partition, struct error *err)
{
    *sieve = (struct sieve){.filter = filter,
                            .needs_spans = filter->span_ids.count || filter->trace_ids.count};
    if (!filter->call_site.count)
        return true;
    struct dictionary dictionary;
    if (!partition->ops->dictionary(partition, &dictionary, err))
        return false;
    uint32_t *matched = ARENA_ZEROED(partition->arena, uint32_t, dictionary.node_count, err);
    if (!matched)
        return false;
    struct pace pace = {.deadline = partition->deadline};
    for (size_t i = 1; i < dictionary.node_count; i++) {
        struct node node = dictionary.nodes[i];
        matched[i] = matched[node.parent];
        if (matched[i] >= filter->call_site.count)
            continue;
        const struct location *location = &dictionary.symbols.locations.items[node.frame];
        if (!follow(&dictionary.symbols, location, filter->call_site, partition->arena, &matched[i],
                    err) ||
            !pace_check(&pace, location->line_count, err))
            return false;
    }
    sieve->matched_names = matched;
    return true;
}

// An ID of zeros stands for none, so it never matches.
static bool admits(struct id_list list, const uint8_t *id, size_t size)
{
    static const uint8_t none[sizeof(struct span)];
    return !list.count || (memcmp(id, none, size) != 0 && id_list_admits(list, id, size));
}

bool sieve_keeps(const struct sieve *sieve, const struct samples *samples, size_t sample)
{
    const struct sample_filter *filter = sieve->filter;
    if (!sieve_keeps_stack(sieve, samples->stacks[sample]))
        return false;
    if (!sieve->needs_spans)
        return true;
    if (!samples->spans)
        return false;
    const struct span *span = &samples->spans[sample];
    return admits(filter->span_ids, span->span_id, sizeof span->span_id) &&
           admits(filter->trace_ids, span->trace_id, sizeof span->trace_id);
}
