#include "distributor/rate_limiter.h"

#include "common/base/clock.h"
#include "common/base/lock.h"

#define LEAST_FORGOTTEN 1024

struct rate_limiter rate_limiter_init(void)
{
    return (struct rate_limiter){.mutex = PTHREAD_MUTEX_INITIALIZER, .arena = arena_init(NULL)};
}

void rate_limiter_release(struct rate_limiter *limiter)
{
    arena_release(&limiter->arena);
}

static double *find_locked(struct rate_limiter *limiter, const char *tenant, double now_ns,
                           struct error *err)
{
    uint32_t id;
    if (!VECTOR_RESERVE(&limiter->arena, &limiter->paid_ns, 1, err) ||
        !string_set_add(&limiter->tenants, &limiter->arena, bytes_of(tenant), &id, err))
        return NULL;
    if (id == limiter->paid_ns.count)
        limiter->paid_ns.items[limiter->paid_ns.count++] = now_ns;
    return &limiter->paid_ns.items[id];
}

// A tenant that owes nothing is as good as new, and a client can make up any number of them.
static bool forget_paid_locked(struct rate_limiter *limiter, double now_ns, struct error *err)
{
    if (limiter->paid_ns.count < 2 * limiter->kept_count + LEAST_FORGOTTEN)
        return true;
    CLEANUP(rate_limiter_release) struct rate_limiter kept = rate_limiter_init();
    for (size_t i = 0; i < limiter->paid_ns.count; i++) {
        const char *tenant = (const char *)limiter->tenants.strings.items[i].data;
        double paid_ns = limiter->paid_ns.items[i];
        if (paid_ns > now_ns && !find_locked(&kept, tenant, paid_ns, err))
            return false;
    }
    struct arena old = limiter->arena;
    limiter->arena = kept.arena;
    kept.arena = old;
    limiter->tenants = kept.tenants;
    limiter->paid_ns = kept.paid_ns;
    limiter->kept_count = kept.paid_ns.count;
    return true;
}

bool rate_limiter_take(struct rate_limiter *limiter, const char *tenant,
                       const struct limits *limits, size_t size, int64_t steady_ns,
                       bool *is_admitted, struct refusal *refusal)
{
    if (!limits->ingestion_rate_bytes)
        return true;
    double burst = (double)limits->ingestion_burst_size_bytes;
    if (size > limit_or_none(limits->ingestion_burst_size_bytes))
        return refusal_set(refusal, DISCARD_RATE_LIMITED,
                           "its %zu bytes exceed the burst of %.0f that "
                           "-distributor.ingestion-burst-size-mb allows",
                           size, burst);

    LOCK_SCOPE(&limiter->mutex);
    double now_ns = (double)steady_ns;
    if (!forget_paid_locked(limiter, now_ns, &refusal->error))
        return false;
    double *paid_ns = find_locked(limiter, tenant, now_ns, &refusal->error);
    if (!paid_ns)
        return false;
    double rate = (double)limits->ingestion_rate_bytes;
    double owed = MAX(*paid_ns - now_ns, 0) * rate / NS_PER_SECOND;
    if (!*is_admitted && owed > 0 && owed + (double)size > burst) {
        refusal->reason = DISCARD_RATE_LIMITED;
        return error_set(&refusal->error, CODE_RESOURCE_EXHAUSTED,
                         "its %zu bytes exceed the rate of %.0f a second that "
                         "-distributor.ingestion-rate-limit-mb allows; try again",
                         size, rate);
    }
    *paid_ns = MAX(*paid_ns, now_ns) + (double)size * NS_PER_SECOND / rate;
    *is_admitted = true;
    return true;
}
