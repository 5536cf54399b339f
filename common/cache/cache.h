// common/cache/cache.h: decoded, immutable values, kept within a budget; the least recently used go
// first. A value that was found or added stays valid until the user's arena is released.
// Any thread may call.
#pragma once
#include "common/base/arena.h"
#include "common/base/hash.h"

struct cache;

MUST_USE bool cache_create(struct budget *budget, struct cache **out, struct error *err);

// No value may be in use. Accepts NULL.
void cache_destroy(struct cache *cache);

struct cache_counts {
    int64_t hits;
    int64_t misses;
    int64_t evictions;
};

struct cache_counts cache_counts(struct cache *cache);

// Sets `*out` to the value, or to NULL if there is none.
MUST_USE bool cache_find(struct cache *cache, struct hash128 key, struct arena *user,
                         const void **out, struct error *err);

// Takes `value` along with everything in `memory`, which is left empty. If the cache has no room,
// the value stays on the budget of `memory` and is freed with `user`.
MUST_USE bool cache_add(struct cache *cache, struct hash128 key, const void *value,
                        struct arena *memory, struct arena *user, struct error *err);
