// The store of a ring that never changes.
#include "common/ring/ring.h"

struct fixed_store {
    struct ring_store store;
    struct ring ring;
};

static bool fixed_get(struct ring_store *store, struct arena *arena, const struct ring **out,
                      struct error *err)
{
    (void)arena;
    (void)err;
    *out = &CONTAINER_OF(store, struct fixed_store, store)->ring;
    return true;
}

static bool fixed_refresh(struct ring_store *store, struct deadline deadline, struct error *err)
{
    (void)store;
    return deadline_check(deadline, err);
}

bool ring_store_fixed(const char *const *ids, size_t count, struct arena *arena,
                      struct ring_store **out, struct error *err)
{
    const struct replication one_copy = {.factor = 1};
    struct fixed_store *fixed = ARENA_NEW(arena, struct fixed_store, err);
    struct ring_member *members = ARENA_ARRAY(arena, struct ring_member, count, err);
    if (!fixed || !members)
        return false;
    for (size_t i = 0; i < count; i++)
        members[i] = (struct ring_member){.id = ids[i],
                                          .address = ids[i],
                                          .zone = "",
                                          .token_count = RING_DEFAULT_TOKENS,
                                          .replication = one_copy};
    fixed->store = (struct ring_store){fixed_get, fixed_refresh};
    *out = &fixed->store;
    return ring_build((struct roster){.members = members, .member_count = count}, one_copy, arena,
                      &fixed->ring, err);
}
