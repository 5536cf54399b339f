// Chooses the rollups that serve a query.
#include "common/block/rollup.h"

#include "common/source/select.h"

// A partition lies within a day.
#define MAX_SLICES (NS_PER_DAY / SLICE_NS)

// The picks that no rollup stands for yet, by slice.
struct tally {
    int64_t first_slice;
    uint32_t counts[MAX_SLICES];
};

// NULL outside the day, where a sound block has nothing.
static uint32_t *count_in(struct tally *tally, int64_t slice)
{
    int64_t index = slice - tally->first_slice;
    return index >= 0 && index < MAX_SLICES ? &tally->counts[index] : NULL;
}

struct choosing {
    const struct row_page *rows;
    const struct series *series;
    enum sum_key key;
    struct bytes type_id;
    struct tally picked;
};

static uint32_t *count_of_row(const struct choosing *choosing, struct tally *tally, size_t row)
{
    return count_in(tally, choosing->rows->rows.items[row].time_ns / SLICE_NS);
}

static bool may_serve(const struct choosing *choosing, const struct rollup *rollup)
{
    return rollup->key == choosing->key &&
           bytes_equal(choosing->series[rollup->series].type_ids[rollup->type], choosing->type_id);
}

// Counts the unpicked rows of each slice whose rollup and those rows cost less than its picks.
static bool find_gaps(struct choosing *choosing, struct tally *gaps)
{
    bool any = false;
    for (size_t i = 0; i < choosing->rows->rollup_count; i++) {
        const struct rollup *rollup = &choosing->rows->rollups[i];
        const uint32_t *picked = count_in(&choosing->picked, rollup->first_slice);
        if (rollup->slice_count == 1 && picked && *picked < rollup->row_count &&
            rollup->row_count - *picked + (uint64_t)rollup->row_count / ROLLUP_LEAST_SAVING <
                *picked &&
            may_serve(choosing, rollup)) {
            *count_in(gaps, rollup->first_slice) = rollup->row_count - *picked;
            any = true;
        }
    }
    return any;
}

// The series' count of types, if it lacks this one.
static size_t find_type(const struct series *series, struct bytes type_id)
{
    size_t type = 0;
    while (type < series->type_count && !bytes_equal(series->type_ids[type], type_id))
        type++;
    return type;
}

// Lists the rows of the gaps, and counts them as picked. There are none if they might make a sum
// overflow that would not have.
static bool fill_gaps(struct choosing *choosing, pick_list picks, struct arena *arena,
                      pick_list *excess, struct error *err)
{
    struct tally gaps = {.first_slice = choosing->picked.first_slice};
    if (!find_gaps(choosing, &gaps))
        return true;
    struct rows rows = choosing->rows->rows;
    int64_t total = 0;
    for (size_t i = 0, next = 0, type = 0; i < choosing->rows->row_count; i++) {
        const struct series *series = &choosing->series[rows.items[i].series];
        if (i == 0 || rows.items[i].series != rows.items[i - 1].series)
            type = find_type(series, choosing->type_id);
        bool is_picked = next < picks.count && picks.items[next].row == i;
        next += is_picked;
        int64_t value =
            type < series->type_count ? rows.totals[rows.items[i].first_total + type] : 0;
        if (!int64_add(total, value, &total)) {
            excess->count = 0;
            return true;
        }
        const uint32_t *gap = value && !is_picked ? count_of_row(choosing, &gaps, i) : NULL;
        if (gap && *gap &&
            !VECTOR_PUSH(arena, excess, ((struct pick){(uint32_t)i, type_bit(type)}), err))
            return false;
    }
    for (size_t i = 0; i < MAX_SLICES; i++)
        choosing->picked.counts[i] += gaps.counts[i];
    return true;
}

static bool take_if_whole(struct tally *tally, const struct rollup *rollup)
{
    uint32_t *counts = count_in(tally, rollup->first_slice);
    if (!counts || !count_in(tally, (int64_t)rollup->first_slice + rollup->slice_count - 1))
        return false;
    size_t picked = 0;
    for (size_t i = 0; i < rollup->slice_count; i++)
        picked += counts[i];
    if (picked == rollup->row_count)
        memset(counts, 0, rollup->slice_count * sizeof *counts);
    return picked == rollup->row_count;
}

static int compare_places(const void *a, const void *b)
{
    const struct rollup *const *left = a;
    const struct rollup *const *right = b;
    return COMPARE((*left)->chunk.pages->offset, (*right)->chunk.pages->offset);
}

bool rollups_choose(const struct row_page *rows, const struct series_page *series, enum sum_key key,
                    pick_list *picks, pick_list *excess, struct arena *arena, rollup_list *out,
                    struct error *err)
{
    *out = (rollup_list){0};
    if (!rows->rollup_count || !picks->count)
        return true;
    struct row first = rows->rows.items[picks->items->row];
    struct choosing choosing = {rows,
                                series->series,
                                key,
                                series->series[first.series].type_ids[pick_type(*picks->items)],
                                {.first_slice = first.time_ns / NS_PER_DAY * MAX_SLICES}};
    for (size_t i = 0; i < picks->count; i++) {
        uint32_t *picked = count_of_row(&choosing, &choosing.picked, picks->items[i].row);
        if (picked)
            ++*picked;
    }
    if (excess && !fill_gaps(&choosing, *picks, arena, excess, err))
        return false;
    for (size_t i = 0; i < rows->rollup_count; i++) {
        const struct rollup *rollup = &rows->rollups[i];
        if (may_serve(&choosing, rollup) && take_if_whole(&choosing.picked, rollup) &&
            !VECTOR_PUSH(arena, out, rollup, err))
            return false;
    }
    VECTOR_SORT(out, compare_places);
    size_t kept = 0;
    for (size_t i = 0; i < picks->count; i++) {
        const uint32_t *left = count_of_row(&choosing, &choosing.picked, picks->items[i].row);
        if (!left || *left)
            picks->items[kept++] = picks->items[i];
    }
    picks->count = kept;
    return true;
}
