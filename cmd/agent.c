#include "cmd/agent.h"

#include "agent/uplink.h"
#include "cmd/config/targets.h"
#include "common/base/log.h"
#include "common/model/tenant.h"

#include <sys/resource.h>
#include <unistd.h>

static bool push_locally(struct destination *destination, struct bytes request,
                         struct deadline deadline, struct error *err)
{
    const struct agent *agent = CONTAINER_OF(destination, struct agent, local);
    const char *tenant = agent->config->agent.tenant;
    return distributor_push(agent->distributor, *tenant ? tenant : TENANT_DEFAULT, request,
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

// A fixed ring of shards, which are named by their numbers.
static bool choose_shard(struct agent *agent, struct scraper_options *options, struct error *err)
{
    size_t count = (size_t)agent->config->shard_count;
    const char *name = *agent->config->shard ? agent->config->shard : agent->host;
    const char *dash = strrchr(name, '-');
    int64_t own = 0;
    if (count > 1 && (dash == name || !bytes_to_int64(bytes_of(dash ? dash + 1 : name), &own) ||
                      (size_t)own >= count))
        return error_set(err, CODE_INVALID_ARGUMENT,
                         "-agent.shard: '%s' does not end in a number from 0 to %zu", name,
                         count - 1);
    const char **ids = ARENA_ARRAY(&agent->arena, const char *, count, err);
    if (!ids)
        return false;
    for (size_t i = 0; i < count; i++) {
        if (!(ids[i] = arena_printf(&agent->arena, err, "%zu", i)))
            return false;
    }
    options->id = ids[own];
    return ring_store_fixed(ids, count, &agent->arena, &options->peers, err);
}

static bool open_scraper(struct agent *agent, struct http_server *http, struct error *err)
{
    struct scraper_options options = {.jobs = agent->config->scrape_jobs,
                                      .peers = agent->scrapers,
                                      .id = agent->id,
                                      .sender = agent->sender,
                                      .budget = &agent->memory->collecting,
                                      .clock = agent->clock,
                                      .metrics = agent->metrics};
    return (!options.jobs.count || !agent->config->shard_count ||
            choose_shard(agent, &options, err)) &&
           scraper_create(&options, &agent->scraper, err) &&
           scraper_serve(agent->scraper, http, err);
}

static bool open_ebpf(struct agent *agent, struct error *err)
{
    const struct ebpf_options options = {.settings = &agent->config->ebpf,
                                         .sender = agent->sender,
                                         .budget = &agent->memory->collecting,
                                         .clock = agent->clock,
                                         .metrics = agent->metrics};
    return !options.settings->enabled || ebpf_collector_create(&options, &agent->ebpf, err);
}

static bool open_profiler(struct agent *agent, struct http_server *http, struct error *err)
{
    const struct config *config = agent->config;
    struct writer writer = writer_init(&agent->arena, err);
    targets_write(config->targets, &writer);
    struct label *labels = agent->own_labels;
    labels[0] = (struct label){BYTES("instance"), bytes_of(agent->id ? agent->id : agent->host)};
    labels[1] = (struct label){BYTES(LABEL_SERVICE), BYTES("kiln")};
    labels[2].name = BYTES("target");
    const struct profiler_options options = {
        .sender = config->self_profiling_disable_push ? NULL : agent->sender,
        .labels = {labels, COUNT_OF(agent->own_labels)},
        .interval_ns = config->self_profiling_interval_ns,
        .budget = &agent->memory->collecting,
        .clock = agent->clock};
    return writer_finish(&writer, &labels[2].value) &&
           profiler_create(&options, &agent->profiler, err) &&
           profiler_serve(agent->profiler, http, err);
}

// The usual soft limit is 1024. A scrape target holds a connection for as long as it records, and
// under eBPF each process and each binary holds a descriptor.
static void raise_descriptor_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

bool agent_open(struct agent *agent, struct http_server *http, struct error *err)
{
    gethostname(agent->host, sizeof agent->host - 1);
    const struct config *config = agent->config;
    if (config->targets == TARGET_AGENT && !config->scrape_jobs.count && !config->ebpf.enabled)
        log_write(LOG_WARN, "agent: there is nothing to collect; give scrape_configs in "
                            "-config.file, or set -agent.ebpf.enabled");
    if (config->scrape_jobs.count || config->ebpf.enabled)
        raise_descriptor_limit();
    return open_sender(agent, err) && open_profiler(agent, http, err) &&
           open_scraper(agent, http, err) && open_ebpf(agent, err);
}

void agent_stop(struct agent *agent)
{
    // The collectors stop first, and hand the sender their last profiles.
    scraper_stop(agent->scraper);
    profiler_stop(agent->profiler);
    ebpf_collector_destroy(agent->ebpf);
    agent->ebpf = NULL;
    if (agent->sender)
        sender_destroy(agent->sender, agent->config->graceful_shutdown_timeout_ns / 4);
    agent->sender = NULL;
}

void agent_close(struct agent *agent)
{
    profiler_destroy(agent->profiler);
    scraper_destroy(agent->scraper);
    arena_release(&agent->arena);
}
