// common/base/budget.h: a share of the memory ceiling. Arenas charge their memory to one.
// Any thread may call. A NULL budget has no limit.
#pragma once
#include "common/base/error.h"

#include <stdatomic.h>

struct budget {
    const char *name; // What the share is for, as a refusal names it: "queries".
    size_t limit_bytes;
    atomic_size_t used_bytes;
    struct budget *shared; // If not NULL, it is charged too.
    bool is_part;          // See budget_part.
};

// A budget for all the arenas of one request. It lets the request have the whole of `shared`, and
// is there to tell a request that is too large from one that came at a busy time.
static inline struct budget budget_within(struct budget *shared)
{
    return (struct budget){.name = shared ? shared->name : "a request",
                           .limit_bytes = shared ? shared->limit_bytes : SIZE_MAX,
                           .shared = shared};
}

// A part may hold this many times what its share has free.
#define BUDGET_PART_RATIO 4

// A budget for all that one tenant has of `share`. One part can grow to 4/5 of the share, two to
// 4/9 each, and so on: however many are greedy, room is left for those that hold little.
static inline struct budget budget_part(struct budget *share)
{
    return (struct budget){.name = share->name,
                           .limit_bytes =
                               share->limit_bytes / (BUDGET_PART_RATIO + 1) * BUDGET_PART_RATIO,
                           .shared = share,
                           .is_part = true};
}

// Takes `size` more bytes for a user that already holds `held`. Fails with
// CODE_RESOURCE_EXHAUSTED if that user alone would pass the limit, and otherwise with
// CODE_UNAVAILABLE, since a retry can succeed once others have finished.
MUST_USE bool budget_take(struct budget *budget, size_t size, size_t held, struct error *err);

// Takes `size` bytes even past the limit, for memory that is already in use.
void budget_overdraw(struct budget *budget, size_t size);

void budget_return(struct budget *budget, size_t size);
