#include "common/network/outbox.h"

#include "common/base/lock.h"
#include "common/network/wire.h"
#include "common/tasks/crowd.h"

// One batch can be interned while the one before is being synced.
#define MAX_BATCHES 2

// A larger write goes alone.
#define MAX_BATCH_BYTES MIB

// An outbox with nothing to do is kept this long, for what its crowd has learnt.
#define IDLE_NS NS_PER_SECOND

// A write, from its call to its end. It lives in the call's arena.
struct parcel {
    TAILQ_ENTRY(parcel) link;
    struct call *call;
    int64_t due_ns;          // By the steady clock.
    struct outbox *waits_in; // NULL once it has left.
};

TAILQ_HEAD(parcels, parcel);

struct outbox {
    LIST_ENTRY(outbox) link;
    struct outboxes *outboxes;
    struct parcels waiting;
    struct crowd crowd;
    bool is_overdue;    // Its writes wait for nothing but a batch's place.
    size_t batch_count; // Each holds the outbox.
    int64_t used_ns;    // By the steady clock.
    char address[];
};

struct batch {
    struct exchange exchange;
    struct outbox *outbox;
    struct parcels parcels;
    size_t count;
    struct arena arena;
};

static struct bytes packed_of(const struct parcel *parcel)
{
    return ((const struct write_request *)parcel->call->request)->packed;
}

static bool is_due_locked(const struct outbox *outbox)
{
    return outbox->crowd.waiting_count && (outbox->is_overdue || outbox->outboxes->is_stopping ||
                                           crowd_is_complete(&outbox->crowd));
}

// Whether the caller has got a batch's place, and so has to call send_next.
static bool claim_locked(struct outbox *outbox)
{
    bool sends = outbox->batch_count < MAX_BATCHES && is_due_locked(outbox);
    outbox->batch_count += sends;
    return sends;
}

// Notes that `ended_count` writes are over, and takes those of the next batch. With none, the
// batch's place is given up, and the outbox may be gone.
static size_t take_parcels(struct outbox *outbox, size_t ended_count, struct parcels *out)
{
    LOCK_SCOPE(&outbox->outboxes->mutex);
    TAILQ_INIT(out);
    outbox->crowd.open_count -= ended_count;
    if (!is_due_locked(outbox)) {
        outbox->batch_count--;
        return 0;
    }
    size_t size = 0;
    size_t count = 0;
    for (struct parcel *parcel; (parcel = TAILQ_FIRST(&outbox->waiting)); count++) {
        size += packed_of(parcel).size;
        if (size > MAX_BATCH_BYTES && count)
            break;
        TAILQ_REMOVE(&outbox->waiting, parcel, link);
        TAILQ_INSERT_TAIL(out, parcel, link);
        parcel->waits_in = NULL;
    }
    crowd_go(&outbox->crowd, count);
    outbox->is_overdue = outbox->crowd.waiting_count > 0;
    return count;
}

// Each write gets its outcome; or if there are none, `failure`.
static void finish_parcels(const struct parcels *parcels, Wire__Outcome *const *outcomes,
                           const struct error *failure)
{
    for (struct parcel *next = TAILQ_FIRST(parcels); next;) {
        struct call *call = next->call;
        struct error err;
        next = TAILQ_NEXT(next, link);
        call_finish(call, !outcomes ? failure : wire_read_outcome(*outcomes++, &err) ? NULL : &err);
    }
}

static void batch_destroy(struct batch *batch)
{
    arena_release(&batch->arena);
    free(batch);
}

static bool read_outcomes(struct batch *batch, Wire__Outcome ***out, struct error *err)
{
    ProtobufCMessage *message;
    if (err->code != CODE_OK || !wire_decode(&wire__outcomes__descriptor, batch->exchange.reply,
                                             &batch->arena, &message, err))
        return false;
    const Wire__Outcomes *outcomes = (const Wire__Outcomes *)message;
    *out = outcomes->outcomes;
    return outcomes->n_outcomes == batch->count || wire_malformed(err, "results");
}

static void send_next(struct outbox *outbox, size_t ended_count);

static void batch_done(struct exchange *exchange)
{
    struct batch *batch = CONTAINER_OF(exchange, struct batch, exchange);
    Wire__Outcome **outcomes;
    bool ok = read_outcomes(batch, &outcomes, &exchange->error);
    send_next(batch->outbox, batch->count);
    finish_parcels(&batch->parcels, ok ? outcomes : NULL, &exchange->error);
    batch_destroy(batch);
}

// The batch lasts as long as its youngest write may, and fails at once if that has waited too long.
static bool send_batch(struct batch *batch, struct error *err)
{
    CLEANUP(arena_release) struct arena scratch = arena_init(NULL);
    struct link *link = batch->outbox->outboxes->options.link;
    Wire__Writes writes = WIRE__WRITES__INIT;
    writes.needs_version = WIRE_VERSION;
    writes.writes = MESSAGE_ARRAY(&scratch, wire__write, batch->count, err);
    if (!writes.writes)
        return false;
    for (const struct parcel *at = TAILQ_FIRST(&batch->parcels); at; at = TAILQ_NEXT(at, link)) {
        Wire__Write *write = writes.writes[writes.n_writes++];
        write->tenant = (char *)((const struct write_request *)at->call->request)->tenant;
        write->recipient = at->call->recipient;
        write->ring_revision = at->call->ring_revision;
        write->upload = wire_data(packed_of(at));
        batch->exchange.deadline = at->call->deadline;
    }
    return deadline_check(batch->exchange.deadline, err) &&
           link->ops->send(link, &batch->exchange, &writes.base, err);
}

// The caller has a batch's place in the outbox, and hands it on.
static void send_next(struct outbox *outbox, size_t ended_count)
{
    struct parcels parcels;
    for (size_t count = ended_count; (count = take_parcels(outbox, count, &parcels));) {
        struct error err;
        struct batch *batch = malloc(sizeof *batch);
        if (!batch) {
            error_format(&err, CODE_UNAVAILABLE, "no memory for a batch");
            finish_parcels(&parcels, NULL, &err);
            continue;
        }
        *batch = (struct batch){.exchange = {.address = outbox->address,
                                             .route = LINK_WRITE,
                                             .arena = &batch->arena,
                                             .done = batch_done},
                                .outbox = outbox,
                                .count = count,
                                .parcels = TAILQ_HEAD_INITIALIZER(batch->parcels)};
        TAILQ_CONCAT(&batch->parcels, &parcels, link);
        if (send_batch(batch, &err))
            return;
        finish_parcels(&batch->parcels, NULL, &err);
        batch_destroy(batch);
    }
}

static struct outbox *outbox_locked(struct outboxes *outboxes, const char *address)
{
    int64_t now_ns = clock_steady_ns(outboxes->options.clock);
    for (struct outbox *next = LIST_FIRST(&outboxes->all); next;) {
        struct outbox *outbox = next;
        next = LIST_NEXT(outbox, link);
        if (!outbox->crowd.open_count && !outbox->batch_count &&
            now_ns - outbox->used_ns >= IDLE_NS) {
            LIST_REMOVE(outbox, link);
            free(outbox);
        } else if (strcmp(outbox->address, address) == 0) {
            outbox->used_ns = now_ns;
            return outbox;
        }
    }
    size_t size = strlen(address) + 1;
    struct outbox *outbox = malloc(sizeof *outbox + size);
    if (!outbox)
        return NULL;
    *outbox = (struct outbox){.outboxes = outboxes,
                              .waiting = TAILQ_HEAD_INITIALIZER(outbox->waiting),
                              .used_ns = now_ns};
    memcpy(outbox->address, address, size);
    LIST_INSERT_HEAD(&outboxes->all, outbox, link);
    return outbox;
}

static struct outbox *claim_any(struct outboxes *outboxes)
{
    LOCK_SCOPE(&outboxes->mutex);
    struct outbox *outbox = LIST_FIRST(&outboxes->all);
    while (outbox && !claim_locked(outbox))
        outbox = LIST_NEXT(outbox, link);
    return outbox;
}

// How long until the first outbox is overdue; 0 if none will be, and then the sweeping ends.
static int64_t mark_overdue(struct outboxes *outboxes)
{
    LOCK_SCOPE(&outboxes->mutex);
    int64_t now_ns = clock_steady_ns(outboxes->options.clock);
    int64_t least_ns = 0;
    struct outbox *outbox;
    LIST_FOREACH (outbox, &outboxes->all, link) {
        const struct parcel *oldest = TAILQ_FIRST(&outbox->waiting);
        if (!oldest)
            continue;
        int64_t left_ns = oldest->due_ns - now_ns;
        outbox->is_overdue |= left_ns <= 0;
        if (!outbox->is_overdue && (!least_ns || left_ns < least_ns))
            least_ns = left_ns;
    }
    outboxes->is_sweeping = least_ns > 0;
    return least_ns;
}

static void sweep(struct task *sweeper)
{
    struct outboxes *outboxes = CONTAINER_OF(sweeper, struct outboxes, sweeper);
    for (;;) {
        int64_t left_ns = mark_overdue(outboxes);
        for (struct outbox *outbox; (outbox = claim_any(outboxes));)
            send_next(outbox, 0);
        if (!left_ns)
            return;
        tasks_sleep(outboxes->options.tasks, left_ns);
    }
}

// `*sender` is the outbox if the caller has got a batch's place in it.
static bool enqueue(struct outboxes *outboxes, struct parcel *parcel, struct outbox **sender,
                    struct error *err)
{
    LOCK_SCOPE(&outboxes->mutex);
    struct outbox *outbox = parcel->waits_in = outbox_locked(outboxes, parcel->call->address);
    if (!outbox)
        return error_set(err, CODE_UNAVAILABLE, "no memory for an outbox");
    parcel->due_ns = outbox->used_ns + CROWD_WAIT_NS;
    TAILQ_INSERT_TAIL(&outbox->waiting, parcel, link);
    crowd_begin(&outbox->crowd);
    outbox->crowd.waiting_count++;
    if (claim_locked(outbox)) {
        *sender = outbox;
    } else if (!outboxes->is_sweeping && !outboxes->is_stopping && !outbox->is_overdue) {
        outboxes->is_sweeping = true;
        tasks_submit(outboxes->options.tasks, TASK_SEND, &outboxes->sweeper);
    }
    return true;
}

void outboxes_send(struct outboxes *outboxes, struct call *call)
{
    struct error err;
    struct outbox *sender = NULL;
    struct parcel *parcel = call->carrier = ARENA_NEW(call->arena, struct parcel, &err);
    if (parcel)
        parcel->call = call;
    if (!parcel || !enqueue(outboxes, parcel, &sender, &err))
        call_finish(call, &err);
    else if (sender)
        send_next(sender, 0);
}

static bool dequeue(struct outboxes *outboxes, struct parcel *parcel)
{
    LOCK_SCOPE(&outboxes->mutex);
    if (!parcel->waits_in)
        return false;
    TAILQ_REMOVE(&parcel->waits_in->waiting, parcel, link);
    parcel->waits_in->crowd.open_count--;
    parcel->waits_in->crowd.waiting_count--;
    parcel->waits_in = NULL;
    return true;
}

void outboxes_cancel(struct outboxes *outboxes, struct call *call)
{
    if (dequeue(outboxes, call->carrier))
        call_finish(call, &(struct error){CODE_CANCELED, "it was too far behind"});
}

void outboxes_init(struct outboxes *outboxes, const struct network_options *options)
{
    *outboxes = (struct outboxes){
        .options = *options, .mutex = PTHREAD_MUTEX_INITIALIZER, .sweeper = {.run = sweep}};
}

void outboxes_stop(struct outboxes *outboxes)
{
    LOCK_SCOPE(&outboxes->mutex);
    outboxes->is_stopping = true;
}

void outboxes_release(struct outboxes *outboxes)
{
    for (struct outbox *next = LIST_FIRST(&outboxes->all); next;) {
        struct outbox *outbox = next;
        next = LIST_NEXT(outbox, link);
        ASSERT(!outbox->crowd.open_count && !outbox->batch_count);
        free(outbox);
    }
    pthread_mutex_destroy(&outboxes->mutex);
}
