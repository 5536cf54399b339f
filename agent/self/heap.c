#include "agent/self/heap.h"

#include "common/base/arena.h"
#include "common/base/hash.h"
#include "common/base/lock.h"

#define PLACE_COUNT (2 * (size_t)HEAP_MAX_SITES)

// An arena has no context to give its observer. A tag is a site's index plus 1.
static size_t period;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct heap_site sites[HEAP_MAX_SITES];
static size_t site_count = 1;
static uint16_t places[PLACE_COUNT]; // A hash table of indexes, where 0 is none.

static _Thread_local struct {
    uint64_t draw_count;
    uintptr_t stack_end; // 0 until it is needed.
} own;

static uintptr_t stack_end(void)
{
    pthread_attr_t attributes;
    if (!own.stack_end && pthread_getattr_np(pthread_self(), &attributes) == 0) {
        void *start;
        size_t size;
        pthread_attr_getstack(&attributes, &start, &size);
        pthread_attr_destroy(&attributes);
        own.stack_end = (uintptr_t)start + size;
    }
    return own.stack_end;
}

struct frame {
    const struct frame *caller;
    uint64_t return_address;
};

// By frame pointers, which cost a hundredth of unwinding. A library that has none leaves noise in
// their place, so each must lead further up this thread's stack.
__attribute__((no_sanitize("address", "thread"))) static void walk(const struct frame *frame,
                                                                   struct heap_site *site)
{
    uintptr_t last = stack_end() - sizeof *frame;
    while (own.stack_end && site->depth < HEAP_MAX_DEPTH && frame->return_address) {
        site->addresses[site->depth++] = frame->return_address - 1;
        uintptr_t next = (uintptr_t)frame->caller;
        if (next <= (uintptr_t)frame || next > last || next % sizeof(void *))
            break;
        frame = frame->caller;
    }
}

static struct bytes stack_of(const struct heap_site *site)
{
    return (struct bytes){(const uint8_t *)site->addresses, site->depth * sizeof(uint64_t)};
}

static size_t find_locked(const struct heap_site *site)
{
    size_t place = hash64(stack_of(site), 0) % PLACE_COUNT;
    while (places[place] && !bytes_equal(stack_of(&sites[places[place]]), stack_of(site)))
        place = (place + 1) % PLACE_COUNT;
    if (!places[place] && site_count < HEAP_MAX_SITES) {
        sites[site_count] = *site;
        places[place] = (uint16_t)site_count++;
    }
    return places[place];
}

// `values` is a count, and then bytes.
static void add(int64_t *values, size_t size, int sign)
{
    size_t weight = MAX(size, period);
    values[0] += sign * (int64_t)((weight + size / 2) / size);
    values[1] += sign * (int64_t)weight;
}

static uint16_t on_take(size_t size)
{
    uint64_t draw = hash_mix(hash_mix(hash_table_seed, (uintptr_t)&own), own.draw_count++);
    if ((size_t)((__uint128_t)hash_mix(draw, 0) * period >> 64) >= size)
        return 0;
    struct heap_site site = {0};
    walk(__builtin_frame_address(0), &site);
    LOCK_SCOPE(&mutex);
    size_t index = find_locked(&site);
    add(&sites[index].values[HEAP_ALLOC_OBJECTS], size, 1);
    add(&sites[index].values[HEAP_INUSE_OBJECTS], size, 1);
    return (uint16_t)(index + 1);
}

static void on_return(uint16_t tag, size_t size)
{
    LOCK_SCOPE(&mutex);
    add(&sites[tag - 1].values[HEAP_INUSE_OBJECTS], size, -1);
}

void heap_sampler_start(size_t period_bytes)
{
    static const struct arena_observer observer = {on_take, on_return};
    period = period_bytes;
    arena_observe(&observer);
}

bool heap_sampler_site(size_t index, struct heap_site *out)
{
    LOCK_SCOPE(&mutex);
    if (index < site_count)
        *out = sites[index];
    return index < site_count;
}
