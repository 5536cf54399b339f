// cmd/config/show.h: settings as text that can be read back, but for secrets, which are masked.
#pragma once
#include "cmd/config/config.h"
#include "common/base/writer.h"

// Writes YAML of all settings, or with a `base`, of those that differ from it.
void show_config(const struct config *config, const struct config *base, struct writer *page);

// Writes the keys below `limits`, as a JSON object.
void show_limits(const struct limits *limits, struct writer *page);

// The file of -runtime-config.file that would give these tenants their limits.
void show_overrides(const struct tenant_limits *tenants, size_t count, const struct limits *base,
                    struct writer *page);
