#include "distributor/routes.h"

bool distributor_create(const struct distributor_options *options, struct distributor **out,
                        struct error *err)
{
    struct distributor *distributor = malloc(sizeof *distributor);
    if (!distributor)
        return error_set(err, CODE_UNAVAILABLE, "no memory for the distributor");
    *distributor = (struct distributor){
        .options = *options,
        .allotments = allotments_init(options->budget, options->multitenancy_enabled),
        .rate_limiter = rate_limiter_init(),
        .replicator = {options->transport, options->budget, options->clock,
                       .metrics = options->metrics},
    };
    if (!replicator_init(&distributor->replicator, err)) {
        distributor_destroy(distributor);
        return false;
    }
    *out = distributor;
    return true;
}

bool distributor_serve(struct distributor *distributor, struct http_server *server,
                       struct error *err)
{
    return gate_serve(distributor, server, push_routes, err) &&
           gate_serve(distributor, server, ingest_routes, err) &&
           gate_serve(distributor, server, otlp_routes, err);
}

void distributor_destroy(struct distributor *distributor)
{
    if (!distributor)
        return;
    replicator_release(&distributor->replicator);
    rate_limiter_release(&distributor->rate_limiter);
    free(distributor);
}
