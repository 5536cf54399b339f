// A pass of compaction over one tenant.
#include "common/base/string_set.h"
#include "common/block/lineage.h"
#include "common/removal/retention.h"
#include "compactor/merge.h"
#include "compactor/rewrite.h"

// A window with many blocks takes several rounds. The next pass goes on from there.
#define MAX_ROUNDS 8

struct rounds {
    const struct pass *pass;
    struct arena arena;
    // Blocks that cannot be merged. They are left out of the later rounds, so that they hold up
    // neither the merging of their neighbours nor the deletions in those.
    struct string_set set_aside;
    bool has_failed;
    bool needs_inspection; // There may be blocks with records to be rid of.
    bool has_moved;        // The round has changed what the next would do.
};

// Whether trying the same block again would fail again.
static bool is_lasting(const struct error *err)
{
    return err->code == CODE_DATA_LOSS || err->code == CODE_FAILED_PRECONDITION ||
           err->code == CODE_RESOURCE_EXHAUSTED;
}

static void note(struct rounds *rounds, const char *step, bool ok, const struct error *err)
{
    rounds->has_failed |= !pass_note(rounds->pass, step, ok, err);
}

static bool has_bad_footer(struct rounds *rounds, const struct block_meta *block)
{
    const struct pass *pass = rounds->pass;
    CLEANUP(arena_release) struct arena scratch = arena_init(pass->budget);
    const struct footer *footer;
    struct error err;
    if (block_footer(pass->shelf, pass->scope.tenant, block, pass->deadline, &scratch, &footer,
                     &err) ||
        !is_lasting(&err))
        return false;
    note(rounds, "plan", false, &err);
    return true;
}

static bool is_set_aside(struct rounds *rounds, const struct block_meta *block)
{
    uint32_t id;
    return string_set_find(&rounds->set_aside, bytes_of(block->name), &id);
}

static bool has_expired(struct rounds *rounds, const struct block_meta *block)
{
    return block->range.end_ns < retention_horizon_ns(&rounds->pass->scope.removals);
}

static bool is_foreign(struct rounds *rounds, const struct block_meta *block)
{
    return !pass_owns(rounds->pass, (uint32_t)(block->range.end_ns / NS_PER_DAY));
}

static void leave_out(struct rounds *rounds, struct block_list *blocks,
                      bool (*is_left_out)(struct rounds *, const struct block_meta *))
{
    size_t kept = 0;
    for (size_t i = 0; i < blocks->count; i++) {
        if (!is_left_out(rounds, &blocks->items[i]))
            blocks->items[kept++] = blocks->items[i];
    }
    blocks->count = kept;
}

static bool list_live_blocks(struct rounds *rounds, struct arena *arena, struct block_list *out,
                             struct error *err)
{
    const struct pass *pass = rounds->pass;
    const char *tenant = pass->scope.tenant;
    if (!block_list(pass->shelf.bucket, tenant, pass->deadline, arena, out, err))
        return false;
    leave_out(rounds, out, has_expired);
    leave_out(rounds, out, is_foreign);
    bool ok = blocks_drop_replaced(pass->shelf, tenant, out, pass->deadline, pass->budget, err);
    // What a block with a bad footer replaces is then merged again, which costs only bytes.
    if (!ok && is_lasting(err)) {
        leave_out(rounds, out, has_bad_footer);
        ok = blocks_drop_replaced(pass->shelf, tenant, out, pass->deadline, pass->budget, err);
    }
    leave_out(rounds, out, is_set_aside);
    return ok;
}

static void run_job(struct rounds *rounds, const struct job *job)
{
    struct error err;
    const char *at_hand;
    uint32_t id;
    bool ok = merge_blocks(rounds->pass, job, &at_hand, &err);
    note(rounds, "merge", ok, &err);
    rounds->needs_inspection |= !ok;
    rounds->has_moved |=
        ok || (is_lasting(&err) &&
               string_set_add(&rounds->set_aside, &rounds->arena, bytes_of(at_hand), &id, &err));
}

static void run_round(struct rounds *rounds)
{
    const struct pass *pass = rounds->pass;
    CLEANUP(arena_release) struct arena arena = arena_init(pass->budget);
    const struct compactor_options *options = pass->options;
    struct block_list blocks;
    job_list jobs;
    struct error err;
    rounds->has_moved = false;
    if (!list_live_blocks(rounds, &arena, &blocks, &err) ||
        !jobs_plan(&blocks, options->block_ranges_ns, options->block_range_count, pass->now_ns,
                   &arena, &jobs, &err)) {
        note(rounds, "plan", false, &err);
        return;
    }
    for (size_t i = 0; rounds->needs_inspection && i < blocks.count; i++) {
        if (!rewrite_plan(pass, &blocks.items[i], &arena, &jobs, &err))
            note(rounds, "plan", false, &err);
    }
    rounds->needs_inspection = false;
    for (size_t i = 0; i < jobs.count; i++) {
        run_job(rounds, &jobs.items[i]);
        pass->give_way(pass->compactor);
    }
}

bool pass_compact(const struct pass *pass)
{
    struct rounds rounds = {.pass = pass,
                            .arena = arena_init(pass->budget),
                            .needs_inspection = true,
                            .has_moved = true};
    for (int i = 0; rounds.has_moved && i < MAX_ROUNDS; i++)
        run_round(&rounds);
    arena_release(&rounds.arena);
    return !rounds.has_failed;
}
