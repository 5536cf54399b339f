// cmd/config/machine.h: how much memory this process may have.
#pragma once
#include "common/base/error.h"

// The least of the machine's memory and the limits of our cgroup and those above it, v2 or v1.
// `root` is where /proc and /sys are found: "" but in tests.
MUST_USE bool machine_memory_bytes(const char *root, int64_t *out, struct error *err);
