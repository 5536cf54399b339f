// tests/unit/simulation/clients.h: writes and queries, and the model that every answer must equal:
// all that was acknowledged before the query began, once; all else that was sent, at most once.
#pragma once
#include "tests/unit/simulation/machine.h"

#define PROFILE_COUNT 200

struct model {
    uint32_t sent_count; // Profiles are sent in the order of their numbers.
    bool is_acknowledged[PROFILE_COUNT];
    size_t open_count; // Requests under way.
    size_t answer_count;
    size_t refusal_count;
    bool has_shared_uploads; // An ingester has left a record to another's block.
    uint64_t history;        // A digest of every outcome and its time.
    struct error violation;  // The first.
    struct error refusal;    // The last.
};

// These start a request at a front that is up. A profile is new, or one that was sent before.
void client_write(struct model *model, struct machine *front, uint32_t profile);
void client_query(struct model *model, struct machine *front);
