#include "distributor/batch.h"

#include "common/gzip/gzip.h"
#include "tests/unit/distributor/sketch.h"
#include "tests/unit/support/fake_clock.h"
#include "tests/unit/support/test.h"

#define SHOP "__name__=cpu,service_name=shop"

static const char *const members[] = {"a", "b", "c"};

// A distributor whose writes stay open until the test ends them.
struct rig {
    struct arena arena;
    struct budget budget;
    struct fake_clock clock;
    struct transport transport;
    struct distributor_options options;
    struct distributor *distributor;

    struct arena request_arena;
    struct http_header tenant;
    struct http_request request;
    struct call *calls[32];
    size_t call_count;
    unsigned reply_count;
    struct error reply;
};

static void hold_call(struct transport *transport, struct call *call)
{
    struct rig *rig = CONTAINER_OF(transport, struct rig, transport);
    EXPECT(rig->call_count < COUNT_OF(rig->calls));
    rig->calls[rig->call_count++] = call;
}

static void rig_init(struct rig *rig, struct limits limits)
{
    static const struct transport_ops ops = {.call = hold_call};
    *rig = (struct rig){
        .budget = {.name = "writes", .limit_bytes = GIB},
        .clock = fake_clock_init(test_seed()),
        .transport = {&ops},
        .options = {.multitenancy_enabled = true,
                    .transport = &rig->transport,
                    .budget = &rig->budget,
                    .clock = &rig->clock.clock},
        .request_arena = arena_init(&rig->budget),
        .tenant = {"x-scope-orgid", BYTES("team")},
        .request = {.headers = &rig->tenant, .header_count = 1, .arena = &rig->request_arena}};
    struct error err;
    EXPECT_OK(
        overrides_create(&limits, &rig->options.overrides, &err) &&
        ring_store_fixed(members, COUNT_OF(members), &rig->arena, &rig->options.ingesters, &err) &&
        distributor_create(&rig->options, &rig->distributor, &err));
}

static void rig_release(struct rig *rig)
{
    arena_release(&rig->request_arena);
    distributor_destroy(rig->distributor);
    overrides_destroy(rig->options.overrides);
    arena_release(&rig->arena);
}

#define RIG(limits)                                                                                \
    CLEANUP(rig_release) struct rig rig;                                                           \
    rig_init(&rig, limits)

// As the HTTP server does, it frees the request, so that ASan sees any later use.
static void reply(void *context, const struct error *err)
{
    struct rig *rig = context;
    rig->reply_count++;
    rig->reply = err ? *err : (struct error){0};
    arena_release(&rig->request_arena);
}

static struct batch *begin(struct rig *rig)
{
    rig->call_count = rig->reply_count = 0;
    return batch_begin(rig->distributor, &rig->request, DEADLINE_NEVER, reply, rig);
}

static struct submission submission_of(struct rig *rig, const char *labels, const char *samples)
{
    static const struct hash128 payload_hash = {1, 2};
    struct error err;
    struct profile *profile = ARENA_NEW(&rig->arena, struct profile, &err);
    EXPECT_OK(profile);
    *profile = sketch_profile("cpu:ns", samples, &rig->arena);
    profile->time_ns = FAKE_CLOCK_START_NS;
    return (struct submission){
        .labels = sketch_labels(labels, &rig->arena), profile, .payload_hash = &payload_hash};
}

static void submit(struct rig *rig, struct batch *batch, const char *labels)
{
    struct submission submission = submission_of(rig, labels, "a 1");
    batch_submit(batch, &submission, batch->arena);
}

static const struct upload *upload_of(const struct call *call)
{
    return ((const struct write_request *)call->request)->upload;
}

// Runs a request of one profile to its end, and gives the profile's ID if it was stored.
static struct profile_id send_alone(struct rig *rig, struct submission submission)
{
    struct profile_id id = {0};
    struct batch *batch = begin(rig);
    if (batch) {
        batch_submit(batch, &submission, batch->arena);
        batch_end(batch);
    }
    if (rig->call_count) {
        id = upload_of(rig->calls[0])->id;
        call_finish(rig->calls[0], NULL);
    }
    EXPECT_EQ(rig->reply_count, 1);
    EXPECT_EQ(rig->call_count, rig->reply.code == CODE_OK);
    return id;
}

static void expect_reply(const struct rig *rig, enum error_code code, const char *message)
{
    struct error err = rig->reply;
    EXPECT_EQ(rig->reply_count, 1);
    EXPECT_ERROR(false, code, message);
}

TEST(the_reply_waits_for_the_last_write_and_for_the_end_of_the_batch)
{
    RIG(limits_default());
    struct batch *batch = begin(&rig);
    submit(&rig, batch, SHOP);
    call_finish(rig.calls[0], NULL);
    submit(&rig, batch, SHOP ",a=1");
    submit(&rig, batch, SHOP ",a=2");
    batch_end(batch);
    call_finish(rig.calls[2], NULL);
    EXPECT_EQ(rig.reply_count, 0);
    call_finish(rig.calls[1], NULL);
    expect_reply(&rig, CODE_OK, "");
}

TEST(a_write_goes_to_the_owner_of_its_service)
{
    RIG(limits_default());
    struct batch *batch = begin(&rig);
    unsigned owners = 0;
    for (unsigned i = 0; i < COUNT_OF(rig.calls); i++) {
        struct error err;
        submit(&rig, batch, arena_printf(&rig.arena, &err, "__name__=cpu,service_name=s%u", i));
        size_t owner;
        EXPECT(ring_owner(batch->ring, ring_key("team", upload_of(rig.calls[i])->service, 0), NULL,
                          &owner));
        EXPECT(strcmp(rig.calls[i]->address, members[owner]) == 0);
        EXPECT(strcmp(((const struct write_request *)rig.calls[i]->request)->tenant, "team") == 0);
        owners |= 1U << owner;
        call_finish(rig.calls[i], NULL);
    }
    batch_end(batch);
    EXPECT_EQ(owners, 7);
}

TEST(good_profiles_are_stored_and_the_first_refusal_is_the_reply)
{
    RIG(limits_default());
    struct batch *batch = begin(&rig);
    submit(&rig, batch, "service_name=first");
    submit(&rig, batch, SHOP);
    submit(&rig, batch, "service_name=second");
    batch_end(batch);
    EXPECT_EQ(rig.call_count, 1);
    call_finish(rig.calls[0], NULL);
    expect_reply(&rig, CODE_INVALID_ARGUMENT,
                 "profile {service_name=\"first\"}: the label __name__");
}

TEST(a_storage_failure_is_unavailable_and_outranks_a_refusal)
{
    RIG(limits_default());
    static const enum error_code codes[] = {CODE_UNAVAILABLE, CODE_INTERNAL, CODE_NOT_FOUND};
    for (size_t i = 0; i < COUNT_OF(codes); i++) {
        struct batch *batch = begin(&rig);
        submit(&rig, batch, "service_name=nameless");
        submit(&rig, batch, SHOP);
        batch_end(batch);
        call_finish(rig.calls[0], &(struct error){codes[i], "no disk"});
        expect_reply(&rig, CODE_UNAVAILABLE, "storage is unavailable: no disk");
    }
}

TEST(a_profile_that_no_ingester_can_ever_hold_is_not_retried)
{
    RIG(limits_default());
    struct batch *batch = begin(&rig);
    submit(&rig, batch, SHOP);
    batch_end(batch);
    call_finish(rig.calls[0], &(struct error){CODE_RESOURCE_EXHAUSTED, "too large for a head"});
    expect_reply(&rig, CODE_INVALID_ARGUMENT, "too large for a head");
}

TEST(a_write_takes_exactly_one_tenant)
{
    RIG(limits_default());
    static const char *const headers[] = {"", "a|b", "a/b"};
    for (size_t i = 0; i < COUNT_OF(headers); i++) {
        rig.tenant.value = bytes_of(headers[i]);
        EXPECT(!begin(&rig));
        expect_reply(&rig, CODE_UNAUTHENTICATED, headers[i]);
    }
}

static bool keeps_id(struct rig *rig, struct submission first, struct submission second)
{
    struct profile_id first_id = send_alone(rig, first);
    fake_clock_advance(&rig->clock, NS_PER_SECOND);
    struct profile_id second_id = send_alone(rig, second);
    expect_reply(rig, CODE_OK, "");
    return memcmp(&first_id, &second_id, sizeof first_id) == 0;
}

TEST(only_a_retry_gets_the_same_id)
{
    RIG(limits_default());
    const struct submission first = submission_of(&rig, SHOP, "a 1");
    EXPECT(keeps_id(&rig, first, submission_of(&rig, "service_name=shop,__name__=cpu", "a 1")));
    EXPECT(!keeps_id(&rig, first, submission_of(&rig, SHOP ",__session_id__=1", "a 1")));
    struct submission other = first;
    other.payload_hash = &(const struct hash128){1, 3};
    EXPECT(!keeps_id(&rig, first, other));
    other = first;
    other.client_id = BYTES("7");
    EXPECT(!keeps_id(&rig, first, other));
    other = first;
    other.part = 1;
    EXPECT(!keeps_id(&rig, first, other));

    other = first;
    other.payload_hash = NULL;
    EXPECT(!keeps_id(&rig, other, other));
    struct profile timeless = *first.profile;
    timeless.time_ns = 0;
    other = first;
    other.profile = &timeless;
    EXPECT(!keeps_id(&rig, other, other));
}

TEST(a_child_arena_is_released_once_its_profile_is_durable_or_refused)
{
    RIG(limits_default());
    struct batch *batch = begin(&rig);
    struct error err;
    struct arena *good = arena_child(batch->arena, &err);
    struct arena *bad = arena_child(batch->arena, &err);
    struct submission submission = submission_of(&rig, SHOP, "a 1");
    batch_submit(batch, &submission, good);
    submission = submission_of(&rig, "", "a 1");
    batch_submit(batch, &submission, bad);
    EXPECT(good->size > 0 && bad->size == 0);
    call_finish(rig.calls[0], NULL);
    EXPECT_EQ(rig.budget.used_bytes, batch->arena->size);
    batch_end(batch);
}

TEST(the_rate_limit_refills_with_time_for_each_tenant)
{
    struct limits limits = limits_default();
    limits.ingestion_rate_bytes = 1000;
    limits.ingestion_burst_size_bytes = 2000;
    RIG(limits);
    struct submission submission = submission_of(&rig, SHOP, "a 1");
    const size_t label_bytes = 27;
    submission.size = 1000 - label_bytes;
    for (int i = 0; i < 3; i++) {
        send_alone(&rig, submission);
        EXPECT_EQ(rig.reply.code, i < 2 ? CODE_OK : CODE_RESOURCE_EXHAUSTED);
    }
    fake_clock_advance(&rig.clock, NS_PER_SECOND - NS_PER_MS);
    send_alone(&rig, submission);
    expect_reply(&rig, CODE_RESOURCE_EXHAUSTED, "its 1000 bytes exceed the rate of 1000 a second");
    fake_clock_advance(&rig.clock, NS_PER_MS);
    send_alone(&rig, submission);
    expect_reply(&rig, CODE_OK, "");

    rig.tenant.value = BYTES("other");
    submission.size = 2001 - label_bytes;
    send_alone(&rig, submission);
    expect_reply(&rig, CODE_INVALID_ARGUMENT, "-distributor.ingestion-burst-size-mb");
    submission.size--;
    send_alone(&rig, submission);
    expect_reply(&rig, CODE_OK, "");
}

TEST(a_payload_may_unpack_to_the_limit_and_no_more)
{
    struct limits limits = limits_default();
    limits.max_profile_size_bytes = 100;
    RIG(limits);
    struct batch *batch = begin(&rig);
    static const uint8_t zeros[101];
    for (size_t size = 100; size <= 101; size++) {
        struct error err;
        struct bytes payloads[2] = {{zeros, size}};
        EXPECT_OK(gzip_deflate(payloads[0], &rig.arena, &payloads[1], &err));
        for (size_t i = 0; i < COUNT_OF(payloads); i++) {
            struct refusal refusal = {0};
            EXPECT_EQ(batch_unpack(batch, &payloads[i], &rig.arena, &refusal), size == 100);
            EXPECT(size == 100 ? payloads[i].size == 100 : refusal.reason == DISCARD_PROFILE_SIZE);
        }
    }
    batch_end(batch);
}

TEST(want_of_memory_is_retried_only_if_a_retry_can_succeed)
{
    RIG(limits_default());
    struct error err;
    struct writer writer = writer_init(&rig.arena, &err);
    for (int i = 0; i < 300; i++)
        writer_printf(&writer, "m.go;f%d[go.shape.x] 1 k=%d,span_id=%016d\n", i, i % 40, i);
    const char *samples = writer_string(&writer);
    EXPECT_OK(samples);
    struct submission submission = submission_of(&rig, SHOP ",service_git_ref=v1", samples);

    size_t room = 0;
    for (;; room += 2 * KIB) {
        rig.budget = (struct budget){"writes", .limit_bytes = room};
        send_alone(&rig, submission);
        if (rig.reply.code == CODE_OK)
            break;
        expect_reply(&rig, CODE_INVALID_ARGUMENT, "-memory-limit");
        rig.budget = (struct budget){"writes", .limit_bytes = GIB, .used_bytes = GIB - room};
        send_alone(&rig, submission);
        expect_reply(&rig, CODE_UNAVAILABLE, "-memory-limit");
    }
    EXPECT(room > 0 && rig.budget.used_bytes == 0);
}
