// agent/scrape/draft.h: a label set that is being put together. It borrows the values. As with a
// writer, the first failure fills the error, and only the end needs checking.
#pragma once
#include "common/base/string_set.h"
#include "common/model/labels.h"

// The labels that steer a scrape. Relabelling may set them too.
#define LABEL_ADDRESS "__address__"
#define LABEL_SCHEME "__scheme__"
#define LABEL_KIND "__profile_kind__" // If it is set, only that kind is scraped.
#define LABEL_PATH "__profile_path__" // Of that kind.
#define PARAMETER_PREFIX "__param_"

struct draft {
    struct arena *arena;
    struct error *err;
    bool failed;
    struct string_set names;
    VECTOR(struct bytes) values;
};

static inline struct draft draft_init(struct arena *arena, struct error *err)
{
    return (struct draft){.arena = arena, .err = err};
}

// These replace what was set before. An empty value changes nothing.
void draft_put(struct draft *draft, struct bytes name, struct bytes value);
void draft_put_all(struct draft *draft, struct labels labels);

// `value` may be NULL.
static inline void draft_set(struct draft *draft, const char *name, const char *value)
{
    draft_put(draft, bytes_of(name), bytes_of(value));
}

// `*out` is sorted, and lives in the arena.
MUST_USE bool draft_finish(const struct draft *draft, struct labels *out);
