// Small allocations are cut from shared chunks that double in size. A large allocation has a chunk
// to itself, so that it can be resized or freed alone; its size tells which kind it is.
#include "common/base/arena.h"

#include <malloc.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#define GAP_BYTES 16
#else
#define ASAN_POISON_MEMORY_REGION(address, size) ((void)0)
#define ASAN_UNPOISON_MEMORY_REGION(address, size) ((void)0)
#define GAP_BYTES 0
#endif

#define ALIGNMENT ((size_t)8)
#define FIRST_CHUNK_BYTES (4 * KIB)
#define LARGEST_CHUNK_BYTES (256 * KIB)
#define LARGE_BYTES (32 * KIB)
#define HUGE_BYTES (4 * MIB) // Holds a whole huge page wherever it starts.

struct arena_chunk {
    struct arena_chunk *newer;
    struct arena_chunk *older;
    size_t size;  // With this header.
    uint16_t tag; // The observer's.
    _Alignas(ALIGNMENT) uint8_t data[];
};

struct arena_cleanup {
    struct arena_cleanup *older;
    void (*run)(void *);
    void *subject;
};

static const struct arena_observer *current_observer;

void arena_observe(const struct arena_observer *observer)
{
    current_observer = observer;
}

static void report_return(const struct arena_chunk *chunk)
{
    if (UNLIKELY(chunk->tag))
        current_observer->on_return(chunk->tag, chunk->size);
}

static void relink(struct arena *arena, struct arena_chunk *chunk)
{
    if (chunk->older)
        chunk->older->newer = chunk;
    if (chunk->newer)
        chunk->newer->older = chunk;
    else
        arena->chunks = chunk;
}

// Faulting in a large table page by page costs about as much as a query's work on it. This is only
// advice, so its failure does not matter. It covers every page that the chunk touches: on a part of
// a mapping it would split that, and realloc would then have to copy.
static void ask_for_huge_pages(struct arena_chunk *chunk)
{
    size_t before = (uintptr_t)chunk % (size_t)getpagesize();
    madvise((char *)chunk - before, before + malloc_usable_size(chunk), MADV_HUGEPAGE);
}

static void *refuse(size_t size, struct error *err)
{
    error_format(err, size <= PTRDIFF_MAX ? CODE_UNAVAILABLE : CODE_RESOURCE_EXHAUSTED,
                 "the system refused %zu bytes of memory", size);
    return NULL;
}

static bool is_made_to_fail(const struct arena *arena)
{
    return UNLIKELY(arena_should_fail) && arena_should_fail(arena);
}

// Grows `old`, or makes a new chunk if it is NULL.
static uint8_t *chunk_allocate(struct arena *arena, struct arena_chunk *old, size_t data_size,
                               struct error *err)
{
    size_t size;
    if (!size_add(data_size, sizeof *old, &size))
        size = SIZE_MAX;
    size_t added = size - (old ? old->size : 0);
    if (!budget_take(arena->budget, added, arena->size, err))
        return NULL;
    struct arena_chunk *chunk = size <= PTRDIFF_MAX ? realloc(old, size) : NULL;
    if (!chunk) {
        budget_return(arena->budget, added);
        return refuse(size, err);
    }
    if (size >= HUGE_BYTES)
        ask_for_huge_pages(chunk);
    if (!old)
        *chunk = (struct arena_chunk){.older = arena->chunks};
    report_return(chunk);
    chunk->size = size;
    chunk->tag = current_observer ? current_observer->on_take(size) : 0;
    relink(arena, chunk);
    arena->size += added;
    return chunk->data;
}

void arena_release(struct arena *arena)
{
    for (struct arena_cleanup *cleanup = arena->cleanups; cleanup; cleanup = cleanup->older)
        cleanup->run(cleanup->subject);
    // The arena may itself live in one of its chunks.
    struct arena dying = *arena;
    *arena = arena_init(dying.budget);
    while (dying.chunks) {
        struct arena_chunk *chunk = dying.chunks;
        dying.chunks = chunk->older;
        report_return(chunk);
        free(chunk);
    }
    budget_return(dying.budget, dying.size);
}

void *arena_alloc(struct arena *arena, size_t count, size_t size, struct error *err)
{
    if (!size_mul(count, size, &size))
        size = SIZE_MAX;
    if (is_made_to_fail(arena))
        return refuse(size, err);
    if (size >= LARGE_BYTES)
        return chunk_allocate(arena, NULL, size, err);

    size_t padded = (size + GAP_BYTES + ALIGNMENT - 1) & ~(ALIGNMENT - 1);
    if (UNLIKELY(padded >= arena->room)) {
        size_t room = MIN(MAX(2 * arena->last_chunk_size, FIRST_CHUNK_BYTES), LARGEST_CHUNK_BYTES);
        room = MAX(room, 2 * padded);
        uint8_t *data = chunk_allocate(arena, NULL, room, err);
        if (!data)
            return NULL;
        ASAN_POISON_MEMORY_REGION(data, room);
        arena->next = data;
        arena->room = room;
        arena->last_chunk_size = room;
    }
    uint8_t *result = arena->next;
    arena->next += padded;
    arena->room -= padded;
    ASAN_UNPOISON_MEMORY_REGION(result, size);
    return result;
}

void *arena_alloc_zeroed(struct arena *arena, size_t count, size_t size, struct error *err)
{
    void *result = arena_alloc(arena, count, size, err);
    return result ? memset(result, 0, count * size) : NULL;
}

void *arena_resize(struct arena *arena, void *old, size_t old_size, size_t new_size,
                   struct error *err)
{
    ASSERT(new_size >= old_size);
    if (old_size >= LARGE_BYTES && !arena->pin_count)
        return is_made_to_fail(arena)
                   ? refuse(new_size, err)
                   : chunk_allocate(arena, CONTAINER_OF(old, struct arena_chunk, data), new_size,
                                    err);
    void *result = arena_alloc(arena, 1, new_size, err);
    if (result && old_size)
        memcpy(result, old, old_size);
    return result;
}

void arena_discard(struct arena *arena, void *pointer, size_t size)
{
    if (size < LARGE_BYTES)
        return;
    struct arena_chunk *chunk = CONTAINER_OF(pointer, struct arena_chunk, data);
    if (chunk->older)
        chunk->older->newer = chunk->newer;
    if (chunk->newer)
        chunk->newer->older = chunk->older;
    else
        arena->chunks = chunk->older;
    arena->size -= chunk->size;
    budget_return(arena->budget, chunk->size);
    report_return(chunk);
    free(chunk);
}

bool arena_defer(struct arena *arena, void (*cleanup)(void *), void *subject, struct error *err)
{
    struct arena_cleanup *entry = ARENA_ARRAY(arena, struct arena_cleanup, 1, err);
    if (!entry) {
        cleanup(subject);
        return false;
    }
    *entry = (struct arena_cleanup){.older = arena->cleanups, .run = cleanup, .subject = subject};
    arena->cleanups = entry;
    return true;
}

static void release_child(void *child)
{
    arena_release(child);
}

struct arena *arena_child(struct arena *parent, struct error *err)
{
    struct arena *child = ARENA_ARRAY(parent, struct arena, 1, err);
    if (!child)
        return NULL;
    *child = arena_init(parent->budget);
    return arena_defer(parent, release_child, child, err) ? child : NULL;
}

void arena_rebudget(struct arena *arena, struct budget *budget)
{
    budget_overdraw(budget, arena->size);
    budget_return(arena->budget, arena->size);
    arena->budget = budget;
}

char *arena_string(struct arena *arena, struct bytes value, struct error *err)
{
    char *copy = ARENA_ARRAY(arena, char, value.size + 1, err);
    if (!copy)
        return NULL;
    if (value.size)
        memcpy(copy, value.data, value.size);
    copy[value.size] = '\0';
    return copy;
}

bool arena_copy(struct arena *arena, struct bytes value, struct bytes *out, struct error *err)
{
    const char *copy = arena_string(arena, value, err);
    if (!copy)
        return false;
    *out = (struct bytes){(const uint8_t *)copy, value.size};
    return true;
}

char *arena_printf(struct arena *arena, struct error *err, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    size_t size = (size_t)vsnprintf(NULL, 0, format, arguments) + 1;
    va_end(arguments);
    ASSERT(size > 0);
    char *text = ARENA_ARRAY(arena, char, size, err);
    if (!text)
        return NULL;
    va_start(arguments, format);
    vsnprintf(text, size, format, arguments);
    va_end(arguments);
    return text;
}
