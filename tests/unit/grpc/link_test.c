// Batches of writes share a call, and each still ends by itself, over a real port.
#include "common/grpc/dialer.h"
#include "common/grpc/listener.h"
#include "common/network/wire.h"
#include "tests/unit/support/test.h"

#include <semaphore.h>
#include <stdio.h>

#define PATIENCE_NS NS_PER_MINUTE

enum manner {
    ECHOES,
    REFUSES,
    HOLDS,
};

struct pair {
    struct arena arena;
    struct receiver receiver;
    struct listener *listener;
    struct link *link;
    char address[32];
    uint16_t port;
    struct deadline deadline; // For every exchange, so that time does not decide what is kept.
    _Atomic enum manner manner;
    struct inbound *_Atomic held;
    _Atomic int64_t call_due_ns; // Of the last message's call, and so unlike that of any other.
    sem_t is_held;
};

struct errand {
    struct exchange exchange;
    uint32_t number;
    sem_t has_ended;
};

// A message is a number, which is all of a `Writes` that an `Outcomes` has too.
static void echo(struct inbound *inbound)
{
    uint8_t message[16];
    ASSERT(inbound->size <= sizeof message);
    inbound->take(inbound, message);
    Wire__Outcomes *reply = wire__outcomes__unpack(NULL, inbound->size, message);
    inbound->reply(inbound, &reply->base);
    wire__outcomes__free_unpacked(reply, NULL);
}

static void receive(struct receiver *receiver, struct inbound *inbound)
{
    struct pair *pair = CONTAINER_OF(receiver, struct pair, receiver);
    pair->call_due_ns = inbound->deadline.steady_ns;
    if (pair->manner == ECHOES) {
        echo(inbound);
    } else if (pair->manner == REFUSES) {
        inbound->refuse(inbound, &(struct error){CODE_RESOURCE_EXHAUSTED, "it is too large"});
    } else {
        pair->held = inbound;
        sem_post(&pair->is_held);
    }
}

static void start_listening(struct pair *pair)
{
    struct error err;
    const struct listener_options options = {"127.0.0.1", pair->port, MIB,
                                             .receiver = &pair->receiver, .clock = clock_system()};
    EXPECT_OK(listener_create(&options, &pair->listener, &err));
    listener_start(pair->listener);
    pair->port = listener_port(pair->listener);
    snprintf(pair->address, sizeof pair->address, "127.0.0.1:%u", pair->port);
}

static void allow(struct pair *pair, int64_t timeout_ns)
{
    pair->deadline = deadline_within(DEADLINE_NEVER, clock_system(), timeout_ns);
}

static void pair_open(struct pair *pair)
{
    struct error err;
    *pair = (struct pair){.receiver = {receive}};
    sem_init(&pair->is_held, 0, 0);
    allow(pair, PATIENCE_NS);
    start_listening(pair);
    EXPECT_OK(dialer_create(MIB, (struct mutual_tls){0}, clock_system(), &pair->link, &err));
}

static void pair_close(struct pair *pair)
{
    dialer_destroy(pair->link);
    listener_destroy(pair->listener, 0);
    arena_release(&pair->arena);
}

static void note_end(struct exchange *exchange)
{
    sem_post(&CONTAINER_OF(exchange, struct errand, exchange)->has_ended);
}

static void start(struct pair *pair, uint32_t number, struct errand *errand)
{
    struct error err;
    Wire__Writes message = WIRE__WRITES__INIT;
    message.needs_version = number;
    *errand =
        (struct errand){{pair->address, LINK_WRITE, pair->deadline, &pair->arena, .done = note_end},
                        .number = number};
    sem_init(&errand->has_ended, 0, 0);
    EXPECT_OK(pair->link->ops->send(pair->link, &errand->exchange, &message.base, &err));
}

static enum error_code finish(struct errand *errand)
{
    sem_wait(&errand->has_ended);
    struct bytes reply = errand->exchange.reply;
    EXPECT(errand->exchange.error.code != CODE_OK ||
           (reply.size == 2 && reply.data[1] == errand->number));
    return errand->exchange.error.code;
}

static enum error_code ask(struct pair *pair, uint32_t number)
{
    struct errand errand;
    start(pair, number, &errand);
    return finish(&errand);
}

TEST(writes_share_a_call_until_its_deadline_is_too_soon_or_too_late_for_them)
{
    CLEANUP(pair_close) struct pair pair;
    pair_open(&pair);
    const int64_t timeouts_ns[] = {PATIENCE_NS, 3 * PATIENCE_NS, 2 * PATIENCE_NS};
    for (size_t i = 0; i < COUNT_OF(timeouts_ns); i++) {
        int64_t last_ns = pair.call_due_ns;
        allow(&pair, timeouts_ns[i]);
        EXPECT_EQ(ask(&pair, 1), CODE_OK);
        int64_t first_ns = pair.call_due_ns;
        EXPECT(first_ns != last_ns);
        for (uint32_t number = 2; number < 50; number++)
            EXPECT_EQ(ask(&pair, number), CODE_OK);
        EXPECT_EQ(pair.call_due_ns, first_ns);
    }
}

TEST(a_write_does_not_wait_behind_one_that_is_unanswered)
{
    CLEANUP(pair_close) struct pair pair;
    struct errand slow;
    pair_open(&pair);
    EXPECT_EQ(ask(&pair, 1), CODE_OK);
    pair.manner = HOLDS;
    start(&pair, 2, &slow);
    sem_wait(&pair.is_held);
    pair.manner = ECHOES;
    EXPECT_EQ(ask(&pair, 3), CODE_OK);
    echo(pair.held);
    EXPECT_EQ(finish(&slow), CODE_OK);
}

TEST(a_refusal_in_a_shared_call_fails_only_its_own_message)
{
    CLEANUP(pair_close) struct pair pair;
    pair_open(&pair);
    for (uint32_t number = 1; number < 30; number++) {
        pair.manner = number % 3 ? ECHOES : REFUSES;
        EXPECT_EQ(ask(&pair, number), number % 3 ? CODE_OK : CODE_RESOURCE_EXHAUSTED);
    }
}

TEST(a_write_that_is_never_answered_ends_and_its_late_reply_goes_to_no_other)
{
    CLEANUP(pair_close) struct pair pair;
    struct errand next;
    pair_open(&pair);
    pair.manner = HOLDS;
    allow(&pair, 4 * NS_PER_SECOND);
    EXPECT_EQ(ask(&pair, 1), CODE_DEADLINE_EXCEEDED);
    EXPECT_EQ(sem_trywait(&pair.is_held), 0);
    struct inbound *late = pair.held;
    allow(&pair, PATIENCE_NS);
    start(&pair, 2, &next);
    sem_wait(&pair.is_held);
    echo(late);
    echo(pair.held);
    EXPECT_EQ(finish(&next), CODE_OK);
}

// With a day to wait, either would hang if it waited for the call.
TEST(either_end_stops_at_once_though_a_call_is_kept)
{
    for (int is_listener_first = 0; is_listener_first < 2; is_listener_first++) {
        CLEANUP(pair_close) struct pair pair;
        pair_open(&pair);
        allow(&pair, NS_PER_DAY);
        EXPECT_EQ(ask(&pair, 1), CODE_OK);
        if (!is_listener_first)
            continue;
        listener_destroy(pair.listener, NS_PER_DAY);
        pair.listener = NULL;
        EXPECT_EQ(ask(&pair, 2), CODE_UNAVAILABLE);
    }
}
