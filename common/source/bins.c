#include "common/source/bins.h"

static uint32_t batch_of(const struct breakdown_shape *shape, struct upload_place place)
{
    size_t low = 0;
    size_t high = shape->cut_count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (upload_place_compare(&shape->cuts[middle], &place) <= 0)
            low = middle + 1;
        else
            high = middle;
    }
    return (uint32_t)low;
}

// The time from which a row may be in a later batch.
static int64_t end_of(const struct breakdown_shape *shape, uint32_t batch)
{
    int64_t end_ns;
    return batch < shape->cut_count && int64_mul(shape->cuts[batch].time_ms, NS_PER_MS, &end_ns)
               ? end_ns
               : INT64_MAX;
}

static struct upload_place place_of(const struct selection *selection,
                                    const struct row_origin *origins, size_t pick)
{
    uint32_t row = selection->picks.items[pick].row;
    return upload_place_of(selection->rows.items[row].time_ns / NS_PER_MS,
                           origins ? origins[row].id : (struct profile_id){0});
}

static bool count_uploads(const struct selection *selection, const struct row_origin *origins,
                          int64_t *upload_count, struct error *err)
{
    CLEANUP(arena_release) struct arena scratch = arena_init(selection->partition->arena->budget);
    size_t count = selection->picks.count;
    struct upload_place *places = ARENA_ARRAY(&scratch, struct upload_place, count, err);
    if (!places)
        return false;
    for (size_t i = 0; i < count; i++)
        places[i] = place_of(selection, origins, i);
    SORT(places, count, upload_place_compare);
    for (size_t i = 0; i < count; i++)
        *upload_count += !i || upload_place_compare(&places[i - 1], &places[i]);
    return true;
}

// Takes in the picks after a run's first for as long as they are sure to have its bin.
static bool extend(const struct selection *selection, int64_t end_ns, struct bin_run *run,
                   int64_t *whole, struct error *err)
{
    const struct pick *picks = selection->picks.items;
    const struct row first = selection->rows.items[picks[run->first_pick].row];
    // Within the first one's millisecond, IDs decide.
    int64_t start_ns = first.time_ns / NS_PER_MS * NS_PER_MS;
    int64_t sum = selection_total(selection, picks[run->first_pick]);
    size_t next = run->first_pick + 1;
    for (; next < selection->picks.count; next++) {
        struct row row = selection->rows.items[picks[next].row];
        if (row.series != first.series || row.time_ns - start_ns < NS_PER_MS ||
            row.time_ns >= end_ns)
            break;
        if (!int64_add(sum, selection_total(selection, picks[next]), &sum))
            return error_set_overflow(err);
    }
    run->pick_count = (uint32_t)(next - run->first_pick);
    *whole = sum;
    return true;
}

bool bins_assign(const struct selection *selection, const struct breakdown_shape *shape,
                 struct breakdown_builder *builder, struct bins *out, struct error *err)
{
    struct partition *partition = selection->partition;
    const struct row_origin *origins = NULL;
    // By series: one more than the ID of its label set, or 0 before it is needed.
    uint32_t *label_sets = ARENA_ZEROED(partition->arena, uint32_t, partition->series_count, err);
    if (!label_sets || (shape->kind == BREAKDOWN_STACKS &&
                        (!partition->ops->origins(partition, &origins, err) ||
                         !count_uploads(selection, origins, &builder->upload_count, err))))
        return false;
    *out = (struct bins){.is_one_group = true};
    for (uint32_t next = 0; next < selection->picks.count;) {
        struct pick pick = selection->picks.items[next];
        uint32_t series = selection->rows.items[pick.row].series;
        if (!label_sets[series]) {
            if (!label_set_builder_add_series(&builder->label_sets, partition, series,
                                              pick_type(pick), &shape->group_by,
                                              &label_sets[series], err))
                return false;
            label_sets[series]++;
        }
        struct bin bin = {label_sets[series] - 1,
                          batch_of(shape, place_of(selection, origins, next))};
        struct bin_run run = {bin, .first_pick = next};
        int64_t whole;
        if (!extend(selection, end_of(shape, bin.batch), &run, &whole, err) ||
            !breakdown_builder_count_whole(builder, bin.label_set, whole, err) ||
            !VECTOR_PUSH(partition->arena, &out->runs, run, err))
            return false;
        out->is_one_group &= bin.label_set == out->runs.items[0].bin.label_set;
        next += run.pick_count;
    }
    return true;
}
