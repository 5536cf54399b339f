// agent/self/profiler.h: kiln's own CPU and memory profiles, sent at intervals and served at
// /debug/pprof/. A thread of its own names the samples. Only its owner calls, and a process has
// one.
#pragma once
#include "agent/sender.h"
#include "common/http/server.h"

struct profiler;

// All that it points to must outlive the profiler.
struct profiler_options {
    struct sender *sender; // If NULL, the CPU is sampled only while a request asks for it.
    struct labels labels;  // Those of the profiles, but for the name.
    int64_t interval_ns;
    struct budget *budget;
    struct clock *clock;
};

MUST_USE bool profiler_create(const struct profiler_options *options, struct profiler **out,
                              struct error *err);

MUST_USE bool profiler_serve(struct profiler *profiler, struct http_server *server,
                             struct error *err);

// Sends, and answers requests with, what it has so far. The sender is not used after it. Accepts
// NULL, and a second call does nothing.
void profiler_stop(struct profiler *profiler);

// Call once the server has drained. Accepts NULL.
void profiler_destroy(struct profiler *profiler);
