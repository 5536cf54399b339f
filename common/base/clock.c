#include "common/base/clock.h"

#include <sys/random.h>
#include <time.h>

static int64_t read_ns(clockid_t which)
{
    struct timespec time;
    clock_gettime(which, &time);
    return time.tv_sec * NS_PER_SECOND + time.tv_nsec;
}

static int64_t system_now_ns(struct clock *clock)
{
    (void)clock;
    return read_ns(CLOCK_REALTIME);
}

static int64_t system_steady_ns(struct clock *clock)
{
    (void)clock;
    return read_ns(CLOCK_MONOTONIC);
}

static struct hash128 system_random(struct clock *clock)
{
    (void)clock;
    struct hash128 value;
    int failed = getentropy(&value, sizeof value);
    ASSERT(!failed);
    return value;
}

struct clock *clock_system(void)
{
    static const struct clock_ops ops = {system_now_ns, system_steady_ns, system_random};
    static struct clock clock = {.ops = &ops};
    return &clock;
}

// Without the bound, one reading of a clock that is years ahead would put every later stamp there,
// out of the reach of deletions after the next start.
int64_t clock_stamp_ns(struct clock *clock)
{
    int64_t last_ns = atomic_load(&clock->last_stamp_ns);
    for (;;) {
        int64_t now_ns = clock_now_ns(clock);
        int64_t stamp_ns = last_ns - now_ns > NS_PER_DAY ? now_ns : MAX(now_ns, last_ns + 1);
        if (atomic_compare_exchange_weak(&clock->last_stamp_ns, &last_ns, stamp_ns))
            return stamp_ns;
    }
}

struct deadline deadline_within(struct deadline deadline, struct clock *clock, int64_t timeout_ns)
{
    int64_t at_ns;
    if (int64_add(clock_steady_ns(clock), timeout_ns, &at_ns) &&
        (!deadline.clock || at_ns < deadline.steady_ns)) {
        deadline.clock = clock;
        deadline.steady_ns = at_ns;
    }
    return deadline;
}

bool deadline_check(struct deadline deadline, struct error *err)
{
    if (deadline.canceled && atomic_load(deadline.canceled))
        return error_set(err, CODE_CANCELED, "the client has left");
    if (deadline.clock && clock_steady_ns(deadline.clock) >= deadline.steady_ns)
        return error_set(err, CODE_DEADLINE_EXCEEDED, "the deadline has passed");
    return true;
}
