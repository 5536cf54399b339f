#include "cmd/config/storage_lists.h"

#include "cmd/config/quantity.h"
#include "cmd/config/record.h"
#include "common/base/clock.h"

typedef VECTOR(int64_t) range_list;

static bool add_range(range_list *ranges, struct bytes text, struct arena *arena, struct error *err)
{
    const char *word = arena_string(arena, bytes_trim(text), err);
    int64_t range_ns;
    if (!word || !quantity_parse(QUANTITY_DURATION, word, &range_ns, err))
        return false;
    if (range_ns <= 0 || range_ns > NS_PER_DAY)
        return error_set(err, CODE_INVALID_ARGUMENT, "'%s' must be above 0 and at most 24h", word);
    int64_t before_ns = ranges->count ? ranges->items[ranges->count - 1] : 0;
    if (before_ns && (range_ns <= before_ns || range_ns % before_ns))
        return error_set(err, CODE_INVALID_ARGUMENT,
                         "'%s' must be a larger multiple of the range before it", word);
    return VECTOR_PUSH(arena, ranges, range_ns, err);
}

bool block_ranges_parse(const struct node *node, struct arena *arena, struct durations *out,
                        struct error *err)
{
    range_list ranges = {0};
    if (node->kind != NODE_SCALAR && !node_expect(node, NODE_SEQUENCE, err))
        return false;
    for (struct bytes rest = bytes_of(node->text); rest.size;) {
        if (!add_range(&ranges, bytes_take_until(&rest, ','), arena, err))
            return false;
    }
    for (size_t i = 0; i < node->entries.count; i++) {
        if (!add_range(&ranges, bytes_of(node->entries.items[i].value->text), arena, err))
            return false;
    }
    *out = (struct durations){ranges.items, ranges.count};
    return ranges.count ||
           error_set(err, CODE_INVALID_ARGUMENT, "there must be at least one range");
}

static bool parse_rule(const struct node *node, struct arena *arena, void *field, struct error *err)
{
    struct retention_rule *out = field;
    const char *selector = "";
    const char *period = "";
    if (!node_expect(node, NODE_MAPPING, err))
        return false;
    for (size_t i = 0; i < node->entries.count; i++) {
        struct node_entry entry = node->entries.items[i];
        bool is_selector = strcmp(entry.key, "selector") == 0;
        if (!is_selector && strcmp(entry.key, "period") != 0)
            return error_set(err, CODE_INVALID_ARGUMENT, "%s: unknown key", entry.key);
        *(is_selector ? &selector : &period) = entry.value->text;
    }
    // Unquoted, YAML reads a selector's braces as a mapping, which has no text.
    if (!bytes_trim(bytes_of(selector)).size || !*period)
        return error_set(err, CODE_INVALID_ARGUMENT,
                         "it needs a period, and a selector in quotes such as '{env=\"dev\"}'");
    struct bytes text;
    *out = (struct retention_rule){0};
    return arena_copy(arena, bytes_of(selector), &text, err) &&
           selector_parse(&out->selector, text, arena, err) &&
           quantity_parse(QUANTITY_DURATION, period, &out->period_ns, err);
}

bool retention_rules_parse(const struct node *node, struct arena *arena,
                           struct retention_rules *out, struct error *err)
{
    out->items = record_read_rules(parse_rule, sizeof *out->items, node, arena, &out->count, err);
    return out->items != NULL;
}
