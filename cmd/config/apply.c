// Turns what was given for a setting into its field.
#include "cmd/config/given.h"

#include "cmd/config/choices.h"
#include "cmd/config/rules.h"
#include "cmd/config/scrape_configs.h"
#include "cmd/config/storage_lists.h"
#include "cmd/config/targets.h"
#include "common/bucket/bucket.h"

#include <assert.h>

static_assert(sizeof(enum log_level) == sizeof(unsigned) &&
                  sizeof(enum log_format) == sizeof(unsigned) &&
                  sizeof(enum tls_clients) == sizeof(unsigned) &&
                  sizeof(enum tls_version) == sizeof(unsigned) &&
                  sizeof(enum default_rules_position) == sizeof(unsigned) &&
                  sizeof(enum storage_backend) == sizeof(unsigned) &&
                  sizeof(enum s3_signature) == sizeof(unsigned) &&
                  sizeof(enum s3_lookup) == sizeof(unsigned) &&
                  sizeof(enum ring_keeper) == sizeof(unsigned),
              "a choice is stored as an unsigned");

static bool set_quantity(const struct setting *setting, const char *text, struct arena *arena,
                         int64_t *field, struct error *err)
{
    if (!quantity_parse(setting->quantity, text, field, err))
        return false;
    bool low = *field < setting->least;
    if (!low && (!setting->most || *field <= setting->most))
        return true;
    struct writer writer = writer_init(arena, err);
    quantity_format(setting->quantity, low ? setting->least : setting->most, &writer);
    struct bytes bound;
    return writer_finish(&writer, &bound) &&
           error_set(err, CODE_INVALID_ARGUMENT, "'%s' is %s than %.*s", text,
                     low ? "less" : "more", BYTES_ARG(bound));
}

static bool set_choice(const struct setting *setting, const char *text, unsigned *field,
                       struct error *err)
{
    int index = choices_find(setting->choices, text);
    if (index < 0)
        return error_set(err, CODE_INVALID_ARGUMENT, "'%s' is not one of %s", text,
                         setting->choices);
    *field = (unsigned)index;
    return true;
}

static bool set_key_prefix(const char *text, struct arena *arena, const char **field,
                           struct error *err)
{
    struct bytes prefix = bytes_of(text + strspn(text, "/"));
    while (bytes_has_suffix(prefix, BYTES("/")))
        prefix.size--;
    if (prefix.size)
        *field = bucket_check_key(prefix, err) ? arena_string(arena, prefix, err) : NULL;
    return *field != NULL;
}

static bool set_list(const struct node *node, struct arena *arena, const char **field,
                     struct error *err)
{
    if (node->kind != NODE_SCALAR && !node_expect(node, NODE_SEQUENCE, err))
        return false;
    struct writer writer = writer_init(arena, err);
    writer_printf(&writer, "%s", node->text);
    for (size_t i = 0; i < node->entries.count; i++) {
        const struct node *item = node->entries.items[i].value;
        if (!node_expect(item, NODE_SCALAR, err))
            return false;
        writer_printf(&writer, "%s%s", i ? "," : "", item->text);
    }
    return (*field = writer_string(&writer)) != NULL;
}

static bool set_rules(const struct setting *setting, const struct node *node, struct arena *arena,
                      struct relabel_rules *field, struct error *err)
{
    if (!rules_parse(node, arena, field, err))
        return false;
    for (size_t i = 0; setting->type == TYPE_FILTER_RULES && i < field->count; i++) {
        if (field->items[i].action != RELABEL_KEEP && field->items[i].action != RELABEL_DROP)
            return error_set(err, CODE_INVALID_ARGUMENT,
                             "rule %zu: the action must be keep or drop", i + 1);
    }
    return true;
}

// The message leaves the value out, which may be a private key.
static bool check_fixed(const struct setting *setting, const char *text, struct error *err)
{
    const char *choices = strcmp(setting->choices, "false") == 0 ? CHOICES_FALSE : setting->choices;
    if (!*text || choices_find(choices, text) >= 0)
        return true;
    return error_set(err, CODE_INVALID_ARGUMENT, "%s%s. %s",
                     *choices ? "the value can only be " : "this cannot be set", setting->choices,
                     setting->help);
}

static bool set_field(const struct setting *setting, const struct node *node, struct arena *arena,
                      void *field, struct error *err)
{
    bool is_list = setting->type == TYPE_LIST || setting->type == TYPE_RULES ||
                   setting->type == TYPE_FILTER_RULES || setting->type == TYPE_RETENTION_RULES ||
                   setting->type == TYPE_BLOCK_RANGES || setting->type == TYPE_JOBS;
    if (!is_list && !node_expect(node, NODE_SCALAR, err))
        return false;
    switch (setting->type) {
    case TYPE_QUANTITY:
        return set_quantity(setting, node->text, arena, field, err);
    case TYPE_SWITCH:
        return choices_parse_switch(node->text, field, err);
    case TYPE_TEXT:
    case TYPE_PATH:
        *(const char **)field = node->text;
        return *node->text || setting->type == TYPE_TEXT ||
               error_set(err, CODE_INVALID_ARGUMENT, "the path is empty");
    case TYPE_KEY_PREFIX:
        return set_key_prefix(node->text, arena, field, err);
    case TYPE_CHOICE:
        return set_choice(setting, node->text, field, err);
    case TYPE_LIST:
        return set_list(node, arena, field, err);
    case TYPE_TARGETS:
        return targets_parse(node->text, field, err);
    case TYPE_RULES:
    case TYPE_FILTER_RULES:
        return set_rules(setting, node, arena, field, err);
    case TYPE_RETENTION_RULES:
        return retention_rules_parse(node, arena, field, err);
    case TYPE_BLOCK_RANGES:
        return block_ranges_parse(node, arena, field, err);
    case TYPE_JOBS:
        return scrape_configs_parse(node, arena, field, err);
    case TYPE_FIXED:
        return check_fixed(setting, node->text, err);
    case TYPE_UNUSED:
        break;
    }
    return true;
}

bool given_apply(const struct given *given, struct arena *arena, struct values *values,
                 struct error *err)
{
    for (size_t i = 0; i < setting_count; i++) {
        struct given_value value = given->values[i];
        void *field = (char *)values + settings[i].offset;
        if (value.node && !set_field(&settings[i], value.node, arena, field, err))
            return error_wrap(err, "%s", value.origin);
    }
    return true;
}
