// The file is a ring, and a table in memory says where each range went:
//
//     slots[hash(key, range)] --> | newer ranges | next_position > | older ranges |
#include "common/bucket/disk_cache.h"

#include "common/base/files.h"
#include "common/base/lock.h"

// The table has a slot for this many bytes of the ring, within these bounds.
#define BYTES_PER_SLOT (32 * KIB)
#define LEAST_SLOTS ((size_t)1024)
#define MOST_SLOTS ((size_t)1 << 18)

struct slot {
    struct hash128 name; // Of the key and the range.
    uint64_t key_hash;
    uint64_t position;
    uint64_t checksum;
};

struct disk_cache {
    struct bucket bucket;
    struct bucket *behind;
    int file;
    uint64_t capacity;
    size_t slot_count;

    pthread_mutex_t mutex;
    uint64_t next_position;
    int64_t hit_count;
    int64_t miss_count;
    struct slot slots[]; // A range takes the place of whichever had its slot.
};

static struct hash128 name_of(const char *key, struct bucket_range range)
{
    const uint64_t place[] = {range.offset, range.size};
    return hash128(bytes_of(key), hash64((struct bytes){(const uint8_t *)place, sizeof place}, 0));
}

static uint64_t checksum_of(struct bucket_range range)
{
    return hash64((struct bytes){range.into, range.size}, 0);
}

// A range that has been overwritten, even during this read, fails its checksum.
static bool fill(struct disk_cache *cache, const char *key, struct bucket_range range)
{
    struct hash128 name = name_of(key, range);
    pthread_mutex_lock(&cache->mutex);
    struct slot slot = cache->slots[name.low % cache->slot_count];
    pthread_mutex_unlock(&cache->mutex);
    return hash128_equal(slot.name, name) &&
           pread(cache->file, range.into, range.size, (off_t)slot.position) ==
               (ssize_t)range.size &&
           checksum_of(range) == slot.checksum;
}

static uint64_t take_room(struct disk_cache *cache, size_t size)
{
    LOCK_SCOPE(&cache->mutex);
    uint64_t position = size <= cache->capacity - cache->next_position ? cache->next_position : 0;
    cache->next_position = position + size;
    return position;
}

static void keep(struct disk_cache *cache, const char *key, struct bucket_range range)
{
    if (!range.size || range.size > cache->capacity / 4)
        return;
    struct slot slot = {name_of(key, range), hash64(bytes_of(key), 0), take_room(cache, range.size),
                        checksum_of(range)};
    if (pwrite(cache->file, range.into, range.size, (off_t)slot.position) != (ssize_t)range.size) {
        // The disk is full, and the write-ahead log needs it more.
        LOCK_SCOPE(&cache->mutex);
        if (ftruncate(cache->file, 0) == 0)
            cache->next_position = 0;
        return;
    }
    LOCK_SCOPE(&cache->mutex);
    cache->slots[slot.name.low % cache->slot_count] = slot;
}

static bool read_ranges(struct bucket *bucket, const char *key, const struct bucket_range *ranges,
                        size_t count, struct deadline deadline, struct error *err)
{
    struct disk_cache *cache = CONTAINER_OF(bucket, struct disk_cache, bucket);
    CLEANUP(arena_release) struct arena scratch = arena_init(NULL);
    VECTOR(struct bucket_range) misses = {0};
    for (size_t i = 0; i < count; i++) {
        if (!fill(cache, key, ranges[i]) && !VECTOR_PUSH(&scratch, &misses, ranges[i], err))
            return false;
    }
    pthread_mutex_lock(&cache->mutex);
    cache->hit_count += (int64_t)(count - misses.count);
    cache->miss_count += (int64_t)misses.count;
    pthread_mutex_unlock(&cache->mutex);
    // Past bucket_read, which has checked the call and will name the key.
    if ((misses.count || !count) &&
        !cache->behind->ops->read(cache->behind, key, misses.items, misses.count, deadline, err))
        return false;
    for (size_t i = 0; i < misses.count; i++)
        keep(cache, key, misses.items[i]);
    return true;
}

static void forget(struct bucket *bucket, const char *key)
{
    struct disk_cache *cache = CONTAINER_OF(bucket, struct disk_cache, bucket);
    uint64_t key_hash = hash64(bytes_of(key), 0);
    LOCK_SCOPE(&cache->mutex);
    for (size_t i = 0; i < cache->slot_count; i++) {
        if (cache->slots[i].key_hash == key_hash)
            cache->slots[i] = (struct slot){0};
    }
}

static void destroy(struct bucket *bucket)
{
    struct disk_cache *cache = CONTAINER_OF(bucket, struct disk_cache, bucket);
    close(cache->file);
    pthread_mutex_destroy(&cache->mutex);
    free(cache);
}

bool disk_cache_create(struct bucket *behind, const char *directory, uint64_t capacity_bytes,
                       struct bucket **out, struct error *err)
{
    static const struct bucket_ops ops = {
        .read = read_ranges, .forget = forget, .destroy = destroy};
    int file;
    if (!nameless_file_open(directory, &file, err))
        return false;
    size_t slot_count = MIN(MAX(capacity_bytes / BYTES_PER_SLOT, LEAST_SLOTS), MOST_SLOTS);
    struct disk_cache *cache = calloc(1, sizeof *cache + slot_count * sizeof(struct slot));
    if (!cache) {
        close(file);
        return error_set(err, CODE_UNAVAILABLE, "no memory for the disk cache");
    }
    *cache = (struct disk_cache){{&ops},         behind,     file,
                                 capacity_bytes, slot_count, .mutex = PTHREAD_MUTEX_INITIALIZER};
    *out = &cache->bucket;
    return true;
}

void disk_cache_counts(struct bucket *cache, int64_t *hits, int64_t *misses)
{
    struct disk_cache *self = CONTAINER_OF(cache, struct disk_cache, bucket);
    LOCK_SCOPE(&self->mutex);
    *hits = self->hit_count;
    *misses = self->miss_count;
}
