// distributor/rate_limiter.h: each tenant's share of bytes a second. Any thread may call.
#pragma once
#include "common/base/string_set.h"
#include "common/limits/limits.h"
#include "distributor/discard.h"

#include <pthread.h>

struct rate_limiter {
    pthread_mutex_t mutex;
    struct arena arena;
    struct string_set tenants; // Those that have lately had a rate.
    // By tenant: the steady time by which its rate will have paid for all that it has sent.
    VECTOR(double) paid_ns;
    size_t kept_count; // Of tenants, when they were last thinned out.
};

struct rate_limiter rate_limiter_init(void);
void rate_limiter_release(struct rate_limiter *limiter);

// Charges `size` bytes. Fails with CODE_RESOURCE_EXHAUSTED if the tenant must wait, and with
// CODE_INVALID_ARGUMENT if no wait would be long enough.
//
// `*is_admitted` belongs to the request, and starts as false. Once one of its profiles has passed,
// the rest pass on credit. Otherwise a request larger than the burst would spend it on the same
// first profiles each time that it came, and never get the last ones in.
MUST_USE bool rate_limiter_take(struct rate_limiter *limiter, const char *tenant,
                                const struct limits *limits, size_t size, int64_t steady_ns,
                                bool *is_admitted, struct refusal *refusal);
