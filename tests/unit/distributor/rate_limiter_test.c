#include "distributor/rate_limiter.h"

#include "common/base/clock.h"
#include "tests/unit/support/test.h"

#include <stdio.h>

static bool take(struct rate_limiter *limiter, const char *tenant, size_t size, int64_t now_ns)
{
    const struct limits limits = {.ingestion_rate_bytes = 1000,
                                  .ingestion_burst_size_bytes = 1000000};
    return rate_limiter_take(limiter, tenant, &limits, size, now_ns, &(bool){false},
                             &(struct refusal){0});
}

TEST(only_tenants_that_owe_nothing_are_forgotten)
{
    CLEANUP(rate_limiter_release) struct rate_limiter limiter = rate_limiter_init();
    EXPECT(take(&limiter, "debtor", 1000000, 0));
    int64_t now_ns = 0;
    for (int i = 0; i < 100000; i++, now_ns += NS_PER_MS) {
        char tenant[16];
        snprintf(tenant, sizeof tenant, "t%d", i);
        EXPECT(take(&limiter, tenant, 1, now_ns));
    }
    EXPECT(limiter.arena.size < 512 * KIB);
    EXPECT(!take(&limiter, "debtor", 101000, now_ns));
    EXPECT(take(&limiter, "debtor", 99000, now_ns));
}
