#include "cmd/config/conflicts.h"

#include "cmd/config/settings.h"
#include "common/model/tenant.h"

static const char *fault_alone(const struct config *config)
{
    unsigned store = config->targets & TARGET_ALL;
    if (!store)
        return NULL;
    if (store != TARGET_ALL && store != TARGET_COMPACTOR)
        return "-target: components in separate processes find one another through etcd; set "
               "-ring.store=etcd and -etcd.endpoints";
    if (config->cluster.replication_factor > 1)
        return "-distributor.replication-factor: one process keeps one copy; for a cluster, set "
               "-ring.store=etcd and -etcd.endpoints";
    if (*config->cluster.etcd_endpoints)
        return "-etcd.endpoints is set, but not -ring.store=etcd, so this process would answer "
               "without the others";
    return NULL;
}

static const char *fault_in_cluster(const struct config *config)
{
    const struct cluster_config *cluster = &config->cluster;
    if (config->targets & TARGETS_WITH_BUCKET && config->storage_backend == BACKEND_FILESYSTEM &&
        config->storage_filesystem_dir == values_default().config.storage_filesystem_dir)
        return "a cluster needs one bucket for all its processes; set -storage.backend, or "
               "-storage.filesystem.dir to a directory that they share";
    if (config->targets & TARGET_INGESTER && cluster->is_zone_aware && !*cluster->zone)
        return "-distributor.zone-awareness-enabled needs an -ingester.availability-zone";
    if (cluster->heartbeat_timeout_ns < 2 * cluster->heartbeat_period_ns)
        return "-ring.heartbeat-timeout must be at least twice -ingester.heartbeat-period";
    if (!*cluster->etcd_cert_path != !*cluster->etcd_key_path)
        return "-etcd.tls-cert-path and -etcd.tls-key-path go together";
    if (!cluster->etcd_uses_tls && (*cluster->etcd_ca_path || *cluster->etcd_cert_path))
        return "files for TLS to etcd are set, but not -etcd.tls-enabled";
    if (!bytes_is_utf8(bytes_of(cluster->id)) || !bytes_is_utf8(bytes_of(cluster->zone)) ||
        !bytes_is_utf8(bytes_of(cluster->address)))
        return "the ID, zone and address in the ring must be UTF-8";
    return NULL;
}

static const char *fault_of_agent(const struct config *config)
{
    const struct agent_settings *agent = &config->agent;
    if (config->targets & TARGET_AGENT && !*agent->server_address &&
        !(config->targets & TARGET_DISTRIBUTOR) && !config_is_clustered(config))
        return "-target=agent needs a server to send to; set -agent.server-address or "
               "PYROSCOPE_SERVER_ADDRESS";
    if (config->ebpf.off_cpu && !config->ebpf.enabled)
        return "-agent.ebpf.off-cpu needs -agent.ebpf.enabled";
    if (*agent->token && *agent->token_file)
        return "-agent.token and -agent.token-file exclude each other";
    return NULL;
}

static const char *fault_in_security(const struct config *config)
{
    const struct tls_files *public = &config->http_tls;
    const struct tls_files *internal = &config->cluster.tls;
    bool is_mutual = *internal->cert_path;
    if (!*public->cert_path != !*public->key_path)
        return "-server.http-tls-cert-path and -server.http-tls-key-path go together";
    if (!*public->ca_path != (config->http_tls_clients == TLS_CLIENTS_ANY) ||
        (*public->ca_path && !*public->cert_path))
        return "-server.http-tls-ca-path and -server.http-tls-client-auth go together, and need "
               "-server.http-tls-cert-path";
    if (is_mutual == !*internal->key_path || is_mutual == !*internal->ca_path ||
        (*config->cluster.tls_server_name && !is_mutual))
        return "TLS between components needs all of -server.grpc-tls-cert-path, "
               "-server.grpc-tls-key-path and -server.grpc-tls-ca-path";
    bool has_guard = *config->tokens_file || config->http_tls_clients == TLS_CLIENTS_VERIFIED;
    if (has_guard && config_is_clustered(config) && !is_mutual)
        return "the public port checks its clients, but anyone could read and write through the "
               "internal one; set -server.grpc-tls-cert-path, -server.grpc-tls-key-path and "
               "-server.grpc-tls-ca-path";
    return NULL;
}

bool conflicts_check(const struct config *config, struct error *err)
{
    const char *fault =
        config_is_clustered(config) ? fault_in_cluster(config) : fault_alone(config);
    if (*config->agent.tenant && !tenant_check(bytes_of(config->agent.tenant), err))
        return error_wrap(err, "-agent.tenant-id");
    if (!fault)
        fault = fault_of_agent(config);
    if (!fault)
        fault = fault_in_security(config);
    return !fault || error_set(err, CODE_INVALID_ARGUMENT, "%s", fault);
}
