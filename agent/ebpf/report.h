// agent/ebpf/report.h: names the frames of a round's stacks, and sends one profile for each set of
// labels and kind.
#pragma once
#include "agent/ebpf/processes.h"
#include "agent/sender.h"

struct counted_stack {
    struct process *process; // With its labels up to date.
    const struct stack *stack;
    int64_t duration_ns;
};

struct report {
    struct sender *sender;
    struct budget *budget;
    const struct listing *kernel;
    const char *node_name;
    int64_t period_ns;
    int64_t start_ns;
    int64_t duration_ns;
};

// Reorders `stacks`. A profile that cannot be made is logged.
void report_send(const struct report *report, struct counted_stack *stacks, size_t count);
