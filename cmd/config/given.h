// cmd/config/given.h: what flags and files say about each setting, before it is interpreted.
// Only the last word on a setting counts, so a flag can replace what would be refused in a file.
#pragma once
#include "cmd/config/settings.h"
#include "common/base/string_set.h"
#include "common/document/document.h"

struct given_value {
    const struct node *node; // NULL if the setting was not given.
    const char *origin;      // "-flag" or "file:line: key", for messages.
};

struct given {
    struct given_value *values; // One for each of `settings`.
    struct string_set ignored;  // The origins of Pyroscope's settings that mean nothing here.
    struct arena *arena;
};

MUST_USE bool given_init(struct given *given, struct arena *arena, struct error *err);

// Reads Go's flag syntax. The arguments are borrowed.
MUST_USE bool given_add_flags(struct given *given, int argc, char **argv, struct error *err);

// Reads the keys of `node`, which stands for the key `section` ("" for the top) of `file`.
MUST_USE bool given_add_keys(struct given *given, const char *file, const char *section,
                             const struct node *node, struct error *err);

// Sets the fields of the settings that were given. Text is borrowed; rules live in `arena`.
MUST_USE bool given_apply(const struct given *given, struct arena *arena, struct values *values,
                          struct error *err);

// Logs one warning for each ignored setting.
void given_warn(const struct given *given);
