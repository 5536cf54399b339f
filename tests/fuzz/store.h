// tests/fuzz/store.h: an ingester, a store-gateway and a query engine on one thread, over the test
// form of every seam.
#pragma once
#include "common/model/tenant.h"
#include "ingester/ingester.h"
#include "querier/engine/engine.h"
#include "store-gateway/gateway.h"
#include "tests/fuzz/fuzz.h"
#include "tests/unit/support/fake_bucket.h"
#include "tests/unit/support/fake_clock.h"
#include "tests/unit/support/fake_tasks.h"
#include "tests/unit/support/fake_wal.h"

struct store {
    struct arena arena;
    struct fake_clock clock;
    struct fake_tasks tasks;
    struct fake_wal wal;
    struct fake_bucket spool;
    struct fake_bucket bucket;
    struct budget heads;
    struct budget requests;
    struct budget cached;
    struct cache *cache;
    struct overrides *overrides; // Nothing expires.
    struct ring_store *ring;
    struct ingester *ingester;
    struct gateway gateway;
    struct engine *engine;

    struct transport transport;
    void (*carry)(struct store *store, struct call *call); // Starts as store_deliver.
};

struct store *store_create(void);

// Also checks that all memory has come back to the budgets.
void store_destroy(struct store **subject);

// Starts another ingester, from what the log holds.
MUST_USE bool store_restart(struct store *store, struct error *err);

// Hands a call to its component.
void store_deliver(struct store *store, struct call *call);

// Over all profile types, modulo 2^64.
struct sums {
    uint64_t of_names;
    uint64_t of_locations;
    uint64_t of_groves;
    uint64_t of_timeline;
    uint64_t of_stacks;
    uint64_t digest; // Of every stack, span, label set and time, with its value.
};

// Asks every kind of query about every profile type, and checks the form of each answer.
MUST_USE bool store_read(struct store *store, struct sums *out, struct error *err);

// Requires that every kind of query gives `total`, and returns the digest. If the values of one
// type overflow, which is an error by design, it returns 0.
uint64_t store_expect_total(struct store *store, uint64_t total);

// Checks what common/symbols/symbols.h promises of references.
void expect_sound_symbols(const struct symbols *symbols);
