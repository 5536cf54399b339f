// agent/scrape/job.h: what `scrape_configs` says. A text that is not set is NULL.
#pragma once
#include "agent/scrape/kind.h"
#include "common/relabel/relabel.h"

// How to reach a server. Files are read again for each request or connection.
struct access {
    const char *ca_file;
    const char *cert_file;
    const char *key_file;
    const char *server_name;
    bool skips_verification;
    const char *username;    // With it, the secret is a password.
    const char *secret_type; // Without it, the word before the secret in the header.
    const char *secret;
    const char *secret_file;
    const char *proxy_url;
};

typedef VECTOR(const char *) text_list;

// A target as discovery gives it, before relabelling, is a set of labels.
typedef VECTOR(struct labels) candidate_list;

struct kubernetes_config {
    const char *api_server; // NULL for that of the pod that we run in.
    struct access access;
    text_list namespaces; // None for all.
    bool has_own_namespace;
    const char *label_selector;
    const char *field_selector;
    bool ignores_annotations;
};

enum kind_choice {
    KIND_AS_USUAL,
    KIND_ENABLED,
    KIND_DISABLED,
};

struct kind_config {
    enum kind_choice choice;
    const char *path;
};

struct job {
    const char *name;
    int64_t interval_ns;
    int64_t timeout_ns;
    int64_t body_limit_bytes;
    const char *scheme;
    const char *path_prefix;
    VECTOR(struct label) parameters; // Named `__param_…`.
    struct access access;
    struct kind_config kinds[KIND_COUNT];
    struct relabel_rules rules;

    candidate_list fixed;
    text_list file_patterns;
    VECTOR(struct kubernetes_config) kubernetes;
};

struct jobs {
    const struct job *items;
    size_t count;
};
