#include "cmd/config/rules.h"

#include "cmd/config/quantity.h"
#include "cmd/config/record.h"

static bool copy_text(const struct node *node, struct arena *arena, const char **out,
                      struct error *err)
{
    if (!node_expect(node, NODE_SCALAR, err))
        return false;
    *out = arena_string(arena, bytes_of(node->text), err);
    return *out != NULL;
}

static bool parse_sources(const struct node *node, struct arena *arena,
                          struct relabel_config *config, struct error *err)
{
    const char **names = ARENA_ARRAY(arena, const char *, node->entries.count, err);
    if (!names || !node_expect(node, NODE_SEQUENCE, err))
        return false;
    for (size_t i = 0; i < node->entries.count; i++) {
        if (!copy_text(node->entries.items[i].value, arena, &names[i], err))
            return false;
    }
    config->source_labels = names;
    config->source_label_count = node->entries.count;
    return true;
}

static bool parse_modulus(const struct node *node, struct relabel_config *config, struct error *err)
{
    int64_t modulus = 0;
    if (node->kind != NODE_NULL && !quantity_parse(QUANTITY_COUNT, node->text, &modulus, err))
        return false;
    config->modulus = (uint64_t)modulus;
    return true;
}

static bool parse_field(struct node_entry entry, struct arena *arena, struct relabel_config *config,
                        struct error *err)
{
    if (strcmp(entry.key, "source_labels") == 0)
        return parse_sources(entry.value, arena, config, err);
    if (strcmp(entry.key, "modulus") == 0)
        return parse_modulus(entry.value, config, err);
    const struct {
        const char *key;
        const char **text;
    } fields[] = {
        {"action", &config->action},
        {"separator", &config->separator},
        {"regex", &config->regex},
        {"target_label", &config->target_label},
        {"replacement", &config->replacement},
    };
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        if (strcmp(entry.key, fields[i].key) == 0)
            return entry.value->kind == NODE_NULL ||
                   copy_text(entry.value, arena, fields[i].text, err);
    }
    return error_set(err, CODE_INVALID_ARGUMENT, "unknown key");
}

static bool parse_rule(const struct node *node, struct arena *arena, void *out, struct error *err)
{
    if (!node_expect(node, NODE_MAPPING, err))
        return false;
    struct relabel_config config = {0};
    for (size_t i = 0; i < node->entries.count; i++) {
        if (!parse_field(node->entries.items[i], arena, &config, err))
            return error_wrap(err, "%s", node->entries.items[i].key);
    }
    return relabel_compile(config, arena, out, err);
}

bool rules_parse(const struct node *node, struct arena *arena, struct relabel_rules *out,
                 struct error *err)
{
    out->items = record_read_rules(parse_rule, sizeof *out->items, node, arena, &out->count, err);
    return out->items != NULL;
}
