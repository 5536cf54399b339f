// The thread, which keeps a scrape for each endpoint that discovery gives.
#include "agent/scrape/state.h"
#include "common/base/lock.h"
#include "common/base/log.h"

#define DISCOVERY_PERIOD_NS NS_PER_SECOND
// Scrapes start no more often than this, since finding those that are due visits them all.
#define TICK_NS (20 * NS_PER_MS)

static const struct metric_family scrapes_done = {
    "kiln_agent_scrapes_total", METRIC_COUNTER, "Scrapes.", {"scrape_job", "outcome"}};
static const struct metric_family endpoints_known = {
    "kiln_agent_endpoints", METRIC_GAUGE, "URLs to scrape, with other replicas'.", {"scrape_job"}};

// Finds each plan's scrape, or makes one. Both lists are in order.
static bool match(struct crew *crew, plan_list plans, struct scrape **scrapes, struct error *err)
{
    for (size_t i = 0, old = 0; i < plans.count; i++) {
        int order = 1;
        while (old < crew->scrape_count &&
               (order = plan_compare_identity(crew->scrapes[old]->plan, &plans.items[i])) < 0)
            old++;
        scrapes[i] = order == 0 ? crew->scrapes[old] : scrape_create(crew, &plans.items[i]);
        if (scrapes[i])
            continue;
        while (i--) {
            if (scrapes[i]->plan == &plans.items[i])
                scrape_destroy(scrapes[i]);
        }
        return error_set(err, CODE_UNAVAILABLE, "no memory for a target");
    }
    return true;
}

// Leaves the old arena in `*arena`.
static void adopt(struct crew *crew, plan_list plans, struct scrape **scrapes, struct arena *arena)
{
    LOCK_SCOPE(&crew->scraper->mutex);
    for (size_t i = 0; i < crew->scrape_count; i++)
        crew->scrapes[i]->plan = NULL;
    for (size_t i = 0; i < plans.count; i++)
        scrapes[i]->plan = &plans.items[i];
    for (size_t i = 0; i < crew->scrape_count; i++) {
        if (!crew->scrapes[i]->plan)
            scrape_destroy(crew->scrapes[i]);
    }
    struct arena old = crew->arena;
    crew->arena = *arena;
    *arena = old;
    crew->scrapes = scrapes;
    crew->scrape_count = plans.count;
}

static bool replan(struct crew *crew, struct error *err)
{
    struct budget *budget = crew->scraper->options.budget;
    CLEANUP(arena_release) struct arena scratch = arena_init(budget);
    CLEANUP(arena_release) struct arena arena = arena_init(budget);
    candidate_list candidates = {0};
    for (size_t i = 0; i < crew->job->fixed.count; i++) {
        if (!VECTOR_PUSH(&scratch, &candidates, crew->job->fixed.items[i], err))
            return false;
    }
    for (size_t i = 0; i < crew->sources.count; i++) {
        if (!crew->sources.items[i]->list(crew->sources.items[i], &scratch, &candidates, err))
            return false;
    }
    plan_list plans;
    if (!plans_make(crew->job, candidates, &arena, &plans, err))
        return false;
    struct scrape **scrapes = ARENA_ARRAY(&arena, struct scrape *, plans.count, err);
    if (!scrapes || !match(crew, plans, scrapes, err))
        return false;
    adopt(crew, plans, scrapes, &arena);
    metric_set(crew->endpoints, (int64_t)plans.count);
    crew->scraper->due_ns = 0;
    return true;
}

static void note_fault(struct crew *crew, size_t index, const char *name, const struct error *fault)
{
    if (fault->code && fault->code != crew->faults[index].code)
        log_write(LOG_WARN, "scrape: job %s: %s: %s", crew->job->name, name, fault->message);
    LOCK_SCOPE(&crew->scraper->mutex);
    crew->faults[index] = *fault;
}

static void discover(struct crew *crew, int64_t steady_ns)
{
    for (size_t i = 0; i < crew->sources.count; i++) {
        struct source *source = crew->sources.items[i];
        source->poll(source, steady_ns);
        crew->needs_plans |= source->has_changed;
        source->has_changed = false;
        note_fault(crew, i, source->name, &source->fault);
    }
    struct error err;
    crew->needs_plans = crew->needs_plans && !replan(crew, &err);
    note_fault(crew, crew->sources.count, "targets", crew->needs_plans ? &err : &(struct error){0});
}

static void start_due(struct scraper *scraper, int64_t steady_ns)
{
    scraper->due_ns = INT64_MAX;
    for (size_t i = 0; i < scraper->options.jobs.count; i++) {
        for (size_t j = 0; j < scraper->crews[i].scrape_count; j++)
            scrape_tick(scraper->crews[i].scrapes[j], steady_ns);
    }
}

static void *run(void *subject)
{
    struct scraper *scraper = subject;
    struct clock *clock = scraper->options.clock;
    for (int64_t discovery_ns = 0, rested_ns = 0; !scraper->is_stopping;) {
        int64_t steady_ns = clock_steady_ns(clock);
        if (steady_ns >= discovery_ns) {
            for (size_t i = 0; i < scraper->options.jobs.count; i++)
                discover(&scraper->crews[i], steady_ns);
            discovery_ns = clock_steady_ns(clock) + DISCOVERY_PERIOD_NS;
        }
        if (steady_ns >= MAX(scraper->due_ns, rested_ns)) {
            start_due(scraper, steady_ns);
            rested_ns = steady_ns + TICK_NS;
        }
        fetcher_wait(scraper->fetcher,
                     MIN(discovery_ns, MAX(scraper->due_ns, rested_ns)) - clock_steady_ns(clock));
    }
    return NULL;
}

static bool crew_init(struct crew *crew, struct scraper *scraper, const struct job *job,
                      struct error *err)
{
    struct arena *arena = &scraper->arena;
    struct metrics *metrics = scraper->options.metrics;
    *crew = (struct crew){
        .scraper = scraper,
        .job = job,
        .needs_plans = true,
        .successes = metrics_get(metrics, &scrapes_done, (const char *[]){job->name, "success"}),
        .failures = metrics_get(metrics, &scrapes_done, (const char *[]){job->name, "failure"}),
        .endpoints = metrics_get(metrics, &endpoints_known, &job->name)};
    for (size_t i = 0; i < job->file_patterns.count; i++) {
        struct source *source;
        if (!files_create(job->file_patterns.items[i], arena, &source, err) ||
            !VECTOR_PUSH(arena, &crew->sources, source, err))
            return false;
    }
    for (size_t i = 0; i < job->kubernetes.count; i++) {
        if (!kubernetes_create(&job->kubernetes.items[i], scraper->fetcher, arena, &crew->sources,
                               err))
            return false;
    }
    crew->faults = ARENA_ZEROED(arena, struct error, crew->sources.count + 1, err);
    return crew->faults != NULL;
}

static bool start(struct scraper *scraper, struct error *err)
{
    const struct jobs jobs = scraper->options.jobs;
    if (!jobs.count)
        return true;
    scraper->crews = ARENA_ZEROED(&scraper->arena, struct crew, jobs.count, err);
    if (!scraper->crews || !fetcher_create(&scraper->answers, scraper->options.clock,
                                           &scraper->arena, &scraper->fetcher, err))
        return false;
    for (size_t i = 0; i < jobs.count; i++) {
        if (!crew_init(&scraper->crews[i], scraper, &jobs.items[i], err))
            return error_wrap(err, "scrape_configs: job %s", jobs.items[i].name);
    }
    int failure = pthread_create(&scraper->thread, NULL, run, scraper);
    if (failure)
        return error_set_errno(err, failure, "start the thread that scrapes");
    pthread_setname_np(scraper->thread, "kiln-scraper");
    scraper->has_thread = true;
    return true;
}

bool scraper_create(const struct scraper_options *options, struct scraper **out, struct error *err)
{
    struct scraper *scraper = malloc(sizeof *scraper);
    if (!scraper)
        return error_set(err, CODE_RESOURCE_EXHAUSTED, "no memory for the scraper");
    // Answers that hang half-way must leave room for working on those that are whole.
    *scraper = (struct scraper){.options = *options,
                                .arena = arena_init(options->budget),
                                .answers = budget_within(options->budget),
                                .mutex = PTHREAD_MUTEX_INITIALIZER};
    scraper->answers.limit_bytes /= 3;
    if (!start(scraper, err)) {
        scraper_destroy(scraper);
        return false;
    }
    *out = scraper;
    return true;
}

void scraper_stop(struct scraper *scraper)
{
    if (!scraper || !scraper->has_thread)
        return;
    scraper->is_stopping = true;
    fetcher_wake(scraper->fetcher);
    pthread_join(scraper->thread, NULL);
    scraper->has_thread = false;
}

void scraper_destroy(struct scraper *scraper)
{
    if (!scraper)
        return;
    scraper_stop(scraper);
    for (size_t i = 0; scraper->crews && i < scraper->options.jobs.count; i++) {
        struct crew *crew = &scraper->crews[i];
        for (size_t j = 0; j < crew->scrape_count; j++)
            scrape_destroy(crew->scrapes[j]);
        arena_release(&crew->arena);
    }
    arena_release(&scraper->arena);
    pthread_mutex_destroy(&scraper->mutex);
    free(scraper);
}
