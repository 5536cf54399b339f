// agent/address.h: the address of a server, as people write it for the agent or the command line.
#pragma once
#include "common/base/arena.h"

struct address {
    const char *url;       // With a scheme, and no slash at its end.
    const char *shown_url; // Without a user and password.
};

// The scheme is http if `text` has none. A refusal names `flag`, and quotes nothing of the text.
// `*out` lives in `arena`.
MUST_USE bool address_parse(const char *text, const char *flag, struct arena *arena,
                            struct address *out, struct error *err);
