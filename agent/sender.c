#include "agent/sender.h"

#include "common/base/lock.h"
#include "common/base/log.h"
#include "common/formats/wire.h"
#include "common/gzip/gzip.h"

#include <errno.h>

#define BATCH_BYTES MIB
#define BATCH_COUNT 128
#define PUSH_TIMEOUT_NS (30 * NS_PER_SECOND)
#define FIRST_PAUSE_NS (250 * NS_PER_MS)
#define LONGEST_PAUSE_NS (15 * NS_PER_SECOND)

static const struct metric_family sent_profiles = {.name = "kiln_agent_sent_profiles_total",
                                                   .kind = METRIC_COUNTER,
                                                   .help = "Collected profiles that were stored."};
static const struct metric_family dropped_profiles = {"kiln_agent_dropped_profiles_total",
                                                      METRIC_COUNTER,
                                                      "Collected profiles that were lost.",
                                                      {"reason"}};
static const struct metric_family failed_pushes = {.name = "kiln_agent_failed_pushes_total",
                                                   .kind = METRIC_COUNTER,
                                                   .help = "Requests that will be sent again."};
static const struct metric_family buffered_bytes = {.name = "kiln_agent_buffered_bytes",
                                                    .kind = METRIC_GAUGE,
                                                    .help = "Profiles that wait to be sent."};

// A PushRequest of one profile. Several, end to end, are a PushRequest too.
struct parcel {
    struct parcel *next;
    bool goes_alone; // It was in a request that was refused, and may not be the one at fault.
    size_t size;
    uint8_t data[];
};

struct parcels {
    struct parcel *first;
    struct parcel *last;
    size_t count;
    size_t size;
};

struct sender {
    struct sender_options options;
    struct metric *sent, *refused, *overflowed, *failures, *buffered;
    pthread_t thread;
    atomic_bool is_canceled;

    pthread_mutex_t mutex;
    pthread_cond_t changed;
    struct parcels waiting;
    size_t flying_bytes;
    bool is_overflowing; // It has been logged, and nothing has been delivered since.
    bool is_stopping;
    bool has_stopped;
};

static void parcels_push(struct parcels *parcels, struct parcel *parcel)
{
    parcel->next = NULL;
    *(parcels->first ? &parcels->last->next : &parcels->first) = parcel;
    parcels->last = parcel;
    parcels->count++;
    parcels->size += parcel->size;
}

static struct parcel *parcels_pop(struct parcels *parcels)
{
    struct parcel *parcel = parcels->first;
    parcels->first = parcel->next;
    parcels->count--;
    parcels->size -= parcel->size;
    return parcel;
}

static void parcels_release(struct parcels *parcels)
{
    while (parcels->first)
        free(parcels_pop(parcels));
}

// Ends `message`, makes it a field of `writer`, and leaves it empty.
static void write_message(struct writer *writer, unsigned number, struct writer *message)
{
    struct bytes content;
    writer->failed |= !writer_finish(message, &content);
    wire_write_sized(writer, number, content);
    writer_clear(message);
}

// The numbers are those of distributor/push.proto.
static struct parcel *parcel_create(struct labels labels, struct bytes pprof, struct error *err)
{
    CLEANUP(arena_release) struct arena arena = arena_init(NULL);
    if (!gzip_has_magic(pprof) && !gzip_deflate(pprof, &arena, &pprof, err))
        return NULL;
    struct writer series = writer_init(&arena, err);
    struct writer part = writer_init(&arena, err);
    for (size_t i = 0; i < labels.count; i++) {
        wire_write_sized(&part, 1, labels.items[i].name);
        wire_write_sized(&part, 2, labels.items[i].value);
        write_message(&series, 1, &part);
    }
    wire_write_sized(&part, 1, pprof);
    write_message(&series, 2, &part);
    write_message(&part, 1, &series);
    struct bytes request;
    if (!writer_finish(&part, &request))
        return NULL;
    struct parcel *parcel = malloc(sizeof *parcel + request.size);
    if (!parcel) {
        error_format(err, CODE_RESOURCE_EXHAUSTED, "no memory for a profile");
        return NULL;
    }
    *parcel = (struct parcel){.size = request.size};
    memcpy(parcel->data, request.data, request.size);
    return parcel;
}

static void trim_locked(struct sender *sender)
{
    while (sender->waiting.first &&
           sender->waiting.size + sender->flying_bytes > sender->options.buffer_bytes) {
        free(parcels_pop(&sender->waiting));
        metric_add(sender->overflowed, 1);
        if (!sender->is_overflowing)
            log_write(LOG_WARN,
                      "agent: the buffer of %zu bytes is full, so its oldest profiles are "
                      "dropped; see -agent.buffer-size",
                      sender->options.buffer_bytes);
        sender->is_overflowing = true;
    }
    metric_set(sender->buffered, (int64_t)(sender->waiting.size + sender->flying_bytes));
}

void sender_send(struct sender *sender, struct labels labels, struct bytes pprof)
{
    struct error err;
    struct parcel *parcel = parcel_create(labels, pprof, &err);
    if (!parcel || parcel->size > sender->options.buffer_bytes) {
        log_write(LOG_WARN, "agent: dropped a profile of %.*s: %s",
                  BYTES_ARG(labels_get(labels, BYTES(LABEL_SERVICE))),
                  parcel ? "it is larger than the whole buffer; see -agent.buffer-size"
                         : err.message);
        metric_add(sender->overflowed, 1);
        free(parcel);
        return;
    }
    LOCK_SCOPE(&sender->mutex);
    parcels_push(&sender->waiting, parcel);
    trim_locked(sender);
    pthread_cond_broadcast(&sender->changed);
}

// Waits for profiles. There are none only when the sender stops.
static struct parcels take_batch(struct sender *sender)
{
    LOCK_SCOPE(&sender->mutex);
    struct parcels *waiting = &sender->waiting;
    while (!waiting->first && !sender->is_stopping)
        pthread_cond_wait(&sender->changed, &sender->mutex);
    // Half of the buffer stays free to take the newest while a try hangs.
    size_t most_bytes = MIN(BATCH_BYTES, sender->options.buffer_bytes / 2);
    struct parcels batch = {0};
    while (waiting->first &&
           (!batch.first || (!batch.last->goes_alone && batch.count < BATCH_COUNT &&
                             batch.size + waiting->first->size <= most_bytes)))
        parcels_push(&batch, parcels_pop(waiting));
    sender->flying_bytes = batch.size;
    return batch;
}

// Puts what is left of `batch` back in front.
static void end_batch(struct sender *sender, struct parcels batch)
{
    LOCK_SCOPE(&sender->mutex);
    if (batch.first) {
        while (sender->waiting.first)
            parcels_push(&batch, parcels_pop(&sender->waiting));
        sender->waiting = batch;
    } else {
        sender->is_overflowing = false;
    }
    sender->flying_bytes = 0;
    trim_locked(sender);
}

static bool push(struct sender *sender, const struct parcels *batch, struct error *err)
{
    CLEANUP(arena_release) struct arena arena = arena_init(NULL);
    struct writer writer = writer_init(&arena, err);
    writer_reserve(&writer, batch->size);
    for (const struct parcel *parcel = batch->first; parcel; parcel = parcel->next)
        writer_bytes(&writer, (struct bytes){parcel->data, parcel->size});
    struct deadline deadline = deadline_within((struct deadline){.canceled = &sender->is_canceled},
                                               sender->options.clock, PUSH_TIMEOUT_NS);
    struct destination *destination = sender->options.destination;
    struct bytes request;
    return writer_finish(&writer, &request) &&
           destination->push(destination, request, deadline, err);
}

// False if the server is away or busy.
static bool deliver(struct sender *sender, struct parcels batch, struct error *err)
{
    bool is_stored = push(sender, &batch, err);
    bool is_refused = !is_stored && err->code == CODE_INVALID_ARGUMENT;
    if (is_refused && batch.count > 1) {
        for (struct parcel *parcel = batch.first; parcel; parcel = parcel->next)
            parcel->goes_alone = true;
    } else if (is_stored || is_refused) {
        if (is_refused)
            log_write(LOG_WARN, "agent: a profile was refused: %s", err->message);
        metric_add(is_stored ? sender->sent : sender->refused, (int64_t)batch.count);
        parcels_release(&batch);
    }
    end_batch(sender, batch);
    return is_stored || is_refused;
}

// Waits until `*condition` holds, and says whether it does.
static bool await(struct sender *sender, const bool *condition, int64_t timeout_ns)
{
    struct timespec end;
    clock_gettime(CLOCK_MONOTONIC, &end);
    int64_t ns = end.tv_nsec + timeout_ns % NS_PER_SECOND;
    end.tv_sec += timeout_ns / NS_PER_SECOND + ns / NS_PER_SECOND;
    end.tv_nsec = ns % NS_PER_SECOND;
    LOCK_SCOPE(&sender->mutex);
    while (!*condition && pthread_cond_clockwait(&sender->changed, &sender->mutex, CLOCK_MONOTONIC,
                                                 &end) != ETIMEDOUT) {
    }
    return *condition;
}

static void announce(struct sender *sender, bool *condition)
{
    LOCK_SCOPE(&sender->mutex);
    *condition = true;
    pthread_cond_broadcast(&sender->changed);
}

static void *run(void *subject)
{
    struct sender *sender = subject;
    int64_t pause_ns = 0;
    bool is_last_try = false;
    for (struct parcels batch; (batch = take_batch(sender)).first;) {
        struct error err;
        if (deliver(sender, batch, &err)) {
            if (pause_ns)
                log_write(LOG_INFO, "agent: profiles are being stored again");
            pause_ns = 0;
            continue;
        }
        metric_add(sender->failures, 1);
        if (is_last_try || sender->is_canceled)
            break;
        if (!pause_ns)
            log_write(LOG_WARN, "agent: profiles wait in the buffer: %s", err.message);
        pause_ns = pause_ns ? MIN(2 * pause_ns, LONGEST_PAUSE_NS) : FIRST_PAUSE_NS;
        // By chance, so that a fleet does not come back all at once.
        int64_t spared_ns =
            (int64_t)(clock_random(sender->options.clock).low % (uint64_t)(pause_ns / 2));
        is_last_try = await(sender, &sender->is_stopping, pause_ns - spared_ns);
    }
    announce(sender, &sender->has_stopped);
    return NULL;
}

static void release(struct sender *sender)
{
    parcels_release(&sender->waiting);
    pthread_cond_destroy(&sender->changed);
    pthread_mutex_destroy(&sender->mutex);
    free(sender);
}

bool sender_create(const struct sender_options *options, struct sender **out, struct error *err)
{
    struct sender *sender = malloc(sizeof *sender);
    if (!sender)
        return error_set(err, CODE_RESOURCE_EXHAUSTED, "no memory for the sender");
    struct metrics *metrics = options->metrics;
    *sender = (struct sender){
        .options = *options,
        .sent = metrics_get(metrics, &sent_profiles, NULL),
        .refused = metrics_get(metrics, &dropped_profiles, (const char *[]){"refused"}),
        .overflowed = metrics_get(metrics, &dropped_profiles, (const char *[]){"buffer_full"}),
        .failures = metrics_get(metrics, &failed_pushes, NULL),
        .buffered = metrics_get(metrics, &buffered_bytes, NULL),
        .mutex = PTHREAD_MUTEX_INITIALIZER,
        .changed = PTHREAD_COND_INITIALIZER};
    int failure = pthread_create(&sender->thread, NULL, run, sender);
    if (failure) {
        release(sender);
        return error_set_errno(err, failure, "start the thread that sends profiles");
    }
    pthread_setname_np(sender->thread, "kiln-sender");
    *out = sender;
    return true;
}

void sender_destroy(struct sender *sender, int64_t timeout_ns)
{
    if (!sender)
        return;
    announce(sender, &sender->is_stopping);
    await(sender, &sender->has_stopped, timeout_ns);
    sender->is_canceled = true;
    pthread_join(sender->thread, NULL);
    if (sender->waiting.count)
        log_write(LOG_WARN, "agent: %zu profiles could not be sent before stopping",
                  sender->waiting.count);
    release(sender);
}
