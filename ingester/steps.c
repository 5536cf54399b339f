// The steps by which a holding moves on: a head is cut, a block is uploaded, and both are
// discarded.
#include "common/base/lock.h"
#include "common/base/log.h"
#include "ingester/state.h"

#define UPLOAD_PIECE_BYTES (4 * MIB)

// One that stays is uploaded after a restart, as a harmless duplicate.
static void discard_spooled(struct bucket *spool, const struct cut *cut)
{
    for (size_t i = 0; i < cut->blocks.count; i++) {
        const struct cut_block *block = &cut->blocks.items[i];
        struct error err;
        if (!bucket_delete(spool, block_key(block->tenant, block->meta.name).text, DEADLINE_NEVER,
                           &err))
            log_write(LOG_WARN, "discard a block: %s", err.message);
    }
}

// What was left out is in blocks that a querier may not have listed yet.
static void retire_head_locked(struct holding *holding, const struct cut *cut)
{
    struct ingester *ingester = holding->ingester;
    holding->state = HOLDING_RETIRED;
    for (size_t i = 0; i < cut->relieved_tenants.count; i++)
        ++*upload_counter_locked(ingester, cut->relieved_tenants.items[i]);
    metric_add(ingester->skipped_records, (int64_t)cut->skipped_count);
}

// A log that has filled the disk leaves no room for the spool, and goes only once it has been cut.
// After a failure the blocks stay, for another replica may rely on them by then.
static bool cut_to_bucket(struct holding *holding, struct cut_options options, struct error *err)
{
    CLEANUP(arena_release) struct arena scratch = arena_init(NULL);
    struct ingester *ingester = holding->ingester;
    struct cut cut;
    log_write(LOG_WARN, "%s; it goes straight to the bucket", err->message);
    options.into = ingester->options.bucket;
    options.deadline.canceled = &ingester->is_stopping;
    if (!cut_head(holding->head, options, &scratch, &cut, err))
        return false;
    LOCK_SCOPE(&ingester->mutex);
    retire_head_locked(holding, &cut);
    for (size_t i = 0; i < cut.blocks.count; i++)
        ++*upload_counter_locked(ingester, cut.blocks.items[i].tenant);
    return true;
}

// The blocks take the head's place in one step, so a query finds either it or all of them.
static bool hold_spooled(struct holding *holding, const struct cut *cut, struct error *err)
{
    struct ingester *ingester = holding->ingester;
    struct holdings spooled = TAILQ_HEAD_INITIALIZER(spooled);
    bool ok = true;
    for (size_t i = 0; ok && i < cut->blocks.count; i++) {
        const struct cut_block *made = &cut->blocks.items[i];
        struct holding *block;
        ok = holding_create_block(ingester, holding->generation, bytes_of(made->tenant),
                                  &made->meta, &block, err);
        if (ok)
            TAILQ_INSERT_TAIL(&spooled, block, link);
    }
    LOCK_SCOPE(&ingester->mutex);
    TAILQ_CONCAT(&ingester->holdings, &spooled, link);
    if (ok)
        retire_head_locked(holding, cut);
    return ok;
}

bool holding_cut(struct holding *holding, struct error *err)
{
    CLEANUP(arena_release) struct arena scratch = arena_init(NULL);
    const struct ingester_options *own = &holding->ingester->options;
    const struct uploaded_search search = {own->bucket, upkeep_start_search(holding->ingester),
                                           own->read_budget};
    const struct cut_options options = {
        .into = own->spool, .clock = own->clock, .search = own->shares_uploads ? &search : NULL};
    struct cut cut;
    if (cut_head(holding->head, options, &scratch, &cut, err))
        return hold_spooled(holding, &cut, err);
    discard_spooled(own->spool, &cut);
    return err->code == CODE_UNAVAILABLE && cut_to_bucket(holding, options, err);
}

static bool copy_to_bucket(const struct ingester *ingester, const char *key, uint64_t size,
                           struct error *err)
{
    CLEANUP(arena_release) struct arena scratch = arena_init(NULL);
    CLEANUP(bucket_writer_destroy) struct bucket_writer *writer = NULL;
    struct bucket_range piece = {
        .into = ARENA_ARRAY(&scratch, uint8_t, MIN(size, UPLOAD_PIECE_BYTES), err)};
    const struct deadline stop = {.canceled = &ingester->is_stopping};
    if (!piece.into || !bucket_begin(ingester->options.bucket, key, stop, &writer, err))
        return false;
    for (; piece.offset < size; piece.offset += piece.size) {
        piece.size = MIN(size - piece.offset, UPLOAD_PIECE_BYTES);
        if (!bucket_read(ingester->options.spool, key, &piece, 1, DEADLINE_NEVER, err) ||
            !bucket_append(writer, (struct bytes){piece.into, piece.size}, err))
            return false;
    }
    return bucket_commit(writer, err);
}

// The block keeps its name, so a retry writes the same object again instead of a second one.
bool holding_upload(struct holding *holding, struct error *err)
{
    struct ingester *ingester = holding->ingester;
    struct block_key key = block_key(holding->tenant, holding->block.name);
    if (!copy_to_bucket(ingester, key.text, holding->block.size, err))
        return error_wrap(err, "upload a block");
    log_write(LOG_INFO, "uploaded %s, %zu bytes", key.text, (size_t)holding->block.size);
    LOCK_SCOPE(&ingester->mutex);
    holding->state = HOLDING_RETIRED;
    ++*upload_counter_locked(ingester, holding->tenant);
    return true;
}

void holding_discard(struct holding *holding)
{
    const struct ingester_options *options = &holding->ingester->options;
    struct error err;
    bool erased =
        holding->head
            ? options->wal->ops->drop(options->wal, holding->generation, &err)
            : bucket_delete(options->spool, block_key(holding->tenant, holding->block.name).text,
                            DEADLINE_NEVER, &err);
    // The next start then finds it and stores it again, which costs only bytes. Keeping it for
    // another try would hold a head's memory for as long as the disk fails.
    if (!erased)
        log_write(LOG_WARN, "erase what is stored elsewhere: %s", err.message);
    holding_destroy(holding);
}
