#include "common/source/check.h"

struct checking {
    const struct partition *partition;
    const struct pick *picks;
    struct rows rows;
};

static bool check_row(void *context, size_t pick, const struct samples *samples, struct error *err)
{
    const struct checking *checking = context;
    uint32_t index = checking->picks[pick].row;
    struct row row = checking->rows.items[index];
    for (size_t type = 0; type < checking->partition->series[row.series].type_count; type++) {
        uint64_t sum = 0;
        for (size_t i = 0; i < samples->count; i++)
            sum += (uint64_t)samples->values[type][i];
        if (sum != (uint64_t)checking->rows.totals[row.first_total + type])
            return error_set(err, CODE_DATA_LOSS, "block %s: row %u differs from its total",
                             checking->partition->id.container.name, index);
    }
    return true;
}

bool partition_check_rows(struct partition *partition, const struct pick *picks, size_t count,
                          struct error *err)
{
    struct checking checking = {.partition = partition, .picks = picks};
    struct dictionary dictionary;
    const struct sample_reading reading = {picks, count, true, check_row, &checking};
    return partition->ops->rows(partition, &checking.rows, err) &&
           partition->ops->dictionary(partition, &dictionary, err) &&
           partition->ops->samples(partition, &reading, err);
}
