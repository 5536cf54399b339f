#include "ingester/uploaded.h"

#include "common/base/hash_index.h"
#include "common/base/log.h"
#include "common/block/reader.h"
#include "common/source/check.h"

// It is there for the footer, which each partition that is opened needs.
#define CACHE_BYTES (2 * MIB)

// A bucket that has stopped answering holds a head up no longer than this.
#define LIST_TIMEOUT_NS (20 * NS_PER_SECOND)

struct finding {
    const struct tenant_partition *partitions;
    size_t count;
    bool *const *is_uploaded;
    struct block_shelf shelf;
    struct deadline deadline;
    struct budget *budget;
};

// The flags that one block has set.
struct credits {
    struct arena *arena;
    VECTOR(bool *) flags;
};

struct table {
    struct partition *partition;
    struct rows rows;
    const struct row_origin *origins;
};

// The rows of a service that are still looked for, in the times of one partition of a block.
struct wanted {
    struct table table;
    VECTOR(uint32_t) rows;
    VECTOR(struct hash128) identities; // Beside `rows`.
    struct hash_index index;
};

static bool table_open(struct partition *partition, struct table *out, struct error *err)
{
    out->partition = partition;
    return partition->ops->rows(partition, &out->rows, err) &&
           partition->ops->origins(partition, &out->origins, err);
}

static struct hash128 identity_of(const struct table *table, uint32_t row)
{
    return row_identity(table->partition, table->rows, table->origins, row);
}

static const struct series *series_of(const struct table *table, uint32_t row)
{
    return &table->partition->series[table->rows.items[row].series];
}

static bool stands_for(const struct table *copies, uint32_t copy, const struct table *own,
                       uint32_t row)
{
    size_t type_count = series_of(own, row)->type_count;
    return copies->origins[copy].arrival_ns >= own->origins[row].arrival_ns &&
           series_of(copies, copy)->type_count == type_count &&
           memcmp(&copies->rows.totals[copies->rows.items[copy].first_total],
                  &own->rows.totals[own->rows.items[row].first_total],
                  type_count * sizeof(int64_t)) == 0;
}

static bool list_wanted(struct partition *own, const bool *is_uploaded, struct time_range range,
                        struct arena *arena, struct wanted *out, struct error *err)
{
    *out = (struct wanted){0};
    if (!table_open(own, &out->table, err))
        return false;
    for (uint32_t row = 0; row < own->id.record_count; row++) {
        if (is_uploaded[row] || !time_range_holds(range, out->table.rows.items[row].time_ns))
            continue;
        struct hash128 identity = identity_of(&out->table, row);
        if (!hash_index_add(&out->index, arena, hash128_seeded(identity), out->rows.count, err) ||
            !VECTOR_PUSH(arena, &out->rows, row, err) ||
            !VECTOR_PUSH(arena, &out->identities, identity, err))
            return false;
    }
    return true;
}

static bool find_wanted(const struct wanted *wanted, struct hash128 identity, uint32_t *row)
{
    struct hash_probe probe = hash_index_probe(&wanted->index, hash128_seeded(identity));
    for (uint32_t id; hash_probe_next(&probe, &id);) {
        *row = wanted->rows.items[id];
        if (hash128_equal(wanted->identities.items[id], identity))
            return true;
    }
    return false;
}

static bool mark_copies(const struct wanted *wanted, struct partition *partition, bool *is_uploaded,
                        struct credits *credits, struct error *err)
{
    struct table copies;
    pick_list picks = {0};
    size_t first = credits->flags.count;
    block_read_ahead(partition);
    if (!table_open(partition, &copies, err))
        return false;
    for (uint32_t copy = 0; copy < partition->id.record_count; copy++) {
        struct pick pick = {copy, series_all_types(series_of(&copies, copy))};
        uint32_t row;
        if (find_wanted(wanted, identity_of(&copies, copy), &row) &&
            stands_for(&copies, copy, &wanted->table, row) &&
            (!VECTOR_PUSH(partition->arena, &picks, pick, err) ||
             !VECTOR_PUSH(credits->arena, &credits->flags, &is_uploaded[row], err)))
            return false;
    }
    if (picks.count && !partition_check_rows(partition, picks.items, picks.count, err))
        return false;
    for (size_t i = first; i < credits->flags.count; i++)
        *credits->flags.items[i] = true;
    return true;
}

static int compare_service(const void *service, const void *own)
{
    return bytes_compare(*(const struct bytes *)service,
                         ((const struct tenant_partition *)own)->partition->service);
}

static bool search_partition(const struct finding *finding, const struct footer_entry *entry,
                             struct source_id source, struct credits *credits, struct error *err)
{
    const struct tenant_partition *own =
        bsearch(&entry->service, finding->partitions, finding->count, sizeof *own, compare_service);
    if (!own)
        return true;
    CLEANUP(arena_release) struct arena arena = arena_init(finding->budget);
    bool *is_uploaded = finding->is_uploaded[own - finding->partitions];
    struct wanted wanted;
    struct partition *partition;
    if (!list_wanted(own->partition, is_uploaded, entry->range, &arena, &wanted, err))
        return false;
    return !wanted.rows.count || (block_open(finding->shelf, own->tenant, &source,
                                             finding->deadline, &arena, &partition, err) &&
                                  mark_copies(&wanted, partition, is_uploaded, credits, err));
}

static bool search_block(const struct finding *finding, const struct block_meta *block,
                         struct error *err)
{
    CLEANUP(arena_release) struct arena arena = arena_init(finding->budget);
    const struct footer *footer;
    if (!block_footer(finding->shelf, finding->partitions->tenant, block, finding->deadline, &arena,
                      &footer, err))
        return false;
    struct credits credits = {.arena = &arena};
    bool ok = true;
    for (uint32_t i = 0; ok && i < footer->partition_count; i++) {
        const struct footer_entry *entry = &footer->partitions[i];
        struct source_id source = {{block->name, block->size}, i, entry->row_count};
        ok = search_partition(finding, entry, source, &credits, err);
    }
    bool is_unsound = !ok && (err->code == CODE_DATA_LOSS || err->code == CODE_NOT_FOUND);
    for (size_t i = 0; is_unsound && i < credits.flags.count; i++)
        *credits.flags.items[i] = false;
    return ok;
}

static struct time_range range_of(const struct finding *finding)
{
    struct time_range range = TIME_RANGE_EMPTY;
    for (size_t i = 0; i < finding->count; i++) {
        const struct partition *partition = finding->partitions[i].partition;
        for (size_t series = 0; series < partition->series_count; series++)
            range = time_range_join(range, partition->extents[series].range);
    }
    return range;
}

// Merged blocks are left alone: a partition of theirs may hold a whole day.
static bool search_blocks(const struct finding *finding, struct error *err)
{
    CLEANUP(arena_release) struct arena arena = arena_init(finding->budget);
    struct time_range range = range_of(finding);
    struct block_list blocks;
    struct deadline soon =
        deadline_within(finding->deadline, finding->deadline.clock, LIST_TIMEOUT_NS);
    if (!block_list(finding->shelf.bucket, finding->partitions->tenant, soon, &arena, &blocks, err))
        return false;
    for (size_t i = 0; i < blocks.count && blocks.items[i].generation == 0; i++) {
        if (!time_range_overlaps(blocks.items[i].range, range) ||
            search_block(finding, &blocks.items[i], err) || err->code == CODE_NOT_FOUND)
            continue;
        if (err->code == CODE_UNAVAILABLE || !deadline_check(finding->deadline, err))
            return false;
        log_write(LOG_WARN, "%s; this ingester uploads its own copies", err->message);
    }
    return true;
}

bool uploaded_find(const struct uploaded_search *search, const struct tenant_partition *partitions,
                   size_t count, bool *const *is_uploaded, struct error *err)
{
    struct budget own = budget_within(search->budget);
    struct budget cached = budget_within(search->budget);
    own.limit_bytes /= 2;
    cached.limit_bytes = MIN(CACHE_BYTES, own.limit_bytes / 4);
    own.limit_bytes -= cached.limit_bytes;
    struct finding finding = {partitions,       count, is_uploaded, {.bucket = search->bucket},
                              search->deadline, &own};
    bool ok = cache_create(&cached, &finding.shelf.cache, err) && search_blocks(&finding, err);
    cache_destroy(finding.shelf.cache);
    return ok;
}
