#include "querier/engine/calls.h"

#include "common/base/lock.h"
#include "common/ring/absentees.h"

// How often a wait looks whether the client has left.
#define GLANCE_NS (100 * NS_PER_MS)

// Once enough ingesters have answered, the others get as long again, and at least this. Going on at
// once would be right too, but each new set of answerers costs a listing of the bucket.
#define GRACE_NS (20 * NS_PER_MS)

// For an ingester that has stopped answering on its way out of the ring.
#define LEAVING_NS (100 * NS_PER_MS)

struct round {
    const struct ring *ring; // NULL if every answer is needed.
    struct latch settled;    // Opens when no further answer is needed.
    struct latch ended;

    pthread_mutex_t mutex;
    size_t open_count;
    bool is_settled;
    struct peer *culprit; // The first that failed.
    struct peer *peers;
    bool *is_away; // By peer: it has not answered, so far.
};

static bool settles(struct round *round, struct peer *peer)
{
    LOCK_SCOPE(&round->mutex);
    if (peer->call.error.code == CODE_OK)
        round->is_away[peer - round->peers] = false;
    else if (!round->culprit)
        round->culprit = peer;
    round->open_count--;
    if (round->is_settled)
        return false;
    round->is_settled =
        !round->open_count ||
        (round->ring ? ring_is_complete(round->ring, round->is_away) : round->culprit != NULL);
    return round->is_settled;
}

static void peer_done(struct call *call)
{
    struct peer *peer = CONTAINER_OF(call, struct peer, call);
    struct round *round = peer->round;
    if (settles(round, peer))
        latch_count_down(&round->settled);
    latch_count_down(&round->ended);
}

static bool awaits_heard_peer(struct round *round, size_t count)
{
    LOCK_SCOPE(&round->mutex);
    for (size_t i = 0; round->ring && round->open_count && i < count; i++) {
        if (round->peers[i].is_asked && round->is_away[i] && !round->peers[i].member->is_silent)
            return true;
    }
    return false;
}

static void await_round(const struct attempt *attempt, struct round *round, size_t count,
                        int64_t start_ns)
{
    const struct engine_options *options = attempt->options;
    bool is_settled;
    while (!(is_settled = tasks_wait_for(options->tasks, &round->settled, GLANCE_NS)) &&
           deadline_check(attempt->deadline, &(struct error){0}))
        continue;
    if (is_settled && awaits_heard_peer(round, count))
        tasks_wait_for(options->tasks, &round->ended,
                       MAX(clock_steady_ns(options->clock) - start_ns, GRACE_NS));
    for (size_t i = 0; i < count; i++) {
        if (round->peers[i].is_asked)
            transport_cancel(options->transport, &round->peers[i].call);
    }
    tasks_wait(options->tasks, &round->ended);
}

// The caller has set the round's `ring` and `peers`. Every call has ended when this returns.
static bool run_round(struct attempt *attempt, struct round *round, size_t count,
                      enum method method, struct error *err)
{
    round->is_away = ARENA_ARRAY(attempt->arena, bool, count, err);
    if (!round->is_away)
        return false;
    for (size_t i = 0; i < count; i++) {
        struct peer *peer = &round->peers[i];
        round->is_away[i] = true;
        if (!peer->is_asked)
            continue;
        round->open_count++;
        peer->round = round;
        peer->call = (struct call){.address = peer->member->address,
                                   .recipient = peer->member->disk,
                                   .service = peer->service,
                                   .method = method,
                                   .ring_revision = attempt->ingesters->roster.revision,
                                   .request = &peer->request,
                                   .response = &peer->response,
                                   .arena = arena_child(attempt->arena, err),
                                   .deadline = attempt->deadline,
                                   .done = peer_done};
        if (!peer->call.arena)
            return false;
    }
    if (!round->open_count)
        return true;
    int64_t start_ns = clock_steady_ns(attempt->options->clock);
    latch_init(&round->settled, 1);
    latch_init(&round->ended, round->open_count);
    for (size_t i = 0; i < count; i++) {
        if (round->peers[i].is_asked)
            transport_call(attempt->options->transport, &round->peers[i].call);
    }
    await_round(attempt, round, count, start_ns);
    latch_release(&round->settled);
    latch_release(&round->ended);
    return !round->culprit || deadline_check(attempt->deadline, err);
}

// Whether another peer could do better. What is wrong with the query, or with a block in the
// bucket, is wrong everywhere.
static bool is_own_fault(const struct peer *peer)
{
    enum error_code code = peer->call.error.code;
    return code == CODE_UNAVAILABLE || code == CODE_UNIMPLEMENTED || code == CODE_CANCELED ||
           (code == CODE_DATA_LOSS && peer->service == SERVICE_INGESTER);
}

bool call_all(struct attempt *attempt, struct peer *peers, size_t count, enum method method,
              struct error *err)
{
    struct round round = {.mutex = PTHREAD_MUTEX_INITIALIZER, .peers = peers};
    if (!run_round(attempt, &round, count, method, err))
        return false;
    const struct peer *culprit = round.culprit;
    if (!culprit)
        return true;
    *err = culprit->call.error;
    if (!attempt->ingesters->roster.revision || !is_own_fault(culprit))
        return false;
    struct absence absence = {culprit->service, .error = *err};
    absence.id = arena_string(attempt->absences->arena, bytes_of(culprit->member->id), err);
    attempt->should_repeat =
        absence.id && VECTOR_PUSH(attempt->absences->arena, &attempt->absences->list, absence, err);
    return peer_blame(culprit, err);
}

static bool refuse_incomplete(struct attempt *attempt, const struct round *round, struct error *err)
{
    const struct roster *roster = &attempt->ingesters->roster;
    struct absentees absentees = {0};
    bool one_is_leaving = false;
    for (size_t i = 0; i < roster->member_count; i++) {
        const struct peer *peer = &attempt->peers[i];
        if (!round->is_away[i])
            continue;
        if (!roster->revision || !is_own_fault(peer)) {
            *err = peer->call.error;
            return false;
        }
        absentees_add(&absentees, peer->member->id, peer->call.error.message);
        one_is_leaving |= peer->member->state == RING_LEAVING;
    }
    for (size_t i = 0; i < roster->loss_count; i++)
        absentees_add(&absentees, roster->losses[i].id,
                      "its data is gone, and the others have not uploaded their copies yet");
    if (one_is_leaving)
        tasks_sleep(attempt->options->tasks, LEAVING_NS);
    attempt->should_repeat =
        attempt_finds_newer_ring(attempt, roster->revision + 1) || one_is_leaving;
    return absentees_refuse(&absentees, "an exact answer", attempt->ingesters->reads.replication,
                            err);
}

bool call_enough(struct attempt *attempt, enum method method, struct error *err)
{
    const struct ring *ring = attempt->ingesters;
    struct round round = {
        .ring = ring, .mutex = PTHREAD_MUTEX_INITIALIZER, .peers = attempt->peers};
    if (!run_round(attempt, &round, ring->roster.member_count, method, err))
        return false;
    uint64_t newest = 0;
    for (size_t i = 0; i < ring->roster.member_count; i++) {
        attempt->peers[i].is_asked = !round.is_away[i];
        if (attempt->peers[i].is_asked)
            newest = MAX(newest, attempt->peers[i].call.ring_revision);
    }
    if (newest <= ring->roster.revision)
        return ring_is_complete(ring, round.is_away) || refuse_incomplete(attempt, &round, err);
    attempt->should_repeat = attempt_awaits_ring(attempt, newest);
    return deadline_check(attempt->deadline, err) &&
           error_set(err, CODE_UNAVAILABLE,
                     "the ring has changed, and this querier has not got the new one from etcd");
}
