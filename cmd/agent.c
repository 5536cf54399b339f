#include "cmd/agent.h"

#include "agent/uplink.h"

static bool push_locally(struct destination *destination, struct bytes request,
                         struct deadline deadline, struct error *err)
{
    const struct agent *agent = CONTAINER_OF(destination, struct agent, local);
    const char *tenant = agent->config->agent.tenant;
    return distributor_push(agent->distributor, *tenant ? tenant : "anonymous", request,
                            agent->tasks, deadline, err);
}

static bool open_sender(struct agent *agent, struct error *err)
{
    const struct agent_settings *settings = &agent->config->agent;
    agent->local.push = push_locally;
    struct sender_options options = {
        .destination = &agent->local,
        .buffer_bytes = MIN((size_t)settings->buffer_bytes, agent->memory->unsent_bytes),
        .clock = agent->clock,
        .metrics = agent->metrics};
    if (!*settings->server_address && !agent->distributor)
        return true;
    return (!*settings->server_address ||
            uplink_create(settings, &agent->arena, &options.destination, err)) &&
           sender_create(&options, &agent->sender, err);
}

bool agent_open(struct agent *agent, struct http_server *http, struct error *err)
{
    (void)http;
    return open_sender(agent, err);
}

void agent_stop(struct agent *agent)
{
    // The collectors stop first, and hand the sender their last profiles.
    if (agent->sender)
        sender_destroy(agent->sender, agent->config->graceful_shutdown_timeout_ns / 4);
    agent->sender = NULL;
}

void agent_close(struct agent *agent)
{
    arena_release(&agent->arena);
}
