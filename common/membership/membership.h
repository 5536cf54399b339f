// common/membership/membership.h: one process's copy of who is in the cluster, and its way to
// change that. The copy stays in use while the registry is away. Any thread may call.
//
// Ingesters hold records, so they are in the roster until they leave or are forgotten.
// The others hold nothing, so their rings are made of whoever is present.
#pragma once
#include "common/membership/registry.h"
#include "common/ring/ring.h"

// The components that have a ring. The numbers are stored.
enum role {
    ROLE_INGESTER = 0,
    ROLE_STORE_GATEWAY = 1,
    ROLE_COMPACTOR = 2,
    ROLE_QUERIER = 3,
    ROLE_SCRAPER = 4,
    ROLE_COUNT,
};

// A running process.
struct presence {
    struct ring_member member;
    uint32_t roles; // A bit for each.
};

// The cluster at one moment.
struct view {
    struct ring rings[ROLE_COUNT];
    const struct presence *presences;
    size_t presence_count;
    bool
        is_roster_lost; // The registry has been emptied or set back, so the roster is our old copy.
};

struct membership;

// All that it points to must outlive the membership.
struct membership_options {
    struct presence self; // With no roles, it is not announced.
    int64_t heartbeat_ns;
    struct registry *registry;
    struct clock *clock;
};

MUST_USE bool membership_create(const struct membership_options *options, struct membership **out,
                                struct error *err);

// Accepts NULL.
void membership_destroy(struct membership *membership);

struct ring_store *membership_store(struct membership *membership, enum role role);

// Fails with CODE_UNAVAILABLE until the registry has been read once. `*out` stays valid until
// `arena` is released.
MUST_USE bool membership_view(struct membership *membership, struct arena *arena,
                              const struct view **out, struct error *err);

// The calls below block.

// Renews the lease if that is due, and reads the registry. One thread calls this and the next two.
MUST_USE bool membership_poll(struct membership *membership, struct deadline deadline,
                              struct error *err);

// Waits until another poll is called for.
MUST_USE bool membership_await(struct membership *membership, struct deadline deadline,
                               struct error *err);

void membership_withdraw(struct membership *membership, struct deadline deadline);

// Changes a copy of the view's roster, which has the next revision, and room for one more member
// and one more loss. It may be called several times.
typedef bool roster_edit(void *context, const struct view *view, struct roster *roster,
                         struct error *err);

// Applies `edit` to the current roster, with no other change in between; the view then shows it.
// Losses that every member has flushed for are dropped on the way. `edit` may be NULL.
MUST_USE bool membership_edit(struct membership *membership, roster_edit *edit, void *context,
                              struct deadline deadline, struct error *err);

// Takes a dead ingester out of the roster, as a loss. One that is present is refused.
MUST_USE bool membership_forget(struct membership *membership, const char *id,
                                struct deadline deadline, struct error *err);

// For edits. Takes a member out; the last takes its place.
void roster_remove(struct roster *roster, struct ring_member *member);

// The same, and notes that its records are gone.
void roster_lose(struct roster *roster, struct ring_member *member);
