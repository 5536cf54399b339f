// Values are summed in a dense array indexed by stack, so that a sample costs one addition. Names
// are looked at once per partition, and only for the stacks that got a value.
#include "common/source/scan.h"
#include "common/source/sieve.h"

struct summing {
    struct selection *selection;
    struct sieve sieve;
    const uint32_t *slots; // By stack, if the sums are by slot.
    int64_t *sums;
    pick_list excess; // Rows that came with a rollup, and were not picked.
};

static inline int64_t *sum_of(const struct summing *summing, uint32_t stack)
{
    return &summing->sums[summing->slots ? summing->slots[stack] : stack];
}

static bool add_samples(void *context, size_t pick, const struct samples *samples,
                        struct error *err)
{
    const struct summing summing = *(struct summing *)context;
    const int64_t *values = samples->values[pick_type(summing.selection->picks.items[pick])];
    bool keeps_all = sieve_keeps_all(&summing.sieve);
    const uint32_t *stacks = samples->stacks;
    for (size_t i = 0, count = samples->count; i < count; i++) {
        if (!keeps_all && !sieve_keeps(&summing.sieve, samples, i))
            continue;
        int64_t *sum = sum_of(&summing, stacks[i]);
        if (UNLIKELY(!int64_add(*sum, values[i], sum)))
            return error_set_overflow(err);
    }
    return true;
}

static bool subtract_samples(void *context, size_t pick, const struct samples *samples,
                             struct error *err)
{
    const struct summing summing = *(struct summing *)context;
    const int64_t *values = samples->values[pick_type(summing.excess.items[pick])];
    for (size_t i = 0; i < samples->count; i++) {
        int64_t *sum = sum_of(&summing, samples->stacks[i]);
        if (UNLIKELY(values[i] > *sum))
            return error_set(err, CODE_DATA_LOSS, "a rollup holds less than one of its rows");
        *sum -= values[i];
    }
    return true;
}

// A rollup has no spans. This takes no account of the call site.
static bool add_rollups(struct summing *summing, enum sum_key key, struct error *err)
{
    struct partition *partition = summing->selection->partition;
    if (!partition->ops->rollups || summing->sieve.needs_spans)
        return true;
    if (!partition->ops->rollups(partition, key, &summing->selection->picks, &summing->excess,
                                 summing->sums, err))
        return false;
    const struct sample_reading reading = {.picks = summing->excess.items,
                                           .pick_count = summing->excess.count,
                                           .visit = subtract_samples,
                                           .context = summing};
    return partition->ops->samples(partition, &reading, err);
}

static bool add_rows(struct summing *summing, struct error *err)
{
    const struct selection *selection = summing->selection;
    const struct sample_reading reading = {.picks = selection->picks.items,
                                           .pick_count = selection->picks.count,
                                           .with_spans = summing->sieve.needs_spans,
                                           .visit = add_samples,
                                           .context = summing};
    return selection->partition->ops->samples(selection->partition, &reading, err);
}

bool scan_tree(struct selection *selection, const struct sample_filter *filter, struct tree *out,
               int64_t **sums, struct error *err)
{
    struct partition *partition = selection->partition;
    struct summing summing = {.selection = selection};
    struct dictionary dictionary;
    if (!partition->ops->dictionary(partition, &dictionary, err) ||
        !sieve_init(&summing.sieve, filter, partition, err))
        return false;
    summing.sums = ARENA_ZEROED(partition->arena, int64_t, dictionary.node_count, err);
    if (!summing.sums || !add_rollups(&summing, SUM_BY_STACK, err))
        return false;
    for (uint32_t stack = 0; filter->call_site.count && stack < dictionary.node_count; stack++)
        summing.sums[stack] *= sieve_keeps_stack(&summing.sieve, stack);
    *sums = summing.sums;
    *out = (struct tree){.frames = TREE_LOCATIONS,
                         .symbols = dictionary.symbols,
                         .nodes = dictionary.nodes,
                         .self = summing.sums,
                         .node_count = dictionary.node_count};
    return add_rows(&summing, err);
}

bool scan_slots(struct selection *selection, const struct sample_filter *filter,
                const struct name_tree *tree, struct arena *arena, const int64_t **running,
                struct error *err)
{
    ASSERT(!filter->call_site.count);
    struct summing summing = {.selection = selection,
                              .slots = tree->slots,
                              .sums = ARENA_ZEROED(arena, int64_t, tree->slot_count, err)};
    *running = summing.sums;
    return summing.sums && sieve_init(&summing.sieve, filter, selection->partition, err) &&
           add_rollups(&summing, SUM_BY_SLOT, err) && add_rows(&summing, err) &&
           name_tree_run_sums(tree, summing.sums, err);
}
