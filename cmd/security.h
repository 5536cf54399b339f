// cmd/security.h: the tokens and the certificates of both ports, kept in step with their files.
// Only its owner calls.
#pragma once
#include "cmd/auth/guard.h"
#include "cmd/config/config.h"

#define SECURITY_MAX_FILES 3

// Files that are put in force together.
struct watched {
    const char *name;                      // As metrics call it. NULL if it is not in use.
    const char *paths[SECURITY_MAX_FILES]; // Those at the end may be NULL or empty.
    struct certificates *certificates;     // NULL for the tokens.
    struct hash128 loaded;                 // Of the text that is in force.
    struct error fault;                    // The one last logged, if it has not been mended.
};

struct security {
    struct watched tokens;
    struct watched public_tls;
    struct watched internal_tls;
    struct guard guard;
    struct metrics *metrics;
    struct clock *clock;
    int64_t read_at_ns;
};

// Other files that are read again report there too, under a name of their own.
extern const struct metric_family reload_successful;

// Close it even if this fails. What is given must outlive it.
MUST_USE bool security_open(struct security *security, const struct config *config,
                            struct clock *clock, struct metrics *metrics, struct error *err);

// Accepts one that is zeroed.
void security_close(struct security *security);

// NULL if there is no tokens file.
struct http_guard *security_guard(struct security *security);

// Call it a few times a second. A fault is logged once, and leaves in force what was good.
void security_poll(struct security *security);
