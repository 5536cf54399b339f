// A generation is a column family, "head-<number>". It is written once and dropped whole, so
// it is never compacted.
//
// After a failed write RocksDB refuses all others until it is opened again, so the next change
// reopens it. While even that fails, as on a full disk, it stays open for reading.
//
// Opening needs room, and so does dropping a family. So a log that has filled its disk is given
// up whole, once every head in it has been dropped.
#include "ingester/wal/rocksdb.h"

#include "common/base/files.h"
#include "common/base/lock.h"
#include "ingester/wal/rocksdb_log.h"
#include "ingester/wal/tally.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <rocksdb/c.h>
#include <stdio.h>

#define FAMILY_PREFIX "head-"

struct family {
    uint64_t generation; // 0 for RocksDB's default family.
    rocksdb_column_family_handle_t *handle;
};

struct rocks {
    struct wal wal;
    struct arena arena;
    const char *directory;
    const char
        *discarded; // Where a log that is given up goes first, so that no half of it is left.
    rocksdb_options_t *options;
    rocksdb_options_t *default_options; // For the default family.
    rocksdb_writeoptions_t *synced;
    rocksdb_readoptions_t *reading;

    // Held through every change, and taken before `handles`.
    pthread_mutex_t changing;
    bool is_writable;
    struct tally_writer tally;
    VECTOR(uint64_t) dropped; // Generations whose families have yet to go.

    // Readers share it. A change needs it only to alter what is below.
    pthread_rwlock_t handles;
    rocksdb_t *db; // NULL if it could not be opened at all.
    VECTOR(struct family) families;
};

static struct rocks *as_rocks(struct wal *wal)
{
    return CONTAINER_OF(wal, struct rocks, wal);
}

// Takes over a message of RocksDB's, which is NULL after a success.
static bool succeeded(char *message, const char *doing, struct error *err)
{
    if (!message)
        return true;
    bool is_damage = bytes_has_prefix(bytes_of(message), BYTES("Corruption"));
    error_format(err, is_damage ? CODE_DATA_LOSS : CODE_UNAVAILABLE, "%s the write-ahead log: %s",
                 doing, message);
    rocksdb_free(message);
    return false;
}

static struct family *find_family(const struct rocks *rocks, uint64_t generation)
{
    for (size_t i = 0; i < rocks->families.count; i++) {
        if (rocks->families.items[i].generation == generation)
            return &rocks->families.items[i];
    }
    return NULL;
}

static void close_database(struct rocks *rocks)
{
    for (size_t i = 0; i < rocks->families.count; i++)
        rocksdb_column_family_handle_destroy(rocks->families.items[i].handle);
    rocks->families.count = 0;
    tally_close(&rocks->tally);
    if (rocks->db)
        rocksdb_close(rocks->db);
    rocks->db = NULL;
}

static bool open_families(struct rocks *rocks, const char *const *names, size_t count,
                          bool writable, struct error *err)
{
    CLEANUP(arena_release) struct arena scratch = arena_init(NULL);
    const rocksdb_options_t **options = arena_alloc(&scratch, count, sizeof(void *), err);
    rocksdb_column_family_handle_t **handles = arena_alloc(&scratch, count, sizeof(void *), err);
    if (!options || !handles || !VECTOR_RESERVE(&rocks->arena, &rocks->families, count, err))
        return false;
    for (size_t i = 0; i < count; i++)
        options[i] = strcmp(names[i], "default") == 0 ? rocks->default_options : rocks->options;
    char *message = NULL;
    rocks->db = writable
                    ? rocksdb_open_column_families(rocks->options, rocks->directory, (int)count,
                                                   names, options, handles, &message)
                    : rocksdb_open_for_read_only_column_families(rocks->options, rocks->directory,
                                                                 (int)count, names, options,
                                                                 handles, false, &message);
    if (!succeeded(message, "open", err))
        return false;
    for (size_t i = 0; i < count; i++) {
        bool is_head = bytes_has_prefix(bytes_of(names[i]), BYTES(FAMILY_PREFIX));
        uint64_t generation = is_head ? strtoull(names[i] + strlen(FAMILY_PREFIX), NULL, 10) : 0;
        rocks->families.items[rocks->families.count++] = (struct family){generation, handles[i]};
    }
    return true;
}

static bool open_database(struct rocks *rocks, bool writable, struct error *err)
{
    size_t count = 0;
    char *message = NULL;
    char **names = rocksdb_list_column_families(rocks->options, rocks->directory, &count, &message);
    // A new database has no families to list. If the cause is another, opening it for writing will
    // name it; for reading, RocksDB opens any part of the families, and the rest would seem absent.
    if (!succeeded(message, "open", err) && !writable) {
        rocksdb_list_column_families_destroy(names, count);
        return false;
    }
    bool ok = count ? open_families(rocks, (const char *const *)names, count, writable, err)
                    : open_families(rocks, (const char *[]){"default"}, 1, writable, err);
    rocksdb_list_column_families_destroy(names, count);
    return ok;
}

static bool is_dropped_locked(const struct rocks *rocks, uint64_t generation)
{
    for (size_t i = 0; i < rocks->dropped.count; i++) {
        if (rocks->dropped.items[i] == generation)
            return true;
    }
    return false;
}

static bool is_spent_locked(const struct rocks *rocks)
{
    for (size_t i = 0; i < rocks->families.count; i++) {
        uint64_t generation = rocks->families.items[i].generation;
        if (generation && !is_dropped_locked(rocks, generation))
            return false;
    }
    return true;
}

static bool delete_discarded(struct rocks *rocks, struct error *err)
{
    char *message = NULL;
    if (access(rocks->discarded, F_OK) == 0)
        rocksdb_destroy_db(rocks->options, rocks->discarded, &message);
    return succeeded(message, "delete", err);
}

static bool start_afresh(struct rocks *rocks, struct error *err)
{
    close_database(rocks);
    if (rename(rocks->directory, rocks->discarded) != 0)
        return error_set_errno(err, errno, "rename %s", rocks->directory);
    return directory_sync_parent(AT_FDCWD, rocks->directory, err) && delete_discarded(rocks, err) &&
           open_database(rocks, true, err);
}

static bool make_writable_locked(struct rocks *rocks, struct error *err)
{
    if (rocks->is_writable)
        return true;
    pthread_rwlock_wrlock(&rocks->handles);
    close_database(rocks);
    rocks->is_writable =
        open_database(rocks, true, err) || (open_database(rocks, false, &(struct error){0}) &&
                                            is_spent_locked(rocks) && start_afresh(rocks, err));
    pthread_rwlock_unlock(&rocks->handles);
    // The directory may be new.
    rocks->is_writable =
        rocks->is_writable && directory_sync_parent(AT_FDCWD, rocks->directory, err);
    return rocks->is_writable;
}

static bool changed_locked(struct rocks *rocks, char *message, const char *doing, struct error *err)
{
    rocks->is_writable = succeeded(message, doing, err);
    return rocks->is_writable;
}

static bool add_family_locked(struct rocks *rocks, uint64_t generation, struct error *err)
{
    char name[sizeof FAMILY_PREFIX + 20];
    snprintf(name, sizeof name, FAMILY_PREFIX "%" PRIu64, generation);
    char *message = NULL;
    struct family family = {
        generation, rocksdb_create_column_family(rocks->db, rocks->options, name, &message)};
    bool ok = changed_locked(rocks, message, "extend", err);
    pthread_rwlock_wrlock(&rocks->handles);
    ok = ok && VECTOR_PUSH(&rocks->arena, &rocks->families, family, err);
    pthread_rwlock_unlock(&rocks->handles);
    if (!ok) {
        rocks->is_writable = false;
        if (family.handle)
            rocksdb_column_family_handle_destroy(family.handle);
    }
    return ok;
}

// RocksDB starts a new log file, and so can delete the old, only when it flushes a family that has
// something in it. A head that is dropped from memory never gets that far.
static bool roll_log_locked(struct rocks *rocks, struct error *err)
{
    static const char key[] = "roll";
    char *message = NULL;
    rocksdb_writeoptions_t *writing = rocksdb_writeoptions_create();
    rocksdb_delete(rocks->db, writing, key, sizeof key - 1, &message);
    rocksdb_writeoptions_destroy(writing);
    if (!message) {
        rocksdb_flushoptions_t *flushing = rocksdb_flushoptions_create();
        rocksdb_flushoptions_set_wait(flushing, false);
        rocksdb_flush(rocks->db, flushing, &message);
        rocksdb_flushoptions_destroy(flushing);
    }
    return changed_locked(rocks, message, "trim", err);
}

static bool drop_family_locked(struct rocks *rocks, uint64_t generation, struct error *err)
{
    struct family *family = find_family(rocks, generation);
    if (!family)
        return true;
    rocksdb_column_family_handle_t *handle = family->handle;
    char *message = NULL;
    rocksdb_drop_column_family(rocks->db, handle, &message);
    if (!changed_locked(rocks, message, "trim", err))
        return false;
    pthread_rwlock_wrlock(&rocks->handles);
    *family = rocks->families.items[--rocks->families.count];
    pthread_rwlock_unlock(&rocks->handles);
    rocksdb_column_family_handle_destroy(handle);
    return roll_log_locked(rocks, err);
}

static bool finish_drops_locked(struct rocks *rocks, struct error *err)
{
    for (; rocks->dropped.count; rocks->dropped.count--) {
        if (!drop_family_locked(rocks, rocks->dropped.items[rocks->dropped.count - 1], err))
            return false;
    }
    return true;
}

static bool rocks_commit(struct wal *wal, const struct wal_entry *entries, size_t count,
                         struct error *err)
{
    struct rocks *rocks = as_rocks(wal);
    LOCK_SCOPE(&rocks->changing);
    if (!make_writable_locked(rocks, err) || !finish_drops_locked(rocks, err))
        return false;
    for (size_t i = 0; i < count; i++) {
        if (!find_family(rocks, entries[i].generation) &&
            !add_family_locked(rocks, entries[i].generation, err))
            return false;
    }
    rocksdb_writebatch_t *batch = rocksdb_writebatch_create();
    for (size_t i = 0; i < count; i++) {
        const struct wal_entry *entry = &entries[i];
        rocksdb_writebatch_put_cf(batch, find_family(rocks, entry->generation)->handle,
                                  (const char *)entry->key.data, entry->key.size,
                                  (const char *)entry->value.data, entry->value.size);
    }
    char *message = NULL;
    rocksdb_write(rocks->db, rocks->synced, batch, &message);
    rocksdb_writebatch_destroy(batch);
    if (!changed_locked(rocks, message, "write", err))
        return false;
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && entries[end].generation == entries[first].generation)
            end++;
        tally_add(&rocks->tally, rocks->directory, entries[first].generation, end - first);
    }
    return true;
}

static void stop_reading(struct rocks **rocks)
{
    pthread_rwlock_unlock(&(*rocks)->handles);
}

static struct rocks *start_reading(struct wal *wal)
{
    pthread_rwlock_rdlock(&as_rocks(wal)->handles);
    return as_rocks(wal);
}

static const struct family *readable_family(const struct rocks *rocks, uint64_t generation,
                                            struct error *err)
{
    const struct family *family = find_family(rocks, generation);
    if (!family)
        error_format(err, CODE_UNAVAILABLE, "head %" PRIu64 " of the write-ahead log is not open",
                     generation);
    return family;
}

static bool rocks_get(struct wal *wal, uint64_t generation, struct bytes key, struct writer *out,
                      struct error *err)
{
    CLEANUP(stop_reading) struct rocks *rocks = start_reading(wal);
    const struct family *family = readable_family(rocks, generation, err);
    if (!family)
        return false;
    char *message = NULL;
    rocksdb_pinnableslice_t *slice = rocksdb_get_pinned_cf(
        rocks->db, rocks->reading, family->handle, (const char *)key.data, key.size, &message);
    if (!succeeded(message, "read", err))
        return false;
    if (!slice)
        return error_set(err, CODE_DATA_LOSS, "the write-ahead log has lost a record");
    struct bytes value;
    value.data = (const uint8_t *)rocksdb_pinnableslice_value(slice, &value.size);
    writer_bytes(out, value);
    rocksdb_pinnableslice_destroy(slice);
    return true;
}

static int compare_generations(const void *a, const void *b)
{
    return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

static bool rocks_list(struct wal *wal, struct arena *arena, struct wal_generations *out,
                       struct error *err)
{
    CLEANUP(stop_reading) struct rocks *rocks = start_reading(wal);
    VECTOR(uint64_t) generations = {0};
    for (size_t i = 0; i < rocks->families.count; i++) {
        uint64_t generation = rocks->families.items[i].generation;
        if (generation && !VECTOR_PUSH(arena, &generations, generation, err))
            return false;
    }
    VECTOR_SORT(&generations, compare_generations);
    *out = (struct wal_generations){generations.items, generations.count};
    return true;
}

static bool rocks_scan(struct wal *wal, uint64_t generation, struct wal_visitor visitor,
                       struct error *err)
{
    CLEANUP(stop_reading) struct rocks *rocks = start_reading(wal);
    const struct family *family = readable_family(rocks, generation, err);
    if (!family)
        return false;
    rocksdb_iterator_t *cursor =
        rocksdb_create_iterator_cf(rocks->db, rocks->reading, family->handle);
    bool ok = true;
    uint64_t count = 0;
    for (rocksdb_iter_seek_to_first(cursor); ok && rocksdb_iter_valid(cursor);
         rocksdb_iter_next(cursor)) {
        struct bytes key;
        struct bytes value;
        key.data = (const uint8_t *)rocksdb_iter_key(cursor, &key.size);
        value.data = (const uint8_t *)rocksdb_iter_value(cursor, &value.size);
        ok = visitor.visit(visitor.context, key, value, err);
        count++;
    }
    char *message = NULL;
    rocksdb_iter_get_error(cursor, &message);
    rocksdb_iter_destroy(cursor);
    return succeeded(message, "read", err) && ok &&
           tally_check(rocks->directory, generation, count, err);
}

static bool rocks_drop(struct wal *wal, uint64_t generation, struct error *err)
{
    struct rocks *rocks = as_rocks(wal);
    LOCK_SCOPE(&rocks->changing);
    tally_close(&rocks->tally);
    return tally_remove(rocks->directory, generation, err) &&
           VECTOR_PUSH(&rocks->arena, &rocks->dropped, generation, err) &&
           make_writable_locked(rocks, err) && finish_drops_locked(rocks, err);
}

static void rocks_destroy(struct wal *wal)
{
    struct rocks *rocks = as_rocks(wal);
    close_database(rocks);
    rocksdb_readoptions_destroy(rocks->reading);
    rocksdb_writeoptions_destroy(rocks->synced);
    rocksdb_options_destroy(rocks->default_options);
    rocksdb_options_destroy(rocks->options);
    arena_release(&rocks->arena);
    free(rocks);
}

static rocksdb_options_t *make_options(size_t memory_bytes)
{
    size_t buffer_bytes = MIN(memory_bytes / 2, 32 * MIB);
    rocksdb_options_t *options = rocksdb_options_create();
    rocksdb_options_set_create_if_missing(options, true);
    rocksdb_options_set_write_buffer_size(options, buffer_bytes);
    rocksdb_options_set_db_write_buffer_size(options, 2 * buffer_bytes);
    rocksdb_options_set_max_total_wal_size(options, 4 * buffer_bytes);
    rocksdb_options_set_compression(options, rocksdb_no_compression);
    rocksdb_options_set_disable_auto_compactions(options, true);
    // The default would stop at damage in the middle, and silently drop what was acknowledged
    // later.
    rocksdb_options_set_wal_recovery_mode(options,
                                          rocksdb_tolerate_corrupted_tail_records_recovery);
    rocksdb_options_set_max_file_opening_threads(options, 1);
    rocksdb_options_set_max_manifest_file_size(options, 4 * MIB);
    rocksdb_use_our_log(options);
    rocksdb_options_set_stats_dump_period_sec(options, 0);
    rocksdb_options_set_stats_persist_period_sec(options, 0);

    // With no compaction, any of a head's files may hold a key; the filters say which.
    rocksdb_block_based_table_options_t *tables = rocksdb_block_based_options_create();
    rocksdb_block_based_options_set_filter_policy(tables,
                                                  rocksdb_filterpolicy_create_bloom_full(10));
    rocksdb_block_based_options_set_no_block_cache(tables, true);
    rocksdb_options_set_block_based_table_factory(options, tables);
    rocksdb_block_based_options_destroy(tables);
    return options;
}

// Opening writes what it recovers from the log files to synced tables. With no room for those, the
// heads can still be read, and so be cut and dropped.
static bool open_at_start(struct rocks *rocks, struct error *err)
{
    rocks->is_writable = open_database(rocks, true, err);
    return rocks->is_writable || (strstr(err->message, strerror(ENOSPC)) &&
                                  open_database(rocks, false, &(struct error){0}));
}

// RocksDB passes over the entries of a family that its manifest has lost.
static bool check_families(const struct rocks *rocks, struct error *err)
{
    CLEANUP(arena_release) struct arena scratch = arena_init(NULL);
    generation_list tallied = {0};
    bool ok = tally_list(rocks->directory, &scratch, &tallied, err);
    for (size_t i = 0; ok && i < tallied.count; i++)
        ok = find_family(rocks, tallied.items[i]) ||
             tally_check(rocks->directory, tallied.items[i], 0, err);
    return ok;
}

bool rocksdb_wal_create(const char *directory, size_t memory_bytes, struct wal **out,
                        struct error *err)
{
    static const struct wal_ops ops = {rocks_commit, rocks_get,  rocks_list,
                                       rocks_scan,   rocks_drop, rocks_destroy};
    struct rocks *rocks = malloc(sizeof *rocks);
    if (!rocks)
        return error_set(err, CODE_RESOURCE_EXHAUSTED, "no memory for the write-ahead log");
    *rocks = (struct rocks){.wal = {&ops},
                            .options = make_options(memory_bytes),
                            .synced = rocksdb_writeoptions_create(),
                            .reading = rocksdb_readoptions_create(),
                            .changing = PTHREAD_MUTEX_INITIALIZER,
                            .handles = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP};
    // Each roll leaves the default family a file, which stays open until it is compacted away.
    rocks->default_options = rocksdb_options_create_copy(rocks->options);
    rocksdb_options_set_disable_auto_compactions(rocks->default_options, false);
    rocksdb_writeoptions_set_sync(rocks->synced, true);
    rocks->directory = arena_string(&rocks->arena, bytes_of(directory), err);
    rocks->discarded = arena_printf(&rocks->arena, err, "%s.discarded", directory);
    if (!rocks->directory || !rocks->discarded || !delete_discarded(rocks, err) ||
        !open_at_start(rocks, err) || !check_families(rocks, err)) {
        rocks_destroy(&rocks->wal);
        return error_wrap(err, "%s", directory);
    }
    *out = &rocks->wal;
    return true;
}
