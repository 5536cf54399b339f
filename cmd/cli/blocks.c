// kiln blocks: looks into the bucket itself, with no server.
#include "cmd/cli/options.h"
#include "cmd/cli/table.h"
#include "cmd/cli/terminal.h"
#include "cmd/cli/words.h"
#include "cmd/storage/storage.h"
#include "common/base/string_set.h"
#include "compactor/verify.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

struct entry {
    const char *tenant;
    const char *key;
    struct block_meta block;
    struct error damage; // CODE_OK if none was found.
    bool is_gone;        // A compactor has deleted it since the listing.
    int64_t profile_count;
    size_t service_count;
};

struct survey {
    struct invocation *invocation;
    struct config config;
    struct budget no_room; // Each page is read once, so the cache keeps none.
    struct block_shelf shelf;
    VECTOR(struct entry) entries;
    struct string_set replaced; // Names, which no two blocks share.
};

static void close_cache(void *cache)
{
    cache_destroy(cache);
}

static void close_metrics(void *metrics)
{
    metrics_destroy(metrics);
}

static bool open_shelf(struct survey *survey, struct error *err)
{
    struct invocation *invocation = survey->invocation;
    struct arena *arena = invocation->arena;
    struct config *config = &survey->config;
    switch (config_load((int)invocation->server_flags.count, invocation->server_flags.items, "",
                        arena, config, err)) {
    case CONFIG_FAILED:
        return error_wrap(err, "blocks reads the bucket, and takes the server's flags to find it");
    case CONFIG_PRINTED:
        return error_set(err, CODE_INVALID_ARGUMENT, "no blocks were read");
    case CONFIG_RUN:
        break;
    }
    // A server would create the directories that it lacks, and use its disk cache.
    if (config->storage_backend == BACKEND_FILESYSTEM &&
        access(config->storage_filesystem_dir, F_OK) != 0)
        return error_set(err, CODE_NOT_FOUND,
                         "there is no bucket in %.300s; give the server's -config.file or its "
                         "-storage flags",
                         config->storage_filesystem_dir);
    config->data_path = P_tmpdir;
    config->disk_cache_bytes = 0;
    struct metrics *metrics;
    struct storage storage;
    if (!metrics_create(&metrics, err) || !arena_defer(arena, close_metrics, metrics, err) ||
        !storage_open(config, invocation->clock, metrics, arena, &storage, err))
        return false;
    survey->shelf.bucket = storage.bucket;
    survey->no_room.name = "the cache";
    return cache_create(&survey->no_room, &survey->shelf.cache, err) &&
           arena_defer(arena, close_cache, survey->shelf.cache, err);
}

static bool list_entries(struct survey *survey, struct error *err)
{
    struct invocation *invocation = survey->invocation;
    struct arena *arena = invocation->arena;
    const char *tenant = invocation->values[OPTION_TENANT];
    int64_t start_ms = 0;
    int64_t end_ms = INT64_MAX / NS_PER_MS;
    struct bucket_listing listing;
    if ((tenant && !tenant_check(bytes_of(tenant), err)) ||
        !option_time(invocation, OPTION_FROM, &start_ms, err) ||
        !option_time(invocation, OPTION_UNTIL, &end_ms, err) ||
        !bucket_list(survey->shelf.bucket, tenant ? block_key(tenant, "").text : "", DEADLINE_NEVER,
                     arena, &listing, err))
        return false;
    const struct time_range range = {start_ms * NS_PER_MS, end_ms * NS_PER_MS};
    for (size_t i = 0; i < listing.count; i++) {
        struct entry entry = {.key = listing.items[i].key};
        struct bytes owner;
        if (!block_meta_parse(listing.items[i], &owner, &entry.block) ||
            !tenant_check(owner, &(struct error){0}) ||
            !time_range_overlaps(range, entry.block.range))
            continue;
        entry.tenant = arena_string(arena, owner, err);
        if (!entry.tenant || !VECTOR_PUSH(arena, &survey->entries, entry, err))
            return false;
    }
    return true;
}

static bool read_footer(struct survey *survey, struct entry *entry, struct error *err)
{
    CLEANUP(arena_release) struct arena scratch = arena_init(NULL);
    const struct footer *footer;
    if (!block_footer(survey->shelf, entry->tenant, &entry->block, DEADLINE_NEVER, &scratch,
                      &footer, err))
        return false;
    struct string_set services = {0};
    uint32_t id;
    for (size_t i = 0; i < footer->partition_count; i++) {
        entry->profile_count += footer->partitions[i].row_count;
        if (!string_set_add(&services, &scratch, footer->partitions[i].service, &id, err))
            return false;
    }
    entry->service_count = services.strings.count;
    for (size_t i = 0; i < footer->lineage.replaced.count; i++) {
        if (!string_set_add(&survey->replaced, survey->invocation->arena,
                            footer->lineage.replaced.items[i], &id, err))
            return false;
    }
    return true;
}

// Damage is a finding. Only a block that cannot be judged is a failure.
static bool examine(struct survey *survey, struct entry *entry, bool is_thorough, struct error *err)
{
    static const struct selector everything;
    const struct pass pass = {.shelf = survey->shelf,
                              .scope = {entry->tenant, &everything, .range = {0, INT64_MAX}}};
    if (read_footer(survey, entry, err) &&
        (!is_thorough || verify_block(&pass, &entry->block, err)))
        return true;
    entry->is_gone = err->code == CODE_NOT_FOUND;
    if (err->code == CODE_DATA_LOSS)
        entry->damage = *err;
    return entry->is_gone || err->code == CODE_DATA_LOSS;
}

static void write_list(const struct survey *survey)
{
    struct table table = table_init(survey->invocation, "<<>>><<");
    TABLE_ROW(&table, TONE_BOLD, "FROM", "UNTIL", "SIZE", "SERVICES", "PROFILES", "STATE", "KEY");
    for (size_t i = 0; i < survey->entries.count; i++) {
        const struct entry *entry = &survey->entries.items[i];
        const char *state = entry->block.generation ? "merged" : "new";
        uint32_t id;
        if (string_set_find(&survey->replaced, bytes_of(entry->block.name), &id))
            state = "replaced";
        if (!entry->is_gone)
            TABLE_ROW(&table, entry->damage.code ? TONE_BAD : TONE_PLAIN,
                      word_time(entry->block.range.start_ns / NS_PER_MS).text,
                      word_time(entry->block.range.end_ns / NS_PER_MS).text,
                      word_amount((int64_t)entry->block.size, BYTES("bytes")).text,
                      word_printf("%zu", entry->service_count).text,
                      word_printf("%" PRId64, entry->profile_count).text,
                      entry->damage.code ? "damaged" : state, entry->key);
    }
    table_end(&table);
}

static void write_findings(const struct survey *survey)
{
    struct invocation *invocation = survey->invocation;
    int64_t count = 0;
    int64_t size = 0;
    int64_t damaged_count = 0;
    for (size_t i = 0; i < survey->entries.count; i++) {
        const struct entry *entry = &survey->entries.items[i];
        count += !entry->is_gone;
        size += entry->is_gone ? 0 : (int64_t)entry->block.size;
        damaged_count += entry->damage.code != CODE_OK;
        if (entry->damage.code)
            table_say(invocation, "damaged: tenant %s: %s", entry->tenant, entry->damage.message);
    }
    // A KILN_TENANT that was set for other commands must not pass for the whole bucket.
    const char *tenant = invocation->values[OPTION_TENANT];
    table_say(invocation, "Read %s%s%s, %s: %" PRId64 " damaged.", word_count(count, "block").text,
              tenant ? " of tenant " : "", tenant ? tenant : "",
              word_amount(size, BYTES("bytes")).text, damaged_count);
    if (damaged_count)
        invocation->status = STATUS_FOUND;
}

static bool run(struct invocation *invocation, struct error *err)
{
    const char *action = invocation->operands.count ? invocation->operands.items[0] : "";
    bool is_thorough = strcmp(action, "verify") == 0;
    if (!is_thorough && strcmp(action, "list") != 0)
        return error_set(err, CODE_INVALID_ARGUMENT,
                         "start with `kiln blocks list` or `kiln blocks verify`");
    // The bucket and the cache are closed with the arena, and look at it until then.
    struct survey *survey = ARENA_NEW(invocation->arena, struct survey, err);
    if (!survey)
        return false;
    survey->invocation = invocation;
    if (!open_shelf(survey, err) || !list_entries(survey, err))
        return false;
    // A check of nothing must not pass for a check of a backup.
    if (!survey->entries.count && is_thorough)
        return error_set(err, CODE_NOT_FOUND,
                         "there are no blocks to verify; check the -storage flags, and --tenant");
    for (size_t i = 0; i < survey->entries.count; i++) {
        terminal_progress("Reading block %zu of %zu", i + 1, survey->entries.count);
        if (!examine(survey, &survey->entries.items[i], is_thorough, err))
            return false;
    }
    if (is_thorough)
        write_findings(survey);
    else
        write_list(survey);
    return true;
}

const struct command blocks_command = {
    .name = "blocks",
    .usage = "list|verify [options] [the server's flags]",
    .summary = "List the blocks in a bucket, or check them for damage",
    .details =
        "Reads the bucket itself, which the server's -config.file or -storage flags name, so\n"
        "it works whether a server runs or not. `verify` decodes every page of every block,\n"
        "and its exit status is 1 if any is damaged.",
    .examples = "kiln blocks list -config.file=/etc/kiln/kiln.yaml\n"
                "kiln blocks verify -storage.filesystem.dir=/backup/kiln --tenant team-a",
    .options = (const struct option_use[]){{OPTION_TENANT, "Only this tenant; all by default"},
                                           {OPTION_FROM, "Only blocks that reach past this time"},
                                           {OPTION_UNTIL, "Only blocks that start before it"},
                                           {0}},
    .operands = OPERANDS_ANY,
    .reads_bucket = true,
    .run = run,
};
