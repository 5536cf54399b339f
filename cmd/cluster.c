#include "cmd/cluster.h"

#include "cmd/identity.h"
#include "cmd/ring_page.h"
#include "common/document/text.h"
#include "common/etcd/etcd.h"
#include "common/grpc/dialer.h"
#include "common/network/network.h"

#define RETRY_NS (250 * NS_PER_MS)

static const struct metric_family etcd_up = {
    .name = "kiln_ring_etcd_up", .kind = METRIC_GAUGE, .help = "Whether etcd answered last time."};

static const struct metric_family ring_ingesters = {
    "kiln_ring_ingesters", METRIC_GAUGE, "Ingesters in the ring, by state.", {"state"}};

static bool read_pem(const char *path, struct arena *arena, const char **out, struct error *err)
{
    struct bytes text = {0};
    bool ok = !*path || text_read(path, arena, &text, err);
    *out = (const char *)text.data;
    return ok;
}

static bool open_registry(struct cluster *cluster, struct error *err)
{
    const struct cluster_config *config = &cluster->config->cluster;
    struct caller_tls *tls = &cluster->tls;
    tls->server_name = *config->etcd_server_name ? config->etcd_server_name : NULL;
    const struct etcd_options options = {.endpoints = config->etcd_endpoints,
                                         .prefix = config->prefix,
                                         .user = config->etcd_user,
                                         .password = config->etcd_password,
                                         .tls = config->etcd_uses_tls ? tls : NULL,
                                         .lease_ns = config->heartbeat_timeout_ns};
    return read_pem(config->etcd_ca_path, &cluster->arena, &tls->authority, err) &&
           read_pem(config->etcd_cert_path, &cluster->arena, &tls->certificate, err) &&
           read_pem(config->etcd_key_path, &cluster->arena, &tls->key, err) &&
           etcd_create(&options, &cluster->registry, err);
}

static bool open_links(struct cluster *cluster, struct error *err)
{
    const struct config *config = cluster->config;
    struct memory *memory = cluster->memory;
    size_t max_bytes = MAX(memory->uploads.limit_bytes, memory->queries.limit_bytes);
    cluster->inbox = inbox_init(&memory->uploads, &memory->queries, cluster->tasks);
    const char *name = config->cluster.tls_server_name;
    const struct mutual_tls tls = {.certificates = cluster->certificates,
                                   .name = *name ? name : NULL};
    const struct listener_options listener = {.address = identity_listen_address(config),
                                              .port = (uint16_t)config->cluster.grpc_listen_port,
                                              .max_message_bytes = max_bytes,
                                              .tls = tls,
                                              .receiver = &cluster->inbox.receiver,
                                              .clock = cluster->clock};
    return (!(config->targets & (TARGET_INGESTER | TARGET_STORE_GATEWAY)) ||
            listener_create(&listener, &cluster->listener, err)) &&
           dialer_create(max_bytes, tls, cluster->clock, &cluster->dialer, err) &&
           network_create(
               &(struct network_options){cluster->dialer, cluster->tasks, cluster->clock},
               &cluster->transport, err);
}

static uint32_t roles_of(const struct config *config)
{
    unsigned targets = config->targets;
    return (targets & TARGET_INGESTER ? 1U << ROLE_INGESTER : 0) |
           (targets & TARGET_STORE_GATEWAY ? 1U << ROLE_STORE_GATEWAY : 0) |
           (targets & TARGET_COMPACTOR ? 1U << ROLE_COMPACTOR : 0) |
           (targets & TARGET_QUERIER ? 1U << ROLE_QUERIER : 0) |
           (config->scrape_jobs.count && !config->shard_count ? 1U << ROLE_SCRAPER : 0);
}

bool cluster_open(struct cluster *cluster, uint64_t disk, uint16_t http_port, struct error *err)
{
    const struct config *config = cluster->config;
    if (!open_registry(cluster, err) || !open_links(cluster, err) ||
        !identity_find(config, http_port, cluster->listener ? listener_port(cluster->listener) : 0,
                       &cluster->arena, &cluster->self, err))
        return false;
    cluster->self.disk = disk;
    const struct membership_options options = {.self = {cluster->self, roles_of(config)},
                                               .heartbeat_ns = config->cluster.heartbeat_period_ns,
                                               .registry = cluster->registry,
                                               .clock = cluster->clock};
    return membership_create(&options, &cluster->membership, err);
}

bool cluster_add_ingester(struct cluster *cluster, struct ingester *ingester, struct error *err)
{
    const struct lifecycle_options options = {.self = cluster->self,
                                              .ingester = ingester,
                                              .membership = cluster->membership,
                                              .transport = cluster->transport,
                                              .tasks = cluster->tasks,
                                              .clock = cluster->clock};
    if (!lifecycle_create(&options, &cluster->lifecycle, err))
        return false;
    cluster->inbox.endpoints[SERVICE_INGESTER] = lifecycle_endpoint(cluster->lifecycle);
    return true;
}

void cluster_tick(struct cluster *cluster)
{
    if (cluster->lifecycle)
        lifecycle_tick(cluster->lifecycle);
}

static void *watch(void *subject)
{
    struct cluster *cluster = subject;
    const struct deadline deadline = {.canceled = &cluster->is_stopping};
    for (bool was_up = true; !cluster->is_stopping;) {
        struct error err;
        bool is_up = membership_poll(cluster->membership, deadline, &err);
        if (is_up != was_up && !cluster->is_stopping)
            log_write(is_up ? LOG_INFO : LOG_WARN, "ring: %s",
                      is_up ? "etcd answers again" : err.message);
        was_up = is_up;
        metric_set(metrics_get(cluster->metrics, &etcd_up, NULL), is_up);
        cluster_tick(cluster);
        if (!(is_up && membership_await(cluster->membership, deadline, &err)) &&
            !cluster->is_stopping)
            tasks_sleep(cluster->tasks, RETRY_NS);
    }
    return NULL;
}

bool cluster_start(struct cluster *cluster, struct error *err)
{
    if (cluster->listener) {
        listener_start(cluster->listener);
        cluster->reachable_ns = clock_steady_ns(cluster->clock) + DIALER_REDIAL_NS;
        log_write(LOG_INFO, "%s takes internal calls at %s", cluster->self.id,
                  cluster->self.address);
    }
    if (!membership_poll(cluster->membership, DEADLINE_NEVER, err) &&
        err->code != CODE_UNAVAILABLE && err->code != CODE_DEADLINE_EXCEEDED)
        return false;
    int failure = pthread_create(&cluster->watcher, NULL, watch, cluster);
    if (failure)
        return error_set_errno(err, failure, "start the thread that watches etcd");
    pthread_setname_np(cluster->watcher, "kiln-etcd");
    cluster->is_watching = true;
    return true;
}

bool cluster_check_ready(struct cluster *cluster, struct error *err)
{
    CLEANUP(arena_release) struct arena arena = arena_init(NULL);
    const struct view *view;
    return membership_view(cluster->membership, &arena, &view, err) &&
           (!cluster->lifecycle || lifecycle_check_ready(cluster->lifecycle, err)) &&
           (clock_steady_ns(cluster->clock) >= cluster->reachable_ns ||
            error_set(err, CODE_UNAVAILABLE, "the internal port has only just opened"));
}

void cluster_measure(struct cluster *cluster)
{
    CLEANUP(arena_release) struct arena arena = arena_init(NULL);
    const struct view *view;
    if (!membership_view(cluster->membership, &arena, &view, &(struct error){0}))
        return;
    const struct roster *roster = &view->rings[ROLE_INGESTER].roster;
    int64_t counts[STANDING_COUNT] = {[STANDING_LOST] = (int64_t)roster->loss_count};
    for (size_t i = 0; i < roster->member_count; i++)
        counts[standing_of(&roster->members[i])]++;
    for (size_t i = 0; i < STANDING_COUNT; i++)
        metric_set(metrics_get(cluster->metrics, &ring_ingesters, &standing_names[i]), counts[i]);
}

void cluster_stop(struct cluster *cluster)
{
    cluster->is_stopping = true;
    lifecycle_stop(cluster->lifecycle);
    if (cluster->is_watching)
        pthread_join(cluster->watcher, NULL);
    if (cluster->membership)
        membership_withdraw(cluster->membership, DEADLINE_NEVER);
    if (cluster->listener)
        listener_destroy(cluster->listener, cluster->config->graceful_shutdown_timeout_ns);
    network_stop(cluster->transport);
}

void cluster_close(struct cluster *cluster)
{
    dialer_destroy(cluster->dialer);
    network_destroy(cluster->transport);
    lifecycle_destroy(cluster->lifecycle);
    membership_destroy(cluster->membership);
    etcd_destroy(cluster->registry);
    arena_release(&cluster->arena);
}
