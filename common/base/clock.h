// common/base/clock.h: time and chance, the two things that make a run unrepeatable. Tests pass a
// clock that they step, whose random numbers come from a seed. Any thread may call.
#pragma once
#include "common/base/error.h"
#include "common/base/hash.h"

#include <stdatomic.h>

#define NS_PER_MS INT64_C(1000000)
#define NS_PER_SECOND INT64_C(1000000000)
#define NS_PER_MINUTE (60 * NS_PER_SECOND)
#define NS_PER_HOUR (60 * NS_PER_MINUTE)
#define NS_PER_DAY (24 * NS_PER_HOUR)

struct clock {
    const struct clock_ops *ops;
    _Atomic int64_t last_stamp_ns;
};

struct clock_ops {
    int64_t (*now_ns)(struct clock *clock);
    int64_t (*steady_ns)(struct clock *clock);
    struct hash128 (*random)(struct clock *clock);
};

struct clock *clock_system(void);

// Unix time. It may step either way.
static inline int64_t clock_now_ns(struct clock *clock)
{
    return clock->ops->now_ns(clock);
}

// Unix time, but later than every stamp before it, even after the clock has stepped back by up to a
// day. It tells whether a profile arrived before a deletion.
int64_t clock_stamp_ns(struct clock *clock);

// Time since an arbitrary start. It never goes back.
static inline int64_t clock_steady_ns(struct clock *clock)
{
    return clock->ops->steady_ns(clock);
}

static inline struct hash128 clock_random(struct clock *clock)
{
    return clock->ops->random(clock);
}

// When to give up on some work: at a time, or once whoever asked for it has left.
struct deadline {
    struct clock *clock; // NULL for no time limit.
    int64_t steady_ns;
    const atomic_bool *canceled; // May be NULL.
};

#define DEADLINE_NEVER ((struct deadline){0})

// Returns `deadline`, moved up to `timeout_ns` from now if that is sooner.
struct deadline deadline_within(struct deadline deadline, struct clock *clock, int64_t timeout_ns);

// Fails with CODE_CANCELED or CODE_DEADLINE_EXCEEDED.
MUST_USE bool deadline_check(struct deadline deadline, struct error *err);

// A deadline for a loop whose steps cost less than reading the clock. Zeroed, it never fails.
struct pace {
    struct deadline deadline;
    size_t unchecked_steps;
};

// Counts `steps`, and checks the deadline once in many.
MUST_USE static inline bool pace_check(struct pace *pace, size_t steps, struct error *err)
{
    pace->unchecked_steps += steps;
    if (LIKELY(pace->unchecked_steps < 4096))
        return true;
    pace->unchecked_steps = 0;
    return deadline_check(pace->deadline, err);
}
