// common/remote/lease.h: credentials that are fetched, and renewed before they expire.
// Any thread may call.
#pragma once
#include "common/remote/web.h"

#include <pthread.h>

// A text that is not needed is empty.
struct credentials {
    const char *id;
    const char *secret;
    const char *token;
    int64_t expires_ns; // Unix time; 0 if they last.
};

// Starts as zeros but for the first three fields.
struct lease {
    // Its results live in the call's arena.
    bool (*fetch)(const void *source, const struct web_call *call, struct credentials *out);
    const void *source;
    struct clock *clock;

    pthread_mutex_t mutex;
    struct arena arena;
    struct credentials held;
    int64_t renew_ns;
};

// The lease ends with `arena`, which must hold it or outlast it.
MUST_USE bool lease_start(struct lease *lease, struct arena *arena, struct error *err);

// Copies current credentials into the call's arena. One caller at a time renews them, and
// the old ones serve meanwhile, and until they expire if that fails.
MUST_USE bool lease_get(struct lease *lease, const struct web_call *call, struct credentials *out);
