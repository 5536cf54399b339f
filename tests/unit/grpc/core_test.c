#include "common/grpc/core.h"

#include "tests/unit/support/test.h"

static int64_t monotonic_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * NS_PER_SECOND + now.tv_nsec;
}

TEST(a_wait_keeps_the_fraction_of_its_last_second)
{
    const int64_t timeouts_ns[] = {0, 500 * NS_PER_MS, NS_PER_SECOND - 1, 2500 * NS_PER_MS};
    for (size_t i = 0; i < COUNT_OF(timeouts_ns); i++) {
        int64_t before_ns = monotonic_ns();
        struct timespec until = core_time_after(timeouts_ns[i]);
        int64_t start_ns = until.tv_sec * NS_PER_SECOND + until.tv_nsec - timeouts_ns[i];
        EXPECT(until.tv_nsec < NS_PER_SECOND);
        EXPECT(before_ns <= start_ns && start_ns <= monotonic_ns());
    }
}
