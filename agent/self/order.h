// agent/self/order.h: a request for a profile, which the profiler's thread answers.
#pragma once
#include "agent/self/profiler.h"
#include "agent/symbols/profile.h"

enum order_kind {
    ORDER_CPU,
    ORDER_HEAP,
    ORDER_ALLOCS,
};

// The caller sets the first fields, and zeroes the rest.
struct order {
    enum order_kind kind;
    int64_t duration_ns;
    struct arena *arena;
    const atomic_bool *canceled; // May be NULL.
    // Called once, on the profiler's thread. `pprof` lives in `arena`, unless there is an error.
    void (*finish)(struct order *order, struct bytes pprof, const struct error *err);

    struct order *next;
    int64_t end_ns; // By the steady clock.
    struct native_profile profile;
    struct error error;
};

// Any thread may call. Fails if there are too many, or the profiler has stopped.
MUST_USE bool profiler_order(struct profiler *profiler, struct order *order, struct error *err);

struct budget *profiler_budget(const struct profiler *profiler);
