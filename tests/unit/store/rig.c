#include "tests/unit/store/rig.h"

#include <stdio.h>

static void route(struct transport *transport, struct call *call)
{
    struct rig *rig = CONTAINER_OF(transport, struct rig, transport);
    rig->call_counts[call->method]++;
    if (rig->before_call)
        rig->before_call(rig, call);
    struct endpoint *endpoint =
        call->service == SERVICE_INGESTER
            ? ingester_endpoint(rig->machines[call->address[0] - '0'].ingester)
            : &rig->gateway.endpoint;
    endpoint->serve(endpoint, call);
}

bool rig_start(struct rig *rig, struct machine *machine, struct error *err)
{
    const struct ingester_options options = {.shares_uploads = rig->shares_uploads,
                                             .max_head_age_ns = HEAD_AGE_NS,
                                             .wal = &machine->wal.wal,
                                             .spool = &machine->spool.bucket,
                                             .bucket = &rig->bucket.bucket,
                                             .cache = rig->cache,
                                             .budget = &rig->heads,
                                             .read_budget = &rig->queries,
                                             .tasks = &rig->tasks.tasks,
                                             .clock = &rig->clock.clock};
    return ingester_create(&options, &machine->ingester, err);
}

struct rig *rig_create(uint64_t seed)
{
    static const struct transport_ops transport_ops = {.call = route};
    static const char *const members[NODE_COUNT] = {"0", "1"};
    struct error err;
    struct rig *rig = malloc(sizeof *rig);
    EXPECT(rig);
    *rig = (struct rig){.clock = fake_clock_init(seed),
                        .tasks = fake_tasks_init(),
                        .bucket = fake_bucket_init(NO_FAULT),
                        .heads = {.name = "recent profiles", .limit_bytes = 64 * MIB},
                        .queries = {.name = "queries", .limit_bytes = 64 * MIB},
                        .cached = {.name = "the cache", .limit_bytes = 256 * KIB},
                        .compaction = {.name = "compaction", .limit_bytes = 64 * MIB},
                        .transport = {&transport_ops}};
    EXPECT_OK(cache_create(&rig->cached, &rig->cache, &err));
    for (struct machine *machine = rig->machines; machine < rig->machines + NODE_COUNT; machine++) {
        *machine = (struct machine){.wal = fake_wal_init(), .spool = fake_bucket_init(NO_FAULT)};
        EXPECT_OK(rig_start(rig, machine, &err));
    }
    rig->gateway =
        gateway_init((struct block_shelf){&rig->bucket.bucket, rig->cache}, &rig->tasks.tasks);
    struct limits limits = limits_default();
    EXPECT_OK(overrides_create(&limits, &rig->overrides, &err));
    struct engine_options options = {.transport = &rig->transport,
                                     .overrides = rig->overrides,
                                     .bucket = &rig->bucket.bucket,
                                     .cache = rig->cache,
                                     .tasks = &rig->tasks.tasks,
                                     .clock = &rig->clock.clock};
    EXPECT_OK(ring_store_fixed(members, NODE_COUNT, &rig->arena, &options.ingesters, &err));
    options.gateways = options.ingesters;
    EXPECT_OK(engine_create(&options, &rig->engine, &err));
    return rig;
}

void rig_destroy(struct rig **subject)
{
    struct rig *rig = *subject;
    fake_tasks_drain(&rig->tasks);
    engine_destroy(rig->engine);
    overrides_destroy(rig->overrides);
    for (size_t i = 0; i < NODE_COUNT; i++) {
        ingester_destroy(rig->machines[i].ingester);
        fake_wal_release(&rig->machines[i].wal);
        fake_bucket_release(&rig->machines[i].spool);
    }
    cache_destroy(rig->cache);
    fake_bucket_release(&rig->bucket);
    EXPECT_EQ(rig->heads.used_bytes + rig->queries.used_bytes + rig->cached.used_bytes, 0);
    EXPECT_EQ(rig->compaction.used_bytes, 0);
    arena_release(&rig->arena);
    free(rig);
}

struct write {
    struct call call;
    struct write_request request;
    struct arena arena;
    struct rig *rig;
    struct machine *machine;
    uint32_t profile;
};

// Frees the request at once, as a server does, so that a later use of it shows.
static void answered(struct call *call)
{
    struct write *write = CONTAINER_OF(call, struct write, call);
    if (call->error.code != CODE_OK)
        write->rig->last_refusal = call->error;
    else if (!write->machine->is_off)
        write->rig->fates[write->profile] = ACKNOWLEDGED;
    arena_release(&write->arena);
    free(write);
}

static void send_stamped(struct rig *rig, struct burst *burst, size_t machine, uint32_t profile,
                         int64_t arrival_ns)
{
    struct write *write = malloc(sizeof *write);
    EXPECT(write && profile < PROFILE_COUNT);
    *write = (struct write){.rig = rig, .machine = &rig->machines[machine], .profile = profile};
    write->request = (struct write_request){
        .tenant = TENANT, .upload = profile_upload(profile, arrival_ns, &write->arena)};
    write->call = (struct call){.address = machine ? "1" : "0",
                                .service = SERVICE_INGESTER,
                                .method = METHOD_WRITE,
                                .request = &write->request,
                                .arena = &write->arena,
                                .burst = burst,
                                .done = answered};
    rig->fates[profile] = MAX(rig->fates[profile], UNANSWERED);
    transport_call(&rig->transport, &write->call);
}

void rig_send_in(struct rig *rig, struct burst *burst, size_t machine, uint32_t profile)
{
    send_stamped(rig, burst, machine, profile, clock_stamp_ns(&rig->clock.clock));
}

void rig_send(struct rig *rig, size_t machine, uint32_t profile)
{
    rig_send_in(rig, NULL, machine, profile);
}

void rig_replicate(struct rig *rig, uint32_t first, uint32_t end)
{
    rig->last_refusal = (struct error){0};
    for (uint32_t profile = first; profile < end; profile++) {
        int64_t arrival_ns = clock_stamp_ns(&rig->clock.clock);
        for (size_t machine = 0; machine < NODE_COUNT; machine++)
            send_stamped(rig, NULL, machine, profile, arrival_ns);
    }
    fake_tasks_drain(&rig->tasks);
    EXPECT_BYTES(bytes_of(rig->last_refusal.message), "");
}

void rig_write(struct rig *rig, size_t machine, uint32_t first, uint32_t end)
{
    for (uint32_t profile = first; profile < end; profile++)
        rig_send(rig, machine, profile);
    fake_tasks_drain(&rig->tasks);
    for (uint32_t profile = first; profile < end; profile++)
        EXPECT_EQ(rig->fates[profile], ACKNOWLEDGED);
}

void rig_wait(struct rig *rig, int64_t duration_ns)
{
    fake_clock_advance(&rig->clock, duration_ns);
    for (size_t i = 0; i < NODE_COUNT; i++)
        ingester_tick(rig->machines[i].ingester);
    fake_tasks_drain(&rig->tasks);
}

void rig_compact(struct rig *rig)
{
    static const int64_t ranges_ns[] = {2 * NS_PER_HOUR, NS_PER_DAY};
    const struct compactor_options options = {.block_ranges_ns = ranges_ns,
                                              .block_range_count = COUNT_OF(ranges_ns),
                                              .deletion_delay_ns = DELETION_DELAY_NS,
                                              .overrides = rig->overrides,
                                              .bucket = &rig->bucket.bucket,
                                              .budget = &rig->compaction,
                                              .tasks = &rig->tasks.tasks,
                                              .clock = &rig->clock.clock};
    struct error err;
    struct compactor *compactor;
    EXPECT_OK(compactor_create(&options, &compactor, &err));
    compactor_tick(compactor);
    while (fake_tasks_step(&rig->tasks, TASK_COMPACT))
        continue;
    compactor_destroy(compactor);
}

bool rig_try_delete(struct rig *rig, uint32_t service, struct error *err)
{
    static const char *const tenant = TENANT;
    char selector[64];
    snprintf(selector, sizeof selector, "{service_name=\"service-%u\"}", service);
    const struct query query = {.tenants = {&tenant, 1},
                                .range = {0, FAKE_CLOCK_START_NS + NS_PER_HOUR}};
    bool ok = engine_delete(rig->engine, &query, bytes_of(selector), err);
    for (uint32_t profile = service; profile < PROFILE_COUNT; profile += SERVICE_NAME_COUNT)
        rig->fates[profile] = MIN(rig->fates[profile], ok ? NEVER_SENT : UNANSWERED);
    return ok;
}

void rig_delete(struct rig *rig, uint32_t service)
{
    struct error err;
    EXPECT_OK(rig_try_delete(rig, service, &err));
}

void rig_lose_power(struct rig *rig, size_t index)
{
    // Its tasks run to their end, but nothing that they do from here on lasts or is heard.
    struct machine *machine = &rig->machines[index];
    enum fake_wal_fault fault = machine->wal.fault;
    machine->is_off = machine->spool.down = true;
    machine->wal.fault = WAL_SYNC_FAILS;
    fake_tasks_drain(&rig->tasks);
    ingester_destroy(machine->ingester);
    fake_wal_lose_power(&machine->wal);
    machine->is_off = machine->spool.down = false;
    machine->wal.fault = fault;
    struct error err;
    EXPECT_OK(rig_start(rig, machine, &err));
}

bool rig_check(struct rig *rig, struct error *err)
{
    static const char *const tenant = TENANT;
    CLEANUP(arena_release) struct arena arena = arena_init(&rig->queries);
    struct query query = {.tenants = {&tenant, 1}, .range = {1, INT64_MAX}};
    const struct timeline_shape shape = {.kind = POINT_PER_STEP, .step_ms = 60000};
    struct tree tree;
    struct timeline timeline;
    bool counted[PROFILE_COUNT];
    if (!selector_require(&query.selector, BYTES(LABEL_PROFILE_TYPE), BYTES(PROFILE_TYPE), &arena,
                          err) ||
        !engine_merge(rig->engine, &query, &(struct sample_filter){0}, TREE_NAMES, &arena, &tree,
                      err) ||
        !engine_timeline(rig->engine, &query, &(struct sample_filter){0}, &shape, &arena, &timeline,
                         err) ||
        !profiles_explain(&tree, &timeline, counted, PROFILE_COUNT, err))
        return false;
    for (uint32_t profile = 0; profile < PROFILE_COUNT; profile++) {
        if (rig->fates[profile] == (counted[profile] ? NEVER_SENT : ACKNOWLEDGED))
            return error_set(err, CODE_INTERNAL, "profile %u is %s", profile,
                             counted[profile] ? "made up" : "lost");
    }
    return true;
}
