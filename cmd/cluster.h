// cmd/cluster.h: what ties a process to the others: etcd, the internal port, and for an ingester
// its place in the ring. Only its owner calls.
#pragma once
#include "cmd/config/config.h"
#include "cmd/memory.h"
#include "common/grpc/caller.h"
#include "common/grpc/listener.h"
#include "common/network/inbox.h"
#include "ingester/lifecycle.h"

// The owner sets the first fields, and zeroes the rest. All that they point to must outlive it.
struct cluster {
    const struct config *config;
    struct memory *memory;
    struct tasks *tasks;
    struct clock *clock;
    struct metrics *metrics;
    struct certificates *certificates; // Of the internal port; NULL for no TLS.

    // For the owner to use once it is open.
    struct ring_member self;
    struct membership *membership;
    struct transport *transport;
    struct inbox inbox;          // The owner fills in its store-gateway.
    struct lifecycle *lifecycle; // NULL without an ingester.

    struct arena arena;
    struct caller_tls tls;
    struct registry *registry;
    struct link *dialer;
    struct listener *listener; // NULL if the process has nothing to serve there.
    int64_t reachable_ns;      // By the steady clock: no peer takes the port for closed after that.
    pthread_t watcher;
    bool is_watching;
    atomic_bool is_stopping;
};

// Binds the internal port. `disk` is the ingester's, if there is one. Close it even if this fails.
MUST_USE bool cluster_open(struct cluster *cluster, uint64_t disk, uint16_t http_port,
                           struct error *err);

MUST_USE bool cluster_add_ingester(struct cluster *cluster, struct ingester *ingester,
                                   struct error *err);

// Begins to answer, and to watch etcd. It fails if etcd refuses us, but not if etcd is away.
MUST_USE bool cluster_start(struct cluster *cluster, struct error *err);

// Call it a few times a second.
void cluster_tick(struct cluster *cluster);

// Fails, with the reason, until the process can do its work. Any thread may call.
MUST_USE bool cluster_check_ready(struct cluster *cluster, struct error *err);

// Brings the metrics of the ring up to date. Any thread may call.
void cluster_measure(struct cluster *cluster);

// Gives the lease up, and waits for the calls that other processes have made.
void cluster_stop(struct cluster *cluster);

// Call after that, once no task is under way. Waits for the calls that this process has made.
void cluster_close(struct cluster *cluster);
