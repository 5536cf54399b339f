// common/document/document.h: YAML text as a tree, with aliases and merge keys resolved.
// Faults are CODE_INVALID_ARGUMENT, and their messages start with the file and the line.
#pragma once
#include "common/base/vector.h"

enum node_kind {
    NODE_NULL,
    NODE_SCALAR,
    NODE_SEQUENCE,
    NODE_MAPPING,
};

struct node_entry {
    const char *key; // NULL in a sequence. The keys of a mapping are distinct.
    size_t line;
    const struct node *value;
};

// Aliases make several entries share a node, but never form a cycle.
struct node {
    enum node_kind kind;
    const char *text; // Of a scalar; empty otherwise.
    VECTOR(struct node_entry) entries;
    bool blank; // No scalar is here or anywhere below.
};

// Text with no document in it gives a null node.
MUST_USE bool document_parse(const char *name, struct bytes text, struct arena *arena,
                             const struct node **out, struct error *err);

// Fails unless `node` is null or of that kind.
MUST_USE bool node_expect(const struct node *node, enum node_kind kind, struct error *err);
