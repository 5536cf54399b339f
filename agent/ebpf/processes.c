#include "agent/ebpf/processes.h"

#include "agent/symbols/proc.h"
#include "common/base/hash.h"
#include "common/base/log.h"

#include <limits.h>
#include <unistd.h>

#define MAX_IDLE_ROUNDS 20
#define ROOT_CGROUP_ID 1

// A binary's attachment.
struct unwind_table {
    struct processes *processes;
    uint32_t id;
    uint32_t row_count; // 0 if the kernel has none.
};

static void remove_table(void *subject)
{
    const struct unwind_table *table = subject;
    if (!table->row_count)
        return;
    size_t size = table->row_count * sizeof(struct unwind_row);
    sampler_remove_table(table->processes->sampler, table->id);
    budget_return(table->processes->binaries.budget, size);
    table->processes->table_bytes -= size;
}

// The kernel's copy is charged too: it counts against the agent's cgroup.
static bool load_table(struct binary *binary, struct unwind_table *table, struct error *err)
{
    struct budget *budget = table->processes->binaries.budget;
    CLEANUP(arena_release) struct arena scratch = arena_init(budget);
    struct unwind_rows rows;
    if (!unwind_rows_read(binary_file(binary), &scratch, &rows, err))
        return false;
    size_t size = rows.list.count * sizeof(struct unwind_row);
    if (!size)
        return true;
    if (!budget_take(budget, size, 0, err))
        return false;
    if (!sampler_add_table(table->processes->sampler, &rows, &table->id, err)) {
        budget_return(budget, size);
        return false;
    }
    table->processes->table_bytes += size;
    table->row_count = (uint32_t)rows.list.count;
    return true;
}

static const struct unwind_table *table_of(struct processes *processes,
                                           const struct code_mapping *mapping)
{
    void **attachment = binary_attachment(mapping->binary);
    if (*attachment)
        return *attachment;
    struct error err;
    struct arena *arena = binary_arena(mapping->binary);
    struct unwind_table *table = ARENA_NEW(arena, struct unwind_table, &err);
    if (table)
        table->processes = processes;
    if (!table || !arena_defer(arena, remove_table, table, &err) ||
        !load_table(mapping->binary, table, &err))
        log_write(LOG_WARN, "eBPF: stacks through %s will rely on frame pointers: %s",
                  mapping->path, err.message);
    return *attachment = table;
}

static void withdraw_regions(struct processes *processes, struct process *process)
{
    for (size_t i = 0; i < process->regions.count; i++)
        sampler_remove_region(processes->sampler, process->key, &process->regions.items[i]);
    process->regions.count = 0;
}

static bool publish_regions(struct processes *processes, struct process *process, struct error *err)
{
    const struct code_mapping *mappings = process->space.mappings.list.items;
    size_t count = process->space.mappings.list.count;
    // The slow part comes first, while the old regions still serve.
    for (size_t i = 0; i < count; i++) {
        if (mappings[i].binary)
            table_of(processes, &mappings[i]);
    }
    withdraw_regions(processes, process);
    for (size_t i = 0; i < count; i++) {
        const struct code_mapping *mapping = &mappings[i];
        const struct unwind_table *table =
            mapping->binary ? *binary_attachment(mapping->binary) : NULL;
        struct region region = {mapping->start, mapping->end, mapping->bias, table ? table->id : 0,
                                table ? table->row_count : 0};
        if (!VECTOR_PUSH(&process->arena, &process->regions, region, err) ||
            !sampler_add_region(processes->sampler, process->key, &region, err))
            return false;
    }
    sampler_reset_backoff(processes->sampler, process->key);
    return true;
}

static void set_has_news(struct processes *processes, struct process *process, bool has_news)
{
    processes->waiting_count += (size_t)has_news - (size_t)process->has_news;
    process->has_news = has_news;
}

// The files are opened at once, since the process may not live long. Their tables can wait.
static void read_mappings(struct processes *processes, struct process *process)
{
    struct error err;
    bool changed;
    if (process->has_ended)
        return;
    if (space_refresh(&process->space, &changed, &err)) {
        if (changed)
            set_has_news(processes, process, true);
    } else if (err.code == CODE_NOT_FOUND || err.code == CODE_PERMISSION_DENIED) {
        process->has_ended = true;
        log_write(LOG_DEBUG, "eBPF: process %u: %s", process->key.pid, err.message);
    } else {
        log_write(LOG_WARN, "eBPF: process %u: %s", process->key.pid, err.message);
    }
}

bool processes_publish_one(struct processes *processes)
{
    if (!processes->waiting_count)
        return false;
    struct process **next = processes->list.items;
    while (!(*next)->has_news)
        next++;
    struct process *process = *next;
    set_has_news(processes, process, false);
    struct error err;
    if (!process->has_ended && !publish_regions(processes, process, &err))
        log_write(LOG_WARN, "eBPF: stacks of process %u will rely on frame pointers: %s",
                  process->key.pid, err.message);
    return true;
}

static void destroy_process(struct processes *processes, struct process *process)
{
    set_has_news(processes, process, false);
    withdraw_regions(processes, process);
    sampler_reset_backoff(processes->sampler, process->key);
    space_release(&process->space);
    arena_release(&process->labels_arena);
    struct arena arena = process->arena;
    arena_release(&arena);
}

void processes_release(struct processes *processes)
{
    while (processes->list.count)
        destroy_process(processes, processes->list.items[--processes->list.count]);
    arena_release(&processes->arena);
}

static struct bytes executable_name(int folder, char path[PATH_MAX])
{
    ssize_t size = readlinkat(folder, "exe", path, PATH_MAX);
    struct bytes rest = {(const uint8_t *)path, (size_t)MAX(size, 0)};
    if (bytes_has_suffix(rest, BYTES(" (deleted)")))
        rest.size -= strlen(" (deleted)");
    struct bytes name = {0};
    while (rest.size)
        name = bytes_take_until(&rest, '/');
    return name;
}

// A process that is gone already has its command's name, and the cgroups of a neighbour.
static bool find_origin(const struct processes *processes, const struct stack *stack,
                        struct process *process, struct error *err)
{
    struct process_origin origin = {.executable = BYTES("kernel")};
    CLEANUP(arena_release) struct arena scratch = arena_init(processes->binaries.budget);
    char path[PATH_MAX];
    if (!stack->is_kernel_thread) {
        origin.executable = executable_name(process->space.folder, path);
        struct bytes command = {(const uint8_t *)stack->command, sizeof stack->command};
        if (!origin.executable.size)
            origin.executable = bytes_take_until(&command, '\0');
        struct error ignored;
        bool seeks =
            !proc_read(process->space.folder, "cgroup", &scratch, &origin.cgroups, &ignored) &&
            stack->cgroup != ROOT_CGROUP_ID;
        for (size_t i = 0; seeks && !origin.cgroups.size && i < processes->list.count; i++) {
            if (processes->list.items[i]->cgroup_id == stack->cgroup)
                origin.cgroups = processes->list.items[i]->origin.cgroups;
        }
    }
    return arena_copy(&process->arena, origin.executable, &process->origin.executable, err) &&
           arena_copy(&process->arena, origin.cgroups, &process->origin.cgroups, err);
}

static uint64_t hash_of(const struct process_key *key)
{
    return hash_mix(hash_table_seed, key->pid);
}

static bool add_process(struct processes *processes, const struct stack *stack,
                        struct process **out, struct error *err)
{
    if (!VECTOR_RESERVE(&processes->arena, &processes->list, 1, err) ||
        !hash_index_reserve(&processes->index, &processes->arena, 1, err))
        return false;
    struct arena arena = arena_init(processes->binaries.budget);
    struct process *process = ARENA_NEW(&arena, struct process, err);
    if (!process)
        return false;
    *process = (struct process){.key = stack->process,
                                .cgroup_id = stack->cgroup,
                                .arena = arena,
                                .labels_arena = arena_init(arena.budget)};
    struct error gone;
    process->has_ended =
        !space_open(&process->space, &processes->binaries, (int)stack->process.pid, &gone) ||
        stack->is_kernel_thread;
    if (!find_origin(processes, stack, process, err)) {
        destroy_process(processes, process);
        return false;
    }
    read_mappings(processes, process);
    hash_index_put(&processes->index, hash_of(&process->key), processes->list.count);
    *out = processes->list.items[processes->list.count++] = process;
    return true;
}

bool processes_meet(struct processes *processes, const struct stack *stack, struct process **out,
                    struct error *err)
{
    struct hash_probe probe = hash_index_probe(&processes->index, hash_of(&stack->process));
    const struct hash_probe first = probe;
    for (uint32_t id; hash_probe_next(&probe, &id);) {
        struct process *process = processes->list.items[id];
        if (process->key.pid != stack->process.pid || process->key.epoch != stack->process.epoch)
            continue;
        process->idle_rounds = 0;
        if (stack->asks_for_mappings) {
            read_mappings(processes, process);
            // The frame may be a JIT compiler's, whose map is out of reach once the process ends.
            space_open_jit(&process->space);
        }
        *out = process;
        return true;
    }
    probe = first;
    for (uint32_t id; hash_probe_next(&probe, &id);) {
        if (processes->list.items[id]->key.pid == stack->process.pid)
            processes->list.items[id]->has_ended = true;
    }
    return add_process(processes, stack, out, err);
}

bool processes_label(const struct processes *processes, struct process *process, struct error *err)
{
    if (process->has_final_labels)
        return true;
    arena_release(&process->labels_arena);
    bool is_final;
    if (!service_labels(process->origin, processes->host_root, &process->labels_arena,
                        &process->labels, &is_final, err))
        return false;
    process->has_final_labels = is_final;
    return true;
}

void processes_end_round(struct processes *processes)
{
    size_t kept = 0;
    if (processes->index.count)
        memset(processes->index.slots, 0, processes->index.capacity * sizeof(struct hash_slot));
    processes->index.count = 0;
    for (size_t i = 0; i < processes->list.count; i++) {
        struct process *process = processes->list.items[i];
        // A library may have made way for another at the same address, which no stack would tell.
        if (!process->idle_rounds)
            read_mappings(processes, process);
        else if (faccessat(process->space.folder, "stat", F_OK, 0) != 0)
            process->has_ended = true;
        if (process->idle_rounds++ >= (process->has_ended ? 1 : MAX_IDLE_ROUNDS)) {
            destroy_process(processes, process);
            continue;
        }
        hash_index_put(&processes->index, hash_of(&process->key), kept);
        processes->list.items[kept++] = process;
    }
    processes->list.count = kept;
}
