#include "agent/ebpf/sampler.h"

#include "agent/ebpf/privileges.h"
#include "common/base/clock.h"
#include "common/base/files.h"
#include "common/base/log.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <linux/perf_event.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define RING_BYTES_PER_CORE (256 * KIB)
#define MAX_RING_BYTES (16 * MIB)
#define MAX_CPU_STACKS 200000
#define MAX_OFF_CPU_STACKS 16384
#define MAX_SLEEPERS 32768

extern const unsigned char sampler_object[];
extern const size_t sampler_object_size;

struct sampler {
    struct arena arena;
    stack_handler *handler;
    void *context;
    struct bpf_object *object;
    struct ring_buffer *ring;
    VECTOR(struct bpf_link *) links;
    VECTOR(uint32_t) pids;
    bool off_cpu;
    bool is_stopped;
    int core_count;
    int regions_fd;
    uint32_t last_table;
    uint64_t round_start_ns;
    uint64_t lost_count;
};

static struct bpf_map *map_named(const struct sampler *sampler, const char *name)
{
    struct bpf_map *map = bpf_object__find_map_by_name(sampler->object, name);
    ASSERT(map);
    return map;
}

static int map_fd(const struct sampler *sampler, const char *name)
{
    return bpf_map__fd(map_named(sampler, name));
}

// The clock that the kernel programs read.
static uint64_t kernel_now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)(now.tv_sec * NS_PER_SECOND + now.tv_nsec);
}

static PRINTF(2, 0) int log_library(enum libbpf_print_level level, const char *format,
                                    va_list arguments)
{
    char text[64 * KIB];
    if (level != LIBBPF_WARN)
        return 0;
    vsnprintf(text, sizeof text, format, arguments);
    for (struct bytes rest = bytes_of(text); rest.size;) {
        struct bytes line = bytes_take_until(&rest, '\n');
        log_write(LOG_DEBUG, "%.*s", BYTES_ARG(line));
    }
    return 0;
}

static bool parse_pids(struct sampler *sampler, const char *list, struct error *err)
{
    for (struct bytes rest = bytes_of(list); rest.size;) {
        struct bytes word = bytes_trim(bytes_take_until(&rest, ','));
        int64_t pid;
        if (!bytes_to_int64(word, &pid) || pid < 1 || pid > INT32_MAX)
            return error_set(err, CODE_INVALID_ARGUMENT,
                             "-agent.ebpf.pids: \"%.*s\" is not a process ID", BYTES_ARG(word));
        // This refuses a thread's ID too, which would never match.
        CLEANUP(descriptor_close) int process = (int)syscall(SYS_pidfd_open, (int)pid, 0);
        if (process < 0)
            return error_set_errno(err, errno, "-agent.ebpf.pids: find process %d", (int)pid);
        if (!VECTOR_PUSH(&sampler->arena, &sampler->pids, (uint32_t)pid, err))
            return false;
    }
    return true;
}

// The verifier gives up when a signal is pending, and self-profiling sends one with each sample.
static bool load_undisturbed(struct bpf_object *object)
{
    sigset_t profiling;
    sigset_t before;
    sigemptyset(&profiling);
    sigaddset(&profiling, SIGPROF);
    pthread_sigmask(SIG_BLOCK, &profiling, &before);
    int status = bpf_object__load(object);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    errno = -status;
    return status == 0;
}

static bool load(struct sampler *sampler, const struct ebpf_settings *settings, struct error *err)
{
    struct stat namespace;
    if (stat("/proc/self/ns/pid", &namespace) != 0)
        return error_set_errno(err, errno, "mount /proc: stat /proc/self/ns/pid");
    sampler->core_count = libbpf_num_possible_cpus();
    if (sampler->core_count < 0)
        return error_set_errno(err, -sampler->core_count, "mount /sys: count the cores");
    uint32_t online = (uint32_t)sysconf(_SC_NPROCESSORS_ONLN);
    uint32_t ring_bytes = MIB;
    while (ring_bytes < online * RING_BYTES_PER_CORE && ring_bytes < MAX_RING_BYTES)
        ring_bytes *= 2;
    // Twice what a round can sample, since the agent may be late.
    int64_t samples =
        settings->sample_rate * online * 2 * (settings->interval_ns / NS_PER_SECOND + 1);
    uint32_t stack_count =
        (uint32_t)MIN(samples + 1024, MAX_CPU_STACKS) + settings->off_cpu * MAX_OFF_CPU_STACKS;
    sampler->round_start_ns = kernel_now_ns();
    const struct sampler_options options = {.started_ns = sampler->round_start_ns,
                                            .wakeup_bytes = ring_bytes / 4,
                                            .pid_namespace = (uint32_t) namespace.st_ino,
                                            .has_pids = sampler->pids.count > 0,
                                            .has_cgroup = *settings->cgroup != '\0'};
    libbpf_set_print(log_library);
    LIBBPF_OPTS(bpf_object_open_opts, naming, .object_name = "kiln");
    sampler->object = bpf_object__open_mem(sampler_object, sampler_object_size, &naming);
    if (!sampler->object ||
        bpf_map__set_initial_value(map_named(sampler, ".rodata"), &options, sizeof options) ||
        bpf_map__set_max_entries(map_named(sampler, "stacks"), ring_bytes) ||
        bpf_map__set_max_entries(map_named(sampler, "tallies"), stack_count) ||
        bpf_map__set_max_entries(map_named(sampler, "pids"), (uint32_t)sampler->pids.count + 1) ||
        bpf_map__set_max_entries(map_named(sampler, "sleepers"),
                                 settings->off_cpu ? MAX_SLEEPERS : 1) ||
        bpf_program__set_autoload(bpf_object__find_program_by_name(sampler->object, "kiln_switch"),
                                  settings->off_cpu))
        return error_set_errno(err, errno, "open the kernel programs");
    if (load_undisturbed(sampler->object))
        return true;
    return error_set_errno(
        err, errno, "%s (-log.level=debug says more): load the kernel programs",
        errno == EPERM ? "allow the bpf system call in seccomp, run outside a user namespace, and "
                         "leave lockdown below confidentiality"
                       : "use Linux 5.15 or later, built with CONFIG_BPF_EVENTS");
}

static bool restrict_to(struct sampler *sampler, const char *cgroup, struct error *err)
{
    const uint32_t zero = 0;
    for (size_t i = 0; i < sampler->pids.count; i++) {
        if (bpf_map_update_elem(map_fd(sampler, "pids"), &sampler->pids.items[i], &zero, BPF_ANY))
            return error_set_errno(err, errno, "-agent.ebpf.pids");
    }
    if (!*cgroup)
        return true;
    CLEANUP(descriptor_close) int folder = open(cgroup, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct statfs system;
    if (folder < 0 || fstatfs(folder, &system) != 0)
        return error_set_errno(err, errno, "-agent.ebpf.cgroup: open %s", cgroup);
    if (system.f_type != CGROUP2_SUPER_MAGIC)
        return error_set(err, CODE_INVALID_ARGUMENT,
                         "-agent.ebpf.cgroup: %s is not in a cgroup v2 file system", cgroup);
    return bpf_map_update_elem(map_fd(sampler, "cgroup"), &zero, &folder, BPF_ANY) == 0 ||
           error_set_errno(err, errno, "-agent.ebpf.cgroup: use %s", cgroup);
}

// The timer, and not the cycle counter: virtual machines have it too, and its period is a time.
static bool attach(struct sampler *sampler, int64_t sample_rate, struct error *err)
{
    if (!VECTOR_RESERVE(&sampler->arena, &sampler->links, (size_t)sampler->core_count + 1, err))
        return false;
    struct perf_event_attr timer = {.type = PERF_TYPE_SOFTWARE,
                                    .size = sizeof timer,
                                    .config = PERF_COUNT_SW_CPU_CLOCK,
                                    .sample_period = (uint64_t)(NS_PER_SECOND / sample_rate),
                                    .disabled = true,
                                    .exclude_idle = true};
    for (int core = 0; core < sampler->core_count; core++) {
        CLEANUP(descriptor_close)
        int event = (int)syscall(SYS_perf_event_open, &timer, -1, core, -1, PERF_FLAG_FD_CLOEXEC);
        if (event < 0 && errno == ENODEV)
            continue; // The core is offline.
        if (event < 0)
            return error_set_errno(err, errno,
                                   "allow perf_event_open in seccomp, and grant CAP_SYS_ADMIN if "
                                   "kernel.perf_event_paranoid is above 2: open a timer");
        struct bpf_link *link = bpf_program__attach_perf_event(
            bpf_object__find_program_by_name(sampler->object, "kiln_sample"), event);
        if (!link)
            return error_set_errno(err, errno, "attach to the timer of core %d", core);
        event = -1; // The link's now.
        sampler->links.items[sampler->links.count++] = link;
    }
    if (!sampler->off_cpu)
        return true;
    struct bpf_link *link =
        bpf_program__attach(bpf_object__find_program_by_name(sampler->object, "kiln_switch"));
    if (!link)
        return error_set_errno(err, errno, "attach to the tracepoint sched_switch");
    sampler->links.items[sampler->links.count++] = link;
    return true;
}

static int hand_over(void *context, void *data, size_t size)
{
    const struct sampler *sampler = context;
    const struct stack *stack = data;
    ASSERT(size == offsetof(struct stack, frames) +
                       sizeof *stack->frames * (stack->kernel_depth + stack->user_depth));
    sampler->handler(sampler->context, stack);
    return 0;
}

static bool open_ring(struct sampler *sampler, struct error *err)
{
    sampler->regions_fd = map_fd(sampler, "regions");
    sampler->ring = ring_buffer__new(map_fd(sampler, "stacks"), hand_over, sampler, NULL);
    return sampler->ring || error_set_errno(err, errno, "map the ring of stacks");
}

bool sampler_create(const struct ebpf_settings *settings, stack_handler *handler, void *context,
                    struct sampler **out, struct error *err)
{
    struct sampler *sampler = calloc(1, sizeof *sampler);
    if (!sampler)
        return error_set(err, CODE_RESOURCE_EXHAUSTED, "out of memory");
    *sampler =
        (struct sampler){.handler = handler, .context = context, .off_cpu = settings->off_cpu};
    if (!parse_pids(sampler, settings->pids, err) || !privileges_check(err) ||
        !load(sampler, settings, err) || !restrict_to(sampler, settings->cgroup, err) ||
        !open_ring(sampler, err) || !attach(sampler, settings->sample_rate, err)) {
        sampler_destroy(sampler);
        return false;
    }
    *out = sampler;
    return true;
}

void sampler_stop(struct sampler *sampler)
{
    while (sampler->links.count)
        bpf_link__destroy(sampler->links.items[--sampler->links.count]);
    sampler->is_stopped = true;
}

void sampler_destroy(struct sampler *sampler)
{
    if (!sampler)
        return;
    sampler_stop(sampler);
    ring_buffer__free(sampler->ring);
    bpf_object__close(sampler->object);
    arena_release(&sampler->arena);
    free(sampler);
}

int sampler_descriptor(const struct sampler *sampler)
{
    return map_fd(sampler, "stacks");
}

void sampler_drain(struct sampler *sampler)
{
    ring_buffer__consume(sampler->ring);
}

static bool take_tallies(struct sampler *sampler, struct arena *arena, struct round *out,
                         struct error *err)
{
    __u64 hashes[512];
    struct tally tallies[COUNT_OF(hashes)];
    uint32_t place;
    int status = 0;
    for (void *from = NULL; status == 0; from = &place) {
        uint32_t count = COUNT_OF(hashes);
        status = bpf_map_lookup_and_delete_batch(map_fd(sampler, "tallies"), from, &place, hashes,
                                                 tallies, &count, NULL);
        if (status && status != -ENOENT)
            return error_set_errno(err, -status, "read the tallies");
        for (uint32_t i = 0; i < count; i++) {
            struct round_entry entry = {hashes[i], tallies[i].amount, false};
            if (entry.amount && !VECTOR_PUSH(arena, &out->entries, entry, err))
                return false;
        }
    }
    return true;
}

// Each round gets its part of a long sleep, so a thread that hangs shows while it does.
static bool count_sleepers(struct sampler *sampler, struct arena *arena, struct round *out,
                           struct error *err)
{
    uint64_t start_ns = sampler->round_start_ns;
    uint64_t end_ns = sampler->round_start_ns = kernel_now_ns();
    const uint32_t gauge = GAUGE_ROUND_START_NS;
    int status = bpf_map_update_elem(map_fd(sampler, "gauges"), &gauge, &end_ns, BPF_ANY);
    uint32_t threads[512];
    struct sleeper sleepers[COUNT_OF(threads)];
    uint32_t place;
    for (void *from = NULL; status == 0; from = &place) {
        uint32_t count = COUNT_OF(threads);
        status = bpf_map_lookup_batch(map_fd(sampler, "sleepers"), from, &place, threads, sleepers,
                                      &count, NULL);
        for (uint32_t i = 0; (status == 0 || status == -ENOENT) && i < count; i++) {
            uint64_t since_ns = MAX(sleepers[i].since_ns, start_ns);
            struct round_entry entry = {sleepers[i].hash, end_ns - MIN(since_ns, end_ns), true};
            if (!VECTOR_PUSH(arena, &out->entries, entry, err))
                return false;
        }
    }
    return status == -ENOENT || error_set_errno(err, -status, "read the sleepers");
}

bool sampler_end_round(struct sampler *sampler, struct arena *arena, struct round *out,
                       struct error *err)
{
    *out = (struct round){0};
    if ((sampler->off_cpu && !count_sleepers(sampler, arena, out, err)) ||
        !take_tallies(sampler, arena, out, err))
        return false;
    sampler_drain(sampler);
    const uint32_t gauge = GAUGE_LOST;
    uint64_t lost_count;
    if (bpf_map_lookup_elem(map_fd(sampler, "gauges"), &gauge, &lost_count) != 0)
        return error_set_errno(err, errno, "read the count of lost samples");
    out->lost_count = lost_count - sampler->lost_count;
    sampler->lost_count = lost_count;
    return true;
}

bool sampler_add_table(struct sampler *sampler, const struct unwind_rows *rows, uint32_t *id,
                       struct error *err)
{
    LIBBPF_OPTS(bpf_map_create_opts, options, .map_flags = BPF_F_INNER_MAP | BPF_F_MMAPABLE);
    CLEANUP(descriptor_close)
    int table = bpf_map_create(BPF_MAP_TYPE_ARRAY, "kiln_unwind", sizeof(uint32_t),
                               sizeof(struct unwind_row), (uint32_t)rows->list.count, &options);
    size_t size = rows->list.count * sizeof(struct unwind_row);
    void *content =
        table < 0 ? MAP_FAILED : mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, table, 0);
    if (content == MAP_FAILED)
        return error_set_errno(err, errno, "make a table of %zu bytes", size);
    memcpy(content, rows->list.items, size);
    munmap(content, size);
    *id = ++sampler->last_table;
    return bpf_map_update_elem(map_fd(sampler, "tables"), id, &table, BPF_ANY) == 0 ||
           error_set_errno(err, errno, "add a table");
}

void sampler_remove_table(struct sampler *sampler, uint32_t id)
{
    // Each removal waits for all cores, which would make stopping slow.
    if (!sampler->is_stopped)
        bpf_map_delete_elem(map_fd(sampler, "tables"), &id);
}

// Takes the largest aligned block from the start of a region.
static struct region_key take_block(struct process_key process, uint64_t *start, uint64_t end)
{
    int bits = __builtin_ctzll(*start | UINT64_C(1) << (63 - __builtin_clzll(end - *start)));
    struct region_key key = {(uint32_t)(8 * sizeof process + 64) - (uint32_t)bits,
                             process,
                             {htobe32((uint32_t)(*start >> 32)), htobe32((uint32_t)*start)}};
    *start += UINT64_C(1) << bits;
    return key;
}

bool sampler_add_region(struct sampler *sampler, struct process_key process,
                        const struct region *region, struct error *err)
{
    for (uint64_t start = region->start; start < region->end;) {
        struct region_key key = take_block(process, &start, region->end);
        if (bpf_map_update_elem(sampler->regions_fd, &key, region, BPF_ANY) != 0)
            return error_set_errno(err, errno, "add a mapping");
    }
    return true;
}

void sampler_remove_region(struct sampler *sampler, struct process_key process,
                           const struct region *region)
{
    for (uint64_t start = region->start; start < region->end && !sampler->is_stopped;) {
        struct region_key key = take_block(process, &start, region->end);
        bpf_map_delete_elem(sampler->regions_fd, &key);
    }
}

void sampler_reset_backoff(struct sampler *sampler, struct process_key process)
{
    bpf_map_delete_elem(map_fd(sampler, "backoffs"), &process);
}
