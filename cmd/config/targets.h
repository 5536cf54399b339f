// cmd/config/targets.h: the names of the components that a process can run.
#pragma once
#include "cmd/config/config.h"
#include "common/base/writer.h"

// Reads a list with commas into a set of `enum target`.
MUST_USE bool targets_parse(const char *text, unsigned *out, struct error *err);

// Writes every name that targets_parse takes, one to a line.
void targets_write_names(struct writer *writer);

// Writes a set as targets_parse reads it.
void targets_write(unsigned targets, struct writer *writer);
