#include "distributor/abridge.h"

#include "common/symbols/interner.h"

// Audiences that share an era are forgotten together.
#define ERA_COUNT 4096

// How many stacks ahead their slots are fetched.
#define PREFETCH_DISTANCE 48

// A mark is a hash of a stack or location, its audience, and that audience's era. Its high half
// picks a slot, and its low half takes the place of whatever was there.
struct sent {
    struct arena arena; // It asks for huge pages, and every look is at another place.
    atomic_uint eras[ERA_COUNT];
    size_t slot_count;
    atomic_uint slots[];
};

struct abridging {
    const struct upload *upload;
    const struct sent *sent;
    uint64_t salt;
    struct arena *arena;
    novelties *brought;

    struct interner interner;
    struct importer importer;
    VECTOR(struct hash128) described; // By location of the interner.
    VECTOR(struct hash128) familiar;
    uint32_t *places; // By location of the upload: 0, or one more than its place in either list.
};

// Set in a place that is among the familiar.
#define IS_FAMILIAR (UINT32_C(1) << 31)

bool sent_create(size_t size, struct sent **out, struct error *err)
{
    size_t slot_count = size / sizeof(atomic_uint) + 1;
    struct arena arena = arena_init(NULL);
    *out = arena_alloc_zeroed(&arena, 1, sizeof **out + slot_count * sizeof(atomic_uint), err);
    if (!*out)
        return false;
    (*out)->arena = arena;
    (*out)->slot_count = slot_count;
    return true;
}

void sent_destroy(struct sent *sent)
{
    if (sent)
        arena_release(&sent->arena);
}

static size_t slot_of(const struct sent *sent, uint64_t mark)
{
    return (mark >> 32) * sent->slot_count >> 32;
}

void sent_add(struct sent *sent, const novelties *brought)
{
    for (size_t i = 0; i < brought->count; i++)
        atomic_store_explicit(&sent->slots[slot_of(sent, brought->items[i])],
                              (uint32_t)brought->items[i], memory_order_relaxed);
}

void sent_forget(struct sent *sent, uint64_t audience)
{
    sent->eras[audience % ERA_COUNT]++;
}

// No mark equals an empty slot.
static uint64_t mark_of(const struct abridging *abridging, struct hash128 hash)
{
    return hash_mix(abridging->salt, hash.high) | 1;
}

static bool is_familiar(const struct abridging *abridging, struct hash128 hash)
{
    const struct sent *sent = abridging->sent;
    uint64_t mark = mark_of(abridging, hash);
    return sent && atomic_load_explicit(&sent->slots[slot_of(sent, mark)], memory_order_relaxed) ==
                       (uint32_t)mark;
}

static void prefetch_mark(const struct abridging *abridging, struct hash128 hash)
{
    const struct sent *sent = abridging->sent;
    if (sent)
        prefetch(&sent->slots[slot_of(sent, mark_of(abridging, hash))]);
}

static bool bring(struct abridging *abridging, struct hash128 hash, struct error *err)
{
    return !abridging->sent ||
           VECTOR_PUSH(abridging->arena, abridging->brought, mark_of(abridging, hash), err);
}

static bool place_location(struct abridging *abridging, uint32_t location, struct error *err)
{
    struct arena *scratch = abridging->interner.arena;
    struct hash128 hash = abridging->upload->location_hashes[location];
    uint32_t *place = &abridging->places[location];
    if (is_familiar(abridging, hash)) {
        *place = IS_FAMILIAR | ((uint32_t)abridging->familiar.count + 1);
        return VECTOR_PUSH(scratch, &abridging->familiar, hash, err);
    }
    uint32_t id;
    if (!importer_location(&abridging->importer, location, &id, err))
        return false;
    *place = id + 1;
    return id < abridging->described.count ||
           (VECTOR_PUSH(scratch, &abridging->described, hash, err) && bring(abridging, hash, err));
}

static bool place_locations(struct abridging *abridging, const struct stack *stack,
                            struct error *err)
{
    for (uint32_t i = 0; i < stack->depth; i++) {
        if (!abridging->places[stack->locations[i]] &&
            !place_location(abridging, stack->locations[i], err))
            return false;
    }
    return bring(abridging, stack->hash, err);
}

// The familiar locations come after the described, so their numbers are known only now.
static bool renumber(const struct abridging *abridging, struct stack *stack, struct error *err)
{
    uint32_t *locations = ARENA_ARRAY(abridging->interner.arena, uint32_t, stack->depth, err);
    for (uint32_t i = 0; locations && i < stack->depth; i++) {
        uint32_t place = abridging->places[stack->locations[i]];
        locations[i] = (place & ~IS_FAMILIAR) - 1 +
                       (place & IS_FAMILIAR ? (uint32_t)abridging->described.count : 0);
    }
    stack->locations = locations;
    return locations != NULL;
}

bool abridge(const struct upload *upload, const struct sent *sent, uint64_t audience,
             struct arena *scratch, struct upload *out, struct arena *arena, novelties *brought,
             struct error *err)
{
    size_t count = upload->stack_count;
    struct stack *stacks = ARENA_ARRAY(scratch, struct stack, count, err);
    struct abridging abridging = {
        .upload = upload,
        .sent = sent,
        .salt = sent ? hash_mix(audience, sent->eras[audience % ERA_COUNT]) : 0,
        .arena = arena,
        .brought = brought,
        .places = ARENA_ZEROED(scratch, uint32_t, upload->symbols.locations.count, err)};
    if (!stacks || !abridging.places || !interner_init(&abridging.interner, scratch, err) ||
        !importer_init(&abridging.importer, &abridging.interner, &upload->symbols, scratch, err))
        return false;
    for (size_t i = 0; i < MIN(count, PREFETCH_DISTANCE); i++)
        prefetch_mark(&abridging, upload->stacks[i].hash);
    for (size_t i = 0; i < count; i++) {
        if (i + PREFETCH_DISTANCE < count)
            prefetch_mark(&abridging, upload->stacks[i + PREFETCH_DISTANCE].hash);
        stacks[i] = upload->stacks[i];
        if (is_familiar(&abridging, stacks[i].hash))
            stacks[i].depth = 0;
        for (uint32_t j = 0; j < stacks[i].depth; j++)
            prefetch_mark(&abridging, upload->location_hashes[stacks[i].locations[j]]);
    }
    for (size_t i = 0; i < count; i++) {
        if (stacks[i].depth && !place_locations(&abridging, &stacks[i], err))
            return false;
    }
    for (size_t i = 0; i < count; i++) {
        if (stacks[i].depth && !renumber(&abridging, &stacks[i], err))
            return false;
    }
    for (size_t i = 0; i < abridging.familiar.count; i++) {
        if (!VECTOR_PUSH(scratch, &abridging.described, abridging.familiar.items[i], err))
            return false;
    }
    *out = *upload;
    out->symbols = abridging.interner.symbols;
    out->location_hashes = abridging.described.items;
    out->familiar_location_count = abridging.familiar.count;
    out->stacks = stacks;
    return true;
}
