#include "ingester/ingester.h"

#include "common/base/lock.h"
#include "common/base/log.h"
#include "ingester/state.h"

static const struct metric_family commit_seconds = {
    .name = "kiln_wal_commit_duration_seconds",
    .kind = METRIC_HISTOGRAM,
    .help = "Time to write and sync one batch of the write-ahead log.",
};

static const struct metric_family commit_failures = {
    .name = "kiln_wal_commit_failures_total",
    .kind = METRIC_COUNTER,
    .help = "Batches that the write-ahead log could not write or sync.",
};

static const struct metric_family skipped_records = {
    .name = "kiln_ingester_skipped_records_total",
    .kind = METRIC_COUNTER,
    .help = "Records that were not uploaded, since another replica's copy was in the bucket.",
};

static void seal(struct ingester *ingester, struct call *call)
{
    pthread_mutex_lock(&ingester->mutex);
    upkeep_seal_locked(ingester);
    ingester->seal_count++;
    pthread_mutex_unlock(&ingester->mutex);
    call_finish(call, NULL);
}

static void serve(struct endpoint *endpoint, struct call *call)
{
    struct ingester *ingester = CONTAINER_OF(endpoint, struct ingester, endpoint);
    if (call->method == METHOD_WRITE)
        ingester_write(ingester, call);
    else if (call->method == METHOD_SEAL)
        seal(ingester, call);
    else
        holder_serve(&ingester->holder, call);
}

static bool recover_spool(struct ingester *ingester, struct arena *scratch, struct error *err)
{
    struct bucket_listing listing;
    if (!bucket_list(ingester->options.spool, "", DEADLINE_NEVER, scratch, &listing, err))
        return false;
    for (size_t i = 0; i < listing.count; i++) {
        struct bytes tenant;
        struct block_meta block;
        struct holding *holding;
        if (!block_meta_parse(listing.items[i], &tenant, &block))
            continue;
        if (!holding_create_block(ingester, 0, tenant, &block, &holding, err))
            return false;
        TAILQ_INSERT_TAIL(&ingester->holdings, holding, link);
    }
    return true;
}

static bool recover_heads(struct ingester *ingester, struct arena *scratch, struct error *err)
{
    struct wal *wal = ingester->options.wal;
    struct wal_generations generations;
    if (!wal->ops->list(wal, scratch, &generations, err))
        return false;
    for (size_t i = 0; i < generations.count; i++) {
        struct holding *holding;
        ingester->last_generation = generations.items[i];
        if (!holding_create_head(ingester, generations.items[i], &holding, err))
            return false;
        TAILQ_INSERT_TAIL(&ingester->holdings, holding, link);
        if (!head_replay(holding->head, err))
            return false;
        log_write(LOG_INFO, "replayed %s from the write-ahead log", head_name(holding->head));
    }
    return true;
}

bool ingester_create(const struct ingester_options *options, struct ingester **out,
                     struct error *err)
{
    struct ingester *ingester = malloc(sizeof *ingester);
    if (!ingester)
        return error_set(err, CODE_RESOURCE_EXHAUSTED, "no memory for the ingester");
    *ingester = (struct ingester){
        .options = *options,
        .allotments = allotments_init(options->budget, options->multitenancy_enabled),
        .endpoint = {serve},
        .holder = {&ingester_holder_ops, options->tasks},
        .run_id = clock_random(options->clock),
        .commit_seconds = metrics_get(options->metrics, &commit_seconds, NULL),
        .commit_failures = metrics_get(options->metrics, &commit_failures, NULL),
        .skipped_records = metrics_get(options->metrics, &skipped_records, NULL),
        .mutex = PTHREAD_MUTEX_INITIALIZER,
        .holdings = TAILQ_HEAD_INITIALIZER(ingester->holdings),
        .dirty = STAILQ_HEAD_INITIALIZER(ingester->dirty),
        .committer = {.run = ingester_commit},
        .cutter = {.task = {.run = upkeep_cut}},
        .uploader = {.task = {.run = upkeep_upload}},
    };
    CLEANUP(arena_release) struct arena scratch = arena_init(NULL);
    if (!recover_spool(ingester, &scratch, err) || !recover_heads(ingester, &scratch, err)) {
        ingester_destroy(ingester);
        return false;
    }
    *out = ingester;
    return true;
}

struct endpoint *ingester_endpoint(struct ingester *ingester)
{
    return &ingester->endpoint;
}

void ingester_tick(struct ingester *ingester)
{
    LOCK_SCOPE(&ingester->mutex);
    upkeep_check_locked(ingester);
}

void ingester_fence(struct ingester *ingester, uint64_t ring_revision)
{
    LOCK_SCOPE(&ingester->mutex);
    ingester->fence_revision = MAX(ingester->fence_revision, ring_revision);
}

void ingester_stop(struct ingester *ingester)
{
    if (!ingester)
        return;
    LOCK_SCOPE(&ingester->mutex);
    ingester->is_stopping = ingester->ends_search = true;
}

void ingester_destroy(struct ingester *ingester)
{
    if (!ingester)
        return;
    for (struct holding *next = TAILQ_FIRST(&ingester->holdings); next;) {
        struct holding *holding = next;
        next = TAILQ_NEXT(holding, link);
        if (holding->state == HOLDING_RETIRED)
            holding_discard(holding);
        else
            holding_destroy(holding);
    }
    pthread_mutex_destroy(&ingester->mutex);
    free(ingester);
}
