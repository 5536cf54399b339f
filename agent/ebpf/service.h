// agent/ebpf/service.h: which service a process belongs to, from its cgroup and the node's files.
#pragma once
#include "common/model/labels.h"

struct process_origin {
    struct bytes cgroups; // The text of /proc/PID/cgroup; may be empty.
    struct bytes executable;
};

// Gives `service_name`, `executable`, and those of `namespace`, `pod`, `container` and
// `systemd_unit` that apply, in any order and in `arena`. The names of pods and containers are read
// under `host_root`. `*is_final` is false if a pod's were not there, as when it has just started.
MUST_USE bool service_labels(struct process_origin origin, const char *host_root,
                             struct arena *arena, struct labels *out, bool *is_final,
                             struct error *err);
