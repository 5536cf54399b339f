// bench/workers.c: kiln's components in one process, with so many workers on as many cores, and
// with no sockets and no load generator to share those with.
//
//     workers_bench WORKERS LOAD FOLDER
//
// LOAD is PushRequests end to end, which is itself one PushRequest. Prints the nanoseconds until
// all of it is durable, those of a merge of all its CPU profiles from the bucket, and that merge's
// total.
#include "bench/mapped.h"
#include "common/bucket/filesystem.h"
#include "common/formats/pprof.h"
#include "common/tasks/pool.h"
#include "common/transport/local.h"
#include "distributor/batch.h"
#include "distributor/push.pb-c.h"
#include "ingester/ingester.h"
#include "querier/engine/top.h"
#include "store-gateway/gateway.h"

#include "cmd/data_directory.h"
#include "cmd/memory.h"

#include <err.h>
#include <inttypes.h>
#include <sched.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>

#define MEMORY_BYTES (4 * GIB)
#define WRITES_AT_ONCE 64
#define QUERY_COUNT 5

struct process {
    struct arena arena;
    struct memory memory;
    struct clock *clock;
    struct tasks *tasks;
    struct data_directory disk;
    struct local_transport local;
    struct gateway gateway;
    struct ingester *ingester;
    struct distributor *distributor;
    struct engine *engine;
    sem_t free_slots; // For writes.
};

struct write {
    struct task task;
    struct process *process;
    const Push__V1__RawProfileSeries *series;
    struct arena arena;
    struct http_request request;
};

static void require(bool ok, const struct error *err)
{
    if (!ok)
        errx(EXIT_FAILURE, "%s", err->message);
}

// Threads inherit this, so the one that syncs the log gets no core of its own.
static void keep_to_cores(size_t count)
{
    cpu_set_t cores;
    if (sched_getaffinity(0, sizeof cores, &cores) != 0 || (size_t)CPU_COUNT(&cores) < count)
        errx(EXIT_FAILURE, "there are not %zu cores", count);
    for (size_t core = 0; (size_t)CPU_COUNT(&cores) > count; core++)
        CPU_CLR(core, &cores);
    if (sched_setaffinity(0, sizeof cores, &cores) != 0)
        err(EXIT_FAILURE, "sched_setaffinity");
}

static const Push__V1__PushRequest *read_load(const char *path)
{
    struct bytes content = mapped_file(path);
    const Push__V1__PushRequest *load =
        push__v1__push_request__unpack(NULL, content.size, content.data);
    if (!load)
        errx(EXIT_FAILURE, "%s is not a load", path);
    return load;
}

// Not the wiring of cmd/server.c, which would bring a port, a compactor and a profiler along.
static bool process_start(struct process *process, size_t workers, const char *folder,
                          struct error *err)
{
    static const char *const id = "local";
    const struct limits limits = limits_default();
    struct metrics *metrics;
    struct overrides *overrides;
    struct cache *cache;
    struct bucket *bucket;
    struct ring_store *ring;
    memory_init(&process->memory, MEMORY_BYTES, TARGET_ALL);
    const char *bucket_path = arena_printf(&process->arena, err, "%s/bucket", folder);
    if (!bucket_path || !metrics_create(&metrics, err) ||
        !overrides_create(&limits, &overrides, err) ||
        !cache_create(&process->memory.cache, &cache, err) ||
        !data_directory_open(&process->disk, folder, process->memory.wal_bytes, err) ||
        !filesystem_bucket_create(bucket_path, &bucket, err) ||
        !pool_create(workers, workers, &process->tasks, err) ||
        !ring_store_fixed(&id, 1, &process->arena, &ring, err))
        return false;
    const struct ingester_options ingester = {.max_head_age_ns = NS_PER_HOUR,
                                              .wal = process->disk.wal,
                                              .spool = process->disk.spool,
                                              .bucket = bucket,
                                              .cache = cache,
                                              .budget = &process->memory.heads,
                                              .tasks = process->tasks,
                                              .clock = process->clock,
                                              .metrics = metrics};
    const struct distributor_options distributor = {.overrides = overrides,
                                                    .ingesters = ring,
                                                    .transport = &process->local.transport,
                                                    .budget = &process->memory.uploads,
                                                    .clock = process->clock,
                                                    .metrics = metrics};
    const struct engine_options engine = {.ingesters = ring,
                                          .gateways = ring,
                                          .transport = &process->local.transport,
                                          .overrides = overrides,
                                          .bucket = bucket,
                                          .cache = cache,
                                          .tasks = process->tasks,
                                          .clock = process->clock};
    if (!ingester_create(&ingester, &process->ingester, err))
        return false;
    process->gateway = gateway_init((struct block_shelf){bucket, cache}, process->tasks);
    process->local.endpoints[SERVICE_INGESTER] = ingester_endpoint(process->ingester);
    process->local.endpoints[SERVICE_STORE_GATEWAY] = &process->gateway.endpoint;
    return distributor_create(&distributor, &process->distributor, err) &&
           engine_create(&engine, &process->engine, err);
}

static void write_finish(void *context, const struct error *err)
{
    struct write *write = context;
    struct process *process = write->process;
    require(!err, err);
    arena_release(&write->arena);
    free(write);
    sem_post(&process->free_slots);
}

// What the Push route does, once it has a request.
static void write_run(struct task *task)
{
    struct write *write = CONTAINER_OF(task, struct write, task);
    const Push__V1__RawProfileSeries *series = write->series;
    struct arena *arena = write->request.arena = &write->arena;
    struct refusal refusal = {0};
    struct batch *batch = batch_begin(write->process->distributor, &write->request, DEADLINE_NEVER,
                                      write_finish, write);
    struct label *labels = ARENA_ARRAY(arena, struct label, series->n_labels, &refusal.error);
    ASSERT(batch && labels && series->n_samples == 1);
    for (size_t i = 0; i < series->n_labels; i++)
        labels[i] =
            (struct label){bytes_of(series->labels[i]->name), bytes_of(series->labels[i]->value)};
    struct bytes payload = {series->samples[0]->raw_profile.data,
                            series->samples[0]->raw_profile.len};
    struct profile profile;
    require(batch_unpack(batch, &payload, arena, &refusal) &&
                pprof_decode(payload, PPROF_STANDARD, arena, &profile, &refusal.error),
            &refusal.error);
    const struct hash128 payload_hash = hash128(payload, 0);
    const struct submission submission = {.labels = {labels, series->n_labels},
                                          .profile = &profile,
                                          .size = payload.size,
                                          .payload_hash = &payload_hash};
    batch_submit(batch, &submission, arena);
    batch_end(batch);
}

static void ingest(struct process *process, const Push__V1__PushRequest *load)
{
    sem_init(&process->free_slots, 0, WRITES_AT_ONCE);
    for (size_t i = 0; i < load->n_series; i++) {
        sem_wait(&process->free_slots);
        struct write *write = malloc(sizeof *write);
        ASSERT(write);
        *write = (struct write){.task = {.run = write_run},
                                .process = process,
                                .series = load->series[i],
                                .arena = arena_init(&process->memory.uploads)};
        tasks_submit(process->tasks, TASK_WRITE, &write->task);
    }
    for (size_t i = 0; i < WRITES_AT_ONCE; i++)
        sem_wait(&process->free_slots);
}

// Grafana's default.
#define FLAME_GRAPH_NODES 16384

struct merge {
    struct task task;
    struct process *process;
    struct latch done;
    int64_t total;
};

static void merge_run(struct task *task)
{
    struct merge *merge = CONTAINER_OF(task, struct merge, task);
    static const char *const tenant = "anonymous";
    CLEANUP(arena_release) struct arena arena = arena_init(&merge->process->memory.queries);
    struct query query = {.tenants = {&tenant, 1},
                          .range = {1, clock_now_ns(merge->process->clock)},
                          .deadline = DEADLINE_NEVER};
    static const struct sample_filter everything;
    const struct top_side side = {&query, &everything};
    struct tree tree;
    struct error err;
    require(selector_parse(&query.selector,
                           BYTES("{__profile_type__="
                                 "\"process_cpu:cpu:nanoseconds:cpu:nanoseconds\"}"),
                           &arena, &err) &&
                top_merge(merge->process->engine, &side, 1, FLAME_GRAPH_NODES, DEADLINE_NEVER,
                          &arena, &tree, &err),
            &err);
    for (size_t i = 0; i < tree.node_count; i++)
        merge->total += tree.self[i];
    latch_count_down(&merge->done);
}

static int64_t merge_all(struct process *process)
{
    struct merge merge = {.task = {.run = merge_run}, .process = process};
    latch_init(&merge.done, 1);
    tasks_submit(process->tasks, TASK_READ, &merge.task);
    tasks_wait(process->tasks, &merge.done);
    latch_release(&merge.done);
    return merge.total;
}

int main(int argc, char **argv)
{
    int64_t workers;
    if (argc != 4 || !bytes_to_int64(bytes_of(argv[1]), &workers) || workers < 1)
        errx(EXIT_FAILURE, "usage: workers_bench WORKERS LOAD FOLDER");
    keep_to_cores((size_t)workers);
    log_set_level(LOG_WARN);
    const Push__V1__PushRequest *load = read_load(argv[2]);
    struct process process = {
        .clock = clock_system(), .disk = DATA_DIRECTORY_CLOSED, .local = local_transport_init()};
    struct error err;
    require(process_start(&process, (size_t)workers, argv[3], &err), &err);

    int64_t start_ns = clock_steady_ns(process.clock);
    ingest(&process, load);
    int64_t ingest_ns = clock_steady_ns(process.clock) - start_ns;
    require(ingester_flush(process.ingester, &err), &err);

    int64_t total = merge_all(&process); // It fills the cache.
    start_ns = clock_steady_ns(process.clock);
    for (size_t i = 0; i < QUERY_COUNT; i++)
        ASSERT(merge_all(&process) == total);
    int64_t query_ns = (clock_steady_ns(process.clock) - start_ns) / QUERY_COUNT;
    printf("%" PRId64 " %" PRId64 " %" PRId64 "\n", ingest_ns, query_ns, total);
    // The components are left to the system, and their threads are still there.
    _Exit(fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE);
}
