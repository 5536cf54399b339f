#include "ingester/cut.h"

#include "common/base/log.h"
#include "common/block/writer.h"

// A partition weighs at most this share of the heads' budget. A head is sealed well below that
// budget, but writes that come together can fill it, and then it is more than a query or the
// compactor could read at once under the same -memory-limit.
#define WEIGHT_SHARE 2

// One row of the head.
struct place {
    int64_t time_ns;
    uint32_t partition; // Among those of its tenant.
    uint32_t row;
};

struct cutting {
    struct cut_options options;
    struct arena *arena;
    struct cut *cut;
    size_t max_weight;
};

static int compare_partitions(const void *a, const void *b)
{
    const struct tenant_partition *left = a;
    const struct tenant_partition *right = b;
    int order = strcmp(left->tenant, right->tenant);
    return order ? order : bytes_compare(left->partition->service, right->partition->service);
}

static int64_t day_of(const struct place *place)
{
    return place->time_ns / NS_PER_DAY;
}

static int compare_places(const void *a, const void *b)
{
    const struct place *left = a;
    const struct place *right = b;
    if (day_of(left) != day_of(right))
        return COMPARE(day_of(left), day_of(right));
    return left->partition != right->partition ? COMPARE(left->partition, right->partition)
                                               : COMPARE(left->time_ns, right->time_ns);
}

// `places` are those of one day.
static bool cut_block(struct cutting *cutting, const struct tenant_partition *partitions,
                      const struct place *places, size_t count, struct error *err)
{
    CLEANUP(arena_release) struct arena scratch = arena_init(NULL);
    uint32_t *rows = ARENA_ARRAY(&scratch, uint32_t, count, err);
    if (!rows)
        return false;
    struct time_range range = TIME_RANGE_EMPTY;
    for (size_t i = 0; i < count; i++) {
        rows[i] = places[i].row;
        range = time_range_join(range, (struct time_range){places[i].time_ns, places[i].time_ns});
    }
    // Listed before it is written, since a commit that fails may still leave it there.
    struct cut_block block = {partitions->tenant,
                              block_meta_new(0, range, clock_random(cutting->options.clock))};
    struct cut *cut = cutting->cut;
    struct block_writer *writer;
    if (!VECTOR_PUSH(cutting->arena, &cut->blocks, block, err) ||
        !block_writer_create(cutting->options.into, block.tenant, &block.meta,
                             cutting->options.deadline, &scratch, &writer, err))
        return false;
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && places[end].partition == places[first].partition)
            end++;
        if (!block_writer_add(writer, partitions[places[first].partition].partition, rows + first,
                              end - first, cutting->max_weight, err))
            return false;
    }
    return block_writer_commit(writer, (struct lineage){0},
                               &cut->blocks.items[cut->blocks.count - 1].meta.size, err);
}

// A search that fails only costs copies. The bucket is then not asked about the other tenants.
static bool find_uploaded(struct cutting *cutting, const struct tenant_partition *partitions,
                          size_t count, struct arena *arena, bool ***out, struct error *err)
{
    bool **flags = *out = ARENA_ARRAY(arena, bool *, count, err);
    for (size_t i = 0; flags && i < count; i++) {
        flags[i] = ARENA_ZEROED(arena, bool, partitions[i].partition->id.record_count, err);
        if (!flags[i])
            return false;
    }
    const struct uploaded_search *search = cutting->options.search;
    if (flags && search && !uploaded_find(search, partitions, count, flags, err)) {
        log_write(LOG_INFO, "stopped looking for what other replicas have uploaded: %s",
                  err->code == CODE_CANCELED ? "the head cannot wait" : err->message);
        cutting->options.search = NULL;
    }
    return flags != NULL;
}

static bool cut_tenant(struct cutting *cutting, const struct tenant_partition *partitions,
                       size_t count, struct error *err)
{
    CLEANUP(arena_release) struct arena scratch = arena_init(NULL);
    VECTOR(struct place) places = {0};
    struct cut *cut = cutting->cut;
    size_t skipped_before = cut->skipped_count;
    bool **is_uploaded;
    if (!find_uploaded(cutting, partitions, count, &scratch, &is_uploaded, err))
        return false;
    for (uint32_t i = 0; i < count; i++) {
        struct partition *partition = partitions[i].partition;
        struct rows rows;
        if (!partition->ops->rows(partition, &rows, err))
            return false;
        for (uint32_t row = 0; row < partition->id.record_count; row++) {
            struct place place = {rows.items[row].time_ns, i, row};
            cut->skipped_count += is_uploaded[i][row];
            if (!is_uploaded[i][row] && !VECTOR_PUSH(&scratch, &places, place, err))
                return false;
        }
    }
    if (cut->skipped_count > skipped_before &&
        !VECTOR_PUSH(cutting->arena, &cut->relieved_tenants, partitions->tenant, err))
        return false;
    VECTOR_SORT(&places, compare_places);
    for (size_t first = 0, end = 0; first < places.count; first = end) {
        while (end < places.count && day_of(&places.items[end]) == day_of(&places.items[first]))
            end++;
        if (!cut_block(cutting, partitions, places.items + first, end - first, err))
            return false;
    }
    return true;
}

static bool cut_tenants(struct cutting *cutting, struct head *head, struct error *err)
{
    // With no budget: the work is in proportion to one service of the head, and must never be
    // refused, since it is what frees memory.
    CLEANUP(arena_release) struct arena scratch = arena_init(NULL);
    struct tenant_partition *partitions;
    size_t count;
    if (!head_open_all(head, &scratch, &partitions, &count, err))
        return false;
    SORT(partitions, count, compare_partitions);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && strcmp(partitions[end].tenant, partitions[first].tenant) == 0)
            end++;
        if (!cut_tenant(cutting, partitions + first, end - first, err))
            return false;
    }
    return true;
}

bool cut_head(struct head *head, struct cut_options options, struct arena *arena, struct cut *out,
              struct error *err)
{
    *out = (struct cut){0};
    size_t max_weight = head_budget(head)->limit_bytes / WEIGHT_SHARE;
    return cut_tenants(&(struct cutting){options, arena, out, max_weight}, head, err) ||
           error_wrap(err, "cut %s", head_name(head));
}
