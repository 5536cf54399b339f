#include "compactor/copies.h"

// A record and its slots in the index, in tables that have just doubled.
#define BYTES_PER_RECORD (3 * sizeof(struct standing_copy))

void copies_release(struct copies *copies)
{
    arena_release(&copies->arena);
}

size_t copies_bytes_with(const struct copies *copies, size_t count)
{
    return (copies->records.count + count) * BYTES_PER_RECORD;
}

static struct standing_copy *find(const struct copies *copies, struct hash128 identity)
{
    struct hash_probe probe = hash_index_probe(&copies->index, hash128_seeded(identity));
    for (uint32_t id; hash_probe_next(&probe, &id);) {
        if (hash128_equal(copies->records.items[id].identity, identity))
            return &copies->records.items[id];
    }
    return NULL;
}

static bool outranks(const struct standing_copy *copy, const struct standing_copy *other)
{
    return copy->arrival_ns != other->arrival_ns ? copy->arrival_ns > other->arrival_ns
                                                 : copy->input < other->input;
}

bool copies_note(struct copies *copies, struct partition *partition, uint32_t input, bool is_own,
                 struct error *err)
{
    struct rows rows;
    const struct row_origin *origins;
    if (!partition->ops->rows(partition, &rows, err) ||
        !partition->ops->origins(partition, &origins, err))
        return false;
    for (uint32_t row = 0; row < partition->id.record_count; row++) {
        struct standing_copy copy = {row_identity(partition, rows, origins, row),
                                     origins[row].arrival_ns, input};
        struct standing_copy *known = find(copies, copy.identity);
        if (known && outranks(&copy, known))
            *known = copy;
        if (!known && is_own &&
            (!VECTOR_PUSH(&copies->arena, &copies->records, copy, err) ||
             !hash_index_add(&copies->index, &copies->arena, hash128_seeded(copy.identity),
                             copies->records.count - 1, err)))
            return false;
    }
    return true;
}

bool copies_drop(const struct copies *copies, struct selection *selection, uint32_t input,
                 struct error *err)
{
    struct partition *partition = selection->partition;
    const struct row_origin *origins;
    if (!partition->ops->origins(partition, &origins, err))
        return false;
    size_t kept = 0;
    for (size_t i = 0; i < selection->picks.count; i++) {
        struct pick pick = selection->picks.items[i];
        const struct standing_copy *known =
            find(copies, row_identity(partition, selection->rows, origins, pick.row));
        if (!known || known->input == input)
            selection->picks.items[kept++] = pick;
    }
    selection->picks.count = kept;
    return true;
}
