// The tree is built from libyaml's events, because its own loader accepts duplicate keys and cycles
// and knows nothing of merge keys.
#include "common/document/document.h"

#include "common/base/string_set.h"

#include <yaml.h>

#define MAX_DEPTH 32
#define MAX_ENTRIES 1000000 // Merge keys multiply them.

// A sequence or mapping whose end has not come yet.
struct frame {
    struct node *node;
    const char *anchor;
    struct string_set keys;
    const char *key; // Waits for its value.
    size_t key_line;
    const struct node *merged; // The value of "<<".
};

struct builder {
    struct frame frames[MAX_DEPTH];
    size_t depth;
    struct string_set anchors;
    VECTOR(const struct node *) anchored; // By the anchor's ID.
    size_t entry_count;
    const struct node *root;
    size_t line;
    struct arena *arena;
    struct error *err;
};

bool node_expect(const struct node *node, enum node_kind kind, struct error *err)
{
    static const char *const names[] = {"nothing", "a single value", "a list", "keys with values"};
    if (node->kind == kind || node->kind == NODE_NULL)
        return true;
    return error_set(err, CODE_INVALID_ARGUMENT, "expected %s, not %s", names[kind],
                     names[node->kind]);
}

static bool add_entry(struct builder *builder, struct node *node, struct node_entry entry)
{
    if (++builder->entry_count > MAX_ENTRIES)
        return error_set(builder->err, CODE_INVALID_ARGUMENT, "more than %d entries", MAX_ENTRIES);
    node->blank = node->blank && entry.value->blank;
    return VECTOR_PUSH(builder->arena, &node->entries, entry, builder->err);
}

static bool add_key(struct builder *builder, struct frame *frame, const char *key, bool *added)
{
    size_t count = frame->keys.strings.count;
    uint32_t id;
    if (!string_set_add(&frame->keys, builder->arena, bytes_of(key), &id, builder->err))
        return false;
    *added = id == count;
    return true;
}

static bool start_entry(struct builder *builder, struct frame *frame, const struct node *key)
{
    bool added;
    if (key->kind != NODE_SCALAR)
        return error_set(builder->err, CODE_INVALID_ARGUMENT, "a key must be a single word");
    if (!add_key(builder, frame, key->text, &added))
        return false;
    frame->key = key->text;
    frame->key_line = builder->line;
    return added ||
           error_set(builder->err, CODE_INVALID_ARGUMENT, "key %s is given twice", key->text);
}

static bool set_anchor(struct builder *builder, const char *anchor, const struct node *node)
{
    uint32_t id;
    if (!string_set_add(&builder->anchors, builder->arena, bytes_of(anchor), &id, builder->err))
        return false;
    if (id == builder->anchored.count)
        return VECTOR_PUSH(builder->arena, &builder->anchored, node, builder->err);
    builder->anchored.items[id] = node;
    return true;
}

// Puts a finished node in its place. Only now does its anchor count, so none can contain itself.
static bool place(struct builder *builder, const struct node *node, const char *anchor)
{
    if (anchor && !set_anchor(builder, anchor, node))
        return false;
    if (!builder->depth) {
        if (builder->root->blank)
            builder->root = node;
        else if (!node->blank)
            return error_set(builder->err, CODE_INVALID_ARGUMENT,
                             "a second document ends here; remove the --- before it");
        return true;
    }
    struct frame *frame = &builder->frames[builder->depth - 1];
    if (frame->node->kind == NODE_SEQUENCE)
        return add_entry(builder, frame->node, (struct node_entry){NULL, builder->line, node});
    if (!frame->key)
        return start_entry(builder, frame, node);
    struct node_entry entry = {frame->key, frame->key_line, node};
    frame->key = NULL;
    if (strcmp(entry.key, "<<") != 0)
        return add_entry(builder, frame->node, entry);
    frame->merged = node;
    return true;
}

// Adds the entries of `source` whose keys the mapping lacks.
static bool merge(struct builder *builder, struct frame *frame, const struct node *source)
{
    if (!node_expect(source, NODE_MAPPING, builder->err))
        return error_wrap(builder->err, "<<");
    for (size_t i = 0; i < source->entries.count; i++) {
        struct node_entry entry = source->entries.items[i];
        bool added;
        if (!add_key(builder, frame, entry.key, &added) ||
            (added && !add_entry(builder, frame->node, entry)))
            return false;
    }
    return true;
}

static bool close_frame(struct builder *builder)
{
    ASSERT(builder->depth > 0);
    struct frame *frame = &builder->frames[--builder->depth];
    const struct node *merged = frame->merged;
    if (merged && merged->kind != NODE_SEQUENCE && !merge(builder, frame, merged))
        return false;
    for (size_t i = 0; merged && merged->kind == NODE_SEQUENCE && i < merged->entries.count; i++) {
        if (!merge(builder, frame, merged->entries.items[i].value))
            return false;
    }
    return place(builder, frame->node, frame->anchor);
}

static bool open_frame(struct builder *builder, enum node_kind kind, const yaml_char_t *anchor)
{
    if (builder->depth == MAX_DEPTH)
        return error_set(builder->err, CODE_INVALID_ARGUMENT, "nested deeper than %d", MAX_DEPTH);
    struct node *node = ARENA_NEW(builder->arena, struct node, builder->err);
    const char *name = arena_string(builder->arena, bytes_of((const char *)anchor), builder->err);
    if (!node || !name)
        return false;
    *node = (struct node){.kind = kind, .text = "", .blank = true};
    builder->frames[builder->depth++] =
        (struct frame){.node = node, .anchor = anchor ? name : NULL};
    return true;
}

static bool add_scalar(struct builder *builder, const yaml_event_t *event)
{
    static const char *const nulls[] = {"", "~", "null", "Null", "NULL"};
    struct bytes value = {event->data.scalar.value, event->data.scalar.length};
    struct node *node = ARENA_NEW(builder->arena, struct node, builder->err);
    const char *text = arena_string(builder->arena, value, builder->err);
    if (!node || !text)
        return false;
    if (strlen(text) != value.size)
        return error_set(builder->err, CODE_INVALID_ARGUMENT, "a value holds a NUL");
    *node = (struct node){.kind = NODE_SCALAR, .text = text};
    for (size_t i = 0; event->data.scalar.plain_implicit && i < COUNT_OF(nulls); i++) {
        if (strcmp(text, nulls[i]) == 0)
            *node = (struct node){.kind = NODE_NULL, .text = "", .blank = true};
    }
    return place(builder, node, (const char *)event->data.scalar.anchor);
}

static bool add_alias(struct builder *builder, const char *anchor)
{
    uint32_t id;
    if (!string_set_find(&builder->anchors, bytes_of(anchor), &id))
        return error_set(builder->err, CODE_INVALID_ARGUMENT, "no anchor &%s ends before this",
                         anchor);
    ASSERT(id < builder->anchored.count);
    return place(builder, builder->anchored.items[id], NULL);
}

static bool take_event(struct builder *builder, const yaml_event_t *event)
{
    switch (event->type) {
    case YAML_SCALAR_EVENT:
        return add_scalar(builder, event);
    case YAML_ALIAS_EVENT:
        return add_alias(builder, (const char *)event->data.alias.anchor);
    case YAML_SEQUENCE_START_EVENT:
        return open_frame(builder, NODE_SEQUENCE, event->data.sequence_start.anchor);
    case YAML_MAPPING_START_EVENT:
        return open_frame(builder, NODE_MAPPING, event->data.mapping_start.anchor);
    case YAML_SEQUENCE_END_EVENT:
    case YAML_MAPPING_END_EVENT:
        return close_frame(builder);
    default:
        return true;
    }
}

static bool syntax_error(struct builder *builder, const yaml_parser_t *parser, struct bytes text)
{
    builder->line = parser->problem_mark.line + 1;
    // A fault of encoding comes with an offset instead.
    for (size_t i = 0; i < MIN(parser->problem_offset, text.size); i++)
        builder->line += text.data[i] == '\n';
    // People write `tenant: *`, and libyaml's words for that name neither the star nor the cure.
    if (parser->context && strcmp(parser->context, "while scanning an alias") == 0)
        return error_set(builder->err, CODE_INVALID_ARGUMENT,
                         "bad YAML: put quotes around a value that begins with *");
    return error_set(builder->err, CODE_INVALID_ARGUMENT, "bad YAML: %s%s%s",
                     parser->problem ? parser->problem : "out of memory",
                     parser->context ? " " : "", parser->context ? parser->context : "");
}

static bool build(struct builder *builder, struct bytes text)
{
    CLEANUP(yaml_parser_delete) yaml_parser_t parser = {0};
    if (!yaml_parser_initialize(&parser))
        return syntax_error(builder, &parser, text);
    yaml_parser_set_input_string(&parser, text.size ? text.data : (const uint8_t *)"", text.size);
    for (;;) {
        CLEANUP(yaml_event_delete) yaml_event_t event = {0};
        if (!yaml_parser_parse(&parser, &event))
            return syntax_error(builder, &parser, text);
        if (event.type == YAML_STREAM_END_EVENT)
            return true;
        builder->line = event.start_mark.line + 1;
        if (!take_event(builder, &event))
            return false;
    }
}

bool document_parse(const char *name, struct bytes text, struct arena *arena,
                    const struct node **out, struct error *err)
{
    static const struct node nothing = {.kind = NODE_NULL, .text = "", .blank = true};
    struct builder builder = {.root = &nothing, .arena = arena, .err = err};
    if (!build(&builder, text))
        return error_wrap(err, "%s:%zu", name, builder.line);
    *out = builder.root;
    return true;
}
