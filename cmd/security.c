#include "cmd/security.h"

#include "common/document/text.h"

#define RELOAD_PERIOD_NS NS_PER_SECOND

static const struct metric_family expiry = {"kiln_tls_certificate_expiry_timestamp_seconds",
                                            METRIC_GAUGE,
                                            "When the certificate in use expires.",
                                            {"files"}};

const struct metric_family reload_successful = {"kiln_reload_successful",
                                                METRIC_GAUGE,
                                                "Whether what the files now say is in force.",
                                                {"files"}};

static bool put_in_force(struct security *security, const struct watched *watched,
                         const struct bytes *texts, struct error *err)
{
    if (!watched->certificates)
        return guard_load(&security->guard, watched->paths[0], texts[0], err);
    const struct tls_pem pem = {(const char *)texts[0].data, (const char *)texts[1].data,
                                (const char *)texts[2].data};
    if (!certificates_replace(watched->certificates, pem, err))
        return error_wrap(err, "TLS with %s", watched->paths[0]);
    metric_set(metrics_get(security->metrics, &expiry, &watched->name),
               certificates_expiry_s(watched->certificates));
    return true;
}

static bool load(struct security *security, struct watched *watched, struct error *err)
{
    CLEANUP(arena_release) struct arena scratch = arena_init(NULL);
    struct bytes texts[SECURITY_MAX_FILES] = {0};
    struct hash128 hash = {0};
    for (size_t i = 0; i < SECURITY_MAX_FILES && watched->paths[i] && *watched->paths[i]; i++) {
        if (!text_read(watched->paths[i], &scratch, &texts[i], err))
            return false;
        hash = hash128(texts[i], hash.low);
    }
    if (!hash128_equal(hash, watched->loaded)) {
        if (!put_in_force(security, watched, texts, err))
            return false;
        watched->loaded = hash;
        log_write(LOG_INFO, "loaded %s", watched->paths[0]);
    }
    metric_set(metrics_get(security->metrics, &reload_successful, &watched->name), 1);
    return true;
}

static bool open_tls(struct security *security, const char *name, const struct tls_files *files,
                     struct tls_policy policy, struct watched *out, struct error *err)
{
    if (!*files->cert_path)
        return true;
    *out = (struct watched){.name = name,
                            .paths = {files->cert_path, files->key_path, files->ca_path}};
    return certificates_create(policy, &out->certificates, err) && load(security, out, err);
}

bool security_open(struct security *security, const struct config *config, struct clock *clock,
                   struct metrics *metrics, struct error *err)
{
    *security = (struct security){.metrics = metrics, .clock = clock};
    if (*config->tokens_file) {
        security->tokens = (struct watched){.name = "tokens", .paths = {config->tokens_file}};
        guard_init(&security->guard, config->multitenancy_enabled, metrics);
        if (!load(security, &security->tokens, err))
            return error_wrap(err, "-auth.tokens-file");
    }
    const struct tls_policy public = {config->http_tls_clients,
                                      config->tls_min_version == TLS_VERSION_13};
    return open_tls(security, "public_tls", &config->http_tls, public, &security->public_tls,
                    err) &&
           open_tls(security, "internal_tls", &config->cluster.tls,
                    (struct tls_policy){.clients = TLS_CLIENTS_VERIFIED}, &security->internal_tls,
                    err);
}

void security_close(struct security *security)
{
    if (security->tokens.name)
        guard_release(&security->guard);
    certificates_destroy(security->public_tls.certificates);
    certificates_destroy(security->internal_tls.certificates);
}

struct http_guard *security_guard(struct security *security)
{
    return security->tokens.name ? &security->guard.http : NULL;
}

static void reload(struct security *security, struct watched *watched)
{
    struct error err;
    if (!watched->name || load(security, watched, &err)) {
        watched->fault = (struct error){0};
        return;
    }
    metric_set(metrics_get(security->metrics, &reload_successful, &watched->name), 0);
    if (strcmp(err.message, watched->fault.message) != 0)
        log_write(LOG_ERROR, "the last good %s stay in force: %s",
                  watched->certificates ? "certificates" : "tokens", err.message);
    watched->fault = err;
}

void security_poll(struct security *security)
{
    int64_t now_ns = clock_steady_ns(security->clock);
    if (now_ns - security->read_at_ns < RELOAD_PERIOD_NS)
        return;
    security->read_at_ns = now_ns;
    reload(security, &security->tokens);
    reload(security, &security->public_tls);
    reload(security, &security->internal_tls);
}
