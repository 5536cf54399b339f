// cmd/cli/options.h: from a command's arguments and the environment to values. A fault is
// CODE_INVALID_ARGUMENT, and names the option.
#pragma once
#include "cmd/cli/command.h"

// `argv` starts with the command's name.
MUST_USE bool options_parse(const struct command *command, int argc, char **argv,
                            struct invocation *invocation, struct error *err);

void options_write_help(const struct command *command, struct writer *writer);

// Without its dashes.
const char *option_name(enum option_id id);

// These leave `*out` as it is if the option was not given.

MUST_USE bool option_number(const struct invocation *invocation, enum option_id id, int64_t least,
                            int64_t most, int64_t *out, struct error *err);

// Reads 0.05 or 5%.
MUST_USE bool option_fraction(const struct invocation *invocation, enum option_id id, double *out,
                              struct error *err);

// Gives a position in `choices`, which ends in NULL.
MUST_USE bool option_choice(const struct invocation *invocation, enum option_id id,
                            const char *const *choices, unsigned *out, struct error *err);

// The same for --format, which the extension of --output stands in for.
MUST_USE bool option_format(const struct invocation *invocation, const char *const *choices,
                            unsigned *out, struct error *err);

// The same where the only formats are a table and JSON. It sets `*out` in any case.
MUST_USE bool option_wants_json(const struct invocation *invocation, bool *out, struct error *err);

// Reads what timespec.h does, RFC 3339, or a date, which starts at midnight in UTC.
MUST_USE bool option_time(const struct invocation *invocation, enum option_id id, int64_t *out_ms,
                          struct error *err);
