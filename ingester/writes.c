// From a write's arrival to its acknowledgement. Workers intern; one committer logs whatever has
// gathered, and syncs once for all of it.
#include "common/base/lock.h"
#include "common/base/log.h"
#include "ingester/state.h"

// After the log has failed, writes are refused for this long before it is tried again.
#define REFUSAL_NS NS_PER_SECOND

// A burst is one member of the crowd, and the first of its writes that the head takes stands for
// it.
static bool is_in_crowd(const struct call *call)
{
    return !call->burst || call->burst->leader == call;
}

static bool start_write(struct ingester *ingester, const struct call *call, struct holding **out,
                        struct error *err)
{
    LOCK_SCOPE(&ingester->mutex);
    if (call->ring_revision < ingester->fence_revision)
        return error_set(err, CODE_UNAVAILABLE, "%s",
                         ingester->fence_revision == UINT64_MAX
                             ? "it is leaving the ring"
                             : "the distributor's copy of the ring is too old");
    if (ingester->log_failure.code != CODE_OK &&
        clock_steady_ns(ingester->options.clock) < ingester->refuse_until_ns) {
        *err = ingester->log_failure;
        return false;
    }
    if (!ingester->open) {
        struct holding *holding;
        if (!holding_create_head(ingester, ++ingester->last_generation, &holding, err))
            return false;
        holding->state = HOLDING_OPEN;
        holding->life_ns = upkeep_head_life_ns(ingester);
        TAILQ_INSERT_TAIL(&ingester->holdings, holding, link);
        ingester->open = holding;
    }
    ingester->open->writer_count++;
    if (call->burst && !call->burst->leader)
        call->burst->leader = call;
    if (is_in_crowd(call))
        crowd_begin(&ingester->writes);
    *out = ingester->open;
    return true;
}

// If the head had no room, and no other head is about to make some, this one has to go.
static void abandon_write(struct ingester *ingester, const struct call *call,
                          struct holding *holding, bool had_no_room)
{
    LOCK_SCOPE(&ingester->mutex);
    holding->writer_count--;
    ingester->writes.open_count -= is_in_crowd(call);
    if (call->burst && call->burst->leader == call)
        call->burst->leader = NULL;
    bool shares_budget = false;
    for (const struct holding *other = TAILQ_FIRST(&ingester->holdings); other;
         other = TAILQ_NEXT(other, link))
        shares_budget |= other != holding && other->head;
    if (had_no_room && holding == ingester->open && !shares_budget)
        upkeep_seal_locked(ingester);
    upkeep_check_locked(ingester);
}

// Says that a member of the crowd is ready for its sync.
static void announce(void *subject)
{
    struct ingester *ingester = subject;
    pthread_mutex_lock(&ingester->mutex);
    bool starts = !ingester->is_committing && !STAILQ_EMPTY(&ingester->dirty);
    ingester->is_committing |= starts;
    // The committer may have taken the write already, and then the next sync only comes early.
    ingester->writes.waiting_count++;
    if (ingester->gathered && crowd_is_complete(&ingester->writes)) {
        latch_count_down(ingester->gathered);
        ingester->gathered = NULL;
    }
    pthread_mutex_unlock(&ingester->mutex);
    if (starts)
        tasks_submit(ingester->options.tasks, TASK_COMMIT, &ingester->committer);
}

void ingester_write(struct ingester *ingester, struct call *call)
{
    struct error err;
    struct burst *burst = call->burst;
    struct dirty_service *dirty = ARENA_NEW(call->arena, struct dirty_service, &err);
    if (!dirty || !start_write(ingester, call, &dirty->holding, &err)) {
        call_finish(call, &err);
        return;
    }
    // Unless this call made its service dirty, it may end, and take `dirty` with it, at any moment.
    struct service_head *newly_dirty;
    if (!head_append(dirty->holding->head, call, &newly_dirty, &err)) {
        abandon_write(ingester, call, dirty->holding, err.code != CODE_FAILED_PRECONDITION);
        call_finish(call, &err);
        return;
    }
    if (newly_dirty) {
        dirty->service = newly_dirty;
        LOCK_SCOPE(&ingester->mutex);
        STAILQ_INSERT_TAIL(&ingester->dirty, dirty, link);
    }
    if (burst) {
        burst->subject = ingester;
        burst->end = announce;
    } else {
        announce(ingester);
    }
}

// Takes every dirty service's batch, and logs those whose heads can still be logged. Only the
// committer sets `log_failed`, so it may read that without the lock.
static bool log_batches(struct ingester *ingester, struct dirty_services *services,
                        struct error *err)
{
    CLEANUP(arena_release) struct arena scratch = arena_init(NULL);
    wal_entries entries = {0};
    bool ok = true;
    for (struct dirty_service *dirty = STAILQ_FIRST(services); dirty;
         dirty = STAILQ_NEXT(dirty, link)) {
        size_t count = entries.count;
        ok &= head_take_batch(dirty->service, &scratch, &dirty->batch, &entries, err);
        if (dirty->holding->log_failed)
            entries.count = count;
    }
    if (!ok || !entries.count)
        return ok;
    struct clock *clock = ingester->options.clock;
    struct wal *wal = ingester->options.wal;
    int64_t start_ns = clock_steady_ns(clock);
    ok = wal->ops->commit(wal, entries.items, entries.count, err);
    metric_observe(ingester->commit_seconds, clock_steady_ns(clock) - start_ns);
    metric_add(ingester->commit_failures, !ok);
    return ok;
}

// What these heads have synced is intact, so they are simply cut as they stand.
static void give_up_on_heads(struct ingester *ingester, const struct dirty_services *services,
                             const struct error *err)
{
    log_write(LOG_ERROR, "%s", err->message);
    LOCK_SCOPE(&ingester->mutex);
    ingester->log_failure = *err;
    ingester->log_failure.code = CODE_UNAVAILABLE;
    ingester->refuse_until_ns = clock_steady_ns(ingester->options.clock) + REFUSAL_NS;
    for (struct dirty_service *dirty = STAILQ_FIRST(services); dirty;
         dirty = STAILQ_NEXT(dirty, link)) {
        dirty->holding->log_failed = true;
        if (dirty->holding == ingester->open)
            upkeep_seal_locked(ingester);
    }
}

// `dirty` lives in the arena of one of the calls that this ends.
static void finish_batch(struct ingester *ingester, struct dirty_service *dirty)
{
    struct holding *holding = dirty->holding;
    const struct error *failure = holding->log_failed ? &ingester->log_failure : NULL;
    if (!failure)
        head_publish(&dirty->batch);
    size_t count = 0;
    size_t member_count = 0;
    struct pending_write *write;
    for (write = STAILQ_FIRST(&dirty->batch.writes); write; write = STAILQ_NEXT(write, link)) {
        count++;
        member_count += is_in_crowd(write->call);
    }
    // First, or a client's next write would seem to have had company.
    pthread_mutex_lock(&ingester->mutex);
    ingester->writes.open_count -= member_count;
    pthread_mutex_unlock(&ingester->mutex);
    for (write = STAILQ_FIRST(&dirty->batch.writes); write;) {
        struct call *call = write->call;
        write = STAILQ_NEXT(write, link);
        call_finish(call, failure);
    }
    LOCK_SCOPE(&ingester->mutex);
    holding->writer_count -= count;
}

// Waits for the crowd, but not beyond CROWD_WAIT_NS after the last sync began: a disk that is
// slower than that gathers the writes by itself.
static void gather(struct ingester *ingester, struct dirty_services *out)
{
    struct clock *clock = ingester->options.clock;
    CLEANUP(latch_release) struct latch gathered;
    latch_init(&gathered, 1);
    LOCK_SCOPE(&ingester->mutex);
    int64_t left_ns = ingester->next_sync_ns - clock_steady_ns(clock);
    if (left_ns > 0 && !crowd_is_complete(&ingester->writes)) {
        ingester->gathered = &gathered;
        pthread_mutex_unlock(&ingester->mutex);
        tasks_wait_for(ingester->options.tasks, &gathered, left_ns);
        pthread_mutex_lock(&ingester->mutex);
        ingester->gathered = NULL;
    }
    ingester->next_sync_ns = clock_steady_ns(clock) + CROWD_WAIT_NS;
    crowd_go(&ingester->writes, ingester->writes.waiting_count);
    STAILQ_CONCAT(out, &ingester->dirty);
}

void ingester_commit(struct task *committer)
{
    struct ingester *ingester = CONTAINER_OF(committer, struct ingester, committer);
    struct dirty_services services = STAILQ_HEAD_INITIALIZER(services);
    gather(ingester, &services);
    struct error err;
    if (!log_batches(ingester, &services, &err))
        give_up_on_heads(ingester, &services, &err);
    for (struct dirty_service *next = STAILQ_FIRST(&services); next;) {
        struct dirty_service *dirty = next;
        next = STAILQ_NEXT(dirty, link);
        finish_batch(ingester, dirty);
    }

    LOCK_SCOPE(&ingester->mutex);
    upkeep_check_locked(ingester);
    ingester->is_committing = !STAILQ_EMPTY(&ingester->dirty);
    if (ingester->is_committing)
        tasks_submit(ingester->options.tasks, TASK_COMMIT, committer);
}
