#include "common/grpc/dialer.h"

#include "common/base/lock.h"
#include "common/grpc/pump.h"

#include <limits.h>
#include <stdlib.h>
#include <sys/queue.h>

// Addresses come and go with pods.
#define IDLE_NS (10 * NS_PER_MINUTE)

struct line {
    LIST_ENTRY(line) link;
    grpc_channel *channel;
    int64_t made_ns; // By the steady clock, as is `used_ns`.
    int64_t used_ns;
    char address[];
};

struct dialer {
    struct link link;
    grpc_completion_queue *queue;
    struct clock *clock;
    struct mutual_tls tls;
    int max_reply_bytes;

    pthread_mutex_t mutex; // Also guards each exchange's carrier.
    LIST_HEAD(, line) lines;
    size_t open_count; // Exchanges whose `done` has not returned.
    pthread_cond_t idle;
};

struct outgoing {
    struct event finished;
    struct dialer *dialer;
    struct exchange *exchange;
    grpc_call *call;
    bool is_canceled;
    grpc_byte_buffer *request;
    grpc_byte_buffer *reply;
    grpc_metadata_array headers;
    grpc_metadata_array trailers;
    grpc_status_code status;
    grpc_slice details;
};

static void line_destroy(struct line *line)
{
    LIST_REMOVE(line, link);
    grpc_channel_destroy(line->channel);
    free(line);
}

static bool should_redial(const struct line *line, int64_t now_ns)
{
    return now_ns - line->made_ns >= DIALER_REDIAL_NS &&
           grpc_channel_check_connectivity_state(line->channel, 0) ==
               GRPC_CHANNEL_TRANSIENT_FAILURE;
}

static struct line *line_locked(struct dialer *dialer, const char *address)
{
    int64_t now_ns = clock_steady_ns(dialer->clock);
    for (struct line *next = LIST_FIRST(&dialer->lines); next;) {
        struct line *line = next;
        next = LIST_NEXT(line, link);
        bool is_wanted = strcmp(line->address, address) == 0;
        if (is_wanted ? should_redial(line, now_ns) : now_ns - line->used_ns >= IDLE_NS) {
            line_destroy(line);
        } else if (is_wanted) {
            line->used_ns = now_ns;
            return line;
        }
    }
    size_t size = strlen(address) + 1;
    struct line *line = malloc(sizeof *line + size);
    grpc_channel_credentials *credentials = line ? mutual_dial(&dialer->tls) : NULL;
    if (!credentials) {
        free(line);
        return NULL;
    }
    const grpc_arg arguments[] = {
        CORE_LINK_ARGUMENTS,
        core_argument(GRPC_ARG_MAX_RECEIVE_MESSAGE_LENGTH, dialer->max_reply_bytes),
        {.type = GRPC_ARG_STRING,
         .key = GRPC_SSL_TARGET_NAME_OVERRIDE_ARG,
         .value.string = (char *)dialer->tls.name}};
    size_t count = COUNT_OF(arguments) - !dialer->tls.name;
    *line = (struct line){.channel = core_channel(address, credentials, arguments, count),
                          .made_ns = now_ns,
                          .used_ns = now_ns};
    grpc_channel_credentials_release(credentials);
    memcpy(line->address, address, size);
    LIST_INSERT_HEAD(&dialer->lines, line, link);
    return line;
}

static bool read_reply(struct outgoing *outgoing, struct error *err)
{
    struct exchange *exchange = outgoing->exchange;
    if (outgoing->status == GRPC_STATUS_OK)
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

static void finished(struct event *event, bool ok)
{
    (void)ok; // The status tells.
    struct outgoing *outgoing = CONTAINER_OF(event, struct outgoing, finished);
    struct exchange *exchange = outgoing->exchange;
    struct dialer *dialer = outgoing->dialer;
    pthread_mutex_lock(&dialer->mutex);
    exchange->carrier = NULL;
    pthread_mutex_unlock(&dialer->mutex);
    if (read_reply(outgoing, &exchange->error))
        exchange->error.code = CODE_OK;
    grpc_byte_buffer_destroy(outgoing->request);
    grpc_byte_buffer_destroy(outgoing->reply);
    grpc_metadata_array_destroy(&outgoing->headers);
    grpc_metadata_array_destroy(&outgoing->trailers);
    grpc_slice_unref(outgoing->details);
    grpc_call_unref(outgoing->call);
    free(outgoing);
    exchange->done(exchange);
    LOCK_SCOPE(&dialer->mutex);
    if (--dialer->open_count == 0)
        pthread_cond_signal(&dialer->idle);
}

static bool make_call(struct outgoing *outgoing)
{
    struct dialer *dialer = outgoing->dialer;
    struct exchange *exchange = outgoing->exchange;
    LOCK_SCOPE(&dialer->mutex);
    const struct line *line = line_locked(dialer, exchange->address);
    if (!line)
        return false;
    outgoing->call =
        grpc_channel_create_call(line->channel, NULL, GRPC_PROPAGATE_DEFAULTS, dialer->queue,
                                 grpc_slice_from_static_string(core_paths[exchange->route]), NULL,
                                 core_time(exchange->deadline), NULL);
    exchange->carrier = outgoing;
    dialer->open_count++;
    return true;
}

static bool dialer_send(struct link *link, struct exchange *exchange,
                        const ProtobufCMessage *message, struct error *err)
{
    struct outgoing *outgoing = malloc(sizeof *outgoing);
    if (outgoing)
        *outgoing = (struct outgoing){.finished = {finished},
                                      .dialer = CONTAINER_OF(link, struct dialer, link),
                                      .exchange = exchange};
    if (!outgoing || !make_call(outgoing)) {
        free(outgoing);
        return error_set(err, CODE_UNAVAILABLE, "no memory for a call");
    }
    outgoing->request = core_pack(message);
    const grpc_op ops[] = {
        {.op = GRPC_OP_SEND_INITIAL_METADATA},
        {.op = GRPC_OP_SEND_MESSAGE, .data.send_message = {outgoing->request}},
        {.op = GRPC_OP_SEND_CLOSE_FROM_CLIENT},
        {.op = GRPC_OP_RECV_INITIAL_METADATA, .data.recv_initial_metadata = {&outgoing->headers}},
        {.op = GRPC_OP_RECV_MESSAGE, .data.recv_message = {&outgoing->reply}},
        {.op = GRPC_OP_RECV_STATUS_ON_CLIENT,
         .data.recv_status_on_client = {.trailing_metadata = &outgoing->trailers,
                                        .status = &outgoing->status,
                                        .status_details = &outgoing->details}},
    };
    core_start(outgoing->call, ops, COUNT_OF(ops), &outgoing->finished);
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
    *dialer = (struct dialer){.link = {&ops},
                              .clock = clock,
                              .tls = tls,
                              .max_reply_bytes = (int)MIN(max_reply_bytes, INT_MAX),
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
    while (dialer->open_count)
        pthread_cond_wait(&dialer->idle, &dialer->mutex);
    pthread_mutex_unlock(&dialer->mutex);
    for (struct line *next = LIST_FIRST(&dialer->lines); next;) {
        struct line *line = next;
        next = LIST_NEXT(line, link);
        line_destroy(line);
    }
    pump_leave(dialer->queue);
    pthread_cond_destroy(&dialer->idle);
    pthread_mutex_destroy(&dialer->mutex);
    free(dialer);
}
