// tests/unit/simulation/machine.h: a machine of the simulated cluster, and the real components of
// the process that runs on it.
#pragma once
#include "common/network/inbox.h"
#include "compactor/compactor.h"
#include "distributor/replicator.h"
#include "ingester/lifecycle.h"
#include "querier/engine/engine.h"
#include "store-gateway/gateway.h"
#include "tests/unit/simulation/network.h"
#include "tests/unit/simulation/registry.h"
#include "tests/unit/simulation/storage.h"

// Faults put in on purpose, which the model must catch.
enum plant {
    PLANT_NONE,
    PLANT_DOUBLE_COUNT, // One ingester merges records that were given to another.
    PLANT_LOSS,         // Logs do not sync.
};

// What all machines share.
struct site {
    struct scheduler scheduler;
    struct ports ports;
    struct registry_server registry;
    struct fake_bucket bucket;
    struct overrides *overrides;
    struct metrics *metrics; // The ingesters'.
    struct replication replication;
    int64_t head_age_ns;
    bool shares_uploads;
    enum plant plant;
};

enum machine_kind {
    MACHINE_INGESTER,
    MACHINE_FRONT, // A distributor and a querier.
    MACHINE_BACK,  // A store-gateway and a compactor.
};

enum machine_state {
    MACHINE_OFF,
    MACHINE_STARTING,
    MACHINE_UP,
    MACHINE_CRASHED, // Its tasks have not all ended yet.
};

// All that a crash ends.
struct program {
    struct task main;
    atomic_bool is_stopping;
    struct budget budget;
    struct budget cached;
    struct cache *cache;
    struct registry_client registry;
    struct membership *membership;
    struct transport *transport;
    struct inbox inbox;
    struct slow_bucket bucket;

    struct slow_bucket spool;
    struct slow_wal wal;
    struct ingester *ingester;
    struct lifecycle *lifecycle;
    struct endpoint careless;
    struct replicator replicator;
    struct engine *engine;
    struct gateway gateway;
    struct compactor *compactor;
};

struct machine {
    struct site *site;
    enum machine_kind kind;
    enum machine_state state;
    struct ring_member self;
    struct process process;
    struct port port;
    struct fake_wal wal;
    struct fake_bucket spool;
    struct program program;
};

void machine_init(struct machine *machine, struct site *site, enum machine_kind kind,
                  const char *name, const char *zone);

// These need the machine to be off.
void machine_release(struct machine *machine);
void machine_wipe(struct machine *machine);
void machine_start(struct machine *machine);

// Whatever state it is in, it is off after some ticks, and has lost what was not synced.
void machine_crash(struct machine *machine);

// Call it a few times a second.
void machine_tick(struct machine *machine);
