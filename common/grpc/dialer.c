#include "common/grpc/dialer.h"

#include "common/base/lock.h"
#include "common/grpc/lines.h"
#include "common/grpc/pump.h"

#include <limits.h>
#include <stdlib.h>
#include <sys/queue.h>

// A call has one deadline, so one that is kept takes only exchanges that are due about then. They
// may fail this much too late.
#define KEEP_NS NS_PER_SECOND

struct dialer {
    struct link link;
    grpc_completion_queue *queue;

    pthread_mutex_t mutex; // Also guards each exchange's carrier.
    struct lines lines;
    LIST_HEAD(, outgoing) kept; // Calls that wait for their next exchange.
    size_t open_count;          // Calls that have not ended, or whose `done` has not returned.
    bool is_closing;
    pthread_cond_t idle;
};

struct outgoing {
    struct event ended;
    struct event replied; // Only if it may be kept.
    struct dialer *dialer;
    grpc_call *call;
    int64_t until_ns; // By the steady clock; 0 unless it may be kept.

    // The dialer's mutex guards these.
    LIST_ENTRY(outgoing) link;
    struct exchange *exchange; // NULL between two.
    bool is_kept;
    bool awaits_end;
    bool awaits_reply;
    bool is_canceled;

    grpc_byte_buffer *request;
    grpc_byte_buffer *reply;
    grpc_metadata_array headers;
    grpc_metadata_array trailers;
    grpc_status_code status;
    grpc_slice details;
    char address[];
};

static bool read_reply(struct outgoing *outgoing, struct error *err)
{
    struct exchange *exchange = outgoing->exchange;
    if ((outgoing->until_ns && outgoing->reply) || outgoing->status == GRPC_STATUS_OK)
        return outgoing->reply
                   ? core_take_into(&outgoing->reply, exchange->arena, &exchange->reply, err)
                   : error_set(err, CODE_UNAVAILABLE, "it sent no reply");
    if (outgoing->is_canceled)
        return error_set(err, CODE_CANCELED, "it was slower than the others");
    core_error(outgoing->status, outgoing->details, err);
    if (err->code != CODE_DEADLINE_EXCEEDED && err->code != CODE_RESOURCE_EXHAUSTED)
        err->code = CODE_UNAVAILABLE;
    return false;
}

static void unkeep_locked(struct outgoing *outgoing)
{
    if (outgoing->is_kept)
        LIST_REMOVE(outgoing, link);
    outgoing->is_kept = false;
}

static bool is_invited(const struct outgoing *outgoing)
{
    for (size_t i = 0; i < outgoing->headers.count; i++) {
        if (grpc_slice_str_cmp(outgoing->headers.metadata[i].key, CORE_GOES_ON_HEADER) == 0)
            return true;
    }
    return false;
}

static void keep(struct outgoing *outgoing)
{
    LOCK_SCOPE(&outgoing->dialer->mutex);
    outgoing->is_kept =
        !outgoing->dialer->is_closing && !outgoing->is_canceled && is_invited(outgoing);
    if (outgoing->is_kept)
        LIST_INSERT_HEAD(&outgoing->dialer->kept, outgoing, link);
    else
        grpc_call_cancel(outgoing->call, NULL);
}

static void outgoing_destroy(struct outgoing *outgoing)
{
    struct dialer *dialer = outgoing->dialer;
    grpc_metadata_array_destroy(&outgoing->headers);
    grpc_metadata_array_destroy(&outgoing->trailers);
    grpc_slice_unref(outgoing->details);
    grpc_call_unref(outgoing->call);
    free(outgoing);
    LOCK_SCOPE(&dialer->mutex);
    if (--dialer->open_count == 0)
        pthread_cond_signal(&dialer->idle);
}

static void end_exchange(struct outgoing *outgoing)
{
    if (read_reply(outgoing, &outgoing->exchange->error))
        outgoing->exchange->error.code = CODE_OK;
    grpc_byte_buffer_destroy(outgoing->request);
    grpc_byte_buffer_destroy(outgoing->reply);
    outgoing->request = outgoing->reply = NULL;
    outgoing->exchange = NULL;
}

// Notes one of a call's events. An exchange that got no reply waits for the call's end, which tells
// why.
static void advance(struct outgoing *outgoing, bool *awaited)
{
    pthread_mutex_lock(&outgoing->dialer->mutex);
    *awaited = false;
    unkeep_locked(outgoing);
    bool is_over = !outgoing->awaits_reply && !outgoing->awaits_end;
    bool is_answered = is_over || (!outgoing->awaits_reply && outgoing->reply);
    struct exchange *exchange = is_answered ? outgoing->exchange : NULL;
    if (exchange)
        exchange->carrier = NULL;
    pthread_mutex_unlock(&outgoing->dialer->mutex);
    if (exchange) {
        end_exchange(outgoing);
        if (!is_over)
            keep(outgoing);
        exchange->done(exchange);
    }
    if (is_over)
        outgoing_destroy(outgoing);
}

static void ended(struct event *event, bool ok)
{
    (void)ok; // The status tells.
    struct outgoing *outgoing = CONTAINER_OF(event, struct outgoing, ended);
    advance(outgoing, &outgoing->awaits_end);
}

static void replied(struct event *event, bool ok)
{
    (void)ok;
    struct outgoing *outgoing = CONTAINER_OF(event, struct outgoing, replied);
    advance(outgoing, &outgoing->awaits_reply);
}

// Those to the same address that will not do are closed.
static struct outgoing *take_kept_locked(struct dialer *dialer, const struct exchange *exchange)
{
    for (struct outgoing *next = LIST_FIRST(&dialer->kept); next;) {
        struct outgoing *outgoing = next;
        next = LIST_NEXT(outgoing, link);
        if (strcmp(outgoing->address, exchange->address) != 0)
            continue;
        unkeep_locked(outgoing);
        int64_t late_ns = outgoing->until_ns - exchange->deadline.steady_ns;
        if (late_ns >= 0 && late_ns <= KEEP_NS)
            return outgoing;
        grpc_call_cancel(outgoing->call, NULL);
    }
    return NULL;
}

static struct outgoing *make_call_locked(struct dialer *dialer, const struct exchange *exchange,
                                         bool may_keep)
{
    size_t size = strlen(exchange->address) + 1;
    grpc_channel *channel = lines_get(&dialer->lines, exchange->address);
    struct outgoing *outgoing = channel ? malloc(sizeof *outgoing + size) : NULL;
    if (!outgoing)
        return NULL;
    struct deadline deadline = exchange->deadline;
    deadline.steady_ns += may_keep ? KEEP_NS : 0;
    *outgoing = (struct outgoing){
        .ended = {ended},
        .replied = {replied},
        .dialer = dialer,
        .call = grpc_channel_create_call(channel, NULL, GRPC_PROPAGATE_DEFAULTS, dialer->queue,
                                         grpc_slice_from_static_string(core_paths[exchange->route]),
                                         NULL, core_time(deadline), NULL),
        .until_ns = may_keep ? deadline.steady_ns : 0,
        .awaits_end = true};
    memcpy(outgoing->address, exchange->address, size);
    dialer->open_count++;
    return outgoing;
}

static struct outgoing *carry(struct dialer *dialer, struct exchange *exchange, bool *is_new)
{
    bool may_keep = core_keeps_calls(exchange->route) && exchange->deadline.clock;
    LOCK_SCOPE(&dialer->mutex);
    struct outgoing *outgoing = may_keep ? take_kept_locked(dialer, exchange) : NULL;
    *is_new = !outgoing;
    if (!outgoing && !(outgoing = make_call_locked(dialer, exchange, may_keep)))
        return NULL;
    outgoing->exchange = exchange;
    outgoing->awaits_reply = may_keep;
    exchange->carrier = outgoing;
    return outgoing;
}

static bool dialer_send(struct link *link, struct exchange *exchange,
                        const ProtobufCMessage *message, struct error *err)
{
    bool is_new;
    struct outgoing *outgoing = carry(CONTAINER_OF(link, struct dialer, link), exchange, &is_new);
    if (!outgoing)
        return error_set(err, CODE_UNAVAILABLE, "no memory for a call");
    outgoing->request = core_pack(message);
    const grpc_op headers = {.op = GRPC_OP_RECV_INITIAL_METADATA,
                             .data.recv_initial_metadata = {&outgoing->headers}};
    const grpc_op status = {.op = GRPC_OP_RECV_STATUS_ON_CLIENT,
                            .data.recv_status_on_client = {.trailing_metadata = &outgoing->trailers,
                                                           .status = &outgoing->status,
                                                           .status_details = &outgoing->details}};
    const grpc_op begin = {.op = GRPC_OP_SEND_INITIAL_METADATA};
    const grpc_op send = {.op = GRPC_OP_SEND_MESSAGE, .data.send_message = {outgoing->request}};
    const grpc_op receive = {.op = GRPC_OP_RECV_MESSAGE, .data.recv_message = {&outgoing->reply}};
    if (!outgoing->until_ns) {
        const grpc_op ops[] = {begin,   send,    {.op = GRPC_OP_SEND_CLOSE_FROM_CLIENT},
                               headers, receive, status};
        core_start(outgoing->call, ops, COUNT_OF(ops), &outgoing->ended);
    } else if (is_new) {
        core_start(outgoing->call, &status, 1, &outgoing->ended);
        core_start(outgoing->call, (grpc_op[]){begin, send, headers, receive}, 4,
                   &outgoing->replied);
    } else {
        core_start(outgoing->call, (grpc_op[]){send, receive}, 2, &outgoing->replied);
    }
    return true;
}

static void dialer_cancel(struct link *link, struct exchange *exchange)
{
    LOCK_SCOPE(&CONTAINER_OF(link, struct dialer, link)->mutex);
    struct outgoing *outgoing = exchange->carrier;
    if (!outgoing)
        return;
    outgoing->is_canceled = true;
    grpc_call_cancel(outgoing->call, NULL);
}

bool dialer_create(size_t max_reply_bytes, struct mutual_tls tls, struct clock *clock,
                   struct link **out, struct error *err)
{
    static const struct link_ops ops = {dialer_send, dialer_cancel};
    struct dialer *dialer = malloc(sizeof *dialer);
    if (!dialer)
        return error_set(err, CODE_UNAVAILABLE, "no memory for the link");
    *dialer = (struct dialer){
        .link = {&ops},
        .lines = {clock, tls, .max_reply_bytes = (int)MIN(max_reply_bytes, INT_MAX)},
        .mutex = PTHREAD_MUTEX_INITIALIZER,
        .idle = PTHREAD_COND_INITIALIZER};
    if (!pump_join(&dialer->queue, err)) {
        dialer_destroy(&dialer->link);
        return false;
    }
    *out = &dialer->link;
    return true;
}

void dialer_destroy(struct link *link)
{
    if (!link)
        return;
    struct dialer *dialer = CONTAINER_OF(link, struct dialer, link);
    pthread_mutex_lock(&dialer->mutex);
    dialer->is_closing = true;
    for (struct outgoing *kept; (kept = LIST_FIRST(&dialer->kept));) {
        unkeep_locked(kept);
        grpc_call_cancel(kept->call, NULL);
    }
    while (dialer->open_count)
        pthread_cond_wait(&dialer->idle, &dialer->mutex);
    pthread_mutex_unlock(&dialer->mutex);
    lines_release(&dialer->lines);
    pump_leave(dialer->queue);
    pthread_cond_destroy(&dialer->idle);
    pthread_mutex_destroy(&dialer->mutex);
    free(dialer);
}
