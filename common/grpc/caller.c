#include "common/grpc/caller.h"

#include "common/base/lock.h"
#include "common/grpc/pump.h"

#include <stdlib.h>

// How often a wait looks whether its deadline has been canceled.
#define GLANCE_NS (100 * NS_PER_MS)

// A channel that could not connect fails every call until gRPC tries again. For a name that has
// not resolved, that can be two minutes away. So once it is this old, a new one takes its place.
#define REDIAL_NS (500 * NS_PER_MS)

struct caller {
    const char *address;
    const char *server_name;
    grpc_channel_credentials *credentials;
    grpc_completion_queue *queue;

    pthread_mutex_t mutex;
    grpc_channel *channel;
    gpr_timespec redial_time;
};

struct dialog {
    struct event step;
    grpc_call *call;
    struct deadline deadline;

    pthread_mutex_t mutex;
    pthread_cond_t stepped;
    bool is_waiting;
};

static void dial(struct caller *caller)
{
    // Go's servers hang up on a client that pings more often than every five seconds.
    const grpc_arg arguments[] = {core_argument(GRPC_ARG_KEEPALIVE_TIME_MS, 10000),
                                  core_argument(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, 5000),
                                  {.type = GRPC_ARG_STRING,
                                   .key = GRPC_SSL_TARGET_NAME_OVERRIDE_ARG,
                                   .value.string = (char *)caller->server_name}};
    caller->channel = core_channel(caller->address, caller->credentials, arguments,
                                   COUNT_OF(arguments) - !caller->server_name);
    caller->redial_time =
        gpr_time_add(gpr_now(GPR_CLOCK_MONOTONIC), gpr_time_from_nanos(REDIAL_NS, GPR_TIMESPAN));
}

bool caller_create(const char *address, const struct caller_tls *tls, struct caller **out,
                   struct error *err)
{
    struct caller *caller = malloc(sizeof *caller);
    if (!caller)
        return error_set(err, CODE_UNAVAILABLE, "no memory for a gRPC channel");
    *caller = (struct caller){.address = address,
                              .server_name = tls ? tls->server_name : NULL,
                              .mutex = PTHREAD_MUTEX_INITIALIZER};
    if (!pump_join(&caller->queue, err)) {
        free(caller);
        return false;
    }
    if (tls) {
        grpc_ssl_pem_key_cert_pair pair = {.private_key = tls->key, .cert_chain = tls->certificate};
        caller->credentials =
            grpc_ssl_credentials_create(tls->authority, tls->key ? &pair : NULL, NULL, NULL);
    } else {
        caller->credentials = grpc_insecure_credentials_create();
    }
    dial(caller);
    *out = caller;
    return true;
}

void caller_destroy(struct caller *caller)
{
    if (!caller)
        return;
    grpc_channel_destroy(caller->channel);
    grpc_channel_credentials_release(caller->credentials);
    pump_leave(caller->queue);
    pthread_mutex_destroy(&caller->mutex);
    free(caller);
}

static grpc_call *create_call(struct caller *caller, const char *path, struct deadline deadline)
{
    LOCK_SCOPE(&caller->mutex);
    if (gpr_time_cmp(gpr_now(GPR_CLOCK_MONOTONIC), caller->redial_time) >= 0 &&
        grpc_channel_check_connectivity_state(caller->channel, 0) ==
            GRPC_CHANNEL_TRANSIENT_FAILURE) {
        grpc_channel_destroy(caller->channel);
        dial(caller);
    }
    return grpc_channel_create_call(caller->channel, NULL, GRPC_PROPAGATE_DEFAULTS, caller->queue,
                                    grpc_slice_from_static_string(path), NULL, core_time(deadline),
                                    NULL);
}

static void end_step(struct event *step, bool ok)
{
    (void)ok; // The status tells.
    struct dialog *dialog = CONTAINER_OF(step, struct dialog, step);
    LOCK_SCOPE(&dialog->mutex);
    dialog->is_waiting = false;
    pthread_cond_signal(&dialog->stepped);
}

// False if the step has not ended within a glance.
static bool await_step(struct dialog *dialog)
{
    const struct timespec until = core_time_after(GLANCE_NS);
    LOCK_SCOPE(&dialog->mutex);
    if (dialog->is_waiting)
        pthread_cond_clockwait(&dialog->stepped, &dialog->mutex, CLOCK_MONOTONIC, &until);
    return !dialog->is_waiting;
}

static void run(struct dialog *dialog, const grpc_op *ops, size_t count)
{
    dialog->is_waiting = true;
    core_start(dialog->call, ops, count, &dialog->step);
    while (!await_step(dialog)) {
        if (dialog->deadline.canceled && *dialog->deadline.canceled)
            grpc_call_cancel(dialog->call, NULL);
    }
}

static void send_request(struct dialog *dialog, const struct caller_request *request,
                         grpc_metadata_array *headers)
{
    grpc_metadata token = {.key = grpc_slice_from_static_string("token"),
                           .value =
                               grpc_slice_from_copied_string(request->token ? request->token : "")};
    grpc_byte_buffer *message = core_pack(request->message);
    const grpc_op ops[] = {
        {.op = GRPC_OP_SEND_INITIAL_METADATA,
         .data.send_initial_metadata = {.count = request->token != NULL, .metadata = &token}},
        {.op = GRPC_OP_SEND_MESSAGE, .data.send_message = {message}},
        {.op = GRPC_OP_RECV_INITIAL_METADATA, .data.recv_initial_metadata = {headers}},
        {.op = GRPC_OP_SEND_CLOSE_FROM_CLIENT},
    };
    run(dialog, ops, COUNT_OF(ops) - (request->is_last != NULL));
    grpc_byte_buffer_destroy(message);
    grpc_slice_unref(token.value);
}

// False with CODE_OK if the call has ended without such a reply.
static bool receive(struct dialog *dialog, const struct caller_request *request,
                    struct arena *arena, struct bytes *out, struct error *err)
{
    err->code = CODE_OK;
    do {
        grpc_byte_buffer *reply = NULL;
        run(dialog, &(grpc_op){.op = GRPC_OP_RECV_MESSAGE, .data.recv_message = {&reply}}, 1);
        if (!reply || !core_take_into(&reply, arena, out, err))
            return false;
    } while (request->is_last && !request->is_last(*out));
    return true;
}

// Fills `*err` with the call's status.
static void end(struct dialog *dialog, struct error *err)
{
    grpc_metadata_array trailers = {0};
    grpc_status_code status = GRPC_STATUS_UNKNOWN;
    grpc_slice details = grpc_empty_slice();
    run(dialog,
        &(grpc_op){.op = GRPC_OP_RECV_STATUS_ON_CLIENT,
                   .data.recv_status_on_client = {.trailing_metadata = &trailers,
                                                  .status = &status,
                                                  .status_details = &details}},
        1);
    if (status == GRPC_STATUS_OK)
        error_format(err, CODE_UNAVAILABLE, "the server sent no reply");
    else
        core_error(status, details, err);
    grpc_slice_unref(details);
    grpc_metadata_array_destroy(&trailers);
}

bool caller_call(struct caller *caller, const struct caller_request *request,
                 struct deadline deadline, struct arena *arena, struct bytes *out,
                 struct error *err)
{
    if (request->token &&
        !grpc_header_nonbin_value_is_legal(grpc_slice_from_static_string(request->token)))
        return error_set(err, CODE_UNAUTHENTICATED, "the token cannot be sent in a header");
    struct dialog dialog = {.step = {end_step},
                            .deadline = deadline,
                            .mutex = PTHREAD_MUTEX_INITIALIZER,
                            .stepped = PTHREAD_COND_INITIALIZER};
    dialog.call = create_call(caller, request->path, deadline);
    grpc_metadata_array headers = {0};
    send_request(&dialog, request, &headers);
    bool ok = receive(&dialog, request, arena, out, err);
    bool has_ended = !ok && err->code == CODE_OK;
    if (!has_ended && (request->is_last || !ok))
        grpc_call_cancel(dialog.call, NULL);
    end(&dialog, has_ended ? err : &(struct error){0});
    grpc_metadata_array_destroy(&headers);
    grpc_call_unref(dialog.call);
    pthread_cond_destroy(&dialog.stepped);
    pthread_mutex_destroy(&dialog.mutex);
    return ok;
}
