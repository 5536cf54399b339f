#include "common/grpc/core.h"

#include "common/base/log.h"
#include "common/grpc/locks.h"

#include <grpc/byte_buffer_reader.h>
#include <grpc/support/log.h>
#include <stdio.h>

#define MAX_ARGUMENTS 24

const char *const core_paths[LINK_ROUTE_COUNT] = {
    [LINK_WRITE] = "/wire.Peer/Write", [LINK_CALL] = "/wire.Peer/Call"};

// Whatever matters of it also fails a call, and is reported there.
static void forward_log(gpr_log_func_args *entry)
{
    log_write(LOG_DEBUG, "gRPC: %s", entry->message);
}

void core_enter(void)
{
    gpr_set_log_function(forward_log);
    core_untrack_locks();
    grpc_init();
}

void core_leave(void)
{
    grpc_shutdown();
}

grpc_channel *core_channel(const char *address, grpc_channel_credentials *credentials,
                           const grpc_arg *arguments, size_t count)
{
    const grpc_arg always[] = {
        core_argument(GRPC_ARG_ENABLE_HTTP_PROXY, 0),
        core_argument(GRPC_ARG_SERVICE_CONFIG_DISABLE_RESOLUTION, 1),
        core_argument(GRPC_ARG_ENABLE_RETRIES, 0),
        core_argument(GRPC_ARG_ENABLE_CHANNELZ, 0),
        core_argument(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1),
        core_argument(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 200),
        core_argument(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 1000),
        core_argument(GRPC_ARG_DNS_MIN_TIME_BETWEEN_RESOLUTIONS_MS, 1000),
        // Despite its name, this is how long an attempt to connect may take.
        core_argument(GRPC_ARG_MIN_RECONNECT_BACKOFF_MS, 3000),
    };
    grpc_arg all[MAX_ARGUMENTS];
    ASSERT(COUNT_OF(always) + count <= MAX_ARGUMENTS);
    memcpy(mempcpy(all, always, sizeof always), arguments, count * sizeof *arguments);
    // With the scheme given, no address can name another kind of target.
    char target[512];
    snprintf(target, sizeof target, "dns:///%s", address);
    return grpc_channel_create(target, credentials,
                               &(grpc_channel_args){COUNT_OF(always) + count, all});
}

gpr_timespec core_time(struct deadline deadline)
{
    if (!deadline.clock)
        return gpr_inf_future(GPR_CLOCK_MONOTONIC);
    return gpr_time_add(
        gpr_now(GPR_CLOCK_MONOTONIC),
        gpr_time_from_nanos(deadline.steady_ns - clock_steady_ns(deadline.clock), GPR_TIMESPAN));
}

struct timespec core_time_after(int64_t timeout_ns)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    int64_t ns = now.tv_nsec + timeout_ns % NS_PER_SECOND;
    return (struct timespec){.tv_sec = now.tv_sec + timeout_ns / NS_PER_SECOND + ns / NS_PER_SECOND,
                             .tv_nsec = ns % NS_PER_SECOND};
}

grpc_byte_buffer *core_pack(const ProtobufCMessage *message)
{
    grpc_slice slice = grpc_slice_malloc(protobuf_c_message_get_packed_size(message));
    protobuf_c_message_pack(message, GRPC_SLICE_START_PTR(slice));
    grpc_byte_buffer *buffer = grpc_raw_byte_buffer_create(&slice, 1);
    grpc_slice_unref(slice);
    return buffer;
}

void core_take(grpc_byte_buffer **buffer, uint8_t *into)
{
    grpc_byte_buffer_reader reader;
    bool is_readable = grpc_byte_buffer_reader_init(&reader, *buffer);
    ASSERT(is_readable);
    for (grpc_slice *slice; grpc_byte_buffer_reader_peek(&reader, &slice);)
        into = mempcpy(into, GRPC_SLICE_START_PTR(*slice), GRPC_SLICE_LENGTH(*slice));
    grpc_byte_buffer_reader_destroy(&reader);
    grpc_byte_buffer_destroy(*buffer);
    *buffer = NULL;
}

bool core_take_into(grpc_byte_buffer **buffer, struct arena *arena, struct bytes *out,
                    struct error *err)
{
    size_t size = grpc_byte_buffer_length(*buffer);
    uint8_t *data = ARENA_ARRAY(arena, uint8_t, size, err);
    if (!data) {
        grpc_byte_buffer_destroy(*buffer);
        *buffer = NULL;
        return false;
    }
    core_take(buffer, data);
    *out = (struct bytes){data, size};
    return true;
}

void core_error(grpc_status_code status, grpc_slice details, struct error *err)
{
    bool is_known = status > GRPC_STATUS_OK && status <= GRPC_STATUS_UNAUTHENTICATED;
    error_format(err, is_known ? (enum error_code)status : CODE_UNKNOWN, "%.*s",
                 (int)MIN(GRPC_SLICE_LENGTH(details), sizeof err->message),
                 GRPC_SLICE_LENGTH(details) ? (const char *)GRPC_SLICE_START_PTR(details) : "");
}

void core_start(grpc_call *call, const grpc_op *ops, size_t count, void *tag)
{
    EVENT_HAND_OVER(tag);
    grpc_call_error outcome = grpc_call_start_batch(call, ops, count, tag, NULL);
    ASSERT(outcome == GRPC_CALL_OK);
}
