// cmd/config/manual.h: the table of settings, written out for people.
#pragma once
#include "cmd/config/settings.h"

// The common flags, or all of them, for a terminal.
void manual_write_help(bool all, struct writer *writer);

// The page docs/configuration.md.
void manual_write_reference(struct writer *writer);

// A simple setting's value, as a flag takes it, in the arena of `page`. Empty for a list of rules.
struct bytes manual_value(const struct setting *setting, const struct values *values,
                          struct writer *page);
