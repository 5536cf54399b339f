#include "common/block/rollup.h"

#include "common/base/string_set.h"
#include "common/source/select.h"

// In slices, the longest first, and then 0. Lines move with each release and names stay, so only by
// slot does a sum of many hours come out much shorter than its parts.
static const uint32_t spans[SUM_KEY_COUNT][4] = {
    [SUM_BY_STACK] = {8, 1}, [SUM_BY_SLOT] = {32, 8, 1}};

// A rollup is kept only if it has at most one stack for this many samples that it stands for.
#define LEAST_SAVING 4

// A partition lies within a day.
#define MAX_SLICES (NS_PER_DAY / SLICE_NS)

// One type of one row, that has values.
struct part {
    uint32_t profile_type; // A number of our own for its ID.
    uint32_t slice;
    uint32_t row; // Of the layout.
    uint32_t type;
};

typedef VECTOR(struct part) part_list;

struct making {
    struct partition *source;
    const struct layout *layout;
    struct arena *scratch;
    enum sum_key key;
    const uint32_t *slots;
    int64_t *sums; // By the key; all 0 between rollups.
    pick_list picks;
    VECTOR(uint32_t) stacks; // Those with a sum.
    VECTOR(int64_t) values;
    size_t sample_count;
    bool overflows;
};

static int compare_parts(const void *a, const void *b)
{
    const struct part *left = a;
    const struct part *right = b;
    return left->profile_type != right->profile_type
               ? COMPARE(left->profile_type, right->profile_type)
               : COMPARE(left->slice, right->slice);
}

static bool list_parts(const struct layout *layout, struct arena *arena, part_list *out,
                       struct error *err)
{
    struct string_set type_ids = {0};
    uint32_t numbers[SERIES_MAX_TYPES] = {0};
    const struct row *rows = layout->rows.rows.items;
    for (uint32_t i = 0; i < layout->rows.row_count; i++) {
        const struct series *series = &layout->series.series[rows[i].series];
        bool is_new_series = i == 0 || rows[i - 1].series != rows[i].series;
        for (uint32_t type = 0; type < series->type_count; type++) {
            if (is_new_series &&
                !string_set_add(&type_ids, arena, series->type_ids[type], &numbers[type], err))
                return false;
            struct part part = {numbers[type], (uint32_t)(rows[i].time_ns / SLICE_NS), i, type};
            if (layout->rows.rows.totals[rows[i].first_total + type] &&
                !VECTOR_PUSH(arena, out, part, err))
                return false;
        }
    }
    VECTOR_SORT(out, compare_parts);
    return true;
}

static bool add_samples(void *context, size_t pick, const struct samples *samples,
                        struct error *err)
{
    struct making *making = context;
    const int64_t *values = samples->values[pick_type(making->picks.items[pick])];
    if (!VECTOR_RESERVE(making->scratch, &making->stacks, samples->count, err))
        return false;
    for (size_t i = 0; i < samples->count && !making->overflows; i++) {
        uint32_t stack = making->slots ? making->slots[samples->stacks[i]] : samples->stacks[i];
        int64_t *sum = &making->sums[stack];
        if (!*sum && values[i])
            making->stacks.items[making->stacks.count++] = stack;
        making->overflows = !int64_add(*sum, values[i], sum);
    }
    making->sample_count += samples->count;
    return true;
}

// Leaves the sums of the parts in `stacks` and `values`.
static bool sum_parts(struct making *making, const struct part *parts, size_t count,
                      struct error *err)
{
    making->picks.count = making->stacks.count = making->sample_count = 0;
    making->overflows = false;
    for (size_t i = 0; i < count; i++) {
        struct pick pick = {making->layout->picks[parts[i].row].row, type_bit(parts[i].type)};
        if (!VECTOR_PUSH(making->scratch, &making->picks, pick, err))
            return false;
    }
    const struct sample_reading reading = {making->picks.items, count, false, add_samples, making};
    if (!making->source->ops->samples(making->source, &reading, err) ||
        !VECTOR_RESERVE(making->scratch, &making->values, making->stacks.count, err))
        return false;
    for (size_t i = 0; i < making->stacks.count; i++) {
        making->values.items[i] = making->sums[making->stacks.items[i]];
        making->sums[making->stacks.items[i]] = 0;
    }
    return true;
}

// `parts` are those of one profile type. `level` is a place in `spans`.
static bool make_span(struct making *making, const struct part *parts, size_t count, size_t level,
                      rollup_sink *sink, void *context, struct error *err)
{
    uint32_t span = spans[making->key][level];
    uint32_t shorter = spans[making->key][level + 1];
    for (size_t first = 0, end = 0; first < count; first = end) {
        struct part part = parts[first];
        while (end < count && parts[end].slice / span == part.slice / span)
            end++;
        // Rows that a shorter span holds are left to it.
        if (end - first < LEAST_SAVING ||
            (shorter && parts[end - 1].slice / shorter == part.slice / shorter))
            continue;
        if (!sum_parts(making, parts + first, end - first, err))
            return false;
        const struct rollup rollup = {.series = making->layout->rows.rows.items[part.row].series,
                                      .type = part.type,
                                      .first_slice = part.slice / span * span,
                                      .slice_count = span,
                                      .row_count = (uint32_t)(end - first),
                                      .key = making->key};
        const struct samples sums = {making->stacks.count, making->stacks.items,
                                     .values = {making->values.items}};
        if (!making->overflows && sums.count * LEAST_SAVING <= making->sample_count &&
            !sink(context, rollup, &sums, err))
            return false;
    }
    return true;
}

bool rollups_make(struct partition *source, const struct layout *layout, const uint32_t *slots,
                  rollup_sink *sink, void *context, struct error *err)
{
    CLEANUP(arena_release) struct arena scratch = arena_init(source->arena->budget);
    struct making making = {.source = source,
                            .layout = layout,
                            .scratch = &scratch,
                            .key = slots ? SUM_BY_SLOT : SUM_BY_STACK,
                            .slots = slots};
    struct dictionary dictionary;
    part_list parts = {0};
    if (!source->ops->dictionary(source, &dictionary, err) ||
        !list_parts(layout, &scratch, &parts, err))
        return false;
    // Every slot is that of a stack.
    making.sums = ARENA_ZEROED(&scratch, int64_t, dictionary.node_count, err);
    bool ok = making.sums != NULL;
    // Type by type, so that those which one query needs lie together.
    for (size_t first = 0, end = 0; first < parts.count; first = end) {
        while (end < parts.count &&
               parts.items[end].profile_type == parts.items[first].profile_type)
            end++;
        for (size_t i = 0; ok && spans[making.key][i]; i++)
            ok = make_span(&making, parts.items + first, end - first, i, sink, context, err);
    }
    return ok;
}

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
            rollup->row_count - *picked + (uint64_t)rollup->row_count / LEAST_SAVING < *picked &&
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
    size_t kept = 0;
    for (size_t i = 0; i < picks->count; i++) {
        const uint32_t *left = count_of_row(&choosing, &choosing.picked, picks->items[i].row);
        if (!left || *left)
            picks->items[kept++] = picks->items[i];
    }
    picks->count = kept;
    return true;
}
