#include "cmd/server.h"

#include "agent/self/heap.h"
#include "cmd/agent.h"
#include "cmd/cluster_routes.h"
#include "cmd/config/runtime.h"
#include "cmd/data_directory.h"
#include "cmd/memory.h"
#include "cmd/pages.h"
#include "cmd/security.h"
#include "cmd/status.h"
#include "cmd/storage/storage.h"
#include "common/tasks/pool.h"
#include "common/transport/local.h"
#include "compactor/compactor.h"
#include "distributor/distributor.h"
#include "ingester/ingester.h"
#include "querier/querier.h"
#include "querier/ui/ui.h"
#include "store-gateway/gateway.h"

#include <sched.h>

// In a cluster, a query spends most of its time waiting for other processes.
#define READERS_PER_CORE 4

struct server {
    const struct config *config;
    struct arena arena;
    struct memory memory;
    struct clock *clock;
    struct metrics *metrics;
    struct overrides *overrides;
    struct runtime_config runtime;
    struct security security;
    struct tasks *tasks;
    struct cache *cache;
    struct data_directory disk;
    struct storage storage;
    struct http_server *http;

    // How components reach one another: through `cluster` if it is open, and else through `local`.
    struct cluster *cluster;
    struct local_transport local;
    struct transport *transport;
    struct endpoint **endpoints;
    struct ring_store *rings[ROLE_COUNT];

    struct status status;
    struct pages pages;
    struct ingester *ingester;
    struct gateway gateway;
    struct distributor *distributor;
    struct engine *engine;
    struct querier *querier;
    struct watcher *watcher;
    struct compactor *compactor;
    struct agent agent;
};

static size_t usable_cores(void)
{
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof cores, &cores) == 0 ? (size_t)CPU_COUNT(&cores) : 1;
}

static bool runs(const struct server *server, unsigned targets)
{
    return server->config->targets & targets;
}

static bool create_seams(struct server *server, struct error *err)
{
    const struct config *config = server->config;
    size_t cores = usable_cores();
    if (!metrics_create(&server->metrics, err) ||
        !security_open(&server->security, config, server->clock, server->metrics, err) ||
        !overrides_create(&config->limits, &server->overrides, err) ||
        !runtime_config_init(&server->runtime, config, server->overrides, server->clock, err) ||
        !cache_create(&server->memory.cache, &server->cache, err) ||
        (runs(server, TARGET_INGESTER) &&
         !data_directory_open(&server->disk, config->data_path, server->memory.wal_bytes, err)) ||
        (runs(server, TARGETS_WITH_BUCKET) &&
         !storage_open(config, server->clock, server->metrics, &server->arena, &server->storage,
                       err)) ||
        !pool_create(cores, config_is_clustered(config) ? READERS_PER_CORE * cores : cores,
                     &server->tasks, err))
        return false;
    const struct http_server_options http = {
        .address = config->http_listen_address,
        .port = (uint16_t)config->http_listen_port,
        .path_prefix = config->http_path_prefix,
        .read_timeout_ns = config->http_read_timeout_ns,
        .write_timeout_ns = config->http_write_timeout_ns,
        .max_connection_bytes = server->memory.connection_bytes,
        .head_budget = &server->memory.headers,
        .certificates = server->security.public_tls.certificates,
        .guard = security_guard(&server->security),
        .tasks = server->tasks,
        .clock = server->clock,
        .metrics = server->metrics};
    return http_server_create(&http, &server->http, err);
}

static bool connect_locally(struct server *server, struct error *err)
{
    static const char *const id = "local";
    server->local = local_transport_init();
    server->transport = &server->local.transport;
    server->endpoints = server->local.endpoints;
    if ((runs(server, TARGET_INGESTER) &&
         !data_directory_check_alone(server->config->data_path, err)) ||
        !ring_store_fixed(&id, 1, &server->arena, &server->rings[ROLE_INGESTER], err))
        return false;
    server->rings[ROLE_STORE_GATEWAY] = server->rings[ROLE_INGESTER];
    return true;
}

static bool connect_to_cluster(struct server *server, struct error *err)
{
    uint64_t disk = 0;
    if (runs(server, TARGET_INGESTER) &&
        (!data_directory_identify(server->config->data_path, &disk, err) ||
         !data_directory_mark(server->config->data_path, true, err)))
        return false;
    struct cluster *cluster = server->cluster = ARENA_NEW(&server->arena, struct cluster, err);
    if (!cluster)
        return false;
    *cluster = (struct cluster){.config = server->config,
                                .memory = &server->memory,
                                .tasks = server->tasks,
                                .clock = server->clock,
                                .metrics = server->metrics,
                                .certificates = server->security.internal_tls.certificates};
    if (!cluster_open(cluster, disk, http_server_port(server->http), err))
        return false;
    server->transport = cluster->transport;
    server->endpoints = cluster->inbox.endpoints;
    for (enum role role = 0; role < ROLE_COUNT; role++)
        server->rings[role] = membership_store(cluster->membership, role);
    return true;
}

static bool add_ingester(struct server *server, struct error *err)
{
    const struct ingester_options options = {
        .multitenancy_enabled = config_has_tenants(server->config),
        .shares_uploads =
            server->config->cluster.replication_factor > 1 && !server->config->uploads_every_copy,
        .max_head_age_ns = server->config->max_block_duration_ns,
        .wal = server->disk.wal,
        .spool = server->disk.spool,
        .bucket = server->storage.bucket,
        .cache = server->cache,
        .budget = &server->memory.heads,
        .read_budget = &server->memory.queries,
        .tasks = server->tasks,
        .clock = server->clock,
        .metrics = server->metrics};
    if (!ingester_create(&options, &server->ingester, err))
        return false;
    server->status.ingester = server->ingester;
    server->endpoints[SERVICE_INGESTER] = ingester_endpoint(server->ingester);
    return (!server->cluster || cluster_add_ingester(server->cluster, server->ingester, err)) &&
           ingester_serve(server->ingester, server->http, &server->memory.admin, err);
}

static void add_gateway(struct server *server)
{
    server->gateway =
        gateway_init((struct block_shelf){server->storage.cached, server->cache}, server->tasks);
    server->endpoints[SERVICE_STORE_GATEWAY] = &server->gateway.endpoint;
}

// Any other process of a cluster has one too, without routes, for the profiles that it collects.
static bool add_distributor(struct server *server, struct error *err)
{
    bool serves = runs(server, TARGET_DISTRIBUTOR);
    if (!serves && !server->cluster)
        return true;
    const struct distributor_options options = {
        .multitenancy_enabled = config_has_tenants(server->config),
        .overrides = server->overrides,
        .ingesters = server->rings[ROLE_INGESTER],
        .transport = server->transport,
        .budget = serves ? &server->memory.uploads : &server->memory.collecting,
        .clock = server->clock,
        .metrics = serves ? server->metrics : NULL};
    return distributor_create(&options, &server->distributor, err) &&
           (!serves || distributor_serve(server->distributor, server->http, err));
}

static bool add_querier(struct server *server, const char *version, struct error *err)
{
    const struct engine_options engine = {.ingesters = server->rings[ROLE_INGESTER],
                                          .gateways = server->rings[ROLE_STORE_GATEWAY],
                                          .transport = server->transport,
                                          .overrides = server->overrides,
                                          .bucket = server->storage.bucket,
                                          .cache = server->cache,
                                          .tasks = server->tasks,
                                          .clock = server->clock};
    if (!engine_create(&engine, &server->engine, err))
        return false;
    const struct querier_options options = {
        .multitenancy_enabled = config_has_tenants(server->config),
        .admin_enabled = server->config->admin_enable_api,
        .query_timeout_ns = server->config->query_timeout_ns,
        .version_idle_ns = server->config->watch.idle_timeout_ns,
        .version = version,
        .overrides = server->overrides,
        .engine = server->engine,
        .bucket = server->storage.bucket,
        .budget = &server->memory.queries,
        .clock = server->clock,
        .metrics = server->metrics};
    return querier_create(&options, &server->querier, err) &&
           querier_serve(server->querier, server->http, err) &&
           ui_serve(server->http, server->config->http_path_prefix, &server->memory.admin, err);
}

static bool add_watcher(struct server *server, struct error *err)
{
    const struct config *config = server->config;
    const struct watcher_options options = {
        .settings = &config->watch,
        .multitenancy_enabled = config_has_tenants(config),
        .query_timeout_ns = config->query_timeout_ns,
        .peers = server->rings[ROLE_QUERIER],
        .id = server->cluster ? server->cluster->self.id : NULL,
        .overrides = server->overrides,
        .engine = server->engine,
        .bucket = server->storage.bucket,
        .budget = &server->memory.queries,
        .tasks = server->tasks,
        .clock = server->clock,
        .metrics = server->metrics,
    };
    bool ok = watcher_create(&options, &server->watcher, err);
    server->status.watcher = server->watcher;
    return ok;
}

static bool add_compactor(struct server *server, struct error *err)
{
    const struct config *config = server->config;
    const struct compactor_options options = {
        .block_ranges_ns = config->compactor_block_ranges.items_ns,
        .block_range_count = config->compactor_block_ranges.count,
        .compaction_interval_ns = config->compaction_interval_ns,
        .cleanup_interval_ns = config->cleanup_interval_ns,
        .deletion_delay_ns = config->deletion_delay_ns,
        .peers = server->rings[ROLE_COMPACTOR],
        .id = server->cluster ? server->cluster->self.id : NULL,
        .overrides = server->overrides,
        .bucket = server->storage.bucket,
        .budget = &server->memory.compaction,
        .tasks = server->tasks,
        .clock = server->clock,
        .metrics = server->metrics,
    };
    return compactor_create(&options, &server->compactor, err);
}

static bool add_agent(struct server *server, struct error *err)
{
    server->agent = (struct agent){.config = server->config,
                                   .memory = &server->memory,
                                   .distributor = server->distributor,
                                   .scrapers = server->rings[ROLE_SCRAPER],
                                   .id = server->cluster ? server->cluster->self.id : NULL,
                                   .tasks = server->tasks,
                                   .clock = server->clock,
                                   .metrics = server->metrics};
    return agent_open(&server->agent, server->http, err);
}

static bool add_components(struct server *server, const char *version, struct error *err)
{
    server->status = (struct status){.metrics = server->metrics,
                                     .memory = &server->memory,
                                     .version = version,
                                     .cache = server->cache,
                                     .storage = &server->storage,
                                     .cluster = server->cluster};
    server->pages = (struct pages){server->config, server->overrides, server->storage.bucket,
                                   &server->memory, server->http};
    if (runs(server, TARGET_STORE_GATEWAY))
        add_gateway(server);
    return (!runs(server, TARGET_INGESTER) || add_ingester(server, err)) &&
           add_distributor(server, err) &&
           (!runs(server, TARGET_COMPACTOR) || add_compactor(server, err)) &&
           (!runs(server, TARGET_QUERIER) ||
            (add_querier(server, version, err) && add_watcher(server, err))) &&
           (!server->cluster || cluster_serve(server->cluster, server->http, err)) &&
           add_agent(server, err) && status_serve(&server->status, server->http, err) &&
           pages_serve(&server->pages, err);
}

// Accepts a server that is half built. Requests end first, then tasks, then what they use.
static void server_destroy(struct server *server)
{
    agent_stop(&server->agent);
    ingester_stop(server->ingester);
    compactor_stop(server->compactor);
    watcher_stop(server->watcher);
    http_server_destroy(server->http);
    if (server->cluster)
        cluster_stop(server->cluster);
    pool_destroy(server->tasks);
    if (server->cluster)
        cluster_close(server->cluster);
    agent_close(&server->agent);
    compactor_destroy(server->compactor);
    watcher_destroy(server->watcher);
    querier_destroy(server->querier);
    engine_destroy(server->engine);
    distributor_destroy(server->distributor);
    ingester_destroy(server->ingester);
    data_directory_close(&server->disk);
    cache_destroy(server->cache);
    overrides_destroy(server->overrides);
    security_close(&server->security);
    metrics_destroy(server->metrics);
    arena_release(&server->arena);
    free(server);
}

static void announce(const struct server *server)
{
    const char *address = server->config->http_listen_address;
    bool is_ipv6 = strchr(address, ':');
    log_write(LOG_INFO, "listening on %s://%s%s%s:%u",
              server->security.public_tls.certificates ? "https" : "http", is_ipv6 ? "[" : "",
              *address ? address : "0.0.0.0", is_ipv6 ? "]" : "", http_server_port(server->http));
}

bool server_start(const struct config *config, const char *version, struct server **out,
                  struct error *err)
{
    struct server *server = malloc(sizeof *server);
    if (!server)
        return error_set(err, CODE_RESOURCE_EXHAUSTED, "no memory for the server");
    *server =
        (struct server){.config = config, .clock = clock_system(), .disk = DATA_DIRECTORY_CLOSED};
    if (config->self_profiling_sample_bytes)
        heap_sampler_start((size_t)config->self_profiling_sample_bytes);
    memory_init(&server->memory, (size_t)config->memory_limit_bytes, config->targets);
    if (!create_seams(server, err) ||
        !(config_is_clustered(config) ? connect_to_cluster : connect_locally)(server, err) ||
        !add_components(server, version, err) ||
        (server->cluster && !cluster_start(server->cluster, err)) ||
        !http_server_start(server->http, err)) {
        server_destroy(server);
        return false;
    }
    announce(server);
    *out = server;
    return true;
}

void server_tick(struct server *server)
{
    memory_trim(&server->memory);
    security_poll(&server->security);
    runtime_config_poll(&server->runtime);
    metric_set(metrics_get(server->metrics, &reload_successful, (const char *[]){"overrides"}),
               server->runtime.fault.code == CODE_OK);
    if (server->cluster)
        cluster_tick(server->cluster);
    if (server->ingester)
        ingester_tick(server->ingester);
    if (server->compactor)
        compactor_tick(server->compactor);
    if (server->watcher)
        watcher_tick(server->watcher);
}

static bool unregister(struct server *server, struct error *err)
{
    if (server->cluster)
        return lifecycle_leave(server->cluster->lifecycle, err);
    return ingester_flush(server->ingester, err) ||
           error_wrap(err, "profiles that are not in the bucket remain in %s",
                      server->config->data_path);
}

// Only the bucket is waited for. With all uploaded, a place left in the ring loses nothing.
static bool unregister_patiently(struct server *server, struct error *err)
{
    int64_t timeout_ns = server->config->shutdown_retry_timeout_ns;
    int64_t start_ns = clock_steady_ns(server->clock);
    if (unregister(server, err))
        return true;
    if (!timeout_ns)
        return false;
    log_write(LOG_WARN, "trying again to stop cleanly: %s", err->message);
    while (!ingester_flush(server->ingester, err) &&
           clock_steady_ns(server->clock) - start_ns < timeout_ns)
        tasks_sleep(server->tasks, NS_PER_SECOND);
    return unregister(server, err);
}

bool server_stop(struct server *server, struct error *err)
{
    agent_stop(&server->agent);
    http_server_drain(server->http, server->config->graceful_shutdown_timeout_ns);
    bool ok = !server->ingester || !server->config->unregister_on_shutdown ||
              unregister_patiently(server, err);
    if (ok && server->cluster && server->ingester && lifecycle_has_left(server->cluster->lifecycle))
        ok = data_directory_mark(server->config->data_path, false, err);
    server_destroy(server);
    return ok;
}
