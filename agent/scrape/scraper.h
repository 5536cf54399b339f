// agent/scrape/scraper.h: finds targets, and pulls their profiles, on a thread of its own.
//
//     source ─► candidates ─► relabel ─► plans ─► fetch ─► subtract ─► sender
//
// Only its owner calls.
#pragma once
#include "agent/scrape/job.h"
#include "agent/sender.h"
#include "common/http/server.h"
#include "common/ring/ring.h"

struct scraper;

// All that it points to must outlive the scraper.
struct scraper_options {
    struct jobs jobs;
    struct ring_store *peers; // The replicas that share the targets. NULL if there is no other.
    const char *id;           // Ours among them.
    struct sender *sender;
    struct budget *budget;
    struct clock *clock;
    struct metrics *metrics;
};

MUST_USE bool scraper_create(const struct scraper_options *options, struct scraper **out,
                             struct error *err);

// Adds /targets.
MUST_USE bool scraper_serve(struct scraper *scraper, struct http_server *server, struct error *err);

// Gives up the scrapes that are under way. The sender is not used after it. Accepts NULL, and a
// second call does nothing.
void scraper_stop(struct scraper *scraper);

// Call once the server has drained. Accepts NULL.
void scraper_destroy(struct scraper *scraper);
