// The round of one endpoint: wait, fetch, subtract, send.
#include "agent/scrape/draft.h"
#include "agent/scrape/state.h"
#include "common/base/lock.h"
#include "common/base/log.h"
#include "common/gzip/gzip.h"

static const struct scraper_options *options_of(const struct scrape *scrape)
{
    return &scrape->crew->scraper->options;
}

// Each target has its own moment in the interval, by the wall clock, so that the load is spread and
// a replica that takes a target over keeps its rhythm.
static void schedule(struct scrape *scrape, int64_t least_wait_ns)
{
    struct clock *clock = options_of(scrape)->clock;
    uint64_t interval_ns = (uint64_t)scrape->crew->job->interval_ns;
    uint64_t phase_ns = hash64(bytes_of(scrape->plan->address), 0) % interval_ns;
    uint64_t past_ns = ((uint64_t)(clock_now_ns(clock) + least_wait_ns) + phase_ns) % interval_ns;
    scrape->due_ns = clock_steady_ns(clock) + least_wait_ns + (int64_t)(interval_ns - past_ns);
}

static void report(struct scrape *scrape, size_t size, const struct error *err)
{
    struct crew *crew = scrape->crew;
    struct clock *clock = options_of(scrape)->clock;
    if (err && scrape->health != HEALTH_DOWN)
        log_write(LOG_WARN, "scrape: job %s: %s: %s", crew->job->name, scrape->plan->url,
                  err->message);
    metric_add(err ? crew->failures : crew->successes, 1);
    LOCK_SCOPE(&crew->scraper->mutex);
    scrape->health = err ? HEALTH_DOWN : HEALTH_UP;
    scrape->error = err ? *err : (struct error){0};
    scrape->duration_ns = clock_steady_ns(clock) - scrape->started_ns;
    scrape->last_ns = clock_now_ns(clock) - scrape->duration_ns;
    scrape->size = size;
}

static bool unpack(const struct job *job, struct bytes *body, struct arena *arena,
                   struct error *err)
{
    if (!gzip_has_magic(*body) ||
        gzip_inflate(*body, (size_t)job->body_limit_bytes, arena, body, err))
        return true;
    return err->code == CODE_OUT_OF_RANGE &&
           error_set(err, CODE_RESOURCE_EXHAUSTED,
                     "unpacked, the answer is over the body_size_limit of %zu bytes",
                     (size_t)job->body_limit_bytes);
}

static bool take_profile(struct scrape *scrape, struct bytes body, struct error *err)
{
    const struct scraper_options *options = options_of(scrape);
    const struct plan *plan = scrape->plan;
    CLEANUP(arena_release) struct arena arena = arena_init(options->budget);
    struct outline outline;
    if (!unpack(scrape->crew->job, &body, &arena, err) ||
        !outline_read(body, &arena, &outline, err))
        return false;
    if (outline.time_ns <= 0)
        outline.time_ns = clock_now_ns(options->clock);
    CLEANUP(baseline_release) struct baseline next = {0};
    // Given `seconds`, Go subtracts by itself.
    if (plan->kind->counters[0] && !plan->seconds &&
        !baseline_subtract(&scrape->baseline, plan->kind, &outline, options->budget, &next, err))
        return false;
    struct draft draft = draft_init(&arena, err);
    draft_put_all(&draft, plan->labels);
    draft_set(&draft, LABEL_NAME, plan->kind->name);
    draft_set(&draft, "__delta__", "false"); // Or Pyroscope would subtract again.
    struct labels labels;
    if (!draft_finish(&draft, &labels) || !outline_write(&outline, &arena, &body, err))
        return false;
    if (body.size)
        sender_send(options->sender, labels, body);
    // Only now, so that after any failure the next scrape carries what this one counted.
    baseline_release(&scrape->baseline);
    scrape->baseline = next;
    next = (struct baseline){0};
    return true;
}

static void on_end(struct fetch *fetch, struct bytes body, const struct error *err)
{
    struct scrape *scrape = CONTAINER_OF(fetch, struct scrape, fetch);
    struct scraper *scraper = scrape->crew->scraper;
    struct error own;
    if (!err && !take_profile(scrape, body, &own))
        err = &own;
    report(scrape, body.size, err);
    scraper->due_ns = MIN(scraper->due_ns, scrape->due_ns);
}

static bool find_owner(const struct scrape *scrape, bool *is_ours, struct error *err)
{
    const struct scraper_options *options = options_of(scrape);
    CLEANUP(arena_release) struct arena arena = arena_init(NULL);
    const struct ring *ring;
    size_t owner;
    *is_ours = !options->peers;
    if (*is_ours)
        return true;
    if (!ring_store_get(options->peers, &arena, &ring, err))
        return false;
    *is_ours = ring_owner(ring, ring_key("", bytes_of(scrape->plan->address), 0), NULL, &owner) &&
               strcmp(ring->roster.members[owner].id, options->id) == 0;
    return true;
}

static bool start(struct scrape *scrape, struct error *err)
{
    struct scraper *scraper = scrape->crew->scraper;
    const struct plan *plan = scrape->plan;
    bool is_ours;
    if (!find_owner(scrape, &is_ours, err))
        return false;
    if (!is_ours) {
        // What the other counts meanwhile must not be counted again if the target comes back.
        baseline_release(&scrape->baseline);
        LOCK_SCOPE(&scraper->mutex);
        scrape->health = HEALTH_ELSEWHERE;
        scrape->error = (struct error){0};
        return true;
    }
    if (plan->fault)
        return error_set(err, CODE_INVALID_ARGUMENT, "%s", plan->fault);
    return fetch_start(scraper->fetcher, &scrape->fetch, plan->url,
                       scrape->crew->job->timeout_ns + plan->seconds * NS_PER_SECOND, err);
}

void scrape_tick(struct scrape *scrape, int64_t steady_ns)
{
    struct scraper *scraper = scrape->crew->scraper;
    if (!scrape->fetch.transfer && scrape->due_ns <= steady_ns) {
        struct error err;
        scrape->started_ns = steady_ns;
        schedule(scrape, scrape->crew->job->interval_ns / 4);
        if (!start(scrape, &err))
            report(scrape, 0, &err);
    }
    if (!scrape->fetch.transfer)
        scraper->due_ns = MIN(scraper->due_ns, scrape->due_ns);
}

struct scrape *scrape_create(struct crew *crew, const struct plan *plan)
{
    struct scrape *scrape = malloc(sizeof *scrape);
    if (!scrape)
        return NULL;
    *scrape = (struct scrape){
        .crew = crew,
        .fetch = {&crew->job->access, (size_t)crew->job->body_limit_bytes, .on_end = on_end},
        .plan = plan};
    schedule(scrape, 0);
    return scrape;
}

void scrape_destroy(struct scrape *scrape)
{
    if (!scrape)
        return;
    fetch_cancel(&scrape->fetch);
    baseline_release(&scrape->baseline);
    free(scrape);
}
