// cmd/config/config.h: the server's settings, from defaults, a YAML file and flags, in that order.
#pragma once
#include "agent/ebpf/settings.h"
#include "agent/scrape/job.h"
#include "agent/settings.h"
#include "common/base/log.h"
#include "common/limits/limits.h"
#include "common/remote/remote.h"
#include "common/ring/ring.h"
#include "common/tls/certificates.h"
#include "querier/watch/settings.h"

enum storage_backend {
    BACKEND_FILESYSTEM,
    BACKEND_S3,
    BACKEND_GCS,
    BACKEND_AZURE,
};

struct durations {
    const int64_t *items_ns;
    size_t count;
};

enum target {
    TARGET_DISTRIBUTOR = 1 << 0,
    TARGET_INGESTER = 1 << 1,
    TARGET_QUERIER = 1 << 2,
    TARGET_STORE_GATEWAY = 1 << 3,
    TARGET_COMPACTOR = 1 << 4,
    TARGET_ALL = (1 << 5) - 1,
    TARGET_AGENT = 1 << 5, // `all` includes it if there is something to collect.
};

#define TARGETS_WITH_BUCKET (TARGET_ALL & ~TARGET_DISTRIBUTOR)

enum ring_keeper {
    KEEPER_MEMORY,
    KEEPER_GOSSIP, // Pyroscope's default, which its single binary runs with too. As KEEPER_MEMORY.
    KEEPER_ETCD,
};

// Each is empty if it is not set.
struct tls_files {
    const char *cert_path;
    const char *key_path;
    const char *ca_path;
};

enum tls_version {
    TLS_VERSION_12,
    TLS_VERSION_13,
};

struct cluster_config {
    enum ring_keeper keeper;
    const char *prefix;
    int64_t heartbeat_period_ns;
    int64_t heartbeat_timeout_ns;
    int64_t replication_factor;
    bool is_zone_aware;

    const char *id;      // Empty for the host's name.
    const char *address; // Empty for the one that is listened on.
    int64_t port;        // 0 for the same.
    const char *zone;
    int64_t token_count;
    const char *grpc_listen_address;
    int64_t grpc_listen_port;
    struct tls_files tls;
    const char *tls_server_name;

    const char *etcd_endpoints; // With commas between them.
    const char *etcd_user;
    const char *etcd_password;
    bool etcd_uses_tls;
    const char *etcd_ca_path;
    const char *etcd_cert_path;
    const char *etcd_key_path;
    const char *etcd_server_name;
};

struct config {
    unsigned targets; // A set of `enum target`.
    enum log_level log_level;
    struct cluster_config cluster;

    const char *http_listen_address;
    const char *http_path_prefix; // With no slash at either end.
    int64_t http_listen_port;
    int64_t http_read_timeout_ns;
    int64_t http_write_timeout_ns;
    int64_t graceful_shutdown_timeout_ns;
    int64_t memory_limit_bytes; // Worked out from the cgroup or the machine if it was not given.
    enum log_format log_format;
    bool multitenancy_enabled;
    bool self_profiling_disable_push;

    const char *tokens_file; // Empty for none.
    struct tls_files http_tls;
    enum tls_clients http_tls_clients;
    enum tls_version tls_min_version;

    const char *data_path;
    int64_t max_block_duration_ns;
    bool uploads_every_copy;
    bool unregister_on_shutdown;
    int64_t shutdown_retry_timeout_ns;

    enum storage_backend storage_backend;
    bool s3_skips_verification;
    bool gcs_skips_verification;
    const char *storage_prefix; // Empty, or a bucket key.
    const char *storage_filesystem_dir;
    const char *storage_ca_path;
    struct s3_options s3;
    struct gcs_options gcs;
    struct azure_options azure;
    int64_t disk_cache_bytes;

    struct durations compactor_block_ranges; // Ascending, and each divides the next.
    int64_t compaction_interval_ns;
    int64_t cleanup_interval_ns;
    int64_t deletion_delay_ns;
    bool admin_enable_api;

    int64_t query_timeout_ns;
    struct watch_settings watch;

    struct agent_settings agent;
    struct jobs scrape_jobs; // None unless the process runs the agent.
    int64_t shard_count;     // 0 if a cluster's ring shares the targets, or nothing does.
    const char *shard;
    int64_t self_profiling_interval_ns;
    int64_t self_profiling_sample_bytes;
    struct ebpf_settings ebpf;

    struct limits limits;
    const char *runtime_config_files; // With commas between them; may be empty.
    int64_t runtime_config_period_ns;
};

static inline bool config_is_clustered(const struct config *config)
{
    return config->cluster.keeper == KEEPER_ETCD;
}

static inline bool config_has_tenants(const struct config *config)
{
    return config->multitenancy_enabled || *config->tokens_file;
}

enum config_outcome {
    CONFIG_RUN,     // `*out` is ready.
    CONFIG_PRINTED, // The flags asked for text such as -help, which went to standard output.
    CONFIG_FAILED,  // `err` names the flag, or the file, line and key.
};

// `*out` lives in `arena`. Settings that mean nothing here are logged as warnings, once each.
MUST_USE enum config_outcome config_load(int argc, char **argv, const char *version,
                                         struct arena *arena, struct config *out,
                                         struct error *err);
