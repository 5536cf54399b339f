// cmd/config/settings.h: the one table of settings, from which come the flags, the YAML keys, the
// help and the reference page.
#pragma once
#include "cmd/config/config.h"
#include "cmd/config/quantity.h"

// All that a setting can set.
struct values {
    struct config config;
    const char *file;
    bool expand_env;
    bool help;
    bool help_all;
    bool reference;
    bool version;
    bool modules;
};

enum setting_type {
    TYPE_QUANTITY,     // An int64_t.
    TYPE_SWITCH,       // A bool.
    TYPE_TEXT,         // A C string.
    TYPE_PATH,         // A C string that is not empty.
    TYPE_KEY_PREFIX,   // A C string that is a bucket key. An empty value changes nothing.
    TYPE_CHOICE,       // An enum, whose names are `choices`.
    TYPE_LIST,         // A C string with commas between its items, which YAML may give as a list.
    TYPE_TARGETS,      // A set of `enum target`, as an unsigned.
    TYPE_RULES,        // A struct relabel_rules.
    TYPE_FILTER_RULES, // The same, of keep and drop alone.
    TYPE_RETENTION_RULES, // A struct retention_rules.
    TYPE_BLOCK_RANGES,    // A struct durations.
    TYPE_JOBS,            // A struct jobs.
    TYPE_FIXED,           // Sets nothing, and any value but an empty one or `choices` is refused.
    TYPE_UNUSED,          // Sets nothing, and any value will do.
};

struct setting {
    const char *heading; // On the first setting of a section.
    const char *flag;    // NULL if there is only the key.
    const char *key;     // With '.' between the levels; NULL if there is only the flag.
    size_t offset;       // In `struct values`.
    enum setting_type type;
    enum quantity quantity;
    int64_t least;
    int64_t most;        // 0 for no bound.
    const char *choices; // With ", " between them.
    bool common;         // Shown by -help.
    bool is_secret;      // No page shows its value.
    const char *help;
};

// Where two settings have one field, the later wins.
extern const struct setting settings[];
extern const size_t setting_count;

struct values values_default(void);
