// distributor/distributor.h: the write API. Turns every client format into records, checks them
// against the tenant's limits, and sends them to the ingesters that the ring names.
#pragma once
#include "common/http/server.h"
#include "common/limits/limits.h"
#include "common/ring/ring.h"
#include "common/transport/transport.h"

struct distributor;

// All that it points to must outlive the distributor.
struct distributor_options {
    bool multitenancy_enabled;
    struct overrides *overrides;
    struct ring_store *ingesters;
    struct transport *transport;
    struct budget *budget; // For requests under way.
    struct clock *clock;
    struct metrics *metrics;
};

MUST_USE bool distributor_create(const struct distributor_options *options,
                                 struct distributor **out, struct error *err);

// Adds the write routes.
MUST_USE bool distributor_serve(struct distributor *distributor, struct http_server *server,
                                struct error *err);

// Stores the profiles of an encoded push.v1.PushRequest that this process has collected, and blocks
// until they are durable. CODE_INVALID_ARGUMENT says that trying again cannot help.
MUST_USE bool distributor_push(struct distributor *distributor, const char *tenant,
                               struct bytes request, struct tasks *tasks, struct deadline deadline,
                               struct error *err);

// Call after the server has drained, and every call of the transport has ended. Accepts NULL.
void distributor_destroy(struct distributor *distributor);
