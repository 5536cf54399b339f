// cmd/config/scrape_access.h: Prometheus's keys for TLS and authentication.
#pragma once
#include "agent/scrape/job.h"
#include "cmd/config/record.h"

// Each reads into a struct access.
field_reader read_tls_config;
field_reader read_basic_auth;
field_reader read_authorization;
field_reader read_bearer_token;
field_reader read_bearer_token_file;

// The rows of a record_key table for a struct that has an `access`.
// clang-format off
#define ACCESS_KEYS(type)                                                   \
    {"tls_config", read_tls_config, offsetof(type, access)},                \
    {"basic_auth", read_basic_auth, offsetof(type, access)},                \
    {"authorization", read_authorization, offsetof(type, access)},          \
    {"bearer_token", read_bearer_token, offsetof(type, access)},            \
    {"bearer_token_file", read_bearer_token_file, offsetof(type, access)},  \
    {"proxy_url", read_text, offsetof(type, access.proxy_url)}
// clang-format on
