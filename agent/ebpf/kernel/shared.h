// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// agent/ebpf/kernel/shared.h: what the kernel programs and the agent pass each other.
#pragma once
#include <linux/types.h>

#define MAX_KERNEL_FRAMES 64
#define MAX_USER_FRAMES 256
#define UNWIND_ROW_BITS 22

// Fixed before the programs are loaded.
struct sampler_options {
    __u64 started_ns;    // A process that is younger has only inherited a listed PID.
    __u64 wakeup_bytes;  // The agent is woken once this much waits for it.
    __u32 pid_namespace; // The inode of the agent's.
    __u16 has_pids;
    __u16 has_cgroup;
};

// The cells of the map `gauges`.
enum gauge {
    GAUGE_ROUND_START_NS, // The agent has counted the sleepers' time up to here.
    GAUGE_LOST,           // Samples and switches that found a map full.
    GAUGE_COUNT,
};

// One program in one process: both an exec and the reuse of a PID give a new epoch.
struct process_key {
    __u32 pid; // As the agent sees it.
    __u32 epoch;
};

enum stack_kind {
    STACK_CPU,
    STACK_OFF_CPU,
};

// Sent when a stack is first seen in a round, and only as far as its last frame.
struct stack {
    __u64 hash; // Of the process, the kind and the frames.
    __u64 cgroup;
    struct process_key process;
    char command[16];
    __u8 kind;
    __u8 is_kernel_thread;
    __u16 asks_for_mappings; // A frame lay in no mapping that the agent has told of.
    __u16 kernel_depth;
    __u16 user_depth;
    // The kernel's and then the process's, each leaf first. The latter have been moved back from
    // the return address into the call.
    __u64 frames[MAX_KERNEL_FRAMES + MAX_USER_FRAMES];
};

// Found by a stack's hash.
struct tally {
    __u64 amount; // Samples, or nanoseconds off the CPU.
    __u64 is_announced;
};

// Found by a thread's ID.
struct sleeper {
    __u64 since_ns;
    __u64 hash;
};

// A mapping is entered as the aligned blocks that make it up, since the map matches prefixes.
struct region_key {
    __u32 prefix_bits;
    struct process_key process;
    __u32 address[2]; // Big-endian.
};

struct region {
    __u64 start;
    __u64 end;
    __u64 bias; // An address less this is a row's.
    __u32 table;
    __u32 row_count; // If 0, there is no table.
};

// How to find the CFA: the stack pointer before the call. The return address lies just below it.
enum unwind_rule {
    RULE_FRAME_POINTER, // bp + 16, with the caller's bp at bp. Used where nothing is known.
    RULE_SP,            // sp + 8 * cfa_words
    RULE_BP,            // bp + 8 * cfa_words
    RULE_SAVED_SP,      // 8 + the word at sp + 8 * cfa_words, as in OpenSSL's assembly.
    RULE_PLT,           // sp + 8, and 8 more once the stub has pushed its number.
    RULE_GO_NO_FRAME,   // sp + 8 in the leaf. A caller with no frame has switched stacks.
    RULE_SIGNAL,        // All registers are in the ucontext at sp.
    RULE_OUTERMOST,
};

// Holds from its address to the next row's.
struct unwind_row {
    __u32 address;
    __s16 cfa_words;
    __u8 bp_words; // How far below the CFA the caller's bp is; 0 if it is still in the register.
    __u8 rule;
};
