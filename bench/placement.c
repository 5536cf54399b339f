// Places the uploads of a simulated fleet with the distributor's own code, on 50 ingesters and then
// on 51. Prints the busiest one's load over the mean, and the part of all copies that has moved.
//
//     placement_bench <seed> <replication factor>
#include "distributor/replicator.h"

#include <stdio.h>
#include <stdlib.h>

#define INGESTER_COUNT 50
#define LAST_RANK 2000

// Every pod sends alike, so the service of rank n has 1/n of the first one's pods.
#define MOST_PODS 10000
#define UPLOAD_BYTES (50 * KIB)
#define INTERVAL_NS (15 * NS_PER_SECOND)
#define ROUND_COUNT 8

struct pod {
    struct upload upload;
    struct record record;
    struct label labels[3];
    uint64_t homes; // Of its last upload: a bit for each ingester.
};

struct fleet {
    struct clock clock;
    int64_t now_ns;
    struct transport transport;
    VECTOR(struct pod) pods;
    struct pod *sender;
    struct arena arena;
};

static int64_t read_clock(struct clock *clock)
{
    return CONTAINER_OF(clock, struct fleet, clock)->now_ns;
}

static void note_home(struct transport *transport, struct call *call)
{
    CONTAINER_OF(transport, struct fleet, transport)->sender->homes |= UINT64_C(1)
                                                                       << call->recipient;
    call_finish(call, NULL);
}

static bool pack_nothing(struct write_request *request, struct arena *arena, struct error *err)
{
    (void)request;
    (void)arena;
    (void)err;
    return true;
}

static void forget_call(struct call *call)
{
    ASSERT(call->error.code == CODE_OK);
}

static const char *name(struct fleet *fleet, const char *prefix, const char *seed, size_t number)
{
    const char *text =
        arena_printf(&fleet->arena, &(struct error){0}, "%s-%s-%zu", prefix, seed, number);
    ASSERT(text);
    return text;
}

static void make_pods(struct fleet *fleet, const char *seed)
{
    static const struct value_type cpu = {BYTES_INIT("cpu"), BYTES_INIT("nanoseconds")};
    uint64_t state = hash64(bytes_of(seed), 0);
    for (size_t rank = 1; rank <= LAST_RANK; rank++) {
        struct bytes service = bytes_of(name(fleet, "service", seed, rank));
        for (size_t i = 0; i < (MOST_PODS + rank / 2) / rank; i++) {
            struct pod pod = {.upload = {.service = service, .record_count = 1},
                              .labels = {{BYTES(LABEL_NAME), BYTES("process_cpu")},
                                         {BYTES("pod"), bytes_of(name(fleet, "pod", seed, i))},
                                         {BYTES(LABEL_SERVICE), service}}};
            ASSERT(VECTOR_PUSH(&fleet->arena, &fleet->pods, pod, &(struct error){0}));
            // They send in no order.
            state = hash_mix(state, i);
            struct pod *other = &fleet->pods.items[state % fleet->pods.count];
            fleet->pods.items[fleet->pods.count - 1] = *other;
            *other = pod;
        }
    }
    for (struct pod *pod = fleet->pods.items; pod < fleet->pods.items + fleet->pods.count; pod++) {
        pod->record.series =
            (struct series){.labels = {pod->labels, 3}, .types = &cpu, .type_count = 1};
        pod->upload.records = &pod->record;
    }
}

static void run(struct fleet *fleet, struct replicator *replicator, struct roster roster)
{
    struct ring ring;
    ASSERT(ring_build(roster, roster.members[0].replication, &fleet->arena, &ring,
                      &(struct error){0}));
    for (size_t i = 0; i < ROUND_COUNT * fleet->pods.count; i++) {
        CLEANUP(arena_release) struct arena arena = arena_init(NULL);
        fleet->now_ns += INTERVAL_NS / (int64_t)fleet->pods.count;
        fleet->sender = &fleet->pods.items[i % fleet->pods.count];
        fleet->sender->homes = 0;
        const struct write_request request = {.tenant = "team", .upload = &fleet->sender->upload};
        replicator_call(replicator, &ring, UPLOAD_BYTES,
                        &(struct call){.request = &request, .arena = &arena, .done = forget_call});
    }
}

int main(int argc, char **argv)
{
    static const struct clock_ops clock_ops = {.steady_ns = read_clock};
    static const struct transport_ops transport_ops = {.call = note_home, .pack = pack_nothing};
    int64_t factor;
    ASSERT(argc == 3 && bytes_to_int64(bytes_of(argv[2]), &factor));
    struct fleet fleet = {.clock = {.ops = &clock_ops}, .transport = {&transport_ops}};
    struct budget budget = {.name = "uploads", .limit_bytes = GIB};
    struct replicator replicator = {&fleet.transport, &budget, .clock = &fleet.clock};
    ASSERT(replicator_init(&replicator, &(struct error){0}));
    struct ring_member members[INGESTER_COUNT + 1];
    for (size_t i = 0; i < COUNT_OF(members); i++)
        members[i] = (struct ring_member){
            name(&fleet, "ingester", argv[1], i),       "", "", RING_DEFAULT_TOKENS, .disk = i,
            .replication = {.factor = (uint32_t)factor}};
    make_pods(&fleet, argv[1]);
    size_t count = fleet.pods.count;
    uint64_t *before = ARENA_ARRAY(&fleet.arena, uint64_t, count, &(struct error){0});
    ASSERT(before);

    run(&fleet, &replicator, (struct roster){1, members, .member_count = INGESTER_COUNT});
    size_t loads[INGESTER_COUNT] = {0};
    size_t busiest = 0;
    for (size_t i = 0; i < count; i++) {
        before[i] = fleet.pods.items[i].homes;
        for (size_t j = 0; j < INGESTER_COUNT; j++) {
            loads[j] += before[i] >> j & 1;
            busiest = MAX(busiest, loads[j]);
        }
    }
    run(&fleet, &replicator, (struct roster){2, members, .member_count = INGESTER_COUNT + 1});
    double moved = 0;
    for (size_t i = 0; i < count; i++)
        moved += __builtin_popcountll(fleet.pods.items[i].homes & ~before[i]);
    double copies = (double)count * (double)factor;
    printf("%f %f\n", (double)busiest * INGESTER_COUNT / copies, moved / copies);
    replicator_release(&replicator);
    arena_release(&fleet.arena);
    return 0;
}
