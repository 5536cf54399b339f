// querier/api/selection.h: the samples that a merge or a timeline is about, checked in full before
// anything is read. A selection borrows the text that it was made from.
#pragma once
#include "querier/api/request.h"
#include "querier/protocol/querier.pb-c.h"
#include "querier/render/profile_type.h"

struct selection {
    struct profile_type type;
    struct selector selector; // With the type among its matchers.
    struct window window;
    struct sample_filter filter;
};

// Sets all but the filter, which is left empty.
MUST_USE bool selection_init(struct selection *selection, const struct request *request,
                             const char *profile_type, const char *selector, int64_t start_ms,
                             int64_t end_ms, struct error *err);

// What the engine is asked, beside the filter. It borrows the selector.
struct query selection_query(const struct selection *selection, const struct request *request);

// Adds the call site of `stacks`, which may be NULL.
MUST_USE bool selection_filter_stacks(struct selection *selection, const struct request *request,
                                      const Api__StackSelector *stacks, struct error *err);

// Adds the profile, span and trace IDs of `in`.
MUST_USE bool selection_filter_ids(struct selection *selection, const struct request *request,
                                   const Api__StacktracesRequest *in, struct error *err);
