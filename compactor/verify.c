#include "compactor/verify.h"

struct checking {
    const struct partition *partition;
    struct rows rows;
};

static bool check_row(void *context, size_t index, const struct samples *samples, struct error *err)
{
    const struct checking *checking = context;
    struct row row = checking->rows.items[index];
    for (size_t type = 0; type < checking->partition->series[row.series].type_count; type++) {
        uint64_t sum = 0;
        for (size_t i = 0; i < samples->count; i++)
            sum += (uint64_t)samples->values[type][i];
        if (sum != (uint64_t)checking->rows.totals[row.first_total + type])
            return error_set(err, CODE_DATA_LOSS, "block %s: row %zu differs from its total",
                             checking->partition->id.container.name, index);
    }
    return true;
}

static bool check_partition(void *context, struct partition *partition, struct error *err)
{
    (void)context;
    struct checking checking = {.partition = partition};
    const struct row_origin *origins;
    struct dictionary dictionary;
    block_read_ahead(partition);
    size_t count = partition->id.record_count;
    struct pick *picks = ARENA_ARRAY(partition->arena, struct pick, count, err);
    if (!picks || !partition->ops->rows(partition, &checking.rows, err) ||
        !partition->ops->origins(partition, &origins, err) ||
        !partition->ops->dictionary(partition, &dictionary, err))
        return false;
    for (uint32_t i = 0; i < count; i++)
        picks[i] =
            (struct pick){i, series_all_types(&partition->series[checking.rows.items[i].series])};
    const struct sample_reading reading = {picks, count, true, check_row, &checking};
    return partition->ops->samples(partition, &reading, err) && block_check_derived(partition, err);
}

bool verify_block(const struct pass *pass, const struct block_meta *block, struct error *err)
{
    const struct search search = {
        .scope = &pass->scope, .deadline = pass->deadline, .budget = pass->budget};
    return block_search(pass->shelf, (struct container){block->name, block->size}, &search,
                        (struct partition_visitor){check_partition, NULL}, err);
}
