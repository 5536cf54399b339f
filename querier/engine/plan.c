#include "querier/engine/plan.h"

#include "common/base/hash_index.h"

// One source's word on one cell.
struct statement {
    const struct cell *cell;
    struct claim *claim;
};

static int compare_claims(const void *a, const void *b)
{
    const struct claim *left = a;
    const struct claim *right = b;
    int order = bytes_compare(left->source->service, right->source->service);
    if (!order)
        order = COMPARE(right->record_count, left->record_count);
    // Among equal replicas, each service has its own favourite, which spreads the work.
    if (!order)
        order = COMPARE(hash64(left->source->service, left->peer),
                        hash64(right->source->service, right->peer));
    return order;
}

static int compare_contents(const struct cell *a, const struct cell *b)
{
    return a->count != b->count ? COMPARE(a->count, b->count)
                                : hash128_compare(&a->digest, &b->digest);
}

static int compare_statements(const void *a, const void *b)
{
    const struct statement *left = a;
    const struct statement *right = b;
    if (left->cell->key != right->cell->key)
        return COMPARE(left->cell->key, right->cell->key);
    int order = compare_contents(left->cell, right->cell);
    return order ? order : COMPARE(left->claim, right->claim);
}

static bool has_deletion(const struct removals *removals, cell_key key)
{
    int64_t slice = key / LANE_COUNT;
    for (size_t i = 0; i < removals->deletion_count; i++) {
        struct time_range range = removals->deletions[i].range;
        if (range.start_ns / SLICE_NS <= slice && slice <= range.end_ns / SLICE_NS)
            return true;
    }
    return false;
}

// `statements` are those on one cell, sorted. There are several.
static bool settle_cell(const struct statement *statements, size_t count,
                        const struct removals *removals, struct arena *arena, struct error *err)
{
    cell_key key = statements->cell->key;
    bool is_doubtful = has_deletion(removals, key);
    bool is_disputed =
        is_doubtful || compare_contents(statements[0].cell, statements[count - 1].cell) != 0;
    for (size_t i = 0; i < count; i++) {
        struct claim *claim = statements[i].claim;
        bool is_copy = i > 0 && !is_doubtful &&
                       compare_contents(statements[i - 1].cell, statements[i].cell) == 0;
        if (is_copy ? !VECTOR_PUSH(arena, &claim->skipped_cells, key, err)
                    : is_disputed && !VECTOR_PUSH(arena, &claim->disputed_cells, key, err))
            return false;
    }
    return true;
}

static bool settle_service(struct claim *claims, size_t count, const struct removals *removals,
                           struct arena *arena, struct error *err)
{
    CLEANUP(arena_release) struct arena scratch = arena_init(arena->budget);
    VECTOR(struct statement) statements = {0};
    for (size_t i = 0; i < count; i++) {
        for (size_t j = 0; j < claims[i].source->cell_count; j++) {
            struct statement statement = {&claims[i].source->cells[j], &claims[i]};
            if (!VECTOR_PUSH(&scratch, &statements, statement, err))
                return false;
        }
    }
    VECTOR_SORT(&statements, compare_statements);
    for (size_t first = 0, end = 0; first < statements.count; first = end) {
        while (end < statements.count &&
               statements.items[end].cell->key == statements.items[first].cell->key)
            end++;
        if (end - first > 1 &&
            !settle_cell(statements.items + first, end - first, removals, arena, err))
            return false;
    }
    return true;
}

bool plan_cells(struct claim *claims, size_t count, const struct removals *removals,
                struct arena *arena, struct error *err)
{
    for (size_t i = 0; i < count; i++) {
        for (size_t j = 0; j < claims[i].source->cell_count; j++)
            claims[i].record_count += claims[i].source->cells[j].count;
    }
    SORT(claims, count, compare_claims);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count &&
               bytes_equal(claims[end].source->service, claims[first].source->service))
            end++;
        if (end - first > 1 && !settle_service(claims + first, end - first, removals, arena, err))
            return false;
    }
    return true;
}

bool plan_dispute(const struct claim *claim, struct arena *arena, struct share *out,
                  struct error *err)
{
    const struct surveyed_source *source = claim->source;
    cell_key *skipped = ARENA_ARRAY(arena, cell_key, source->cell_count, err);
    if (!skipped)
        return false;
    size_t count = 0;
    for (size_t i = 0, next = 0; i < source->cell_count; i++) {
        if (next < claim->disputed_cells.count &&
            claim->disputed_cells.items[next] == source->cells[i].key)
            next++;
        else
            skipped[count++] = source->cells[i].key;
    }
    *out = (struct share){.source = source->id, .skipped_cells = {skipped, count}};
    return true;
}

struct identity_set {
    VECTOR(struct hash128) items;
    struct hash_index index;
};

static bool identity_set_has(const struct identity_set *set, struct hash128 identity)
{
    struct hash_probe probe = hash_index_probe(&set->index, hash128_seeded(identity));
    for (uint32_t id; hash_probe_next(&probe, &id);) {
        if (hash128_equal(set->items.items[id], identity))
            return true;
    }
    return false;
}

bool plan_records(struct claim *claims, size_t count, struct arena *arena, struct error *err)
{
    CLEANUP(arena_release) struct arena scratch = arena_init(arena->budget);
    struct identity_set kept = {0};
    for (size_t index = 0; index < count; index++) {
        struct claim *claim = &claims[index];
        for (size_t i = 0; i < claim->listed.count; i++) {
            struct hash128 identity = claim->listed.items[i];
            bool ok = identity_set_has(&kept, identity)
                          ? VECTOR_PUSH(arena, &claim->skipped_records, identity, err)
                          : VECTOR_PUSH(&scratch, &kept.items, identity, err) &&
                                hash_index_add(&kept.index, &scratch, hash128_seeded(identity),
                                               kept.items.count - 1, err);
            if (!ok)
                return false;
        }
    }
    return true;
}

bool plan_share(const struct claim *claim, struct share *out)
{
    *out = (struct share){claim->source->id,
                          {claim->skipped_cells.items, claim->skipped_cells.count},
                          {claim->skipped_records.items, claim->skipped_records.count}};
    return claim->skipped_cells.count < claim->source->cell_count;
}
