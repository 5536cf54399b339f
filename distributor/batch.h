// distributor/batch.h: the profiles of one request, from their decoding to their being durable.
// Every route ends here, so that all that follows decoding exists once:
//
//     batch_begin ─► batch_submit or batch_refuse, for each profile ─► batch_end ┄┄► finish
//
// Profiles stand alone: the good ones are stored even if others are refused. The route's task makes
// all these calls, and none of them blocks.
#pragma once
#include "common/formats/profile.h"
#include "distributor/discard.h"
#include "distributor/distributor.h"

#include <pthread.h>

// Answers the request. It is called once, on any thread, and must not block. `err` is NULL if every
// profile is durable. Otherwise it is the first failure that a retry may mend, or else the first of
// all: CODE_UNAVAILABLE (storage or memory), CODE_RESOURCE_EXHAUSTED (the rate limit),
// CODE_DEADLINE_EXCEEDED, CODE_CANCELED, or CODE_INVALID_ARGUMENT for what can never succeed.
typedef void batch_finish(void *context, const struct error *err);

struct batch {
    // For the route to read.
    struct arena *arena; // The request's.
    const char *tenant;
    const struct limits *limits;
    int64_t now_ns;
    int64_t arrival_ns;

    struct distributor *distributor;
    const struct ring *ring;
    struct deadline deadline;
    bool is_within_rate;
    batch_finish *finish;
    void *context;
    atomic_size_t pending; // Profiles on their way, and 1 until batch_end.
    pthread_mutex_t mutex;
    struct error failure;
};

struct submission {
    struct labels labels; // As the client sent them: in any order, and unchecked.
    const struct profile *profile;
    size_t size; // Its share of the unpacked payload, for the size and rate limits.

    // With the labels, these make the profile's ID, by which a retry counts once. The ID is random
    // if the profile has no time, or if `payload_hash` is NULL.
    const struct hash128 *payload_hash; // Of the unpacked payload.
    struct bytes client_id;             // May be empty.
    uint64_t part;                      // Tells apart the profiles of one payload.
};

// Finds the tenant and its limits. Returns NULL if the request is refused as a whole, and then has
// called `finish` already, perhaps with CODE_UNAUTHENTICATED.
MUST_USE struct batch *batch_begin(struct distributor *distributor, struct http_request *request,
                                   struct deadline deadline, batch_finish *finish, void *context);

// Unpacks `*payload` into `arena` if it starts as gzip does. Refuses it if it is, or holds, more
// than a profile may.
MUST_USE bool batch_unpack(const struct batch *batch, struct bytes *payload, struct arena *arena,
                           struct refusal *refusal);

// Fills `*refusal` as batch_unpack does for a profile that is too large, and returns false.
bool batch_refuse_size(const struct batch *batch, struct refusal *refusal);

// The same for a request whose profiles, unpacked, are together past the body's limit.
bool batch_refuse_total(const struct batch *batch, struct refusal *refusal);

// For a decoder that was given the limit on a profile's size, and has failed: names that limit if
// it is the cause, and returns false.
bool batch_explain_failure(const struct batch *batch, struct refusal *refusal);

// Checks, normalises and sends a profile, which it does not change. What the profile and the labels
// point to must last as long as `arena`. That is the request's own, or else a child of it, which is
// released as soon as the profile is durable or refused.
void batch_submit(struct batch *batch, const struct submission *submission, struct arena *arena);

// Notes a payload of `size` bytes that could not be decoded, or for which there was no memory.
void batch_refuse(struct batch *batch, const struct refusal *refusal, size_t size);

// Says that no more profiles follow. The batch and the request may be gone when it returns.
void batch_end(struct batch *batch);
