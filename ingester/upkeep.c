// Decides when records move on: from the open head to a sealed one, to the spool, to the bucket.
#include "common/base/lock.h"
#include "common/base/log.h"
#include "ingester/state.h"

// A head is sealed at this share of the heads' budget, which leaves the next one as much to fill
// while it is cut.
#define SEAL_PERCENT 40

// Beyond this share, a sealed head waits neither for its turn nor for the bucket.
#define HURRY_PERCENT 55

// A replica's turn to cut a head comes within this share of the time for which it was open, and
// long before monitoring would take the head for stuck.
#define TURN_SHARE 8
#define LAST_TURN_NS (5 * NS_PER_MINUTE)

// How long a head waits for the bucket to show what other replicas have uploaded.
#define SEARCH_TIMEOUT_NS (3 * NS_PER_MINUTE)
#define FLUSH_SEARCH_TIMEOUT_NS (10 * NS_PER_SECOND)

// Bounds the log on disk, and so the time that a restart takes.
#define MAX_LOGGED_BYTES GIB

#define FIRST_BACKOFF_NS NS_PER_SECOND
#define LAST_BACKOFF_NS (30 * NS_PER_SECOND)

static const struct metric_family steps_total = {"kiln_ingester_steps_total",
                                                 METRIC_COUNTER,
                                                 "Attempts to cut a head or to upload a block.",
                                                 {"step", "result"}};

static size_t share_of_budget(const struct ingester *ingester, size_t percent)
{
    return ingester->options.budget->limit_bytes / 100 * percent;
}

// A log that fails may have filled the disk, and only cutting frees that.
static bool is_hurried_locked(const struct ingester *ingester)
{
    return ingester->options.budget->used_bytes > share_of_budget(ingester, HURRY_PERCENT) ||
           clock_steady_ns(ingester->options.clock) < ingester->refuse_until_ns;
}

// The cutter sees to heads and the uploader to blocks, both while sealed and once retired.
static struct holding *next_job_locked(const struct ingester *ingester, const struct chore *chore)
{
    bool wants_head = chore == &ingester->cutter;
    // Memory, or a full disk, matters more than sparing a query its second plan.
    bool ignores_pins = wants_head && ingester->options.budget->used_bytes >
                                          share_of_budget(ingester, SEAL_PERCENT);
    int64_t now_ns = clock_steady_ns(ingester->options.clock);
    struct holding *sealed = NULL;
    for (struct holding *holding = TAILQ_FIRST(&ingester->holdings); holding;
         holding = TAILQ_NEXT(holding, link)) {
        if ((holding->head != NULL) != wants_head)
            continue;
        if (holding->state == HOLDING_RETIRED && !holding->reader_count &&
            (ignores_pins || holding->log_failed || now_ns >= holding->pinned_until_ns))
            return holding;
        if (!sealed && holding->state == HOLDING_SEALED && !holding->writer_count &&
            (now_ns >= holding->turn_ns || is_hurried_locked(ingester)))
            sealed = holding;
    }
    return sealed;
}

static void start_chore_locked(struct ingester *ingester, struct chore *chore, enum task_class kind)
{
    if (chore->is_running || clock_steady_ns(ingester->options.clock) < chore->not_before_ns ||
        !next_job_locked(ingester, chore))
        return;
    chore->is_running = true;
    tasks_submit(ingester->options.tasks, kind, &chore->task);
}

void upkeep_seal_locked(struct ingester *ingester)
{
    if (ingester->open)
        ingester->open->state = HOLDING_SEALED;
    ingester->open = NULL;
}

// Replicas that start their heads together hold the same records, and need each stack sent once.
// So theirs end at multiples of the greatest age, in Unix time.
int64_t upkeep_head_life_ns(const struct ingester *ingester)
{
    int64_t age_ns = ingester->options.max_head_age_ns;
    return ingester->options.shares_uploads
               ? age_ns - clock_now_ns(ingester->options.clock) % age_ns
               : age_ns;
}

// The replicas are sealing theirs too. Each draws a turn, so that the first uploads for all.
static void seal_in_turn_locked(struct ingester *ingester, int64_t now_ns)
{
    struct holding *open = ingester->open;
    uint64_t window_ns = (uint64_t)MIN((now_ns - open->opened_ns) / TURN_SHARE + 1, LAST_TURN_NS);
    if (ingester->options.shares_uploads)
        open->turn_ns = now_ns + (int64_t)(clock_random(ingester->options.clock).low % window_ns);
    upkeep_seal_locked(ingester);
}

void upkeep_check_locked(struct ingester *ingester)
{
    const struct holding *open = ingester->open;
    int64_t now_ns = clock_steady_ns(ingester->options.clock);
    if (is_hurried_locked(ingester))
        ingester->ends_search = true;
    if (open && (head_memory_bytes(open->head) >= share_of_budget(ingester, SEAL_PERCENT) ||
                 head_logged_bytes(open->head) >= MAX_LOGGED_BYTES ||
                 now_ns - open->opened_ns >= open->life_ns))
        seal_in_turn_locked(ingester, now_ns);
    start_chore_locked(ingester, &ingester->cutter, TASK_BACKGROUND);
    start_chore_locked(ingester, &ingester->uploader, TASK_UPLOAD);
}

struct deadline upkeep_start_search(struct ingester *ingester)
{
    LOCK_SCOPE(&ingester->mutex);
    ingester->ends_search = ingester->is_stopping || is_hurried_locked(ingester);
    return deadline_within(
        (struct deadline){.canceled = &ingester->ends_search}, ingester->options.clock,
        SLIST_EMPTY(&ingester->flush_waiters) ? SEARCH_TIMEOUT_NS : FLUSH_SEARCH_TIMEOUT_NS);
}

// Ends the flushes that have nothing left to wait for, or all of them after a `failure`.
static void finish_flushes(struct ingester *ingester, const struct error *failure)
{
    pthread_mutex_lock(&ingester->mutex);
    uint64_t first_unsafe = UINT64_MAX;
    for (const struct holding *holding = TAILQ_FIRST(&ingester->holdings); holding;
         holding = TAILQ_NEXT(holding, link)) {
        if (holding->state != HOLDING_RETIRED)
            first_unsafe = MIN(first_unsafe, holding->generation);
    }
    struct flush_waiters finished = SLIST_HEAD_INITIALIZER(finished);
    struct flush_waiter *next = SLIST_FIRST(&ingester->flush_waiters);
    SLIST_INIT(&ingester->flush_waiters);
    while (next) {
        struct flush_waiter *waiter = next;
        next = SLIST_NEXT(waiter, link);
        bool ends = failure || waiter->generation < first_unsafe;
        SLIST_INSERT_HEAD(ends ? &finished : &ingester->flush_waiters, waiter, link);
    }
    pthread_mutex_unlock(&ingester->mutex);

    for (next = SLIST_FIRST(&finished); next;) {
        struct flush_waiter *waiter = next;
        next = SLIST_NEXT(waiter, link);
        call_finish(waiter->call, waiter->generation < first_unsafe ? NULL : failure);
    }
}

void upkeep_flush(struct ingester *ingester, struct call *call)
{
    struct error err;
    struct flush_waiter *waiter = ARENA_NEW(call->arena, struct flush_waiter, &err);
    if (!waiter) {
        call_finish(call, &err);
        return;
    }
    waiter->call = call;
    pthread_mutex_lock(&ingester->mutex);
    waiter->generation = ingester->last_generation;
    SLIST_INSERT_HEAD(&ingester->flush_waiters, waiter, link);
    upkeep_seal_locked(ingester);
    for (struct holding *holding = TAILQ_FIRST(&ingester->holdings); holding;
         holding = TAILQ_NEXT(holding, link))
        holding->turn_ns = 0;
    ingester->ends_search = true; // If one is under way.
    ingester->cutter.not_before_ns = ingester->uploader.not_before_ns = 0;
    upkeep_check_locked(ingester);
    pthread_mutex_unlock(&ingester->mutex);
    finish_flushes(ingester, NULL);
}

// A retired holding leaves the list here, so that no query can start on it. With no job, the chore
// ends.
static struct holding *take_job(struct ingester *ingester, struct chore *chore, bool *is_retired)
{
    LOCK_SCOPE(&ingester->mutex);
    struct holding *holding = next_job_locked(ingester, chore);
    chore->is_running = holding != NULL;
    *is_retired = holding && holding->state == HOLDING_RETIRED;
    if (*is_retired)
        TAILQ_REMOVE(&ingester->holdings, holding, link);
    return holding;
}

// A holding that failed goes last, since the fault may be its own and may never pass.
static void settle(struct ingester *ingester, struct chore *chore, struct holding *holding, bool ok)
{
    LOCK_SCOPE(&ingester->mutex);
    if (!ok) {
        TAILQ_REMOVE(&ingester->holdings, holding, link);
        TAILQ_INSERT_TAIL(&ingester->holdings, holding, link);
    }
    chore->backoff_ns = ok ? 0 : MIN(MAX(2 * chore->backoff_ns, FIRST_BACKOFF_NS), LAST_BACKOFF_NS);
    chore->not_before_ns = clock_steady_ns(ingester->options.clock) + chore->backoff_ns;
    chore->is_running = ok;
    upkeep_check_locked(ingester);
}

static void run_chore(struct ingester *ingester, struct chore *chore, const char *name,
                      bool (*step)(struct holding *, struct error *))
{
    bool is_retired;
    for (struct holding *holding; (holding = take_job(ingester, chore, &is_retired));) {
        if (is_retired) {
            holding_discard(holding);
            continue;
        }
        struct error err;
        bool ok = step(holding, &err);
        const char *labels[] = {name, ok ? "success" : "failure"};
        metric_add(metrics_get(ingester->options.metrics, &steps_total, labels), 1);
        settle(ingester, chore, holding, ok);
        finish_flushes(ingester, ok ? NULL : &err);
        if (!ok) {
            log_write(ingester->is_stopping ? LOG_INFO : LOG_ERROR, "%s; it will be tried again",
                      err.message);
            return;
        }
    }
}

void upkeep_cut(struct task *cutter)
{
    struct ingester *ingester = CONTAINER_OF(cutter, struct ingester, cutter.task);
    run_chore(ingester, &ingester->cutter, "cut", holding_cut);
}

void upkeep_upload(struct task *uploader)
{
    struct ingester *ingester = CONTAINER_OF(uploader, struct ingester, uploader.task);
    run_chore(ingester, &ingester->uploader, "upload", holding_upload);
}
