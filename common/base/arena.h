// common/base/arena.h: memory that dies together, charged to a budget.
// One thread at a time may use an arena. An arena may be moved by assignment while nothing points
// at it. Allocations are aligned for any type but SIMD vectors, and are never NULL on success, even
// when empty. They fail as budget_take does. Under AddressSanitizer the gaps are poisoned.
#pragma once
#include "common/base/budget.h"
#include "common/base/bytes.h"
#include "common/base/error.h"

struct arena {
    struct budget *budget;
    size_t size; // Bytes held, all charged to `budget`.
    // While above 0, arena_resize leaves the old memory in place, for readers that still look at
    // it.
    unsigned pin_count;
    struct arena_chunk *chunks;
    struct arena_cleanup *cleanups;
    uint8_t *next;
    size_t room;
    size_t last_chunk_size;
};

static inline struct arena arena_init(struct budget *budget)
{
    return (struct arena){.budget = budget};
}

// Runs the deferred calls, newest first, and frees everything. The arena can be used again.
void arena_release(struct arena *arena);

// ARENA_ARRAY leaves the elements uninitialised; the other two zero them.
#define ARENA_ARRAY(arena, type, count, err) ((type *)arena_alloc(arena, count, sizeof(type), err))
#define ARENA_ZEROED(arena, type, count, err)                                                      \
    ((type *)arena_alloc_zeroed(arena, count, sizeof(type), err))
#define ARENA_NEW(arena, type, err) ARENA_ZEROED(arena, type, 1, err)

MUST_USE void *arena_alloc(struct arena *arena, size_t count, size_t size, struct error *err);
MUST_USE void *arena_alloc_zeroed(struct arena *arena, size_t count, size_t size,
                                  struct error *err);

// Grows an allocation of exactly `old_size` bytes (NULL if 0) and returns its new place. A large
// one gives its old memory back. After a failure the old one stands.
MUST_USE void *arena_resize(struct arena *arena, void *old, size_t old_size, size_t new_size,
                            struct error *err);

// Gives back an allocation of exactly `size` bytes early, if it is large enough to be worth it.
void arena_discard(struct arena *arena, void *pointer, size_t size);

// Has arena_release call `cleanup(subject)`. If this fails, it makes that call at once.
MUST_USE bool arena_defer(struct arena *arena, void (*cleanup)(void *), void *subject,
                          struct error *err);

// Makes an arena on the same budget that is released with `parent`, for another thread to use.
MUST_USE struct arena *arena_child(struct arena *parent, struct error *err);

// Charges what the arena holds, and will hold, to `budget` instead, even past its limit.
void arena_rebudget(struct arena *arena, struct budget *budget);

// Copies `value`, and puts a NUL after the copy.
MUST_USE bool arena_copy(struct arena *arena, struct bytes value, struct bytes *out,
                         struct error *err);

// These return a C string, or NULL.
MUST_USE char *arena_string(struct arena *arena, struct bytes value, struct error *err);
MUST_USE PRINTF(3, 4) char *arena_printf(struct arena *arena, struct error *err, const char *format,
                                         ...);

// Only tests define this. If it returns true, the allocation that is about to be made fails.
__attribute__((weak)) bool arena_should_fail(const struct arena *arena);

// Is told, on the allocating thread, of the memory that all arenas take from the system.
struct arena_observer {
    uint16_t (*on_take)(size_t size); // Returns a tag, or 0 to hear no more of this memory.
    void (*on_return)(uint16_t tag, size_t size);
};

// Call it at most once, before any other thread starts.
void arena_observe(const struct arena_observer *observer);
