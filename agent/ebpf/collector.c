#include "agent/ebpf/collector.h"

#include "agent/ebpf/report.h"
#include "agent/symbols/proc.h"
#include "common/base/files.h"
#include "common/base/log.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <unistd.h>

static const struct metric_family samples_family = {
    "kiln_ebpf_samples_total", METRIC_COUNTER, "CPU samples that the eBPF collector took.", {0}};
static const struct metric_family lost_family = {"kiln_ebpf_lost_total",
                                                 METRIC_COUNTER,
                                                 "Samples and switches that there was no room for.",
                                                 {0}};
static const struct metric_family processes_family = {
    "kiln_ebpf_processes", METRIC_GAUGE, "Processes that have been sampled of late.", {0}};
static const struct metric_family tables_family = {
    "kiln_ebpf_unwind_table_bytes", METRIC_GAUGE, "The kernel's memory for unwinding tables.", {0}};

// The stacks that were announced in one round, or slept on at its end.
struct stack_store {
    struct arena arena;
    VECTOR(struct counted_stack) list;
    struct hash_index index;
};

struct ebpf_collector {
    struct ebpf_options options;
    char host_name[HOST_NAME_MAX + 1];
    int stop_fd;
    pthread_t thread;
    bool has_thread;

    // The thread's.
    struct sampler *sampler;
    struct processes processes;
    struct stack_store current;
    struct stack_store previous;
    struct arena kernel_arena;
    struct listing kernel;
    uint64_t modules_hash;
    int64_t round_start_ns;
};

static const struct counted_stack *store_find(const struct stack_store *store, uint64_t hash)
{
    struct hash_probe probe = hash_index_probe(&store->index, hash_mix(hash_table_seed, hash));
    for (uint32_t id; hash_probe_next(&probe, &id);) {
        if (store->list.items[id].stack->hash == hash)
            return &store->list.items[id];
    }
    return NULL;
}

static bool store_add(struct stack_store *store, struct process *process, const struct stack *stack,
                      struct error *err)
{
    if (store_find(store, stack->hash))
        return true;
    size_t size = offsetof(struct stack, frames) +
                  sizeof *stack->frames * (stack->kernel_depth + stack->user_depth);
    void *copy = arena_alloc(&store->arena, 1, size, err);
    return copy &&
           VECTOR_PUSH(&store->arena, &store->list,
                       ((struct counted_stack){process, memcpy(copy, stack, size), 0}), err) &&
           hash_index_add(&store->index, &store->arena, hash_mix(hash_table_seed, stack->hash),
                          store->list.count - 1, err);
}

// A stack that there is no memory for counts as lost when its round ends.
static void take_stack(void *context, const struct stack *stack)
{
    struct ebpf_collector *collector = context;
    struct process *process;
    struct error err;
    if (!processes_meet(&collector->processes, stack, &process, &err) ||
        !store_add(&collector->current, process, stack, &err))
        log_write(LOG_DEBUG, "eBPF: dropped a stack: %s", err.message);
}

// Reading the symbols costs a tenth of a second, so it is done again only for a change of modules.
static bool read_kernel_symbols(struct ebpf_collector *collector, struct error *err)
{
    CLEANUP(arena_release) struct arena scratch = arena_init(collector->options.budget);
    struct bytes text = {0};
    uint64_t hash = 1;
    // A kernel without modules has no such file.
    if (proc_read(AT_FDCWD, "/proc/modules", &scratch, &text, err)) {
        for (struct bytes line; (line = bytes_take_until(&text, '\n')).size;)
            hash = hash64(bytes_take_until(&line, ' '), hash);
    }
    if (hash == collector->modules_hash)
        return true;
    collector->modules_hash = hash;
    collector->kernel = (struct listing){0};
    arena_release(&collector->kernel_arena);
    return proc_read(AT_FDCWD, "/proc/kallsyms", &scratch, &text, err) &&
           listing_parse(text, LISTING_KALLSYMS, &collector->kernel_arena, &collector->kernel,
                         err) &&
           (collector->kernel.ranges.list.count ||
            error_set(err, CODE_PERMISSION_DENIED,
                      "grant CAP_SYSLOG, and keep kernel.kptr_restrict below 2"));
}

static void refresh_kernel_symbols(struct ebpf_collector *collector)
{
    struct error err;
    if (read_kernel_symbols(collector, &err))
        return;
    log_write(LOG_WARN, "eBPF: the kernel's functions will have no names: %s", err.message);
    // A shortage of memory passes, so the next round tries again.
    if (err.code == CODE_UNAVAILABLE)
        collector->modules_hash = 0;
}

static bool report_round(struct ebpf_collector *collector, struct error *err)
{
    const struct ebpf_options *options = &collector->options;
    const struct ebpf_settings *settings = options->settings;
    int64_t now_ns = clock_now_ns(options->clock);
    const struct report report = {.sender = options->sender,
                                  .budget = options->budget,
                                  .kernel = &collector->kernel,
                                  .node_name = *settings->node_name ? settings->node_name
                                                                    : collector->host_name,
                                  .period_ns = NS_PER_SECOND / settings->sample_rate,
                                  .start_ns = collector->round_start_ns,
                                  .duration_ns = MAX(now_ns - collector->round_start_ns, 0)};
    collector->round_start_ns = now_ns;
    CLEANUP(arena_release) struct arena arena = arena_init(options->budget);
    struct round round;
    VECTOR(struct counted_stack) stacks = {0};
    if (!sampler_end_round(collector->sampler, &arena, &round, err) ||
        !VECTOR_RESERVE(&arena, &stacks, round.entries.count, err))
        return false;
    uint64_t sample_count = 0;
    for (size_t i = 0; i < round.entries.count; i++) {
        const struct round_entry *entry = &round.entries.items[i];
        const struct counted_stack *found = store_find(&collector->current, entry->hash);
        if (!found)
            found = store_find(&collector->previous, entry->hash);
        if (!found) {
            round.lost_count++;
            continue;
        }
        struct counted_stack counted = *found;
        bool is_cpu = counted.stack->kind == STACK_CPU;
        sample_count += is_cpu ? entry->amount : 0;
        counted.duration_ns = (int64_t)entry->amount * (is_cpu ? report.period_ns : 1);
        counted.process->idle_rounds = 0;
        if (entry->is_asleep &&
            !store_add(&collector->current, counted.process, counted.stack, err))
            return false;
        stacks.items[stacks.count++] = counted;
    }
    for (size_t i = 0; i < collector->processes.list.count; i++) {
        struct process *process = collector->processes.list.items[i];
        if (!process->idle_rounds && !processes_label(&collector->processes, process, err))
            return false;
    }
    refresh_kernel_symbols(collector);
    report_send(&report, stacks.items, stacks.count);
    if (round.lost_count)
        log_write(LOG_WARN,
                  "eBPF: no room for %" PRIu64 " stacks; shorten -agent.ebpf.collect-interval, or "
                  "raise -memory-limit",
                  round.lost_count);
    metric_add(metrics_get(options->metrics, &samples_family, NULL), (int64_t)sample_count);
    metric_add(metrics_get(options->metrics, &lost_family, NULL), (int64_t)round.lost_count);
    return true;
}

static void end_round(struct ebpf_collector *collector)
{
    struct error err;
    if (!report_round(collector, &err))
        log_write(LOG_WARN, "eBPF: dropped a round of profiles: %s", err.message);
    arena_release(&collector->previous.arena);
    collector->previous = collector->current;
    collector->current = (struct stack_store){.arena = arena_init(collector->options.budget)};
    processes_end_round(&collector->processes);
    metric_set(metrics_get(collector->options.metrics, &processes_family, NULL),
               (int64_t)collector->processes.list.count);
    metric_set(metrics_get(collector->options.metrics, &tables_family, NULL),
               (int64_t)collector->processes.table_bytes);
}

static void *run(void *context)
{
    struct ebpf_collector *collector = context;
    struct clock *clock = collector->options.clock;
    int64_t interval_ns = collector->options.settings->interval_ns;
    struct pollfd events[] = {{.fd = collector->stop_fd, .events = POLLIN},
                              {.fd = sampler_descriptor(collector->sampler), .events = POLLIN}};
    for (int64_t due_ns = clock_steady_ns(clock) + interval_ns; !events[0].revents;) {
        sampler_drain(collector->sampler);
        bool is_busy = processes_publish_one(&collector->processes);
        int64_t left_ns = due_ns - clock_steady_ns(clock);
        if (left_ns <= 0) {
            end_round(collector);
            due_ns += (1 - left_ns / interval_ns) * interval_ns;
        }
        poll(events, COUNT_OF(events),
             is_busy || left_ns <= 0 ? 0 : (int)(left_ns / NS_PER_MS) + 1);
    }
    sampler_stop(collector->sampler);
    end_round(collector);
    return NULL;
}

static bool start(struct ebpf_collector *collector, struct error *err)
{
    const struct ebpf_settings *settings = collector->options.settings;
    if (collector->stop_fd < 0 || gethostname(collector->host_name, HOST_NAME_MAX) != 0)
        return error_set_errno(err, errno, "start");
    if (!sampler_create(settings, take_stack, collector, &collector->sampler, err))
        return false;
    collector->processes.sampler = collector->sampler;
    collector->round_start_ns = clock_now_ns(collector->options.clock);
    int failure = pthread_create(&collector->thread, NULL, run, collector);
    if (failure)
        return error_set_errno(err, failure, "start a thread");
    collector->has_thread = true;
    pthread_setname_np(collector->thread, "kiln-ebpf");
    log_write(LOG_INFO, "eBPF: sampling at %" PRId64 " Hz", settings->sample_rate);
    return true;
}

bool ebpf_collector_create(const struct ebpf_options *options, struct ebpf_collector **out,
                           struct error *err)
{
    struct ebpf_collector *collector = calloc(1, sizeof *collector);
    if (!collector)
        return error_set(err, CODE_RESOURCE_EXHAUSTED, "out of memory");
    const struct arena empty = arena_init(options->budget);
    *collector = (struct ebpf_collector){.options = *options,
                                         .stop_fd = eventfd(0, EFD_CLOEXEC),
                                         .processes = {.binaries.budget = options->budget,
                                                       .host_root = options->settings->host_root,
                                                       .arena = empty},
                                         .current.arena = empty,
                                         .previous.arena = empty,
                                         .kernel_arena = empty};
    if (!start(collector, err)) {
        ebpf_collector_destroy(collector);
        return error_wrap(err, "eBPF");
    }
    *out = collector;
    return true;
}

void ebpf_collector_destroy(struct ebpf_collector *collector)
{
    if (!collector)
        return;
    if (collector->has_thread) {
        eventfd_write(collector->stop_fd, 1);
        pthread_join(collector->thread, NULL);
    }
    processes_release(&collector->processes);
    sampler_destroy(collector->sampler);
    arena_release(&collector->current.arena);
    arena_release(&collector->previous.arena);
    arena_release(&collector->kernel_arena);
    descriptor_close(&collector->stop_fd);
    free(collector);
}
