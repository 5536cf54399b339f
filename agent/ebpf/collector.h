// agent/ebpf/collector.h: profiles the node's processes on a thread of its own. Only its owner
// calls.
#pragma once
#include "agent/ebpf/settings.h"
#include "agent/sender.h"

struct ebpf_collector;

// All that it points to must outlive the collector.
struct ebpf_options {
    const struct ebpf_settings *settings;
    struct sender *sender;
    struct budget *budget;
    struct clock *clock;
    struct metrics *metrics;
};

// Sampling has begun when this returns. A failure says what to grant or to change.
MUST_USE bool ebpf_collector_create(const struct ebpf_options *options, struct ebpf_collector **out,
                                    struct error *err);

// Hands the sender the round that was under way. Accepts NULL.
void ebpf_collector_destroy(struct ebpf_collector *collector);
