// agent/ebpf/privileges.h: says what to grant, where the kernel would only say "not permitted".
#pragma once
#include "common/base/error.h"

// Fails if the collector cannot run, and logs a warning for each thing that it will not see.
MUST_USE bool privileges_check(struct error *err);
