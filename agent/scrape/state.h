// agent/scrape/state.h: what the scraper knows, for its own files.
#pragma once
#include "agent/scrape/baseline.h"
#include "agent/scrape/plan.h"
#include "agent/scrape/scraper.h"
#include "agent/scrape/source.h"

#include <pthread.h>

enum health {
    HEALTH_UNKNOWN,
    HEALTH_UP,
    HEALTH_DOWN,
    HEALTH_ELSEWHERE, // Another replica has it.
    HEALTH_COUNT,
};

// An endpoint, for as long as discovery gives it.
struct scrape {
    struct crew *crew;
    struct fetch fetch;
    struct baseline baseline;
    int64_t due_ns; // By the steady clock, as is the next.
    int64_t started_ns;

    // Written under the scraper's mutex.
    const struct plan *plan;
    enum health health;
    int64_t last_ns; // Unix time; 0 before the first scrape.
    int64_t duration_ns;
    size_t size;
    struct error error;
};

// A job at work.
struct crew {
    struct scraper *scraper;
    const struct job *job;
    source_list sources;
    bool needs_plans;
    struct metric *successes, *failures, *endpoints;

    // Written under the scraper's mutex.
    struct arena arena; // Holds the plans, and the array of scrapes.
    struct scrape **scrapes;
    size_t scrape_count;
    struct error *faults; // Of each source as last reported, and then that of planning.
};

struct scraper {
    struct scraper_options options;
    struct arena arena;
    struct budget answers;
    struct fetcher *fetcher;
    struct crew *crews; // One for each job.
    int64_t due_ns;     // No scrape is to start before this.
    pthread_t thread;
    bool has_thread;
    atomic_bool is_stopping;
    pthread_mutex_t mutex; // The thread reads without it, and the page with it.
};

// NULL if there is no memory.
struct scrape *scrape_create(struct crew *crew, const struct plan *plan);

// Starts it if it is due, and brings the scraper's `due_ns` forward to its next time.
void scrape_tick(struct scrape *scrape, int64_t steady_ns);

// Accepts NULL.
void scrape_destroy(struct scrape *scrape);
