#include "cmd/config/record.h"

#include "cmd/config/choices.h"
#include "cmd/config/quantity.h"
#include "common/base/clock.h"

#include <errno.h>
#include <unistd.h>

static bool refuse_key(const struct record_key *keys, struct arena *arena, struct error *err)
{
    struct writer writer = writer_init(arena, err);
    for (const struct record_key *key = keys; key->name; key++)
        writer_printf(&writer, "%s%s", key == keys ? "" : ", ", key->name);
    const char *names = writer_string(&writer);
    return names && error_set(err, CODE_INVALID_ARGUMENT, "unknown key; there are %s", names);
}

bool record_read(const struct record_key *keys, const struct node *node, struct arena *arena,
                 void *out, struct error *err)
{
    if (!node_expect(node, NODE_MAPPING, err))
        return false;
    for (size_t i = 0; i < node->entries.count; i++) {
        struct node_entry entry = node->entries.items[i];
        const struct record_key *key = keys;
        while (key->name && strcmp(key->name, entry.key) != 0)
            key++;
        if (key->name ? entry.value->kind != NODE_NULL &&
                            !key->read(entry.value, arena, (char *)out + key->offset, err)
                      : !refuse_key(keys, arena, err))
            return error_wrap(err, "%s (line %zu)", entry.key, entry.line);
    }
    return true;
}

bool record_read_each(field_reader *read, const struct node *node, struct arena *arena, void *field,
                      struct error *err)
{
    if (!node_expect(node, NODE_SEQUENCE, err))
        return false;
    for (size_t i = 0; i < node->entries.count; i++) {
        const struct node *item = node->entries.items[i].value;
        if (item->kind != NODE_NULL && !read(item, arena, field, err))
            return false;
    }
    return true;
}

bool record_unfold(const struct node **node, struct arena *arena, struct error *err)
{
    return (*node)->kind != NODE_SCALAR ||
           document_parse("value", bytes_of((*node)->text), arena, node, err);
}

void *record_read_rules(field_reader *read, size_t rule_size, const struct node *node,
                        struct arena *arena, size_t *count, struct error *err)
{
    if (!record_unfold(&node, arena, err) || !node_expect(node, NODE_SEQUENCE, err))
        return NULL;
    *count = node->entries.count;
    char *rules = arena_alloc(arena, *count, rule_size, err);
    for (size_t i = 0; rules && i < *count; i++) {
        if (!read(node->entries.items[i].value, arena, rules + i * rule_size, err)) {
            error_prefix(err, "rule %zu", i + 1);
            return NULL;
        }
    }
    return rules;
}

bool read_text(const struct node *node, struct arena *arena, void *field, struct error *err)
{
    (void)arena;
    if (*node->text)
        *(const char **)field = node->text;
    return node_expect(node, NODE_SCALAR, err);
}

bool read_file(const struct node *node, struct arena *arena, void *field, struct error *err)
{
    return read_text(node, arena, field, err) && (!*node->text || access(node->text, R_OK) == 0 ||
                                                  error_set_errno(err, errno, "%s", node->text));
}

bool read_switch(const struct node *node, struct arena *arena, void *field, struct error *err)
{
    (void)arena;
    return node_expect(node, NODE_SCALAR, err) && choices_parse_switch(node->text, field, err);
}

static bool read_positive(enum quantity kind, const struct node *node, int64_t *field,
                          struct error *err)
{
    return node_expect(node, NODE_SCALAR, err) && quantity_parse(kind, node->text, field, err) &&
           (*field > 0 || error_set(err, CODE_INVALID_ARGUMENT, "it must be above 0"));
}

bool read_duration(const struct node *node, struct arena *arena, void *field, struct error *err)
{
    (void)arena;
    return read_positive(QUANTITY_DURATION, node, field, err) &&
           (*(int64_t *)field <= NS_PER_DAY ||
            error_set(err, CODE_INVALID_ARGUMENT, "it must be at most 24h"));
}

bool read_size(const struct node *node, struct arena *arena, void *field, struct error *err)
{
    (void)arena;
    return read_positive(QUANTITY_SIZE, node, field, err);
}
