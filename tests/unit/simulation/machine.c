#include "tests/unit/simulation/machine.h"

#include "common/network/network.h"

#define HEARTBEAT_NS (2 * NS_PER_SECOND)
#define RETRY_NS (500 * NS_PER_MS)

static void new_disk(struct machine *machine)
{
    machine->wal = fake_wal_init();
    machine->spool = fake_bucket_init(NO_FAULT);
    machine->self.disk = clock_random(&machine->site->scheduler.clock.clock).low;
}

void machine_init(struct machine *machine, struct site *site, enum machine_kind kind,
                  const char *name, const char *zone)
{
    *machine = (struct machine){
        .site = site,
        .kind = kind,
        .self = {name, name, zone, .token_count = 4, .replication = site->replication}};
    scheduler_add(&site->scheduler, &machine->process);
    port_init(&machine->port, &site->ports, &machine->process, name);
    new_disk(machine);
}

void machine_release(struct machine *machine)
{
    ASSERT(machine->state == MACHINE_OFF);
    fake_wal_release(&machine->wal);
    fake_bucket_release(&machine->spool);
}

void machine_wipe(struct machine *machine)
{
    machine_release(machine);
    new_disk(machine);
}

static void serve_carelessly(struct endpoint *endpoint, struct call *call)
{
    struct endpoint *real =
        lifecycle_endpoint(CONTAINER_OF(endpoint, struct program, careless)->lifecycle);
    if (call->method == METHOD_MERGE) {
        struct shares shares = ((const struct merge_request *)call->request)->shares;
        for (size_t i = 0; i < shares.count; i++)
            ((struct share *)shares.items)[i] = (struct share){.source = shares.items[i].source};
    }
    real->serve(real, call);
}

static bool add_ingester(struct machine *machine, struct clock *clock, struct error *err)
{
    struct program *program = &machine->program;
    program->spool = slow_bucket_init(&machine->spool, &machine->process);
    program->wal = slow_wal_init(&machine->wal, &machine->process);
    program->wal.lies = machine->site->plant == PLANT_LOSS;
    const struct ingester_options options = {.shares_uploads = machine->site->shares_uploads,
                                             .max_head_age_ns = machine->site->head_age_ns,
                                             .wal = &program->wal.wal,
                                             .spool = &program->spool.bucket,
                                             .bucket = &program->bucket.bucket,
                                             .cache = program->cache,
                                             .budget = &program->budget,
                                             .read_budget = &program->budget,
                                             .metrics = machine->site->metrics,
                                             .tasks = &machine->process.tasks,
                                             .clock = clock};
    if (!ingester_create(&options, &program->ingester, err))
        return false;
    const struct lifecycle_options member = {machine->self,           program->ingester,
                                             program->membership,     program->transport,
                                             &machine->process.tasks, clock};
    ASSERT(lifecycle_create(&member, &program->lifecycle, err));
    program->careless.serve = serve_carelessly;
    bool is_careless =
        machine->site->plant == PLANT_DOUBLE_COUNT && strcmp(machine->self.id, "ingester-1") == 0;
    program->inbox.endpoints[SERVICE_INGESTER] =
        is_careless ? &program->careless : lifecycle_endpoint(program->lifecycle);
    return true;
}

static bool add_front(struct machine *machine, struct clock *clock, struct error *err)
{
    struct program *program = &machine->program;
    const struct engine_options options = {
        .ingesters = membership_store(program->membership, ROLE_INGESTER),
        .gateways = membership_store(program->membership, ROLE_STORE_GATEWAY),
        .transport = program->transport,
        .overrides = machine->site->overrides,
        .bucket = &program->bucket.bucket,
        .cache = program->cache,
        .tasks = &machine->process.tasks,
        .clock = clock};
    program->replicator = (struct replicator){program->transport, &program->budget, .clock = clock};
    return replicator_init(&program->replicator, err) &&
           engine_create(&options, &program->engine, err);
}

static bool add_back(struct machine *machine, struct clock *clock, struct error *err)
{
    static const int64_t ranges_ns[] = {2 * NS_PER_HOUR, NS_PER_DAY};
    struct program *program = &machine->program;
    program->gateway = gateway_init((struct block_shelf){&program->bucket.bucket, program->cache},
                                    &machine->process.tasks);
    program->inbox.endpoints[SERVICE_STORE_GATEWAY] = &program->gateway.endpoint;
    const struct compactor_options options = {
        .block_ranges_ns = ranges_ns,
        .block_range_count = COUNT_OF(ranges_ns),
        .compaction_interval_ns = 7 * NS_PER_SECOND,
        .cleanup_interval_ns = 3 * NS_PER_SECOND,
        .deletion_delay_ns = NS_PER_SECOND,
        .peers = membership_store(program->membership, ROLE_COMPACTOR),
        .id = machine->self.id,
        .overrides = machine->site->overrides,
        .bucket = &program->bucket.bucket,
        .budget = &program->budget,
        .tasks = &machine->process.tasks,
        .clock = clock};
    return compactor_create(&options, &program->compactor, err);
}

static bool assemble(struct machine *machine, struct error *err)
{
    static const struct {
        uint32_t roles;
        bool (*add)(struct machine *, struct clock *, struct error *);
    } kinds[] = {
        [MACHINE_INGESTER] = {1U << ROLE_INGESTER, add_ingester},
        [MACHINE_FRONT] = {0, add_front},
        [MACHINE_BACK] = {1U << ROLE_STORE_GATEWAY | 1U << ROLE_COMPACTOR, add_back},
    };
    struct program *program = &machine->program;
    struct tasks *tasks = &machine->process.tasks;
    struct clock *clock = &machine->site->scheduler.clock.clock;
    program->registry = registry_client_init(&machine->site->registry, &machine->process);
    program->inbox = inbox_init(&program->budget, &program->budget, tasks);
    program->bucket = slow_bucket_init(&machine->site->bucket, &machine->process);
    const struct membership_options membership = {{machine->self, kinds[machine->kind].roles},
                                                  HEARTBEAT_NS,
                                                  &program->registry.registry,
                                                  clock};
    return cache_create(&program->cached, &program->cache, err) &&
           membership_create(&membership, &program->membership, err) &&
           network_create(&(struct network_options){&machine->port.link, tasks, clock},
                          &program->transport, err) &&
           kinds[machine->kind].add(machine, clock, err);
}

static void run_program(struct task *main)
{
    struct machine *machine = CONTAINER_OF(main, struct machine, program.main);
    struct program *program = &machine->program;
    const struct deadline deadline = {.canceled = &program->is_stopping};
    struct error err;
    if (!assemble(machine, &err)) {
        ASSERT(err.code == CODE_UNAVAILABLE);
        machine_crash(machine);
    }
    if (machine->state == MACHINE_CRASHED)
        return;
    machine->state = MACHINE_UP;
    machine->port.receiver = &program->inbox.receiver;
    while (!program->is_stopping) {
        if (!membership_poll(program->membership, deadline, &err) ||
            !membership_await(program->membership, deadline, &err))
            tasks_sleep(&machine->process.tasks, RETRY_NS);
    }
}

void machine_start(struct machine *machine)
{
    ASSERT(machine->state == MACHINE_OFF);
    machine->state = MACHINE_STARTING;
    machine->process.is_dead = false;
    machine->program = (struct program){.main = {.run = run_program},
                                        .budget = {.name = "all work", .limit_bytes = 256 * MIB},
                                        .cached = {.name = "the cache", .limit_bytes = 256 * KIB}};
    tasks_submit(&machine->process.tasks, TASK_READ, &machine->program.main);
}

void machine_crash(struct machine *machine)
{
    if (machine->state == MACHINE_OFF)
        return;
    machine->state = MACHINE_CRASHED;
    machine->process.is_dead = true;
    machine->program.is_stopping = true;
    machine->process.is_frozen = false;
    machine->port.receiver = NULL;
    lifecycle_stop(machine->program.lifecycle);
    compactor_stop(machine->program.compactor);
}

static void bury(struct machine *machine)
{
    struct program *program = &machine->program;
    compactor_destroy(program->compactor);
    engine_destroy(program->engine);
    replicator_release(&program->replicator);
    lifecycle_destroy(program->lifecycle);
    ingester_destroy(program->ingester);
    network_destroy(program->transport);
    membership_destroy(program->membership);
    cache_destroy(program->cache);
    ASSERT(program->budget.used_bytes + program->cached.used_bytes == 0);
    fake_wal_lose_power(&machine->wal);
    machine->state = MACHINE_OFF;
}

void machine_tick(struct machine *machine)
{
    struct program *program = &machine->program;
    if (machine->state == MACHINE_CRASHED && !machine->process.task_count &&
        !machine->port.open_count)
        bury(machine);
    if (machine->state != MACHINE_UP || machine->process.is_frozen)
        return;
    if (program->ingester) {
        lifecycle_tick(program->lifecycle);
        ingester_tick(program->ingester);
    }
    if (program->compactor)
        compactor_tick(program->compactor);
}
