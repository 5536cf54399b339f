// agent/ebpf/sampler.h: the kernel programs and their maps, and all our use of libbpf.
// One thread at a time may call.
#pragma once
#include "agent/ebpf/settings.h"
#include "agent/ebpf/unwind.h"

struct sampler;

// `stack` lives for the call, and only as far as its last frame.
typedef void stack_handler(void *context, const struct stack *stack);

// Starts sampling. Where a privilege or a feature of the kernel is missing, the message names it.
MUST_USE bool sampler_create(const struct ebpf_settings *settings, stack_handler *handler,
                             void *context, struct sampler **out, struct error *err);
void sampler_destroy(struct sampler *sampler);

// Takes no more samples. Those that it has can still be read.
void sampler_stop(struct sampler *sampler);

// Becomes readable when sampler_drain is due.
int sampler_descriptor(const struct sampler *sampler);

// Calls the handler for the stacks that have been announced. One may come more than once.
void sampler_drain(struct sampler *sampler);

struct round_entry {
    uint64_t hash;
    uint64_t amount; // As in struct tally.
    bool is_asleep;  // The next round will need the stack, and may not announce it again.
};

struct round {
    VECTOR(struct round_entry) entries; // A hash may have several.
    uint64_t lost_count;
};

// Takes what has been counted since the last call, with the time of threads that are still off the
// CPU. Each of the stacks has reached the handler, in this round or the one before.
MUST_USE bool sampler_end_round(struct sampler *sampler, struct arena *arena, struct round *out,
                                struct error *err);

// Copies rows into the kernel.
MUST_USE bool sampler_add_table(struct sampler *sampler, const struct unwind_rows *rows,
                                uint32_t *id, struct error *err);
void sampler_remove_table(struct sampler *sampler, uint32_t id);

// After a failure, part of the region may be there to remove.
MUST_USE bool sampler_add_region(struct sampler *sampler, struct process_key process,
                                 const struct region *region, struct error *err);
void sampler_remove_region(struct sampler *sampler, struct process_key process,
                           const struct region *region);

// Lets the process ask for its mappings again without delay.
void sampler_reset_backoff(struct sampler *sampler, struct process_key process);
