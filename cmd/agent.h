// cmd/agent.h: the collectors that a process runs, and the sender that they share. Every process
// has them, since each profiles itself. Only its owner calls.
#pragma once
#include "agent/ebpf/collector.h"
#include "agent/scrape/scraper.h"
#include "agent/self/profiler.h"
#include "agent/sender.h"
#include "cmd/config/config.h"
#include "cmd/memory.h"
#include "distributor/distributor.h"

// The owner sets the first fields, and zeroes the rest. All that they point to must outlive it.
struct agent {
    const struct config *config;
    struct memory *memory;
    struct distributor *distributor; // Takes the profiles if no server is named. May be NULL.
    struct ring_store *scrapers;     // NULL outside a cluster, as is the next.
    const char *id;
    struct tasks *tasks;
    struct clock *clock;
    struct metrics *metrics;

    struct arena arena;
    struct destination local;
    struct sender *sender; // NULL if profiles have nowhere to go.
    struct scraper *scraper;
    struct profiler *profiler;
    char host[256];
    struct label own_labels[3];
    struct ebpf_collector *ebpf;
};

// Starts collecting, and adds the collectors' routes. Close it even if this fails.
MUST_USE bool agent_open(struct agent *agent, struct http_server *http, struct error *err);

// Stops the collectors and delivers what they have left, so call it while the distributor works.
// A second call does nothing.
void agent_stop(struct agent *agent);

// Call after that, once the server has drained.
void agent_close(struct agent *agent);
