// common/network/link.h: the seam that carries a message to another process, and its reply back:
// gRPC in production. Any thread may call, and no call blocks.
#pragma once
#include "common/base/arena.h"
#include "common/base/clock.h"

#include <protobuf-c/protobuf-c.h>

enum link_route {
    LINK_WRITE,
    LINK_CALL,
    LINK_ROUTE_COUNT,
};

// The sender keeps it until `done` is called.
struct exchange {
    const char *address;
    enum link_route route;
    struct deadline deadline; // Only its time counts. A LINK_WRITE may take a second more.
    struct arena *arena;      // For the reply.
    // Called once, never inside link->ops->send or cancel. It must not block.
    void (*done)(struct exchange *exchange);
    struct bytes reply;
    // The peer may have got the message all the same. The code is CODE_CANCELED,
    // CODE_DEADLINE_EXCEEDED, CODE_UNAVAILABLE, or the arena's.
    struct error error;
    void *carrier; // The link's.
};

struct link {
    const struct link_ops *ops;
};

struct link_ops {
    // `message` is read before this returns. After a failure, `done` is not called.
    bool (*send)(struct link *link, struct exchange *exchange, const ProtobufCMessage *message,
                 struct error *err);
    // Ends an exchange soon, unless it has ended.
    void (*cancel)(struct link *link, struct exchange *exchange);
};

// A message that has come in. It is the receiver's until it calls `reply` or `refuse`, once.
struct inbound {
    enum link_route route;
    size_t size;
    struct deadline deadline; // That of a LINK_CALL is canceled once the sender has given up.
    void (*take)(struct inbound *inbound, uint8_t *into); // Moves the `size` bytes, at most once.
    void (*reply)(struct inbound *inbound, const ProtobufCMessage *message);
    void (*refuse)(struct inbound *inbound, const struct error *err);
};

struct receiver {
    void (*receive)(struct receiver *receiver, struct inbound *inbound); // It must not block.
};
