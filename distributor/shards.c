#include "distributor/shards.h"

#include "common/base/clock.h"
#include "common/base/lock.h"

#include <math.h>

// Bytes count for less with age, by 1/e in this time. It spans several of a client's intervals.
#define MEMORY_NS (2 * NS_PER_MINUTE)

// A shard is at most this part of an ingester's load, and after a split half of it. With 12, the
// busiest of 50 ingesters had over 1.5 times the mean.
#define SHARDS_PER_INGESTER 36

// Below this rate, keeping a service's symbols in one place matters more than balance.
#define LEAST_BYTES_PER_SECOND (16 * 1024)

// Only busy services need be remembered: in each set, a newcomer takes the quietest one's place.
#define SET_COUNT 2048
#define SET_SIZE 4

struct load {
    double bytes;
    int64_t at_ns;
};

struct service_load {
    uint64_t key;
    struct load load;
    uint32_t shard_count;
};

struct shards {
    pthread_mutex_t mutex;
    struct load total;
    struct service_load sets[SET_COUNT][SET_SIZE];
};

bool shards_create(struct shards **out, struct error *err)
{
    *out = calloc(1, sizeof **out);
    if (!*out)
        return error_set(err, CODE_UNAVAILABLE, "no memory for the services' rates");
    pthread_mutex_init(&(*out)->mutex, NULL);
    return true;
}

void shards_destroy(struct shards *shards)
{
    if (shards)
        pthread_mutex_destroy(&shards->mutex);
    free(shards);
}

static double load_add(struct load *load, size_t size, int64_t now_ns)
{
    double age = (double)MAX(now_ns - load->at_ns, 0) / MEMORY_NS;
    *load = (struct load){load->bytes * exp(-age) + (double)size, MAX(now_ns, load->at_ns)};
    return load->bytes;
}

static struct service_load *find_locked(struct shards *shards, uint64_t key, int64_t now_ns)
{
    struct service_load *set = shards->sets[key % SET_COUNT];
    for (size_t i = 0; i < SET_SIZE; i++) {
        if (set[i].key == key && set[i].shard_count)
            return &set[i];
    }
    struct service_load *quietest = set;
    for (size_t i = 0; i < SET_SIZE; i++) {
        if (load_add(&set[i].load, 0, now_ns) < quietest->load.bytes)
            quietest = &set[i];
    }
    *quietest = (struct service_load){.key = key, .shard_count = 1};
    return quietest;
}

uint32_t shards_count(struct shards *shards, const char *tenant, struct bytes service, size_t size,
                      size_t ingester_count, size_t factor, int64_t steady_ns)
{
    uint64_t key = hash64(service, hash64(bytes_of(tenant), 0));
    LOCK_SCOPE(&shards->mutex);
    struct service_load *own = find_locked(shards, key, steady_ns);
    double total = load_add(&shards->total, size, steady_ns);
    double shard_bytes =
        fmax(total * (double)factor / (double)(ingester_count * SHARDS_PER_INGESTER),
             (double)LEAST_BYTES_PER_SECOND * MEMORY_NS / NS_PER_SECOND);
    double wanted = load_add(&own->load, size, steady_ns) / shard_bytes;
    while (own->shard_count < LANE_COUNT && wanted > own->shard_count)
        own->shard_count *= 2;
    // Well below where it would split again, so that a steady service stays put.
    while (own->shard_count > 1 && 4 * wanted < own->shard_count)
        own->shard_count /= 2;
    return own->shard_count;
}
