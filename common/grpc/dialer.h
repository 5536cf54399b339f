// common/grpc/dialer.h: the sending end of a link, over gRPC.
#pragma once
#include "common/grpc/mutual.h"
#include "common/network/link.h"

// A channel that could not connect fails every call until gRPC tries again, and a rolling restart
// may have stopped the next ingester by then. So once it is this old, a new one takes its place.
#define DIALER_REDIAL_NS (100 * NS_PER_MS)

// No reply may be larger than `max_reply_bytes`.
MUST_USE bool dialer_create(size_t max_reply_bytes, struct mutual_tls tls, struct clock *clock,
                            struct link **out, struct error *err);

// Waits until every exchange has ended. Accepts NULL.
void dialer_destroy(struct link *link);
