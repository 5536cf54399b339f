// Whatever happens to one of the log's files, it gives back all that was committed, or an error.
#include "ingester/wal/rocksdb.h"
#include "tests/unit/support/scratch.h"
#include "tests/unit/support/test.h"

#include <glob.h>
#include <stdio.h>

#define ENTRY_COUNT 12
#define VALUE "a value of some length"

struct file {
    const char *name;
    uint8_t *data;
    size_t size;
};

typedef VECTOR(struct file) file_list;

// Generation 1 is only in a table, 2 in a table and the log file, and 3 only in the log file.
static void fill(const char *directory)
{
    struct error err;
    struct wal *wal = NULL;
    for (uint8_t key = 0; key < ENTRY_COUNT; key++) {
        if (key % 6 == 0) {
            wal_destroy(wal);
            EXPECT_OK(rocksdb_wal_create(directory, 8 * MIB, &wal, &err));
        }
        const struct wal_entry entry = {1U + key / 4U, {&key, 1}, BYTES(VALUE)};
        EXPECT_OK(wal->ops->commit(wal, &entry, 1, &err));
    }
    wal_destroy(wal);
}

static file_list read_files(const char *directory, struct arena *arena)
{
    struct error err;
    file_list files = {0};
    glob_t found;
    EXPECT(glob(arena_printf(arena, &err, "%s/*", directory), 0, NULL, &found) == 0);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        struct file file = {arena_string(arena, bytes_of(strrchr(found.gl_pathv[i], '/')), &err),
                            .data = ARENA_ARRAY(arena, uint8_t, 64 * KIB, &err)};
        FILE *stream = fopen(found.gl_pathv[i], "re");
        EXPECT(stream && file.data);
        file.size = fread(file.data, 1, 64 * KIB, stream);
        EXPECT(feof(stream) && fclose(stream) == 0);
        EXPECT_OK(VECTOR_PUSH(arena, &files, file, &err));
    }
    globfree(&found);
    return files;
}

static bool count_entry(void *context, struct bytes key, struct bytes value, struct error *err)
{
    (void)err;
    size_t *count = context;
    EXPECT_BYTES(value, VALUE);
    EXPECT_EQ(key.size, 1);
    ++*count;
    return true;
}

static bool count_entries(const char *directory, struct arena *arena, size_t *count,
                          struct error *err)
{
    struct wal *wal;
    if (!rocksdb_wal_create(directory, 8 * MIB, &wal, err))
        return false;
    struct wal_generations generations;
    bool ok = wal->ops->list(wal, arena, &generations, err);
    for (size_t i = 0; ok && i < generations.count; i++)
        ok = wal->ops->scan(wal, generations.items[i], (struct wal_visitor){count_entry, count},
                            err);
    wal_destroy(wal);
    return ok;
}

// Opens a copy, twice if it is refused: a refusal must not tidy the damage out of sight. A file
// without data is left out. Returns whether it was refused.
static bool try_copy(file_list files, const char *harm, const struct file *file, size_t at)
{
    struct error err;
    CLEANUP(arena_release) struct arena arena = arena_init(NULL);
    const char *directory = scratch_directory(&arena);
    for (const struct file *each = files.items; each < files.items + files.count; each++) {
        if (!each->data)
            continue;
        FILE *stream = fopen(arena_printf(&arena, &err, "%s%s", directory, each->name), "we");
        EXPECT(stream && fwrite(each->data, 1, each->size, stream) == each->size);
        EXPECT(fclose(stream) == 0);
    }
    for (int tries = 0; tries < 2; tries++) {
        size_t count = 0;
        if (count_entries(directory, &arena, &count, &err)) {
            if (count != ENTRY_COUNT)
                test_fail(__FILE__, __LINE__, "%s %s at %zu: %zu entries are left, and no error",
                          harm, file->name, at, count);
            return false;
        }
        EXPECT(strstr(err.message, "write-ahead log"));
    }
    return true;
}

// Opening a database takes milliseconds, so a seed picks this many places in each file.
#define PLACE_COUNT 6

TEST(a_flipped_cut_zeroed_or_missing_file_is_harmless_or_an_error)
{
    CLEANUP(arena_release) struct arena arena = arena_init(NULL);
    const char *directory = scratch_directory(&arena);
    fill(directory);
    file_list files = read_files(directory, &arena);
    EXPECT(files.items && !try_copy(files, "spared", files.items, 0));
    uint64_t random = test_seed();
    size_t refusal_count = 0;
    for (struct file *file = files.items; file < files.items + files.count; file++) {
        const struct file whole = *file;
        file->data = NULL;
        refusal_count += try_copy(files, "deleted", file, 0);
        *file = whole;
        bool has_entries = strstr(file->name, ".log") || strstr(file->name, ".sst") ||
                           strstr(file->name, "MANIFEST");
        for (size_t i = 0; whole.size && i < (has_entries ? PLACE_COUNT : 1); i++) {
            // Byte 5 of a log file is the high one of its first record's length.
            size_t at = i ? test_random(&random, whole.size) : 5;
            uint8_t bit = (uint8_t)(1 << (i ? test_random(&random, 8) : 4));
            file->data[at] ^= bit;
            refusal_count += try_copy(files, "flipped", file, at);
            file->data[at] ^= bit;
            file->size = at;
            refusal_count += try_copy(files, "cut", file, at);
            *file = whole;
            file->data = ARENA_ZEROED(&arena, uint8_t, whole.size, &(struct error){0});
            memcpy(file->data, whole.data, i ? at : 0);
            refusal_count += try_copy(files, "zeroed", file, i ? at : 0);
            *file = whole;
        }
    }
    EXPECT(refusal_count > 8 * PLACE_COUNT);
}
