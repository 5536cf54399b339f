// cmd/config/choices.h: the words that a setting may be, as one text with commas between them.
#pragma once
#include "common/base/bytes.h"
#include "common/base/error.h"

// Every spelling that Go's flags or its YAML take.
#define CHOICES_TRUE "true, t, 1, yes, y, on"
#define CHOICES_FALSE "false, f, 0, no, n, off"

// The place of `word` among `choices`, in any case, or -1.
int choices_find(const char *choices, const char *word);

// The word at a place. It borrows from `choices`.
struct bytes choices_at(const char *choices, unsigned index);

// Reads true or false, in any of those spellings.
MUST_USE bool choices_parse_switch(const char *text, bool *out, struct error *err);
