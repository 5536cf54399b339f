#include "cmd/config/given.h"

#include "cmd/config/ignored.h"

#include <ctype.h>
#include <fnmatch.h>

bool given_init(struct given *given, struct arena *arena, struct error *err)
{
    *given = (struct given){.values = ARENA_ZEROED(arena, struct given_value, setting_count, err),
                            .arena = arena};
    return given->values != NULL;
}

static bool matches_any(const char *const *patterns, const char *name)
{
    while (*patterns && fnmatch(*patterns, name, 0) != 0)
        patterns++;
    return *patterns != NULL;
}

// Records a value, or with no setting, that it is ignored.
static bool record(struct given *given, const struct setting *setting, struct given_value value,
                   struct error *err)
{
    uint32_t id;
    if (!setting)
        return string_set_add(&given->ignored, given->arena, bytes_of(value.origin), &id, err);
    given->values[setting - settings] = value;
    return true;
}

static const struct setting *find_flag(const char *name)
{
    const char *whole = strcmp(name, "h") == 0 ? "help" : name;
    for (size_t i = 0; i < setting_count; i++) {
        if (settings[i].flag && strcmp(settings[i].flag, whole) == 0)
            return &settings[i];
    }
    return NULL;
}

static bool needs_value(const struct setting *setting)
{
    return setting && setting->type != TYPE_SWITCH && setting->type != TYPE_FIXED &&
           setting->type != TYPE_UNUSED;
}

// Whether a flag with no "=" has `next`, which may be NULL, as its value.
static bool takes_next(const struct setting *setting, const char *next)
{
    if (!next || (setting && setting->type == TYPE_SWITCH))
        return false;
    // We do not know which of the others are switches, but kiln has no other use for a bare word.
    return needs_value(setting) || next[0] != '-' || isdigit((unsigned char)next[1]);
}

// Reads the flag at `argv[*index]`, and moves `*index` to its last argument.
static bool add_flag(struct given *given, int argc, char **argv, int *index, struct error *err)
{
    const char *argument = argv[*index];
    if (argument[0] != '-')
        return error_set(err, CODE_INVALID_ARGUMENT,
                         "unexpected argument '%s'; kiln takes only flags, and a switch is set "
                         "as -name=false",
                         argument);
    const char *start = argument + (argument[1] == '-' ? 2 : 1);
    const char *equals = strchrnul(start, '=');
    const char *origin = arena_printf(given->arena, err, "-%.*s", (int)(equals - start), start);
    struct node *node = ARENA_NEW(given->arena, struct node, err);
    if (!origin || !node)
        return false;
    const struct setting *setting = find_flag(origin + 1);
    if (!setting && !matches_any(ignored_flags, origin + 1))
        return error_set(err, CODE_INVALID_ARGUMENT, "unknown flag %s; -help-all lists the flags",
                         origin);

    *node = (struct node){.kind = NODE_SCALAR, .text = "true"};
    if (*equals)
        node->text = equals + 1;
    else if (takes_next(setting, *index + 1 < argc ? argv[*index + 1] : NULL))
        node->text = argv[++*index];
    else if (needs_value(setting))
        return error_set(err, CODE_INVALID_ARGUMENT, "%s needs a value", origin);
    return record(given, setting, (struct given_value){node, origin}, err);
}

bool given_add_flags(struct given *given, int argc, char **argv, struct error *err)
{
    for (int i = 1; i < argc; i++) {
        if (strcmp(argv[i], "--") != 0 && !add_flag(given, argc, argv, &i, err))
            return false;
    }
    return true;
}

// The setting at `key`, or else one below it, or else NULL.
static const struct setting *find_key(const char *key)
{
    size_t size = strlen(key);
    for (size_t i = 0; i < setting_count; i++) {
        const char *own = settings[i].key;
        if (own && strncmp(own, key, size) == 0 && (own[size] == '\0' || own[size] == '.'))
            return &settings[i];
    }
    return NULL;
}

struct section {
    const char *key;
    const char *origin;
    const struct node *node;
};

// Only keys of the table are entered, so its depth bounds the walk, whatever the aliases.
struct walk {
    struct given *given;
    const char *file;
    VECTOR(struct section) sections;
};

static bool add_key(struct walk *walk, const char *section, struct node_entry entry,
                    struct error *err)
{
    struct arena *arena = walk->given->arena;
    const char *key = arena_printf(arena, err, "%s%s%s", section, *section ? "." : "", entry.key);
    const char *origin =
        key ? arena_printf(arena, err, "%s:%zu: %s", walk->file, entry.line, key) : NULL;
    if (!origin)
        return false;
    if (strchr(entry.key, '.'))
        return error_set(err, CODE_INVALID_ARGUMENT,
                         "%s: unknown key; in YAML, each part is a level of its own", origin);
    const struct setting *setting = find_key(key);
    if (!setting && !matches_any(ignored_keys, key))
        return error_set(err, CODE_INVALID_ARGUMENT, "%s: unknown key", origin);
    if (setting && strcmp(setting->key, key) != 0)
        return VECTOR_PUSH(arena, &walk->sections, ((struct section){key, origin, entry.value}),
                           err);
    if (setting ? entry.value->kind == NODE_NULL : entry.value->blank)
        return true;
    return record(walk->given, setting, (struct given_value){entry.value, origin}, err);
}

bool given_add_keys(struct given *given, const char *file, const char *section,
                    const struct node *node, struct error *err)
{
    struct walk walk = {.given = given, .file = file};
    if (!VECTOR_PUSH(given->arena, &walk.sections, ((struct section){section, file, node}), err))
        return false;
    for (size_t next = 0; next < walk.sections.count; next++) {
        struct section current = walk.sections.items[next];
        if (!node_expect(current.node, NODE_MAPPING, err))
            return error_wrap(err, "%s", current.origin);
        for (size_t i = 0; i < current.node->entries.count; i++) {
            if (!add_key(&walk, current.key, current.node->entries.items[i], err))
                return false;
        }
    }
    return true;
}

void given_warn(const struct given *given)
{
    for (size_t i = 0; i < given->ignored.strings.count; i++)
        log_write(LOG_WARN, "%s is ignored: this Pyroscope setting has no meaning in kiln",
                  (const char *)given->ignored.strings.items[i].data);
}
