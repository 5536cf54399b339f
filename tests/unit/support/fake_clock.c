#include "tests/unit/support/fake_clock.h"

#include "tests/unit/support/test.h"

static int64_t fake_now_ns(struct clock *clock)
{
    return CONTAINER_OF(clock, struct fake_clock, clock)->now_ns;
}

static int64_t fake_steady_ns(struct clock *clock)
{
    return CONTAINER_OF(clock, struct fake_clock, clock)->steady_ns;
}

static struct hash128 fake_random(struct clock *clock)
{
    uint64_t *state = &CONTAINER_OF(clock, struct fake_clock, clock)->random_state;
    uint64_t low = test_random(state, UINT64_MAX);
    return (struct hash128){low, test_random(state, UINT64_MAX)};
}

struct fake_clock fake_clock_init(uint64_t seed)
{
    static const struct clock_ops ops = {fake_now_ns, fake_steady_ns, fake_random};
    return (struct fake_clock){
        .clock = {.ops = &ops}, .now_ns = FAKE_CLOCK_START_NS, .random_state = seed};
}

void fake_clock_advance(struct fake_clock *fake, int64_t duration_ns)
{
    fake->now_ns += duration_ns;
    fake->steady_ns += duration_ns;
}
