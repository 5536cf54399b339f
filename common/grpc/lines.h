// common/grpc/lines.h: a channel to each address that has been called of late. Its owner guards it.
#pragma once
#include "common/grpc/core.h"
#include "common/grpc/dialer.h"

#include <sys/queue.h>

// Starts with `all` zeroed.
struct lines {
    struct clock *clock;
    struct mutual_tls tls;
    int max_reply_bytes;
    LIST_HEAD(, line) all;
};

// The channel lasts until the next use of `lines`, and a call keeps its own. NULL without memory.
grpc_channel *lines_get(struct lines *lines, const char *address);

void lines_release(struct lines *lines);
