#include "cmd/config/show.h"

#include "cmd/config/manual.h"
#include "common/json/json.h"

#include <inttypes.h>

#define MASK "********"
#define LIMITS "limits."

struct line {
    struct bytes key;
    struct bytes value; // JSON, which is YAML too.
};

typedef VECTOR(struct line) lines;

// A login may hold any character, so all up to the last '@' goes. So does a query.
static void write_text(struct bytes text, struct writer *out)
{
    struct writer masked = writer_init(out->arena, out->err);
    size_t start = 0;
    bool is_url = bytes_find(text, BYTES("://"), &start);
    start += is_url ? strlen("://") : 0;
    const uint8_t *at = text.size ? memrchr(text.data, '@', text.size) : NULL;
    size_t end = at ? (size_t)(at - text.data) : 0;
    // An address may lack its scheme, as in "user:password@host".
    if (end > start && (is_url || bytes_find(bytes_slice(text, 0, end), BYTES(":"), NULL))) {
        writer_bytes(&masked, bytes_slice(text, 0, start));
        writer_bytes(&masked, BYTES(MASK));
        text = bytes_slice(text, end, text.size);
    }
    if (is_url) {
        writer_bytes(&masked, bytes_take_until(&text, '?'));
        text = text.size ? BYTES("?" MASK) : text;
    }
    writer_bytes(&masked, text);
    out->failed |= !writer_finish(&masked, &text);
    json_write_string(out, text);
}

static void write_member(const char *name, const char *value, struct writer *out)
{
    writer_printf(out, "\"%s\": ", name);
    json_write_string(out, bytes_of(value));
    writer_bytes(out, BYTES(", "));
}

static void write_relabel_rules(const struct relabel_rules *rules, struct writer *out)
{
    writer_u8(out, '[');
    for (size_t i = 0; i < rules->count; i++) {
        const struct relabel_config *rule = &rules->items[i].config;
        writer_printf(out, "%s{", i ? ", " : "");
        write_member("action", rule->action, out);
        writer_printf(out, "\"source_labels\": [");
        for (size_t j = 0; j < rule->source_label_count; j++) {
            writer_printf(out, "%s", j ? ", " : "");
            json_write_string(out, bytes_of(rule->source_labels[j]));
        }
        writer_printf(out, "], ");
        write_member("separator", rule->separator, out);
        write_member("regex", rule->regex, out);
        write_member("target_label", rule->target_label, out);
        write_member("replacement", rule->replacement, out);
        writer_printf(out, "\"modulus\": %" PRIu64 "}", rule->modulus);
    }
    writer_u8(out, ']');
}

static void write_retention_rules(const struct retention_rules *rules, struct writer *out)
{
    writer_u8(out, '[');
    for (size_t i = 0; i < rules->count; i++) {
        const char *selector =
            selector_write(&rules->items[i].selector, NULL, 0, out->arena, out->err);
        out->failed |= !selector;
        writer_printf(out, "%s{", i ? ", " : "");
        write_member("selector", selector, out);
        writer_printf(out, "\"period\": \"");
        quantity_format(QUANTITY_DURATION, rules->items[i].period_ns, out);
        writer_printf(out, "\"}");
    }
    writer_u8(out, ']');
}

// Empty for a kind of setting that is not shown. A new kind is not, for it may hold secrets.
static struct bytes value_of(const struct setting *setting, const struct values *values,
                             struct writer *page)
{
    const void *field = (const char *)values + setting->offset;
    struct bytes text = manual_value(setting, values, page);
    struct writer out = writer_init(page->arena, page->err);
    switch (setting->type) {
    case TYPE_QUANTITY:
        if (setting->quantity == QUANTITY_COUNT || setting->quantity == QUANTITY_MEBIBYTES)
            return text;
        write_text(text, &out);
        break;
    case TYPE_SWITCH:
        return text;
    case TYPE_TEXT:
    case TYPE_PATH:
    case TYPE_LIST:
    case TYPE_KEY_PREFIX:
    case TYPE_CHOICE:
    case TYPE_TARGETS:
    case TYPE_BLOCK_RANGES:
        write_text(setting->is_secret && text.size ? BYTES(MASK) : text, &out);
        break;
    case TYPE_RULES:
    case TYPE_FILTER_RULES:
        write_relabel_rules(field, &out);
        break;
    case TYPE_RETENTION_RULES:
        write_retention_rules(field, &out);
        break;
    default:
        break;
    }
    page->failed |= !writer_finish(&out, &text);
    return text;
}

static bool is_older_name(const struct setting *setting)
{
    for (const struct setting *later = setting + 1; later < settings + setting_count; later++) {
        if (later->offset == setting->offset && later->type == setting->type)
            return true;
    }
    return false;
}

static int compare_keys(const void *a, const void *b)
{
    return bytes_compare(((const struct line *)a)->key, ((const struct line *)b)->key);
}

// In order, so that the keys of one section come together.
static lines collect(const char *prefix, const struct values *values, const struct values *base,
                     struct writer *page)
{
    lines found = {0};
    for (const struct setting *setting = settings; setting < settings + setting_count; setting++) {
        struct bytes key = bytes_of(setting->key);
        if (!key.size || !bytes_has_prefix(key, bytes_of(prefix)) || is_older_name(setting))
            continue;
        struct line line = {bytes_slice(key, strlen(prefix), key.size),
                            value_of(setting, values, page)};
        if (line.value.size && !(base && bytes_equal(line.value, value_of(setting, base, page))))
            page->failed |= !VECTOR_PUSH(page->arena, &found, line, page->err);
    }
    VECTOR_SORT(&found, compare_keys);
    return found;
}

static void write_yaml(lines found, int indent, struct writer *page)
{
    for (size_t i = 0; i < found.count; i++) {
        struct bytes key = found.items[i].key;
        struct bytes before = i ? found.items[i - 1].key : BYTES("");
        bool is_open = true; // The line before has begun this section.
        for (int depth = indent; key.size; depth += 2) {
            struct bytes part = bytes_take_until(&key, '.');
            is_open &= bytes_equal(part, bytes_take_until(&before, '.'));
            if (!is_open)
                writer_printf(page, "%*s%.*s:%c", depth, "", BYTES_ARG(part),
                              key.size ? '\n' : ' ');
        }
        writer_bytes(page, found.items[i].value);
        writer_u8(page, '\n');
    }
    if (!found.count)
        writer_printf(page, "%*s{}\n", indent, "");
}

void show_config(const struct config *config, const struct config *base, struct writer *page)
{
    const struct values values = {.config = *config};
    const struct values other = {.config = base ? *base : *config};
    write_yaml(collect("", &values, base ? &other : NULL, page), 0, page);
}

static lines collect_limits(const struct limits *limits, const struct limits *base,
                            struct writer *page)
{
    const struct values values = {.config.limits = *limits};
    const struct values other = {.config.limits = base ? *base : *limits};
    return collect(LIMITS, &values, base ? &other : NULL, page);
}

void show_limits(const struct limits *limits, struct writer *page)
{
    // Pyroscope's own three, in bytes. kiln does not limit series.
    writer_printf(page,
                  "{\"ingestion_rate\": %" PRId64 ", \"ingestion_burst_size\": %" PRId64
                  ", \"max_global_series_per_user\": 0",
                  limits->ingestion_rate_bytes, limits->ingestion_burst_size_bytes);
    lines found = collect_limits(limits, NULL, page);
    for (size_t i = 0; i < found.count; i++) {
        writer_printf(page, ",\n \"%.*s\": ", BYTES_ARG(found.items[i].key));
        writer_bytes(page, found.items[i].value);
    }
    writer_printf(page, "}\n");
}

void show_overrides(const struct tenant_limits *tenants, size_t count, const struct limits *base,
                    struct writer *page)
{
    writer_printf(page, "overrides:%s\n", count ? "" : " {}");
    for (size_t i = 0; i < count && !page->failed; i++) {
        // A tenant's scraps go with its turn, for there may be thousands.
        CLEANUP(arena_release) struct arena scratch = arena_init(page->arena->budget);
        struct writer scraps = writer_init(&scratch, page->err);
        writer_printf(page, "  \"%s\":\n", tenants[i].tenant);
        write_yaml(collect_limits(&tenants[i].limits, base, &scraps), 4, page);
        page->failed |= scraps.failed;
    }
}
