#include "common/cache/cache.h"

#include "common/base/lock.h"

#include <stdlib.h>
#include <sys/queue.h>

// An entry holds an arena, and no arena is smaller than this.
#define LEAST_ENTRY_BYTES (4 * KIB)

struct entry {
    struct cache *cache; // NULL if it was not admitted.
    struct hash128 key;
    const void *value;
    struct arena memory; // Holds the entry itself too.
    size_t user_count;
    LIST_ENTRY(entry) in_chain;
    TAILQ_ENTRY(entry) in_idle;
};

LIST_HEAD(chain, entry);

struct cache {
    struct budget *budget;
    size_t chain_count;

    pthread_mutex_t mutex;
    TAILQ_HEAD(, entry) idle; // Entries with no user, the longest unused first.
    size_t idle_bytes;
    struct cache_counts counts;
    struct chain chains[];
};

static void leave_idle_locked(struct cache *cache, struct entry *entry)
{
    TAILQ_REMOVE(&cache->idle, entry, in_idle);
    cache->idle_bytes -= entry->memory.size;
}

static void evict_locked(struct cache *cache)
{
    struct entry *entry = TAILQ_FIRST(&cache->idle);
    leave_idle_locked(cache, entry);
    LIST_REMOVE(entry, in_chain);
    cache->counts.evictions++;
    arena_release(&entry->memory);
}

static struct entry *find_locked(struct cache *cache, struct hash128 key)
{
    struct entry *entry = LIST_FIRST(&cache->chains[key.low % cache->chain_count]);
    while (entry && !hash128_equal(entry->key, key))
        entry = LIST_NEXT(entry, in_chain);
    return entry;
}

static void stop_using(void *subject)
{
    struct entry *entry = subject;
    struct cache *cache = entry->cache;
    if (!cache) {
        arena_release(&entry->memory);
        return;
    }
    LOCK_SCOPE(&cache->mutex);
    if (--entry->user_count == 0) {
        TAILQ_INSERT_TAIL(&cache->idle, entry, in_idle);
        cache->idle_bytes += entry->memory.size;
    }
}

bool cache_create(struct budget *budget, struct cache **out, struct error *err)
{
    size_t chain_count = budget->limit_bytes / LEAST_ENTRY_BYTES / 4 + 1;
    struct cache *cache = calloc(1, sizeof *cache + chain_count * sizeof(struct chain));
    if (!cache)
        return error_set(err, CODE_UNAVAILABLE, "no memory for the cache");
    cache->budget = budget;
    cache->chain_count = chain_count;
    pthread_mutex_init(&cache->mutex, NULL);
    TAILQ_INIT(&cache->idle);
    *out = cache;
    return true;
}

void cache_destroy(struct cache *cache)
{
    if (!cache)
        return;
    while (!TAILQ_EMPTY(&cache->idle))
        evict_locked(cache);
    pthread_mutex_destroy(&cache->mutex);
    free(cache);
}

struct cache_counts cache_counts(struct cache *cache)
{
    LOCK_SCOPE(&cache->mutex);
    return cache->counts;
}

bool cache_find(struct cache *cache, struct hash128 key, struct arena *user, const void **out,
                struct error *err)
{
    pthread_mutex_lock(&cache->mutex);
    struct entry *entry = find_locked(cache, key);
    ++*(entry ? &cache->counts.hits : &cache->counts.misses);
    if (entry && entry->user_count++ == 0)
        leave_idle_locked(cache, entry);
    pthread_mutex_unlock(&cache->mutex);
    *out = entry ? entry->value : NULL;
    return !entry || arena_defer(user, stop_using, entry, err);
}

static void admit(struct cache *cache, struct entry *entry)
{
    LOCK_SCOPE(&cache->mutex);
    struct budget *budget = cache->budget;
    size_t size = entry->memory.size;
    if (find_locked(cache, entry->key) ||
        budget->used_bytes - cache->idle_bytes + size > budget->limit_bytes)
        return;
    while (budget->used_bytes + size > budget->limit_bytes)
        evict_locked(cache);
    arena_rebudget(&entry->memory, budget);
    entry->cache = cache;
    LIST_INSERT_HEAD(&cache->chains[entry->key.low % cache->chain_count], entry, in_chain);
}

bool cache_add(struct cache *cache, struct hash128 key, const void *value, struct arena *memory,
               struct arena *user, struct error *err)
{
    struct entry *entry = ARENA_ARRAY(memory, struct entry, 1, err);
    if (!entry)
        return false;
    *entry = (struct entry){.key = key, .value = value, .memory = *memory, .user_count = 1};
    *memory = arena_init(memory->budget);
    admit(cache, entry);
    return arena_defer(user, stop_using, entry, err);
}
