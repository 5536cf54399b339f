// agent/settings.h: where collected profiles go. A text that is not set is empty.
#pragma once
#include "common/base/macros.h"

struct agent_settings {
    const char *server_address; // If empty, they go to this process's own store or cluster.
    const char *tenant;
    const char *token;
    const char *token_file;
    const char *ca_file;
    int64_t buffer_bytes;
};
