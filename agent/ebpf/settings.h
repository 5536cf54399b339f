// agent/ebpf/settings.h: what the eBPF collector watches. A text that is not set is empty.
#pragma once
#include "common/base/macros.h"

struct ebpf_settings {
    bool enabled;
    bool off_cpu;
    int64_t sample_rate;
    int64_t interval_ns;
    const char *pids; // With commas between them.
    const char *cgroup;
    const char *node_name;
    const char *host_root;
};
