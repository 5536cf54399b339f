// cmd/config/conflicts.h: settings that are each valid, but do not go together.
#pragma once
#include "cmd/config/config.h"

// Refuses what would lose profiles, leave them out of answers, or leave a port unguarded.
MUST_USE bool conflicts_check(const struct config *config, struct error *err);
