#include "compactor/pass.h"

#include "common/base/log.h"

static const struct metric_family steps_total = {
    "kiln_compactor_steps_total",
    METRIC_COUNTER,
    "Attempts to merge, verify or delete a block, and failures to plan.",
    {"step", "result"}};

void pass_count(const struct pass *pass, const struct metric_family *family, const char *what,
                bool ok)
{
    const char *const labels[] = {what, ok ? "success" : "failure"};
    metric_add(metrics_get(pass->options->metrics, family, labels), 1);
}

bool pass_note(const struct pass *pass, const char *step, bool ok, const struct error *err)
{
    if (!ok && err->code == CODE_CANCELED)
        return false;
    pass_count(pass, &steps_total, step, ok);
    // What is not found has been dealt with by another compactor, or has expired during the pass.
    if (!ok)
        log_write(err->code == CODE_NOT_FOUND ? LOG_DEBUG : LOG_ERROR, "compactor: %s: %s", step,
                  err->message);
    return ok;
}

// It asks the ring each time, so that a long pass follows compactors as they come and go.
bool pass_owns(const struct pass *pass, uint32_t part)
{
    CLEANUP(arena_release) struct arena arena = arena_init(NULL);
    const struct compactor_options *options = pass->options;
    const struct ring *ring;
    size_t owner;
    return !options->peers ||
           (ring_store_get(options->peers, &arena, &ring, &(struct error){0}) &&
            ring_owner(ring, ring_key(pass->scope.tenant, BYTES(""), part), NULL, &owner) &&
            strcmp(ring->roster.members[owner].id, options->id) == 0);
}

// Cleanup waits until this time has passed. Without the bound, a merge under a clock that is years
// ahead would keep its inputs, and what has been deleted from them, until they expire.
int64_t pass_stamp_ns(const struct pass *pass)
{
    struct clock *clock = pass->options->clock;
    int64_t latest_ns = clock_steady_ns(clock) + pass->trusted_offset_ns + NS_PER_DAY;
    int64_t now_ns = clock_now_ns(clock);
    return MIN(now_ns, latest_ns);
}
