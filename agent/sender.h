// agent/sender.h: takes profiles from the collectors, and delivers them on a thread of its own.
//
// While the server is away they wait in a bounded buffer, which drops its oldest when it is full.
// A profile is sent again, byte for byte, until it is acknowledged or refused for good, so the
// server counts it once.
#pragma once
#include "common/base/clock.h"
#include "common/metrics/metrics.h"
#include "common/model/labels.h"

// The seam behind which profiles are stored: a server (uplink.h), or a distributor in this process.
struct destination {
    // Blocks until the profiles of `request`, an encoded push.v1.PushRequest, are durable.
    // CODE_INVALID_ARGUMENT says that trying again cannot help.
    bool (*push)(struct destination *destination, struct bytes request, struct deadline deadline,
                 struct error *err);
};

struct sender;

// All that it points to must outlive the sender.
struct sender_options {
    struct destination *destination;
    size_t buffer_bytes;
    struct clock *clock;
    struct metrics *metrics;
};

MUST_USE bool sender_create(const struct sender_options *options, struct sender **out,
                            struct error *err);

// Copies a profile into the buffer, and never waits for the server. Any thread may call. What is
// lost, here or later, is logged and counted by the sender.
//
// `labels` may be in any order, and must have `__name__`, such as "process_cpu". `pprof` may be
// gzipped. It must carry its time, without which the server cannot tell a retry from a new profile.
void sender_send(struct sender *sender, struct labels labels, struct bytes pprof);

// Call once the collectors have stopped. Delivers what is left, until a try fails or `timeout_ns`
// has passed. Accepts NULL.
void sender_destroy(struct sender *sender, int64_t timeout_ns);
