// common/grpc/core.h: what this module's files share in their use of gRPC's C core.
#pragma once
#include "common/network/link.h"

#include <grpc/grpc.h>
#include <grpc/grpc_security.h>
#include <time.h>

// They bracket the use of the library.
void core_enter(void);
void core_leave(void);

// A channel to `host:port`, which connects when it is first used. It goes through no proxy.
grpc_channel *core_channel(const char *address, grpc_channel_credentials *credentials,
                           const grpc_arg *arguments, size_t count);

static inline grpc_arg core_argument(const char *name, int value)
{
    return (grpc_arg){.type = GRPC_ARG_INTEGER, .key = (char *)name, .value.integer = value};
}

gpr_timespec core_time(struct deadline deadline);

// For pthread_cond_clockwait on CLOCK_MONOTONIC.
struct timespec core_time_after(int64_t timeout_ns);

grpc_byte_buffer *core_pack(const ProtobufCMessage *message);

// Copies a buffer to `into`, and destroys it.
void core_take(grpc_byte_buffer **buffer, uint8_t *into);

// The same into an arena. The buffer is destroyed even on failure.
MUST_USE bool core_take_into(grpc_byte_buffer **buffer, struct arena *arena, struct bytes *out,
                             struct error *err);

// Makes an error of a call's status, which is not OK.
void core_error(grpc_status_code status, grpc_slice details, struct error *err);

// What a completion queue's tag points to.
struct event {
    void (*run)(struct event *event, bool ok);
};

void core_start(grpc_call *call, const grpc_op *ops, size_t count, void *tag);

extern const char *const core_paths[LINK_ROUTE_COUNT];

// Setting a call up costs more than sending a batch of writes. So their call stays open after its
// reply, for the next message. The receiver is not told if the sender gives up on one.
static inline bool core_keeps_calls(enum link_route route)
{
    return route == LINK_WRITE;
}

// The first reply has this header if its sender will read another message.
#define CORE_GOES_ON_HEADER "kiln-goes-on"

// How both ends of a link notice that the other has frozen or been cut off, in five seconds.
#define CORE_LINK_ARGUMENTS                                                                        \
    core_argument(GRPC_ARG_KEEPALIVE_TIME_MS, 2000),                                               \
        core_argument(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, 3000),                                        \
        core_argument(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0),                                   \
        core_argument(GRPC_ARG_HTTP2_MAX_PING_STRIKES, 0)

// gRPC runs an event after all that came before its operation was started. It is not built with
// ThreadSanitizer, which has to be told.
#ifdef __SANITIZE_THREAD__
#include <sanitizer/tsan_interface.h>
#define EVENT_HAND_OVER(tag) __tsan_release(tag)
#define EVENT_TAKE_OVER(tag) __tsan_acquire(tag)
#else
#define EVENT_HAND_OVER(tag) (void)(tag)
#define EVENT_TAKE_OVER(tag) (void)(tag)
#endif
