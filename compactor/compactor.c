// When passes run, and over which tenants.
#include "compactor/compactor.h"

#include "common/base/log.h"
#include "common/base/string_set.h"
#include "common/removal/retention.h"
#include "compactor/pass.h"

#include <inttypes.h>

// Of the budget, for the pages that a merge comes back to.
#define CACHE_SHARE 8

// The first passes wait for their interval or this long, so that a start has the machine to itself
// and a process that is often restarted still gets to them.
#define FIRST_PASS_NS (5 * NS_PER_MINUTE)

// No upload of a block takes this long.
#define ABANDONED_AFTER_NS NS_PER_DAY

// A clock that gains more than this between two ticks has been stepped.
#define STEP_NS NS_PER_MINUTE

// A tenant's cleanup is one part of its work, for it has an order to keep.
#define CLEANUP_PART UINT32_MAX

static const struct metric_family passes_total = {"kiln_compactor_passes_total",
                                                  METRIC_COUNTER,
                                                  "Passes over the whole bucket.",
                                                  {"kind", "result"}};
static const struct metric_family last_success = {
    "kiln_compactor_last_success_timestamp_seconds",
    METRIC_GAUGE,
    "When a pass last ended without a failure; before the first, when the compactor started.",
    {"kind"}};

struct routine {
    struct task task;
    struct compactor *compactor;
    const char *name;
    bool (*run)(const struct pass *pass);
    int64_t interval_ns;
    int64_t due_ns;         // By the steady clock. While `is_running`, it is the passes' thread's.
    atomic_bool is_running; // Or waits for the thread.
};

struct compactor {
    struct compactor_options options;
    atomic_bool is_stopping;
    struct routine compaction;
    struct routine cleanup;

    // Unix time less steady time: at the last tick, and as far as passes go by it.
    int64_t last_offset_ns;
    _Atomic int64_t trusted_offset_ns;
    int64_t doubted_until_ns; // By the steady clock.
};

// What passes delete is gone for good, so they follow a step forward only once it has stood for the
// deletion delay.
static void follow_clock(struct compactor *compactor)
{
    const struct compactor_options *options = &compactor->options;
    int64_t steady_ns = clock_steady_ns(options->clock);
    int64_t offset_ns = clock_now_ns(options->clock) - steady_ns;
    int64_t gain_ns = offset_ns - compactor->last_offset_ns;
    compactor->last_offset_ns = offset_ns;
    if (gain_ns > STEP_NS) {
        log_write(LOG_WARN,
                  "the clock has stepped %" PRId64 " s forward; the compactor follows it after "
                  "-compactor.deletion-delay",
                  gain_ns / NS_PER_SECOND);
        if (!int64_add(steady_ns, options->deletion_delay_ns, &compactor->doubted_until_ns))
            compactor->doubted_until_ns = INT64_MAX;
    }
    if (steady_ns >= compactor->doubted_until_ns || offset_ns < compactor->trusted_offset_ns)
        compactor->trusted_offset_ns = offset_ns;
}

static int64_t trusted_now_ns(const struct compactor *compactor)
{
    return clock_steady_ns(compactor->options.clock) + compactor->trusted_offset_ns;
}

// Those that have blocks or deletions.
static bool list_tenants(const struct pass *pass, struct arena *arena, struct string_set *out,
                         struct error *err)
{
    CLEANUP(arena_release) struct arena scratch = arena_init(pass->budget);
    struct bucket_listing listing;
    if (!bucket_list(pass->shelf.bucket, "", pass->deadline, &scratch, &listing, err))
        return false;
    for (size_t i = 0; i < listing.count; i++) {
        struct bytes rest = bytes_of(listing.items[i].key);
        struct bytes tenant = bytes_take_until(&rest, '/');
        struct block_meta block;
        uint32_t id;
        bool is_ours = bytes_has_prefix(rest, BYTES(DELETION_FOLDER "/")) ||
                       block_meta_parse(listing.items[i], &tenant, &block);
        if (is_ours && tenant_check(tenant, &(struct error){0}) &&
            !string_set_add(out, arena, tenant, &id, err))
            return false;
    }
    return true;
}

static bool run_for_tenant(const struct routine *routine, struct pass pass, const char *tenant)
{
    static const struct selector everything;
    CLEANUP(arena_release) struct arena arena = arena_init(pass.budget);
    const struct limits *limits;
    struct error err;
    pass.now_ns = trusted_now_ns(routine->compactor);
    pass.trusted_offset_ns = routine->compactor->trusted_offset_ns;
    pass.scope = (struct scope){tenant, &everything, .range = {0, INT64_MAX}};
    if (routine == &routine->compactor->cleanup && !pass_owns(&pass, CLEANUP_PART))
        return true;
    struct removals *removals = &pass.scope.removals;
    if (!overrides_get(pass.options->overrides, tenant, &arena, &limits, &err) ||
        !retention_expiries(limits, pass.now_ns, &arena, removals, &err) ||
        !deletions_load(pass.shelf.bucket, tenant, pass.deadline, &arena, &pass.deletions, &err))
        return pass_note(&pass, "plan", false, &err);
    removals->deletions = pass.deletions.items;
    removals->deletion_count = pass.deletions.count;
    return routine->run(&pass);
}

static bool run_for_all(const struct routine *routine, const struct pass *pass)
{
    CLEANUP(arena_release) struct arena arena = arena_init(pass->budget);
    struct string_set tenants = {0};
    struct error err;
    if (!list_tenants(pass, &arena, &tenants, &err))
        return pass_note(pass, "plan", false, &err);
    bool ok = true;
    for (size_t i = 0; i < tenants.strings.count; i++)
        ok &= run_for_tenant(routine, *pass, (const char *)tenants.strings.items[i].data);
    if (routine == &routine->compactor->cleanup &&
        !bucket_sweep(pass->shelf.bucket, trusted_now_ns(routine->compactor) - ABANDONED_AFTER_NS,
                      pass->deadline, &err))
        return pass_note(pass, "delete", false, &err);
    return ok;
}

static void note_success(const struct routine *routine)
{
    const struct compactor_options *options = &routine->compactor->options;
    metric_set(metrics_get(options->metrics, &last_success, &routine->name),
               clock_now_ns(options->clock) / NS_PER_SECOND);
}

static void give_way(struct compactor *compactor);

// Each pass has a cache of its own: it evicts nothing that queries use, and what it verifies is
// really read from the bucket.
static void run_pass(struct routine *routine)
{
    const struct compactor_options *options = &routine->compactor->options;
    struct budget work = budget_within(options->budget);
    struct budget cached = budget_within(options->budget);
    cached.limit_bytes /= CACHE_SHARE;
    work.limit_bytes -= cached.limit_bytes;
    struct pass pass = {.options = options,
                        .shelf = {.bucket = options->bucket},
                        .budget = &work,
                        .deadline = {.canceled = &routine->compactor->is_stopping},
                        .give_way = give_way,
                        .compactor = routine->compactor};
    struct error err;
    bool ok = cache_create(&cached, &pass.shelf.cache, &err)
                  ? run_for_all(routine, &pass)
                  : pass_note(&pass, "plan", false, &err);
    cache_destroy(pass.shelf.cache);
    pass_count(&pass, &passes_total, routine->name, ok);
    if (ok)
        note_success(routine);
}

static void run_routine(struct task *task)
{
    struct routine *routine = CONTAINER_OF(task, struct routine, task);
    run_pass(routine);
    routine->is_running = false;
}

static void postpone(struct routine *routine)
{
    if (!int64_add(clock_steady_ns(routine->compactor->options.clock), routine->interval_ns,
                   &routine->due_ns))
        routine->due_ns = INT64_MAX;
}

// A compaction that has fallen behind can take hours, and the bucket would grow all that time.
static void give_way(struct compactor *compactor)
{
    struct routine *cleanup = &compactor->cleanup;
    if (!cleanup->is_running || compactor->is_stopping ||
        clock_steady_ns(compactor->options.clock) <= cleanup->due_ns)
        return;
    run_pass(cleanup);
    postpone(cleanup);
}

bool compactor_create(const struct compactor_options *options, struct compactor **out,
                      struct error *err)
{
    struct compactor *compactor = malloc(sizeof *compactor);
    if (!compactor)
        return error_set(err, CODE_UNAVAILABLE, "no memory for the compactor");
    *compactor = (struct compactor){
        .options = *options,
        .compaction = {{.run = run_routine},
                       compactor,
                       "compaction",
                       pass_compact,
                       .interval_ns = options->compaction_interval_ns},
        .cleanup = {{.run = run_routine},
                    compactor,
                    "cleanup",
                    pass_clean,
                    .interval_ns = options->cleanup_interval_ns},
    };
    int64_t now_ns = clock_steady_ns(options->clock);
    compactor->trusted_offset_ns = compactor->last_offset_ns =
        clock_now_ns(options->clock) - now_ns;
    compactor->compaction.due_ns = now_ns + MIN(options->compaction_interval_ns, FIRST_PASS_NS);
    compactor->cleanup.due_ns = now_ns + MIN(options->cleanup_interval_ns, FIRST_PASS_NS);
    note_success(&compactor->compaction);
    note_success(&compactor->cleanup);
    *out = compactor;
    return true;
}

static void start_if_due(struct routine *routine)
{
    const struct compactor_options *options = &routine->compactor->options;
    int64_t now_ns = clock_steady_ns(options->clock);
    if (routine->is_running || routine->compactor->is_stopping || now_ns < routine->due_ns)
        return;
    postpone(routine);
    routine->is_running = true;
    tasks_submit(options->tasks, TASK_COMPACT, &routine->task);
}

void compactor_tick(struct compactor *compactor)
{
    follow_clock(compactor);
    start_if_due(&compactor->compaction);
    start_if_due(&compactor->cleanup);
}

void compactor_stop(struct compactor *compactor)
{
    if (compactor)
        compactor->is_stopping = true;
}

void compactor_destroy(struct compactor *compactor)
{
    free(compactor);
}
