// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// The programs that run in the kernel. README.md, one folder up, draws the whole.
#include "agent/ebpf/kernel/shared.h"

#include <linux/bpf.h>
#include <stdbool.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_endian.h>
#include <bpf/bpf_helpers.h>

// The kernel lends its tracing helpers only to programs under the GPL, which this folder offers.
char licence[] SEC("license") = "GPL";

// Just the fields that we read. libbpf finds where the running kernel has them.
#define RELOCATED __attribute__((preserve_access_index))

struct ns_common {
    unsigned inum;
} RELOCATED;

struct pid_namespace {
    struct ns_common ns;
} RELOCATED;

struct upid {
    int nr;
    struct pid_namespace *ns;
} RELOCATED;

struct pid {
    unsigned level;
    struct upid numbers[1];
} RELOCATED;

struct task_struct {
    unsigned flags;
    int pid;
    struct mm_struct *mm;
    struct task_struct *group_leader;
    struct pid *thread_pid;
    __u64 start_time;
    __u64 self_exec_id;
    char comm[16];
} RELOCATED;

struct pt_regs {
    unsigned long ip;
    unsigned long sp;
    unsigned long bp;
} RELOCATED;

#define PF_EXITING 0x4
#define PF_KTHREAD 0x200000
#define MAX_PID_LEVELS 8
#define RECENT_ROWS 2048
#define FIRST_PAUSE_NS 10000000ULL
#define LONGEST_PAUSE_NS 5000000000ULL

struct walk {
    __u64 pc;
    __u64 sp;
    __u64 bp;
    __u64 is_interrupted; // `pc` is no return address.
    struct region region; // That of the frame before, which is most often this one's too.
    struct stack stack;
};

// A table never changes and its ID is not used again, so this cannot go stale.
struct recent_row {
    __u64 key; // The table's ID, and the address that was sought.
    struct unwind_row row;
};

struct backoff {
    __u64 next_ns;
    __u64 pause_ns;
};

const volatile struct sampler_options options = {0};

// The agent sizes those that have 1 entry here.
#define MAP(name, kind, key_type, value_type, entries, flags)                                      \
    struct {                                                                                       \
        __uint(type, BPF_MAP_TYPE_##kind);                                                         \
        __uint(key_size, sizeof(key_type));                                                        \
        __uint(value_size, sizeof(value_type));                                                    \
        __uint(max_entries, entries);                                                              \
        __uint(map_flags, flags);                                                                  \
    } name SEC(".maps")

MAP(pids, HASH, __u32, __u32, 1, 0);
MAP(cgroup, CGROUP_ARRAY, __u32, __u32, 1, 0);
MAP(gauges, ARRAY, __u32, __u64, GAUGE_COUNT, 0);
MAP(walks, PERCPU_ARRAY, __u32, struct walk, 2, 0); // By enum stack_kind.
MAP(recent_rows, PERCPU_ARRAY, __u32, struct recent_row, RECENT_ROWS, 0);
MAP(tallies, HASH, __u64, struct tally, 1, 0);
MAP(sleepers, HASH, __u32, struct sleeper, 1, 0);
MAP(backoffs, LRU_HASH, struct process_key, struct backoff, 4096, 0);
MAP(regions, LPM_TRIE, struct region_key, struct region, 1 << 18, BPF_F_NO_PREALLOC);

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, 1);
} stacks SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_HASH_OF_MAPS);
    __uint(key_size, sizeof(__u32));
    __uint(max_entries, 8192);
    __array(
        values, struct {
            __uint(type, BPF_MAP_TYPE_ARRAY);
            __uint(key_size, sizeof(__u32));
            __uint(value_size, sizeof(struct unwind_row));
            __uint(max_entries, 1);
            __uint(map_flags, BPF_F_INNER_MAP | BPF_F_MMAPABLE);
        });
} tables SEC(".maps");

static __always_inline __u64 mix(__u64 hash, __u64 value)
{
    hash = (hash ^ value) * 0x9e3779b97f4a7c15;
    return hash ^ hash >> 29;
}

static __always_inline __u64 *gauge(__u32 which)
{
    return bpf_map_lookup_elem(&gauges, &which);
}

static __always_inline void count_loss(void)
{
    __u64 *lost = gauge(GAUGE_LOST);
    if (lost)
        __sync_fetch_and_add(lost, 1);
}

// 0 for the idle task, and for a process outside the agent's namespace.
static __always_inline __u32 visible_pid(struct task_struct *leader)
{
    struct pid *pid = leader->thread_pid;
    unsigned deepest = pid->level;
    struct upid *numbers = __builtin_preserve_access_index(&pid->numbers[0]);
    for (unsigned level = 0; level < MAX_PID_LEVELS && level <= deepest; level++) {
        struct upid *number = numbers + level;
        if (BPF_CORE_READ(number, ns, ns.inum) == options.pid_namespace)
            return (__u32)BPF_CORE_READ(number, nr);
    }
    return 0;
}

static __always_inline bool is_watched(struct task_struct *task, struct process_key *out)
{
    if (options.has_cgroup && bpf_current_task_under_cgroup(&cgroup, 0) != 1)
        return false;
    struct task_struct *leader = task->group_leader;
    __u64 start_ns = leader->start_time;
    __u32 pid = visible_pid(leader);
    if (!pid ||
        (options.has_pids && (start_ns > options.started_ns || !bpf_map_lookup_elem(&pids, &pid))))
        return false;
    *out = (struct process_key){pid, (__u32)mix(start_ns, task->self_exec_id)};
    return true;
}

static __always_inline bool find_region(struct walk *walk, __u64 address)
{
    if (address >= walk->region.start && address < walk->region.end)
        return true;
    struct region_key key = {8 * (sizeof key - sizeof key.prefix_bits),
                             walk->stack.process,
                             {bpf_htonl((__u32)(address >> 32)), bpf_htonl((__u32)address)}};
    const struct region *region = bpf_map_lookup_elem(&regions, &key);
    if (region)
        walk->region = *region;
    else
        walk->stack.asks_for_mappings = true;
    return region;
}

#ifdef HAS_UNWINDER
static __always_inline bool peek(__u64 address, __u64 *out)
{
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    return bpf_probe_read_user(out, sizeof *out, (const void *)address) == 0;
}

// Between two samples the caches go cold, and a search would miss them at most of its steps.
static __always_inline struct unwind_row find_row(struct walk *walk, __u64 address)
{
    struct unwind_row found = {0};
    if (!find_region(walk, address) || !walk->region.row_count)
        return found;
    __u64 wanted = (__u32)(address - walk->region.bias);
    __u64 key = (__u64)walk->region.table << 32 | wanted;
    __u32 slot = (__u32)(mix(0, key) >> 32) % RECENT_ROWS;
    struct recent_row *recent = bpf_map_lookup_elem(&recent_rows, &slot);
    if (recent && recent->key == key)
        return recent->row;
    void *table = bpf_map_lookup_elem(&tables, &walk->region.table);
    if (!table || !recent)
        return found;
    // The comparison is arithmetic, which leaves the verifier few paths to follow.
    __u32 low = 0;
    for (int bit = UNWIND_ROW_BITS - 1; bit >= 0; bit--) {
        __u32 middle = low | 1U << bit;
        if (middle >= walk->region.row_count)
            continue;
        const struct unwind_row *row = bpf_map_lookup_elem(table, &middle);
        if (!row)
            return found;
        low |= (__u32)((row->address - wanted - 1) >> 63) << bit;
    }
    const struct unwind_row *row = bpf_map_lookup_elem(table, &low);
    if (!row)
        return found;
    *recent = (struct recent_row){key, *row};
    return *row;
}

// Notes a frame, and returns whether it found the caller's. The verifier checks a function that is
// not static once, and not at each turn of the loop that calls it.
__noinline int step(__u32 kind)
{
    struct walk *walk = bpf_map_lookup_elem(&walks, &kind);
    if (!walk || walk->pc < 4096)
        return false;
    struct stack *stack = &walk->stack;
    bool is_leaf = walk->is_interrupted;
    __u64 address = walk->pc - 1 + walk->is_interrupted;
    __u64 depth = (__u64)stack->kernel_depth + stack->user_depth;
    if (depth >= MAX_KERNEL_FRAMES + MAX_USER_FRAMES)
        return false;
    stack->frames[depth] = address;
    stack->user_depth++;
    stack->hash = mix(stack->hash, address);
    walk->is_interrupted = false;

    struct unwind_row row = find_row(walk, address);
    __u64 cfa = walk->sp + 8 * (__u64)row.cfa_words;
    if (row.rule == RULE_OUTERMOST)
        return false;
    if (row.rule == RULE_SIGNAL) {
        __u64 context = walk->sp;
        stack->frames[depth] = walk->pc; // No call precedes it.
        walk->is_interrupted = true;
        return peek(context + 120, &walk->bp) && peek(context + 160, &walk->sp) &&
               peek(context + 168, &walk->pc);
    }
    if (row.rule == RULE_BP) {
        cfa = walk->bp + 8 * (__u64)row.cfa_words;
    } else if (row.rule == RULE_SAVED_SP) {
        if (!peek(cfa, &cfa))
            return false;
        cfa += 8;
    } else if (row.rule == RULE_PLT) {
        cfa = walk->sp + ((walk->pc & 15) >= 11 ? 16 : 8);
    } else if (row.rule == RULE_GO_NO_FRAME && is_leaf) {
        cfa = walk->sp + 8;
    } else if (row.rule != RULE_SP) {
        cfa = walk->bp + 16;
        row.bp_words = 2;
    }
    if (cfa == walk->sp || cfa & 7)
        return false;
    walk->sp = cfa;
    return peek(cfa - 8, &walk->pc) &&
           (!row.bp_words || peek(cfa - 8ULL * row.bp_words, &walk->bp));
}

static __always_inline void walk_user(void *context, struct task_struct *task, struct walk *walk,
                                      __u32 kind)
{
    (void)context;
    // Whatever has brought the thread into the kernel has saved them here.
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    struct pt_regs *registers = (struct pt_regs *)bpf_task_pt_regs(task);
    walk->pc = registers->ip;
    walk->sp = registers->sp;
    walk->bp = registers->bp;
    walk->is_interrupted = true;
    for (int i = 0; i < MAX_USER_FRAMES && step(kind); i++)
        continue;
}
#else
// The kernel follows the frame pointers.
static __always_inline void walk_user(void *context, struct task_struct *task, struct walk *walk,
                                      __u32 kind)
{
    (void)task;
    (void)kind;
    struct stack *stack = &walk->stack;
    __u64 first = stack->kernel_depth;
    barrier_var(first);
    if (first > MAX_KERNEL_FRAMES)
        return;
    __u64 *frames = stack->frames + first;
    long size = bpf_get_stack(context, frames, 8 * 127, BPF_F_USER_STACK);
    if (size <= 0)
        return;
    stack->user_depth = (__u16)(size / 8);
    for (int i = 0; i < 127; i++) {
        frames[i] -= i > 0;
        stack->hash = mix(stack->hash, frames[i]);
    }
    find_region(walk, frames[0]);
}
#endif

// Code from a JIT compiler is in no mapping, so a process asks ever less often.
static __always_inline bool may_ask(const struct process_key *process)
{
    const struct backoff *last = bpf_map_lookup_elem(&backoffs, process);
    __u64 now_ns = bpf_ktime_get_ns();
    if (last && now_ns < last->next_ns)
        return false;
    __u64 pause_ns = last ? 2 * last->pause_ns : FIRST_PAUSE_NS;
    if (pause_ns > LONGEST_PAUSE_NS)
        pause_ns = LONGEST_PAUSE_NS;
    struct backoff next = {now_ns + pause_ns, pause_ns};
    return bpf_map_update_elem(&backoffs, process, &next, BPF_ANY) == 0;
}

static __always_inline struct tally *find_tally(__u64 hash)
{
    struct tally *tally = bpf_map_lookup_elem(&tallies, &hash);
    if (tally)
        return tally;
    const struct tally zero = {0};
    bpf_map_update_elem(&tallies, &hash, &zero, BPF_NOEXIST);
    return bpf_map_lookup_elem(&tallies, &hash);
}

static __always_inline bool announce(struct task_struct *task, struct stack *stack)
{
    stack->cgroup = bpf_get_current_cgroup_id();
    bpf_probe_read_kernel(stack->command, sizeof stack->command, task->group_leader->comm);
    __u64 size =
        sizeof *stack - sizeof stack->frames + 8 * ((__u64)stack->kernel_depth + stack->user_depth);
    barrier_var(size);
    if (size > sizeof *stack)
        return false;
    bool is_urgent = stack->asks_for_mappings ||
                     bpf_ringbuf_query(&stacks, BPF_RB_AVAIL_DATA) > options.wakeup_bytes;
    return bpf_ringbuf_output(&stacks, stack, size,
                              is_urgent ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP) == 0;
}

// Takes the running thread's stack, if it is watched, and makes sure that the agent has it.
static __always_inline struct tally *take_stack(void *context, __u32 kind, __u64 *hash)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct process_key process;
    if (!is_watched(task, &process))
        return 0;
    __u32 slot = kind;
    struct walk *walk = bpf_map_lookup_elem(&walks, &slot);
    if (!walk)
        return 0;
    struct stack *stack = &walk->stack;
    walk->region.end = 0;
    stack->process = process;
    stack->kind = (__u8)kind;
    stack->is_kernel_thread = (task->flags & PF_KTHREAD) != 0;
    stack->asks_for_mappings = false;
    stack->user_depth = 0;
    // The helper zeroes what it does not fill.
    long size = bpf_get_stack(context, stack->frames, 8 * MAX_KERNEL_FRAMES, 0);
    stack->kernel_depth = size > 0 ? (__u16)(size >> 3) : 0;
    stack->hash = mix(kind, (__u64)process.pid << 32 | process.epoch);
    for (int i = 0; i < MAX_KERNEL_FRAMES; i++)
        stack->hash = mix(stack->hash, stack->frames[i]);
    if (!stack->is_kernel_thread && task->mm)
        walk_user(context, task, walk, kind);

    *hash = stack->hash;
    stack->asks_for_mappings = stack->asks_for_mappings && may_ask(&process);
    struct tally *tally = bpf_map_lookup_elem(&tallies, hash);
    if (tally && tally->is_announced && !stack->asks_for_mappings)
        return tally;
    // The stack goes first, so that the agent never takes a tally that it cannot place.
    tally = announce(task, stack) ? find_tally(*hash) : 0;
    if (tally)
        tally->is_announced = true;
    else
        count_loss();
    return tally;
}

SEC("perf_event")
int kiln_sample(void *context)
{
    __u64 hash;
    struct tally *tally = take_stack(context, STACK_CPU, &hash);
    if (tally)
        __sync_fetch_and_add(&tally->amount, 1);
    return 0;
}

static __always_inline void wake(__u32 thread, __u64 now_ns)
{
    const struct sleeper *sleeper = bpf_map_lookup_elem(&sleepers, &thread);
    const __u64 *round_start_ns = gauge(GAUGE_ROUND_START_NS);
    if (!sleeper || !round_start_ns)
        return;
    __u64 since_ns = sleeper->since_ns > *round_start_ns ? sleeper->since_ns : *round_start_ns;
    struct tally *tally = find_tally(sleeper->hash);
    if (!tally)
        count_loss();
    else if (now_ns > since_ns)
        __sync_fetch_and_add(&tally->amount, now_ns - since_ns);
    bpf_map_delete_elem(&sleepers, &thread);
}

// The arguments are (preempted, leaving, coming), and the leaving thread still runs.
SEC("tp_btf/sched_switch")
int kiln_switch(void **context)
{
    const struct task_struct *leaving = context[1];
    const struct task_struct *coming = context[2];
    struct sleeper sleeper = {.since_ns = bpf_ktime_get_ns()};
    wake((__u32)coming->pid, sleeper.since_ns);
    __u32 thread = (__u32)leaving->pid;
    if (!(leaving->flags & (PF_KTHREAD | PF_EXITING)) &&
        take_stack(context, STACK_OFF_CPU, &sleeper.hash) &&
        bpf_map_update_elem(&sleepers, &thread, &sleeper, BPF_ANY) != 0)
        count_loss();
    return 0;
}
