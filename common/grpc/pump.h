// common/grpc/pump.h: the process's one completion queue, and the thread that runs its events.
//
// gRPC lets any thread that waits on a queue poll every socket. With a queue for each user, the
// thread that reads a message would mostly have to wake another to hand it over.
#pragma once
#include "common/grpc/core.h"

// Starts the thread for its first user. Every tag of `*queue` is a `struct event`, whose `run` must
// not block. Any thread may call.
MUST_USE bool pump_join(grpc_completion_queue **queue, struct error *err);

// All of this user's events must have run. Accepts NULL.
void pump_leave(grpc_completion_queue *queue);
