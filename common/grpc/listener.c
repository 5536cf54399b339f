#include "common/grpc/listener.h"

#include "common/base/lock.h"
#include "common/grpc/pump.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/queue.h>

struct listener {
    struct listener_options options;
    grpc_completion_queue *queue;
    grpc_server *server;
    void *methods[LINK_ROUTE_COUNT];
    struct incoming *first[LINK_ROUTE_COUNT]; // Until it starts.
    struct event shut_down;

    pthread_mutex_t mutex;
    pthread_cond_t changed;
    size_t hold_count;          // One for each `struct incoming`, and one until gRPC has shut down.
    LIST_HEAD(, incoming) idle; // Calls that wait for their next message.
    bool is_closing;
};

struct incoming {
    struct inbound inbound;
    struct event arrived;
    struct event closed;
    struct event answered;
    struct event continued;
    int open_count; // Of `closed` and `answered`. Only the pump's thread uses it.
    LIST_ENTRY(incoming) link;
    struct listener *listener;
    grpc_call *call;
    gpr_timespec deadline;
    grpc_metadata_array headers;
    grpc_byte_buffer *buffer; // The request.
    grpc_byte_buffer *reply;
    bool has_replied;
    grpc_metadata invitation;
    grpc_slice details;
    int was_canceled;
    atomic_bool is_canceled;
    bool is_reused; // There was no memory for the route's next call, so that waits for this one's.
};

static void expect(struct listener *listener, enum link_route route, struct incoming *incoming);

static void drop_hold(struct listener *listener)
{
    LOCK_SCOPE(&listener->mutex);
    listener->hold_count--;
    pthread_cond_signal(&listener->changed);
}

static void incoming_destroy(struct incoming *incoming)
{
    grpc_byte_buffer_destroy(incoming->buffer);
    grpc_byte_buffer_destroy(incoming->reply);
    grpc_slice_unref(incoming->details);
    grpc_metadata_array_destroy(&incoming->headers);
    if (incoming->call)
        grpc_call_unref(incoming->call);
    struct listener *listener = incoming->listener;
    if (incoming->is_reused)
        expect(listener, incoming->inbound.route, incoming);
    else
        free(incoming);
    drop_hold(listener);
}

static grpc_op closing_op(struct incoming *incoming)
{
    return (grpc_op){.op = GRPC_OP_RECV_CLOSE_ON_SERVER,
                     .data.recv_close_on_server = {&incoming->was_canceled}};
}

static void closed(struct event *event, bool ok)
{
    struct incoming *incoming = CONTAINER_OF(event, struct incoming, closed);
    incoming->is_canceled = !ok || incoming->was_canceled;
    if (--incoming->open_count == 0)
        incoming_destroy(incoming);
}

static void answered(struct event *event, bool ok)
{
    (void)ok; // The sender will see to that.
    struct incoming *incoming = CONTAINER_OF(event, struct incoming, answered);
    if (--incoming->open_count == 0)
        incoming_destroy(incoming);
}

static void take(struct inbound *inbound, uint8_t *into)
{
    core_take(&CONTAINER_OF(inbound, struct incoming, inbound)->buffer, into);
}

// Fills in at most two operations.
static size_t reply_ops(struct incoming *incoming, bool goes_on, grpc_op *ops)
{
    incoming->invitation =
        (grpc_metadata){.key = grpc_slice_from_static_string(CORE_GOES_ON_HEADER),
                        .value = grpc_slice_from_static_string("1")};
    size_t count = 0;
    grpc_byte_buffer_destroy(incoming->buffer);
    incoming->buffer = NULL;
    if (!incoming->has_replied)
        ops[count++] = (grpc_op){
            .op = GRPC_OP_SEND_INITIAL_METADATA,
            .data.send_initial_metadata = {.count = goes_on, .metadata = &incoming->invitation}};
    if (incoming->reply)
        ops[count++] =
            (grpc_op){.op = GRPC_OP_SEND_MESSAGE, .data.send_message = {incoming->reply}};
    incoming->has_replied = true;
    return count;
}

// Ends the call.
static void answer(struct incoming *incoming, enum error_code code)
{
    grpc_op ops[4];
    size_t count = reply_ops(incoming, false, ops);
    ops[count++] =
        (grpc_op){.op = GRPC_OP_SEND_STATUS_FROM_SERVER,
                  .data.send_status_from_server = {.status = (grpc_status_code)code,
                                                   .status_details = &incoming->details}};
    if (core_keeps_calls(incoming->inbound.route))
        ops[count++] = closing_op(incoming);
    core_start(incoming->call, ops, count, &incoming->answered);
}

static bool reply_and_go_on(struct incoming *incoming)
{
    LOCK_SCOPE(&incoming->listener->mutex);
    if (incoming->listener->is_closing)
        return false;
    grpc_op ops[3];
    size_t count = reply_ops(incoming, true, ops);
    ops[count++] = (grpc_op){.op = GRPC_OP_RECV_MESSAGE, .data.recv_message = {&incoming->buffer}};
    LIST_INSERT_HEAD(&incoming->listener->idle, incoming, link);
    core_start(incoming->call, ops, count, &incoming->continued);
    return true;
}

static void reply(struct inbound *inbound, const ProtobufCMessage *message)
{
    struct incoming *incoming = CONTAINER_OF(inbound, struct incoming, inbound);
    incoming->reply = core_pack(message);
    if (!core_keeps_calls(inbound->route) || !reply_and_go_on(incoming))
        answer(incoming, CODE_OK);
}

static void refuse(struct inbound *inbound, const struct error *err)
{
    struct incoming *incoming = CONTAINER_OF(inbound, struct incoming, inbound);
    incoming->details = grpc_slice_from_copied_string(err->message);
    answer(incoming, err->code);
}

static struct deadline deadline_of(struct incoming *incoming)
{
    struct deadline deadline = {.canceled = &incoming->is_canceled};
    gpr_timespec left = gpr_convert_clock_type(incoming->deadline, GPR_TIMESPAN);
    if (left.tv_sec >= INT32_MAX)
        return deadline;
    return deadline_within(deadline, incoming->listener->options.clock,
                           MAX(left.tv_sec, -1) * NS_PER_SECOND + left.tv_nsec);
}

static void hand_over(struct incoming *incoming)
{
    struct receiver *receiver = incoming->listener->options.receiver;
    incoming->inbound.size = grpc_byte_buffer_length(incoming->buffer);
    receiver->receive(receiver, &incoming->inbound);
}

static void continued(struct event *event, bool ok)
{
    struct incoming *incoming = CONTAINER_OF(event, struct incoming, continued);
    pthread_mutex_lock(&incoming->listener->mutex);
    LIST_REMOVE(incoming, link);
    pthread_mutex_unlock(&incoming->listener->mutex);
    grpc_byte_buffer_destroy(incoming->reply);
    incoming->reply = NULL;
    if (ok && incoming->buffer)
        hand_over(incoming);
    else
        answer(incoming, CODE_OK);
}

static void arrived(struct event *event, bool ok)
{
    struct incoming *incoming = CONTAINER_OF(event, struct incoming, arrived);
    struct inbound *inbound = &incoming->inbound;
    struct incoming *next = malloc(sizeof *next);
    incoming->is_reused = !next;
    if (next)
        expect(incoming->listener, inbound->route, next);
    if (!ok) {
        incoming_destroy(incoming);
        return;
    }
    const grpc_op op = closing_op(incoming);
    if (!core_keeps_calls(inbound->route))
        core_start(incoming->call, &op, 1, &incoming->closed);
    if (incoming->is_reused) {
        refuse(inbound, &(struct error){CODE_UNAVAILABLE, "no memory for another call"});
        return;
    }
    if (!incoming->buffer) {
        refuse(inbound, &(struct error){CODE_INVALID_ARGUMENT, "the call has no message"});
        return;
    }
    struct error err;
    if (!mutual_check_caller(&incoming->listener->options.tls, incoming->call, &err)) {
        refuse(inbound, &err);
        return;
    }
    inbound->deadline = deadline_of(incoming);
    hand_over(incoming);
}

// Asks gRPC for the route's next call, and takes over `incoming` to hold it.
static void expect(struct listener *listener, enum link_route route, struct incoming *incoming)
{
    LOCK_SCOPE(&listener->mutex);
    if (listener->is_closing) {
        free(incoming);
        return;
    }
    *incoming = (struct incoming){
        .inbound = {.route = route, .take = take, .reply = reply, .refuse = refuse},
        .arrived = {arrived},
        .closed = {closed},
        .answered = {answered},
        .continued = {continued},
        .open_count = core_keeps_calls(route) ? 1 : 2,
        .listener = listener};
    listener->hold_count++;
    EVENT_HAND_OVER(&incoming->arrived);
    grpc_call_error outcome = grpc_server_request_registered_call(
        listener->server, listener->methods[route], &incoming->call, &incoming->deadline,
        &incoming->headers, &incoming->buffer, listener->queue, listener->queue,
        &incoming->arrived);
    ASSERT(outcome == GRPC_CALL_OK);
}

static void shut_down(struct event *event, bool ok)
{
    (void)ok;
    drop_hold(CONTAINER_OF(event, struct listener, shut_down));
}

static bool bind_port(struct listener *listener, struct error *err)
{
    struct listener_options *options = &listener->options;
    grpc_arg arguments[] = {CORE_LINK_ARGUMENTS, core_argument(GRPC_ARG_ALLOW_REUSEPORT, 0),
                            core_argument(GRPC_ARG_ENABLE_CHANNELZ, 0),
                            core_argument(GRPC_ARG_MAX_RECEIVE_MESSAGE_LENGTH,
                                          (int)MIN(options->max_message_bytes, INT_MAX))};
    listener->server =
        grpc_server_create(&(grpc_channel_args){COUNT_OF(arguments), arguments}, NULL);
    grpc_server_register_completion_queue(listener->server, listener->queue, NULL);
    for (size_t route = 0; route < LINK_ROUTE_COUNT; route++)
        listener->methods[route] =
            grpc_server_register_method(listener->server, core_paths[route], NULL,
                                        GRPC_SRM_PAYLOAD_READ_INITIAL_BYTE_BUFFER, 0);

    char address[300];
    const char *host = *options->address ? options->address : "::";
    snprintf(address, sizeof address, strchr(host, ':') ? "[%s]:%u" : "%s:%u", host, options->port);
    grpc_server_credentials *credentials = mutual_listen(&options->tls);
    options->port = (uint16_t)grpc_server_add_http2_port(listener->server, address, credentials);
    grpc_server_credentials_release(credentials);
    return options->port ||
           error_set(err, CODE_UNAVAILABLE,
                     "cannot listen on %s: the port is in use, or the address is not this "
                     "machine's; see -server.grpc-listen-port",
                     address);
}

static bool reserve_first_calls(struct listener *listener, struct error *err)
{
    for (size_t route = 0; route < LINK_ROUTE_COUNT; route++) {
        listener->first[route] = malloc(sizeof(struct incoming));
        if (!listener->first[route])
            return error_set(err, CODE_UNAVAILABLE, "no memory for the internal port");
    }
    return true;
}

bool listener_create(const struct listener_options *options, struct listener **out,
                     struct error *err)
{
    struct listener *listener = malloc(sizeof *listener);
    if (!listener)
        return error_set(err, CODE_UNAVAILABLE, "no memory for the internal port");
    *listener = (struct listener){.options = *options,
                                  .shut_down = {shut_down},
                                  .mutex = PTHREAD_MUTEX_INITIALIZER,
                                  .changed = PTHREAD_COND_INITIALIZER,
                                  .hold_count = 1};
    if (!pump_join(&listener->queue, err) || !reserve_first_calls(listener, err) ||
        !bind_port(listener, err)) {
        listener_destroy(listener, 0);
        return false;
    }
    *out = listener;
    return true;
}

uint16_t listener_port(const struct listener *listener)
{
    return listener->options.port;
}

void listener_start(struct listener *listener)
{
    grpc_server_start(listener->server);
    for (enum link_route route = 0; route < LINK_ROUTE_COUNT; route++) {
        expect(listener, route, listener->first[route]);
        listener->first[route] = NULL;
    }
}

// With `until` NULL, there is no limit.
static void await_holds(struct listener *listener, const struct timespec *until)
{
    LOCK_SCOPE(&listener->mutex);
    for (int failure = 0; listener->hold_count && !failure;)
        failure = until ? pthread_cond_clockwait(&listener->changed, &listener->mutex,
                                                 CLOCK_MONOTONIC, until)
                        : pthread_cond_wait(&listener->changed, &listener->mutex);
}

void listener_destroy(struct listener *listener, int64_t timeout_ns)
{
    if (!listener)
        return;
    if (listener->server) {
        pthread_mutex_lock(&listener->mutex);
        listener->is_closing = true;
        for (struct incoming *idle = LIST_FIRST(&listener->idle); idle;
             idle = LIST_NEXT(idle, link))
            grpc_call_cancel(idle->call, NULL);
        pthread_mutex_unlock(&listener->mutex);
        grpc_server_shutdown_and_notify(listener->server, listener->queue, &listener->shut_down);
        const struct timespec until = core_time_after(timeout_ns);
        await_holds(listener, &until);
        grpc_server_cancel_all_calls(listener->server);
        await_holds(listener, NULL);
        grpc_server_destroy(listener->server);
    }
    for (size_t route = 0; route < LINK_ROUTE_COUNT; route++)
        free(listener->first[route]);
    pump_leave(listener->queue);
    pthread_cond_destroy(&listener->changed);
    pthread_mutex_destroy(&listener->mutex);
    free(listener);
}
