#include "tests/unit/simulation/world.h"

#include "common/base/log.h"
#include "common/membership/stored.h"

#include <stdio.h>
#include <stdlib.h>

#define INGESTER_COUNT 5
#define FRONT_COUNT 2
#define MACHINE_COUNT (INGESTER_COUNT + FRONT_COUNT + 2)
#define STEP_COUNT 50
#define TICK_NS (200 * NS_PER_MS)
#define PATIENCE_TICKS 900

enum upset {
    UPSET_CRASH,
    UPSET_FREEZE,
    UPSET_CUT_OFF,
    UPSET_UNLIST,
    UPSET_LEAVE,
    UPSET_WIPE,
    UPSET_FORGET,
    UPSET_OUTAGE, // Of the registry.
    UPSET_NONE,
    UPSET_COUNT,
};

struct world;

// What an operator asks of a machine's process.
struct errand {
    struct task task;
    struct world *world;
    struct machine *machine;
    struct machine *subject;
    bool is_running;
};

struct world {
    struct site site;
    struct machine machines[MACHINE_COUNT];
    struct errand errands[MACHINE_COUNT];
    bool loses_disk[MACHINE_COUNT]; // Once it is off.
    // Each run has a few kinds of upset, and so has those often enough for them to meet.
    enum upset upsets[5];
    uint64_t mending_steps[UPSET_COUNT]; // How long each lasts, on average.
    uint64_t lost_disk; // The last that was wiped, or that the operator tried to forget.
    struct event tick;
    struct model model;
    bool is_traced;
};

static uint64_t draw(struct world *world, uint64_t limit)
{
    return scheduler_draw(&world->site.scheduler, limit);
}

static void trace(const struct world *world, const char *what, const struct machine *machine)
{
    if (world->is_traced)
        fprintf(stderr, "%8.3f %s %s\n",
                (double)world->site.scheduler.clock.steady_ns / NS_PER_SECOND, what,
                machine ? machine->self.id : "");
}

static void tick(struct event *event)
{
    struct world *world = CONTAINER_OF(event, struct world, tick);
    for (size_t i = 0; i < MACHINE_COUNT; i++) {
        machine_tick(&world->machines[i]);
        if (world->loses_disk[i] && world->machines[i].state == MACHINE_OFF) {
            machine_wipe(&world->machines[i]);
            world->loses_disk[i] = false;
        }
    }
    scheduler_after(&world->site.scheduler, TICK_NS, event);
}

// Replication promises to outlast one lost disk at a time.
static bool may_lose_a_disk(struct world *world)
{
    CLEANUP(arena_release) struct arena arena = arena_init(NULL);
    struct roster roster;
    ASSERT(roster_decode(world->site.registry.roster, &arena, &roster, &(struct error){0}));
    for (size_t i = 0; i < roster.member_count; i++) {
        if (roster.members[i].disk == world->lost_disk)
            return false;
    }
    for (size_t i = 0; i < MACHINE_COUNT; i++) {
        if (world->loses_disk[i] || (world->errands[i].is_running && world->errands[i].subject))
            return false;
    }
    return world->site.replication.factor > 1 && !roster.loss_count;
}

static void run_errand(struct task *task)
{
    struct errand *errand = CONTAINER_OF(task, struct errand, task);
    struct machine *machine = errand->machine;
    struct error err;
    if (errand->subject) {
        if (membership_forget(machine->program.membership, errand->subject->self.id, DEADLINE_NEVER,
                              &err))
            trace(errand->world, "has forgotten", errand->subject);
    } else if (lifecycle_leave(machine->program.lifecycle, &err)) {
        trace(errand->world, "has left", machine);
        errand->world->loses_disk[machine - errand->world->machines] = true;
        machine_crash(machine);
    }
    errand->is_running = false;
}

// Has `machine` forget `subject`; or with none, leave for good.
static void send_errand(struct world *world, struct machine *machine, struct machine *subject)
{
    struct errand *errand = &world->errands[machine - world->machines];
    if (machine->state != MACHINE_UP || errand->is_running)
        return;
    trace(world, subject ? "forget" : "leave", subject ? subject : machine);
    *errand = (struct errand){{.run = run_errand}, world, machine, subject, true};
    tasks_submit(&machine->process.tasks, TASK_READ, &errand->task);
}

static struct machine *any_front(struct world *world)
{
    return &world->machines[INGESTER_COUNT + draw(world, FRONT_COUNT)];
}

static bool heals(struct world *world, enum upset upset, bool surely)
{
    return surely || draw(world, world->mending_steps[upset]) == 0;
}

static void mend(struct world *world, bool surely)
{
    for (size_t i = 0; i < MACHINE_COUNT; i++) {
        struct machine *machine = &world->machines[i];
        machine->process.is_frozen &= !heals(world, UPSET_FREEZE, surely);
        machine->process.is_cut_off &= !heals(world, UPSET_CUT_OFF, surely);
        machine->process.is_unlisted &= !heals(world, UPSET_UNLIST, surely);
        if (machine->state == MACHINE_OFF && !world->loses_disk[i] &&
            heals(world, UPSET_CRASH, surely)) {
            trace(world, "start", machine);
            machine_start(machine);
        }
    }
    world->site.registry.is_away &= !heals(world, UPSET_OUTAGE, surely);
}

static void lose_disk(struct world *world, struct machine *ingester, bool is_wiped)
{
    if (ingester->state == MACHINE_STARTING || !may_lose_a_disk(world))
        return;
    world->lost_disk = ingester->self.disk;
    if (!is_wiped) {
        send_errand(world, any_front(world), ingester);
        return;
    }
    trace(world, "wipe", ingester);
    world->loses_disk[ingester - world->machines] = true;
    machine_crash(ingester);
}

static void disturb(struct world *world)
{
    struct machine *ingester = &world->machines[draw(world, INGESTER_COUNT)];
    struct machine *machine = &world->machines[draw(world, MACHINE_COUNT)];
    enum upset upset = world->upsets[draw(world, COUNT_OF(world->upsets))];
    switch (draw(world, 2) ? upset : UPSET_NONE) {
    case UPSET_CRASH:
        trace(world, "crash", machine);
        machine_crash(machine);
        break;
    case UPSET_FREEZE:
        trace(world, "freeze", machine);
        machine->process.is_frozen = machine->state == MACHINE_UP;
        break;
    case UPSET_CUT_OFF:
        trace(world, "cut off", machine);
        machine->process.is_cut_off = true;
        break;
    case UPSET_UNLIST:
        trace(world, "cut off from the registry", machine);
        machine->process.is_unlisted = true;
        break;
    case UPSET_LEAVE:
        send_errand(world, ingester, NULL);
        break;
    case UPSET_WIPE:
    case UPSET_FORGET:
        lose_disk(world, ingester, upset == UPSET_WIPE);
        break;
    case UPSET_OUTAGE:
        trace(world, "the registry goes away", NULL);
        world->site.registry.is_away = true;
        break;
    default:
        break;
    }
    mend(world, false);
}

static void step(struct world *world)
{
    struct model *model = &world->model;
    for (uint64_t left = draw(world, 3); left > 0; left--) {
        struct machine *front = any_front(world);
        const bool *unanswered = memchr(model->is_acknowledged, false, model->sent_count + 1);
        uint64_t choices[] = {model->sent_count, model->sent_count,
                              (uint64_t)(unanswered - model->is_acknowledged),
                              draw(world, model->sent_count + 1)};
        if (front->state == MACHINE_UP)
            client_write(model, front, (uint32_t)choices[draw(world, COUNT_OF(choices))]);
    }
    // A moment later, so that it meets them in every stage.
    scheduler_run(&world->site.scheduler, (int64_t)draw(world, 30) * NS_PER_MS);
    disturb(world);
    if (draw(world, 8) == 0) // Unix time steps either way, and no lease or deadline may notice.
        world->site.scheduler.clock.now_ns += ((int64_t)draw(world, 7) - 3) * NS_PER_HOUR;
    struct machine *front = any_front(world);
    if (front->state == MACHINE_UP)
        client_query(model, front);
    scheduler_run(&world->site.scheduler,
                  (int64_t)draw(world, draw(world, 2) ? 2500 : 40) * NS_PER_MS);
}

static bool is_whole(struct world *world)
{
    mend(world, true);
    bool is_ready = !world->model.open_count;
    for (struct machine *machine = world->machines; machine < world->machines + MACHINE_COUNT;
         machine++) {
        if (machine->state == MACHINE_UP && machine->program.lifecycle &&
            lifecycle_has_left(machine->program.lifecycle))
            machine_crash(machine);
        is_ready &= machine->state == MACHINE_UP &&
                    (!machine->program.lifecycle ||
                     lifecycle_check_ready(machine->program.lifecycle, &world->model.refusal));
    }
    world->lost_disk = 0;
    return is_ready && (world->site.replication.factor == 1 || may_lose_a_disk(world));
}

static bool is_idle(struct world *world)
{
    return !world->model.open_count;
}

static bool is_over(struct world *world)
{
    for (size_t i = 0; i < MACHINE_COUNT; i++) {
        if (world->machines[i].state != MACHINE_OFF)
            return false;
    }
    return true;
}

static void complain(struct model *model, const char *what)
{
    if (model->violation.code == CODE_OK)
        error_format(&model->violation, CODE_INTERNAL, "%s: %s", what, model->refusal.message);
}

static bool run_until(struct world *world, bool (*holds)(struct world *))
{
    for (int i = 0; i < PATIENCE_TICKS; i++) {
        if (holds(world))
            return true;
        scheduler_run(&world->site.scheduler, TICK_NS);
    }
    return false;
}

static void demand_answers(struct world *world)
{
    struct model *model = &world->model;
    size_t refusal_count = model->refusal_count;
    for (uint32_t profile = 0, end = model->sent_count + 1; profile < end; profile++) {
        if (!model->is_acknowledged[profile])
            client_write(model, any_front(world), profile);
    }
    bool ends = run_until(world, is_idle);
    for (size_t i = 0; i < FRONT_COUNT; i++)
        client_query(model, &world->machines[INGESTER_COUNT + i]);
    if (!ends || !run_until(world, is_idle) || model->refusal_count != refusal_count)
        complain(model, "a mended cluster refuses");
}

static void recover(struct world *world)
{
    trace(world, "recover", NULL);
    world->site.scheduler.trouble = 0;
    // Twice, with time between for slow messages to arrive and for old leases to run out.
    bool ok = run_until(world, is_whole);
    scheduler_run(&world->site.scheduler, LEASE_NS + NS_PER_SECOND);
    if (!ok || !run_until(world, is_whole)) {
        complain(&world->model, "the cluster does not recover");
        return;
    }
    scheduler_run(&world->site.scheduler, NS_PER_SECOND);
    if (replication_slack(world->site.replication))
        machine_crash(&world->machines[draw(world, INGESTER_COUNT)]);
    demand_answers(world);
}

static void draw_troubles(struct world *world)
{
    static const struct replication replications[] = {{3, false}, {3, false}, {3, false}, {3, true},
                                                      {3, true},  {2, false}, {1, false}};
    static const unsigned troubles[] = {0, 2, 10, 30};
    struct site *site = &world->site;
    site->replication = replications[draw(world, COUNT_OF(replications))];
    site->scheduler.trouble = troubles[draw(world, COUNT_OF(troubles))];
    site->head_age_ns = draw(world, 2) ? 12 * NS_PER_SECOND : NS_PER_HOUR;
    site->shares_uploads = site->replication.factor > 1 && draw(world, 4) > 0;
    for (size_t i = 0; i < COUNT_OF(world->upsets); i++)
        world->upsets[i] = (enum upset)draw(world, UPSET_COUNT);
    for (size_t i = 0; i < UPSET_COUNT; i++)
        world->mending_steps[i] = 2U << draw(world, i == UPSET_UNLIST ? 5 : 3);
}

static void world_init(struct world *world, uint64_t seed, enum plant plant, bool is_troubled)
{
    static const char *const names[MACHINE_COUNT] = {"ingester-1", "ingester-2", "ingester-3",
                                                     "ingester-4", "ingester-5", "front-1",
                                                     "front-2",    "back-1",     "back-2"};
    static const char *const zones[] = {"east", "west", "north"};
    struct site *site = &world->site;
    *world = (struct world){.site = {.bucket = fake_bucket_init(NO_FAULT), .plant = plant},
                            .tick = {.run = tick},
                            .is_traced = getenv("KILN_TRACE") != NULL};
    scheduler_init(&site->scheduler, seed);
    hash_table_seed = seed;
    log_set_level(world->is_traced ? LOG_DEBUG : LOG_ERROR + 1);
    site->replication.factor = 3;
    site->head_age_ns = NS_PER_HOUR;
    site->shares_uploads = true;
    if (is_troubled)
        draw_troubles(world);
    const struct limits limits = limits_default();
    ASSERT(metrics_create(&site->metrics, &(struct error){0}));
    ASSERT(overrides_create(&limits, &site->overrides, &(struct error){0}));
    for (size_t i = 0; i < MACHINE_COUNT; i++) {
        enum machine_kind kind = i < INGESTER_COUNT                 ? MACHINE_INGESTER
                                 : i < INGESTER_COUNT + FRONT_COUNT ? MACHINE_FRONT
                                                                    : MACHINE_BACK;
        machine_init(&world->machines[i], site, kind, names[i], zones[i % COUNT_OF(zones)]);
        if (i < 3 || i >= INGESTER_COUNT)
            machine_start(&world->machines[i]);
    }
    tick(&world->tick);
    scheduler_run(&site->scheduler, 2 * NS_PER_SECOND);
}

static bool has_shared_uploads(struct metrics *metrics)
{
    CLEANUP(arena_release) struct arena arena = arena_init(NULL);
    struct error err;
    struct writer writer = writer_init(&arena, &err);
    struct bytes text;
    metrics_write(metrics, &writer);
    ASSERT(writer_finish(&writer, &text));
    return bytes_find(text, BYTES("\nkiln_ingester_skipped_records_total "), NULL) &&
           !bytes_find(text, BYTES("\nkiln_ingester_skipped_records_total 0\n"), NULL);
}

static void world_release(struct world *world)
{
    for (size_t i = 0; i < MACHINE_COUNT; i++)
        machine_crash(&world->machines[i]);
    ASSERT(run_until(world, is_over));
    scheduler_cancel(&world->tick);
    scheduler_run(&world->site.scheduler, NS_PER_MINUTE);
    for (size_t i = 0; i < MACHINE_COUNT; i++)
        machine_release(&world->machines[i]);
    world->model.has_shared_uploads = has_shared_uploads(world->site.metrics);
    metrics_destroy(world->site.metrics);
    overrides_destroy(world->site.overrides);
    fake_bucket_release(&world->site.bucket);
    arena_release(&world->site.registry.arena);
}

struct model world_run(uint64_t seed, enum plant plant)
{
    struct world world;
    world_init(&world, seed, plant, true);
    for (int i = 0; i < STEP_COUNT && world.model.violation.code == CODE_OK; i++)
        step(&world);
    if (world.model.violation.code == CODE_OK)
        recover(&world);
    trace(&world, world.model.violation.message, NULL);
    world_release(&world);
    return world.model;
}

struct model world_play(void (*scene)(struct stage stage))
{
    struct world world;
    world_init(&world, 1, PLANT_NONE, false);
    scene((struct stage){&world.site.scheduler, world.machines, world.machines + INGESTER_COUNT,
                         &world.model});
    world_release(&world);
    return world.model;
}
