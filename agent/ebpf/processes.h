// agent/ebpf/processes.h: the processes that have been sampled of late. Each one's mappings are
// read once the kernel program meets it, and the program is told how to unwind them.
// One thread at a time may call.
#pragma once
#include "agent/ebpf/sampler.h"
#include "agent/ebpf/service.h"
#include "agent/symbols/space.h"

struct process {
    struct process_key key;
    uint64_t cgroup_id;
    bool has_ended; // It has exited, or runs another program now.
    bool has_news;  // The kernel has yet to be told of its mappings.
    unsigned idle_rounds;
    struct space space;
    struct arena arena;
    struct process_origin origin;
    struct arena labels_arena;
    struct labels labels;
    bool has_final_labels;
    VECTOR(struct region) regions; // Those that the kernel has.
};

// Set `binaries.budget`, `host_root`, `sampler` and `arena`, and zero the rest.
struct processes {
    struct binaries binaries;
    const char *host_root;
    struct sampler *sampler;
    struct arena arena;
    VECTOR(struct process *) list;
    struct hash_index index;
    size_t waiting_count; // Of those that have news.
    size_t table_bytes;   // In the kernel.
};

// Call before the sampler is destroyed.
void processes_release(struct processes *processes);

// Finds the process of a stack, or adds it. It lives at least until the next round has ended.
MUST_USE bool processes_meet(struct processes *processes, const struct stack *stack,
                             struct process **out, struct error *err);

// Tells the kernel the mappings of one process, which can take a while. False if none has news.
bool processes_publish_one(struct processes *processes);

// Brings `process->labels` up to date.
MUST_USE bool processes_label(const struct processes *processes, struct process *process,
                              struct error *err);

// Drops those that have long been idle or have ended. A caller that keeps a process for longer, or
// has found it at work, first sets its `idle_rounds` to 0.
void processes_end_round(struct processes *processes);
