// agent/self/cpu.h: samples the stacks of this process's threads as they use the CPU. It needs no
// privilege. There is one sampler in a process, and one thread at a time may call.
//
// The kernel raises SIGPROF in the thread that is running, so those that wait are not woken.
#pragma once
#include "common/base/clock.h"

#define CPU_PERIOD_NS (NS_PER_SECOND / 49) // Out of step with anything that is timed in decimals.
#define CPU_MAX_DEPTH 64

struct cpu_sample {
    // All that the process has used since the sample before. So the sum is right even where the
    // kernel has merged signals, or there was no room for a sample.
    int64_t cpu_ns;
    size_t depth;                      // Of a longer stack, the root is missing.
    uint64_t addresses[CPU_MAX_DEPTH]; // The leaf first. Each lies in its instruction.
};

// Switches sampling on or off. The handlers of SIGPROF, SIGSEGV and SIGBUS stay from the first call
// on; a fault that is not the unwinder's goes to the handler that was there before.
void cpu_sampler_set(bool is_on);

// Hands over the samples since the last call. Call it a few times a second.
void cpu_sampler_drain(void (*take)(void *context, const struct cpu_sample *sample), void *context);
