// common/grpc/listener.h: the receiving end of a link: a gRPC port that hands what comes in to a
// receiver. Only its owner calls.
#pragma once
#include "common/grpc/mutual.h"
#include "common/network/link.h"

struct listener;

struct listener_options {
    const char *address; // Empty for every interface.
    uint16_t port;       // 0 for any free one.
    size_t max_message_bytes;
    struct mutual_tls tls;
    struct receiver *receiver;
    struct clock *clock;
};

// Binds the port, but answers nothing yet.
MUST_USE bool listener_create(const struct listener_options *options, struct listener **out,
                              struct error *err);

uint16_t listener_port(const struct listener *listener);

void listener_start(struct listener *listener);

// Takes no more messages, and cancels those that are not answered within `timeout_ns`. Returns once
// the receiver has given all back. A call that is between two writes is canceled at once, so the
// reply to the first is lost if the socket has not taken it yet. Accepts NULL.
void listener_destroy(struct listener *listener, int64_t timeout_ns);
