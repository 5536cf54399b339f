// tests/unit/store/rig.h: real ingesters, store-gateway, compactor and query engine on one thread,
// over the test form of every seam; and a model of what they must answer.
//
// A profile is known by a number, from which all else about it follows. Each has one stack that no
// other has, so an answer shows how often each was counted.
#pragma once
#include "compactor/compactor.h"
#include "ingester/ingester.h"
#include "querier/engine/engine.h"
#include "store-gateway/gateway.h"
#include "tests/unit/store/profiles.h"
#include "tests/unit/support/fake_bucket.h"
#include "tests/unit/support/fake_clock.h"
#include "tests/unit/support/fake_tasks.h"
#include "tests/unit/support/fake_wal.h"
#include "tests/unit/support/test.h"

#define NODE_COUNT 2
#define PROFILE_COUNT 400
#define HEAD_AGE_NS NS_PER_HOUR
#define DELETION_DELAY_NS (10 * NS_PER_MINUTE)

struct machine {
    struct fake_wal wal;
    struct fake_bucket spool;
    struct ingester *ingester;
    bool is_off; // What it answers reaches nobody.
};

enum fate {
    NEVER_SENT, // Or deleted, or expired.
    UNANSWERED, // Or refused: it may count once, or not at all.
    ACKNOWLEDGED,
};

struct rig {
    struct arena arena;
    struct fake_clock clock;
    struct fake_tasks tasks;
    struct fake_bucket bucket;
    struct budget heads;
    struct budget queries;
    struct budget cached;
    struct budget compaction;
    struct cache *cache;
    struct overrides *overrides;
    bool shares_uploads; // For the ingesters that start from now on.
    struct machine machines[NODE_COUNT];
    struct gateway gateway;
    struct engine *engine;

    struct transport transport;
    void (*before_call)(struct rig *rig, const struct call *call); // May be NULL.
    size_t call_counts[METHOD_COUNT];

    enum fate fates[PROFILE_COUNT];
    struct error last_refusal;
};

struct rig *rig_create(uint64_t seed);
void rig_destroy(struct rig **subject);

// Starts a write. It is answered once the tasks have run.
void rig_send(struct rig *rig, size_t machine, uint32_t profile);

// Sends the profiles from `first` up to `end`, and requires that they are acknowledged.
void rig_write(struct rig *rig, size_t machine, uint32_t first, uint32_t end);

// The same to every machine, as a distributor sends its replicas.
void rig_replicate(struct rig *rig, uint32_t first, uint32_t end);

// Starts a write that came in one message with others.
void rig_send_in(struct rig *rig, struct burst *burst, size_t machine, uint32_t profile);

// Lets time pass, and runs what falls due.
void rig_wait(struct rig *rig, int64_t duration_ns);

// Runs a pass of compaction and one of cleanup, in a compactor that has just started.
void rig_compact(struct rig *rig);

// Deletes the profiles of one service that have arrived by now.
void rig_delete(struct rig *rig, uint32_t service);
MUST_USE bool rig_try_delete(struct rig *rig, uint32_t service, struct error *err);

// Starts the ingester of a machine that has none.
MUST_USE bool rig_start(struct rig *rig, struct machine *machine, struct error *err);

// Cuts a machine's power wherever its work stands, and starts it again.
void rig_lose_power(struct rig *rig, size_t index);

// Merges everything. Fails with the engine's error, or with CODE_INTERNAL unless the answer holds
// each acknowledged profile once, each other that was sent at most once, and nothing else.
MUST_USE bool rig_check(struct rig *rig, struct error *err);
