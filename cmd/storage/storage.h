// cmd/storage/storage.h: the bucket that the configuration names.
#pragma once
#include "cmd/config/config.h"
#include "common/metrics/metrics.h"

struct storage {
    struct bucket *bucket;
    struct bucket *cached; // For reading blocks: the same, or for a remote one its disk cache.
};

// `config` must outlive it. It lives in `arena`.
MUST_USE bool storage_open(const struct config *config, struct clock *clock,
                           struct metrics *metrics, struct arena *arena, struct storage *out,
                           struct error *err);
