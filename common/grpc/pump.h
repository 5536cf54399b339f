// common/grpc/pump.h: the process's one completion queue, and the thread that runs its events.
//
// gRPC lets any thread that waits on a queue poll every socket. With a queue for each user, the
// thread that reads a message would mostly have to wake another to hand it over.
#pragma once
#include "common/grpc/core.h"

// Starts the thread for its first user. Every tag of `*queue` is a `struct event`, whose `run` must
// not block. Any thread may call.
MUST_USE bool pump_join(grpc_completion_queue **queue, struct error *err);

// As core_start, but if an event of `queue` comes about in doing so, it is run here. For a batch
// that only sends, that is mostly its own, and the pump's thread is spared a wake-up. Hold no lock.
void pump_start_here(grpc_completion_queue *queue, grpc_call *call, const grpc_op *ops,
                     size_t count, struct event *event);

// All of this user's events must have run. Accepts NULL.
void pump_leave(grpc_completion_queue *queue);
