// agent/uplink.h: the write API of a kiln or a Pyroscope, as the sender's destination.
#pragma once
#include "agent/sender.h"
#include "agent/settings.h"

// `*out` lives in `arena`, and borrows `settings`. A malformed address, or a file that cannot be
// read, fails here. The token's file is read again for each request, so it can be rotated.
MUST_USE bool uplink_create(const struct agent_settings *settings, struct arena *arena,
                            struct destination **out, struct error *err);
