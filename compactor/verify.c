#include "compactor/verify.h"

#include "common/source/check.h"

static bool check_partition(void *context, struct partition *partition, struct error *err)
{
    (void)context;
    struct rows rows;
    const struct row_origin *origins;
    block_read_ahead(partition);
    size_t count = partition->id.record_count;
    struct pick *picks = ARENA_ARRAY(partition->arena, struct pick, count, err);
    if (!picks || !partition->ops->rows(partition, &rows, err) ||
        !partition->ops->origins(partition, &origins, err))
        return false;
    for (uint32_t i = 0; i < count; i++)
        picks[i] = (struct pick){i, series_all_types(&partition->series[rows.items[i].series])};
    return partition_check_rows(partition, picks, count, err) &&
           block_check_derived(partition, err);
}

bool verify_block(const struct pass *pass, const struct block_meta *block, struct error *err)
{
    const struct search search = {
        .scope = &pass->scope, .deadline = pass->deadline, .budget = pass->budget};
    return block_search(pass->shelf, (struct container){block->name, block->size}, &search,
                        (struct partition_visitor){check_partition, NULL}, err);
}
