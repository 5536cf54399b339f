#include "agent/ebpf/report.h"

#include "common/base/log.h"

static int compare_series(const struct counted_stack *a, const struct counted_stack *b)
{
    if (a->stack->kind != b->stack->kind)
        return COMPARE(a->stack->kind, b->stack->kind);
    return a->process == b->process ? 0 : labels_compare(a->process->labels, b->process->labels);
}

static int compare_stacks(const void *left, const void *right)
{
    const struct counted_stack *a = left;
    const struct counted_stack *b = right;
    int order = compare_series(a, b);
    return order ? order : COMPARE((uintptr_t)a->process, (uintptr_t)b->process);
}

static size_t add_kernel_frames(const struct report *report, const struct stack *stack,
                                struct native_profile *profile, uint32_t *frames)
{
    size_t depth = 0;
    for (size_t i = 0; i < stack->kernel_depth; i++) {
        struct native_frame frame = {.name =
                                         listing_find(report->kernel, stack->frames[i] - (i > 0)),
                                     .file = BYTES("[kernel]")};
        if (depth && !report->kernel->ranges.list.count)
            break; // Frames that are all called the same would say nothing more.
        // What the scheduler calls at a switch is the tracepoint, and our own program.
        if (stack->kind == STACK_OFF_CPU && bytes_equal(frame.name, BYTES("__schedule")))
            depth = 0;
        if (!frame.name.size)
            frame.name = frame.file;
        frames[depth++] = native_profile_frame(profile, frame);
    }
    return depth;
}

// A perf map is read only for a process that runs code from no file.
static struct native_frame user_frame(struct process *process, uint64_t address, bool *has_read_jit)
{
    struct native_frame frame = space_frame(&process->space, address);
    if (*has_read_jit || (frame.file.size && frame.name.size))
        return frame;
    *has_read_jit = true;
    struct error err;
    if (!space_refresh_jit(&process->space, &err))
        log_write(LOG_WARN, "eBPF: process %u: %s", process->key.pid, err.message);
    return space_frame(&process->space, address);
}

static bool send_series(const struct report *report, const struct counted_stack *stacks,
                        size_t count, struct error *err)
{
    static const struct native_type cpu = {"cpu", "nanoseconds"};
    static const struct native_type off_cpu = {"offcpu", "nanoseconds"};
    bool is_cpu = stacks->stack->kind == STACK_CPU;
    const struct native_profile_header header = {.types = is_cpu ? &cpu : &off_cpu,
                                                 .type_count = 1,
                                                 .period_type =
                                                     is_cpu ? cpu : (struct native_type){0},
                                                 .period = is_cpu ? report->period_ns : 0,
                                                 .start_ns = report->start_ns,
                                                 .duration_ns = report->duration_ns};
    CLEANUP(arena_release) struct arena arena = arena_init(report->budget);
    struct native_profile profile = native_profile_init(header, &arena, err);
    bool has_read_jit = false;
    for (size_t i = 0; i < count; i++) {
        const struct stack *stack = stacks[i].stack;
        has_read_jit = has_read_jit && stacks[i].process == stacks[i - 1].process;
        uint32_t frames[COUNT_OF(stack->frames)];
        size_t depth = add_kernel_frames(report, stack, &profile, frames);
        for (size_t j = 0; j < stack->user_depth; j++)
            frames[depth++] = native_profile_frame(
                &profile, user_frame(stacks[i].process, stack->frames[stack->kernel_depth + j],
                                     &has_read_jit));
        native_profile_add(&profile, frames, depth, &stacks[i].duration_ns);
    }
    struct labels own = stacks->process->labels;
    struct label *labels = ARENA_ARRAY(&arena, struct label, own.count + 2, err);
    struct bytes pprof;
    if (!labels || !native_profile_finish(&profile, &pprof))
        return false;
    labels[0] = (struct label){BYTES(LABEL_NAME), bytes_of(is_cpu ? "process_cpu" : "offcpu")};
    labels[1] = (struct label){BYTES("node"), bytes_of(report->node_name)};
    memcpy(labels + 2, own.items, own.count * sizeof *labels);
    sender_send(report->sender, (struct labels){labels, own.count + 2}, pprof);
    return true;
}

void report_send(const struct report *report, struct counted_stack *stacks, size_t count)
{
    SORT(stacks, count, compare_stacks);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && compare_series(&stacks[first], &stacks[end]) == 0)
            end++;
        struct error err;
        struct bytes service = labels_get(stacks[first].process->labels, BYTES(LABEL_SERVICE));
        if (!send_series(report, stacks + first, end - first, &err))
            log_write(LOG_WARN, "eBPF: dropped a profile of %.*s: %s", BYTES_ARG(service),
                      err.message);
    }
}
