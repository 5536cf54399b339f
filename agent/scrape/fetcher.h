// agent/scrape/fetcher.h: any number of GET requests at once, on one thread, through libcurl.
// Redirects are not followed. Only one thread calls, except for fetcher_wake.
//
// The bodies share a budget. When it runs out, the largest fails, so that the rest can go on.
#pragma once
#include "agent/scrape/job.h"
#include "common/base/clock.h"

struct fetcher;

// The owner sets the first fields, and zeroes the rest. It can be started again once it has ended.
struct fetch {
    const struct access *access;
    size_t body_limit_bytes;
    // If not NULL, it is given each line of a good answer as that arrives. The limit is then that
    // of a line. It must not call the fetcher.
    bool (*on_line)(struct fetch *fetch, struct bytes line, struct error *err);
    // `err` is NULL if the status was 200. `body` lasts for the call.
    void (*on_end)(struct fetch *fetch, struct bytes body, const struct error *err);

    struct transfer *transfer; // NULL unless it is under way.
};

// It lives in `arena`, and every fetch must have ended or been canceled before that is released.
MUST_USE bool fetcher_create(struct budget *budget, struct clock *clock, struct arena *arena,
                             struct fetcher **out, struct error *err);

// Unless it fails, `on_end` follows, from fetcher_wait. Running out of time is
// CODE_DEADLINE_EXCEEDED.
MUST_USE bool fetch_start(struct fetcher *fetcher, struct fetch *fetch, const char *url,
                          int64_t timeout_ns, struct error *err);

// No call follows. Accepts one that is not under way.
void fetch_cancel(struct fetch *fetch);

// Moves the requests on. Returns once something has happened, or `timeout_ns` has passed.
void fetcher_wait(struct fetcher *fetcher, int64_t timeout_ns);

// From now on, fetcher_wait returns at once.
void fetcher_wake(struct fetcher *fetcher);
