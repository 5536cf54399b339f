// querier/engine/rounds.h: one attempt at a query for one tenant: who is asked what, in which
// order. Whatever fails with CODE_NOT_FOUND has lost a source, and calls for a new attempt.
#pragma once
#include "querier/engine/catalog.h"
#include "querier/engine/engine.h"

// An ingester or a store-gateway, with its part in the round at hand.
struct peer {
    enum service service;
    const struct ring_member *member;
    VECTOR(struct container) blocks; // For a store-gateway to search.
    VECTOR(struct share) shares;
    bool is_asked; // Whether `response` is of this round.
    struct round *round;
    struct call call;
    union read_request request;
    union read_response response;
};

// A peer that has failed an earlier attempt, and is not asked again.
struct absence {
    enum service service;
    const char *id;
    struct error error;
};

struct absences {
    struct arena *arena;
    VECTOR(struct absence) list;
};

struct attempt {
    const struct engine_options *options;
    struct catalog *catalog;
    // The engine's. While its ring stays at this revision, no query waits for etcd again.
    atomic_uint_fast64_t *stuck_revision;
    struct scope scope;
    struct deadline deadline;
    struct arena *arena; // Holds every response.
    struct absences *absences;
    bool should_repeat; // It has failed, but what it has learned may let another succeed.

    // Set by the first round.
    const struct ring *ingesters;
    const struct ring *gateways;
    struct peer *peers; // The ingesters, then the store-gateways.
    size_t peer_count;
};

// Asks everyone for their series.
MUST_USE bool attempt_list(struct attempt *attempt, struct names label_names, struct error *err);

// Has every ingester start a new head. None may be away.
MUST_USE bool attempt_seal(struct attempt *attempt, struct error *err);

// Round one: finds the sources, and leaves each peer with its shares.
MUST_USE bool attempt_plan(struct attempt *attempt, struct error *err);

// Round two: sends the peers that have shares the requests that the caller has filled in.
MUST_USE bool attempt_ask(struct attempt *attempt, enum method method, struct error *err);

// Whether the store has, or can get, a ring of at least that revision.
bool attempt_finds_newer_ring(const struct attempt *attempt, uint64_t revision);

// The same for a revision that is known to exist, and so is worth a few seconds of trying.
bool attempt_awaits_ring(const struct attempt *attempt, uint64_t revision);

// Puts the peer's name before the message, and returns false.
static inline bool peer_blame(const struct peer *peer, struct error *err)
{
    err->code = CODE_UNAVAILABLE;
    return error_wrap(err, "%s %s",
                      peer->service == SERVICE_INGESTER ? "ingester" : "store-gateway",
                      peer->member->id);
}

static inline struct shares peer_shares(const struct peer *peer)
{
    return (struct shares){peer->shares.items, peer->shares.count};
}
