#include "compactor/rewrite.h"

#include "common/removal/retention.h"
#include "common/source/select.h"

struct inspection {
    const struct pass *pass;
    bool has_removed_rows;
};

// Leaves the expiries that all of a partition has passed, and that will not soon take the whole
// block. Waiting for that rewrites a block once for a rule, and not each time the rule moves on.
static bool settled_removals(const struct pass *pass, const struct partition *partition,
                             struct removals *out, struct error *err)
{
    *out = pass->scope.removals;
    struct expiry *expiries = ARENA_ARRAY(partition->arena, struct expiry, out->expiry_count, err);
    if (!expiries)
        return false;
    int64_t last_ns = 0;
    for (size_t i = 0; i < partition->series_count; i++)
        last_ns = MAX(last_ns, partition->extents[i].range.end_ns);
    int64_t horizon_ns = retention_horizon_ns(out);
    for (size_t i = 0; i < out->expiry_count; i++) {
        expiries[i] = out->expiries[i];
        if (expiries[i].keep_from_ns <= last_ns || expiries[i].keep_from_ns == horizon_ns)
            expiries[i].keep_from_ns = 0;
    }
    out->expiries = expiries;
    return true;
}

static bool inspect(void *context, struct partition *partition, struct error *err)
{
    struct inspection *inspection = context;
    struct scope scope = inspection->pass->scope;
    return inspection->has_removed_rows ||
           (settled_removals(inspection->pass, partition, &scope.removals, err) &&
            select_any_removed(partition, &scope, &inspection->has_removed_rows, err));
}

// Looks only at what one removal can reach, which is often one service or none.
static bool look_for_removed(struct inspection *inspection, const struct block_meta *block,
                             const struct selector *selector, struct time_range range,
                             struct error *err)
{
    const struct pass *pass = inspection->pass;
    const struct scope reach = {pass->scope.tenant, selector, .range = range};
    const struct search search = {
        .scope = &reach, .deadline = pass->deadline, .budget = pass->budget};
    return inspection->has_removed_rows || !time_range_overlaps(range, block->range) ||
           block_search(pass->shelf, (struct container){block->name, block->size}, &search,
                        (struct partition_visitor){inspect, inspection}, err);
}

bool rewrite_plan(const struct pass *pass, const struct block_meta *block, struct arena *arena,
                  job_list *jobs, struct error *err)
{
    const struct removals *removals = &pass->scope.removals;
    int64_t horizon_ns = retention_horizon_ns(removals);
    struct inspection inspection = {.pass = pass};
    for (size_t i = 0; i < removals->expiry_count; i++) {
        struct expiry expiry = removals->expiries[i];
        if (expiry.keep_from_ns > horizon_ns &&
            !look_for_removed(&inspection, block, expiry.selector,
                              (struct time_range){0, expiry.keep_from_ns - 1}, err))
            return false;
    }
    for (size_t i = 0; i < removals->deletion_count; i++) {
        struct deletion deletion = removals->deletions[i];
        if (!look_for_removed(&inspection, block, deletion.selector, deletion.range, err))
            return false;
    }
    return !inspection.has_removed_rows || VECTOR_PUSH(arena, jobs, ((struct job){block, 1}), err);
}
