#include "agent/scrape/baseline.h"

struct tally {
    uint64_t key;
    uint64_t counts[MAX_COUNTERS];
    size_t sample; // One of those that have the key.
};

static int tally_compare(const void *a, const void *b)
{
    return COMPARE(((const struct tally *)a)->key, ((const struct tally *)b)->key);
}

static const struct tally *find(const struct baseline *baseline, const struct tally *like)
{
    return baseline->count
               ? bsearch(like, baseline->tallies, baseline->count, sizeof *like, tally_compare)
               : NULL;
}

// NULL if the profile lacks that counter.
static int64_t *value_of(const struct outline *outline, size_t sample, size_t column)
{
    return column < outline->types.count ? &outline->values[sample * outline->types.count + column]
                                         : NULL;
}

// Moves the counters into `tallies`, where samples of one key are summed, and returns how many
// there are. Go writes several when their stacks differ only in frames that it hides.
static size_t take_counters(struct outline *outline, const size_t *columns, struct tally *tallies)
{
    for (size_t i = 0; i < outline->samples.count; i++) {
        tallies[i] = (struct tally){.key = outline->keys[i], .sample = i};
        for (size_t j = 0; j < MAX_COUNTERS; j++) {
            int64_t *value = value_of(outline, i, columns[j]);
            if (value) {
                tallies[i].counts[j] = (uint64_t)MAX(*value, 0);
                *value = 0;
            }
        }
    }
    SORT(tallies, outline->samples.count, tally_compare);
    size_t count = 0;
    for (size_t i = 0; i < outline->samples.count; i++) {
        if (!count || tallies[count - 1].key != tallies[i].key) {
            tallies[count++] = tallies[i];
            continue;
        }
        for (size_t j = 0; j < MAX_COUNTERS; j++)
            tallies[count - 1].counts[j] += tallies[i].counts[j];
    }
    return count;
}

static uint64_t total(const struct baseline *baseline, size_t counter)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < baseline->count; i++)
        sum += baseline->tallies[i].counts[counter];
    return sum;
}

// A restart that we imagine would count a process's whole life again. So where the target says that
// it is the same process, one stack that falls is not enough.
static bool has_restarted(const struct baseline *old, const struct baseline *new)
{
    bool is_known = old->incarnation && new->incarnation;
    if (is_known && old->incarnation != new->incarnation)
        return true;
    for (size_t j = 0; j < MAX_COUNTERS; j++) {
        if (total(new, j) < total(old, j))
            return true;
        for (size_t i = 0; !is_known && i < old->count; i++) {
            const struct tally *now = find(new, &old->tallies[i]);
            if ((now ? now->counts[j] : 0) < old->tallies[i].counts[j])
                return true;
        }
    }
    return false;
}

bool baseline_subtract(const struct baseline *baseline, const struct kind *kind,
                       struct outline *outline, struct budget *budget, struct baseline *out,
                       struct error *err)
{
    size_t columns[MAX_COUNTERS] = {0};
    for (size_t j = 0; j < MAX_COUNTERS; j++) {
        while (columns[j] < outline->types.count &&
               !bytes_equal(outline->types.items[columns[j]], bytes_of(kind->counters[j])))
            columns[j]++;
    }
    struct baseline next = {true, outline->incarnation, .arena = arena_init(budget)};
    if (outline->samples.count) {
        struct tally *tallies = ARENA_ARRAY(&next.arena, struct tally, outline->samples.count, err);
        if (!tallies)
            return false;
        next.tallies = tallies;
        next.count = take_counters(outline, columns, tallies);
    }
    bool is_new_process = has_restarted(baseline, &next);
    for (size_t i = 0; baseline->is_set && i < next.count; i++) {
        const struct tally *now = &next.tallies[i];
        const struct tally *before = is_new_process ? NULL : find(baseline, now);
        for (size_t j = 0; j < MAX_COUNTERS; j++) {
            int64_t *value = value_of(outline, now->sample, columns[j]);
            if (value)
                *value =
                    (int64_t)(now->counts[j] - MIN(before ? before->counts[j] : 0, now->counts[j]));
        }
    }
    *out = next;
    return true;
}

void baseline_release(struct baseline *baseline)
{
    arena_release(&baseline->arena);
    *baseline = (struct baseline){0};
}
