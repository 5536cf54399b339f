// Rows are summed once, by slice and stack. Every other rollup is a sum of shorter ones:
//
//   rows ─► 1 slice by stack ─► 8 by stack
//              └─► 1 by slot ─► 8 by slot ─► 32 by slot
//
// Lines move with each release and names stay, so only by slot does a sum of many hours come out
// much shorter than its parts.
#include "common/base/string_set.h"
#include "common/block/rollup.h"
#include "common/source/select.h"

static const struct level {
    enum sum_key key;
    uint32_t span; // In slices.
    size_t from;   // The level that it sums. The first sums rows.
} levels[] = {
    {SUM_BY_STACK, 1, SIZE_MAX}, {SUM_BY_STACK, 8, 0}, {SUM_BY_SLOT, 1, 0},
    {SUM_BY_SLOT, 8, 2},         {SUM_BY_SLOT, 32, 3},
};

// So that a query finds those of one level side by side, all but the first wait to be written,
// until they have this many sums between them.
#define MOST_WAITING_SUMS ((size_t)1 << 18)

// One type of one row, that has values.
struct part {
    uint32_t profile_type; // A number of our own for its ID.
    uint32_t slice;
    uint32_t row; // Of the layout.
    uint32_t type;
};

typedef VECTOR(struct part) part_list;

// The rollup that a level is making.
struct pile {
    int64_t *sums;           // By the key; all 0 between rollups.
    VECTOR(uint32_t) stacks; // Those with a sum.
    size_t row_count;
    size_t sample_count;
    size_t addend_count;
    bool overflows;
};

struct finished {
    size_t level;
    struct rollup rollup;
    struct samples sums;
};

struct making {
    struct partition *source;
    const struct layout *layout;
    const uint32_t *slots;
    rollup_sink *sink;
    void *context;
    struct arena *scratch;
    size_t level_count;
    struct pile piles[COUNT_OF(levels)];
    pick_list picks;
    VECTOR(int64_t) values;
    struct arena *waiting_memory;
    VECTOR(struct finished) waiting;
    size_t waiting_sums;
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

// `slots` is NULL if the stacks are the pile's keys already.
static bool pile_add(struct pile *pile, const uint32_t *stacks, const int64_t *values, size_t count,
                     const uint32_t *slots, struct arena *arena, struct error *err)
{
    if (!VECTOR_RESERVE(arena, &pile->stacks, count, err))
        return false;
    uint32_t *listed = pile->stacks.items;
    size_t listed_count = pile->stacks.count;
    bool fits = !pile->overflows;
    for (size_t i = 0; i < count && fits; i++) {
        uint32_t key = slots ? slots[stacks[i]] : stacks[i];
        int64_t *sum = &pile->sums[key];
        // Whether a stack is new cannot be predicted, so nothing branches on it.
        listed[listed_count] = key;
        listed_count += (*sum == 0) & (values[i] != 0);
        fits = int64_add(*sum, values[i], sum);
    }
    pile->stacks.count = listed_count;
    pile->overflows = !fits;
    pile->addend_count++;
    return true;
}

static bool add_row(void *context, size_t pick, const struct samples *samples, struct error *err)
{
    struct making *making = context;
    making->piles->row_count++;
    making->piles->sample_count += samples->count;
    return pile_add(making->piles, samples->stacks,
                    samples->values[pick_type(making->picks.items[pick])], samples->count, NULL,
                    making->scratch, err);
}

static bool add_rows(struct making *making, const struct part *parts, size_t count,
                     struct error *err)
{
    making->picks.count = 0;
    if (!VECTOR_RESERVE(making->scratch, &making->picks, count, err))
        return false;
    for (size_t i = 0; i < count; i++)
        making->picks.items[i] =
            (struct pick){making->layout->picks[parts[i].row].row, type_bit(parts[i].type)};
    const struct sample_reading reading = {making->picks.items, count, false, add_row, making};
    return making->source->ops->samples(making->source, &reading, err);
}

static bool write_waiting(struct making *making, struct error *err)
{
    for (size_t level = 0; level < making->level_count; level++) {
        for (size_t i = 0; i < making->waiting.count; i++) {
            const struct finished *each = &making->waiting.items[i];
            if (each->level == level &&
                !making->sink(making->context, each->rollup, &each->sums, err))
                return false;
        }
    }
    making->waiting.count = making->waiting_sums = 0;
    arena_release(making->waiting_memory);
    return true;
}

static bool keep(struct making *making, struct finished finished, struct error *err)
{
    struct samples *sums = &finished.sums;
    if (finished.level == 0 || sums->count > MOST_WAITING_SUMS)
        return making->sink(making->context, finished.rollup, sums, err);
    if (making->waiting_sums + sums->count > MOST_WAITING_SUMS && !write_waiting(making, err))
        return false;
    uint32_t *stacks = ARENA_ARRAY(making->waiting_memory, uint32_t, sums->count, err);
    int64_t *values = ARENA_ARRAY(making->waiting_memory, int64_t, sums->count, err);
    if (!stacks || !values)
        return false;
    sums->stacks = memcpy(stacks, sums->stacks, sums->count * sizeof *stacks);
    sums->values[0] = memcpy(values, sums->values[0], sums->count * sizeof *values);
    making->waiting_sums += sums->count;
    return VECTOR_PUSH(making->scratch, &making->waiting, finished, err);
}

// Ends a level's rollup, of which `part` is the last, and adds it to those that sum it.
static bool finish(struct making *making, size_t level, struct part part, struct error *err)
{
    struct pile *pile = &making->piles[level];
    const struct pile made = *pile;
    size_t count = pile->stacks.count;
    if (!VECTOR_RESERVE(making->scratch, &making->values, count, err))
        return false;
    int64_t *values = making->values.items;
    for (size_t i = 0; i < count; i++) {
        values[i] = pile->sums[made.stacks.items[i]];
        pile->sums[made.stacks.items[i]] = 0;
    }
    *pile = (struct pile){.sums = made.sums, .stacks = made.stacks};
    pile->stacks.count = 0;

    for (size_t i = level + 1; i < making->level_count; i++) {
        struct pile *above = &making->piles[i];
        if (levels[i].from != level)
            continue;
        above->row_count += made.row_count;
        above->sample_count += made.sample_count;
        above->overflows |= made.overflows;
        if (!pile_add(above, made.stacks.items, values, count,
                      levels[i].key == levels[level].key ? NULL : making->slots, making->scratch,
                      err))
            return false;
    }
    uint32_t span = levels[level].span;
    // Rows that a shorter span holds are left to it.
    if (made.overflows || made.row_count < ROLLUP_LEAST_SAVING || !count ||
        (span > 1 && made.addend_count == 1) || count * ROLLUP_LEAST_SAVING > made.sample_count)
        return true;
    const struct rollup rollup = {.series = making->layout->rows.rows.items[part.row].series,
                                  .type = part.type,
                                  .first_slice = part.slice / span * span,
                                  .slice_count = span,
                                  .row_count = (uint32_t)made.row_count,
                                  .key = levels[level].key};
    return keep(making,
                (struct finished){level, rollup, {count, made.stacks.items, .values = {values}}},
                err);
}

// `parts` are those of one profile type.
static bool make_type(struct making *making, const struct part *parts, size_t count,
                      struct error *err)
{
    for (size_t first = 0, end = 0; first < count; first = end) {
        struct part part = parts[first];
        while (end < count && parts[end].slice == part.slice)
            end++;
        if (!add_rows(making, parts + first, end - first, err))
            return false;
        for (size_t i = 0; i < making->level_count; i++) {
            uint32_t span = levels[i].span;
            if ((end == count || parts[end].slice / span != part.slice / span) &&
                !finish(making, i, part, err))
                return false;
        }
    }
    return write_waiting(making, err);
}

bool rollups_make(struct partition *source, const struct layout *layout, const uint32_t *slots,
                  rollup_sink *sink, void *context, struct error *err)
{
    CLEANUP(arena_release) struct arena scratch = arena_init(source->arena->budget);
    CLEANUP(arena_release) struct arena waiting_memory = arena_init(source->arena->budget);
    struct making making = {
        source, layout, slots, sink, context, &scratch, .waiting_memory = &waiting_memory};
    struct dictionary dictionary;
    part_list parts = {0};
    if (!source->ops->dictionary(source, &dictionary, err) ||
        !list_parts(layout, &scratch, &parts, err))
        return false;
    const size_t key_counts[SUM_KEY_COUNT] = {
        [SUM_BY_STACK] = dictionary.node_count, [SUM_BY_SLOT] = layout->rows.name_shape.slot_count};
    for (size_t i = 0; i < COUNT_OF(levels) && key_counts[levels[i].key]; i++) {
        making.piles[i].sums = ARENA_ZEROED(&scratch, int64_t, key_counts[levels[i].key], err);
        if (!making.piles[making.level_count++].sums)
            return false;
    }
    // Type by type, so that those which one query needs lie together.
    for (size_t first = 0, end = 0; first < parts.count; first = end) {
        while (end < parts.count &&
               parts.items[end].profile_type == parts.items[first].profile_type)
            end++;
        if (!make_type(&making, parts.items + first, end - first, err))
            return false;
    }
    return true;
}
