// common/transport/transport.h: the only way from one component to another, even inside a process.
// Any thread may call.
#pragma once
#include "common/base/clock.h"
#include "common/tasks/tasks.h"
#include "common/transport/messages.h"

// Writes that came in one message, and are served one after another on one thread. Their endpoint
// may put off what it does once for all of them, by setting `end`.
struct burst {
    void (*end)(void *subject); // Called once all have been served, unless it is NULL.
    void *subject;
    const struct call *leader; // The endpoint's.
};

// The caller keeps it, and all that it points to, until `done` is called.
struct call {
    const char *address;
    uint64_t recipient; // An ingester's disk. Whoever else has the address by now refuses the call.
    enum service service;
    enum method method;
    // The caller's; and after the call, the newest that an ingester knows of.
    uint64_t ring_revision;
    const void *request; // The method's message, as is `response`.
    void *response;
    struct arena *arena; // Holds what the response points to. Only the callee uses it meanwhile.
    struct deadline deadline;
    struct burst *burst; // NULL for a call that came alone.
    // Called exactly once, on any thread, perhaps before transport_call returns. It must not block.
    void (*done)(struct call *call);
    struct error error; // The outcome: CODE_OK or the failure.
    void *carrier;      // The transport's.
};

// What serves a component's calls.
struct endpoint {
    // Runs on a thread that may block, and must lead to exactly one call_finish.
    void (*serve)(struct endpoint *endpoint, struct call *call);
};

struct transport {
    const struct transport_ops *ops;
};

struct transport_ops {
    void (*call)(struct transport *transport, struct call *call);
    // NULL if the transport has no use for them.
    void (*cancel)(struct transport *transport, struct call *call);
    // Fills `request->packed` in `arena`, after which no call reads `request->upload`.
    bool (*pack)(struct write_request *request, struct arena *arena, struct error *err);
};

// May do the callee's work on this thread, so call it from a task and hold no lock.
static inline void transport_call(struct transport *transport, struct call *call)
{
    transport->ops->call(transport, call);
}

// Asks that a call which has been made end soon, with CODE_CANCELED. It may have ended already, if
// its arena is still there. Hold no lock.
static inline void transport_cancel(struct transport *transport, struct call *call)
{
    if (transport->ops->cancel)
        transport->ops->cancel(transport, call);
}

// Ends a call, with `err` as its failure unless that is NULL.
void call_finish(struct call *call, const struct error *err);

// A call that its caller waits for: with waited_call_done as its `done`, it counts a latch down.
struct waited_call {
    struct call call;
    struct latch *latch;
};

void waited_call_done(struct call *call);
