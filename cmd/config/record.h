// cmd/config/record.h: a YAML mapping inside a list, read into a struct by a table of its keys.
#pragma once
#include "common/document/document.h"

// Reads `node` into `field`. What it makes may borrow from the node, which is null only for a rule.
typedef bool field_reader(const struct node *node, struct arena *arena, void *field,
                          struct error *err);

struct record_key {
    const char *name; // NULL ends a table.
    field_reader *read;
    size_t offset;
};

// An unknown key is refused, with the known ones. A fault's message starts with the way to it.
MUST_USE bool record_read(const struct record_key *keys, const struct node *node,
                          struct arena *arena, void *out, struct error *err);

// Calls `read` on each item of a list, with the same `field`.
MUST_USE bool record_read_each(field_reader *read, const struct node *node, struct arena *arena,
                               void *field, struct error *err);

// A flag gives a list as a scalar that holds its YAML. This replaces such a `*node` by the list.
MUST_USE bool record_unfold(const struct node **node, struct arena *arena, struct error *err);

// Unfolds a list of rules, and reads each into an element of a new array, even one that is null.
// NULL on failure, and the message then starts with the rule's number.
MUST_USE void *record_read_rules(field_reader *read, size_t rule_size, const struct node *node,
                                 struct arena *arena, size_t *count, struct error *err);

field_reader read_text;     // A C string, which an empty one leaves as it is.
field_reader read_file;     // The same, of a file that can be read.
field_reader read_switch;   // A bool.
field_reader read_duration; // An int64_t above 0, as is the next.
field_reader read_size;
