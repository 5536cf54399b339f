#include "ingester/wal/rocksdb.h"
#include "tests/unit/support/scratch.h"
#include "tests/unit/support/test.h"

#include <glob.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

static struct wal *open_wal(const char *directory)
{
    struct error err;
    struct wal *wal;
    EXPECT_OK(rocksdb_wal_create(directory, 8 * MIB, &wal, &err));
    return wal;
}

static bool put(struct wal *wal, uint64_t generation, const char *key, struct bytes value,
                struct error *err)
{
    return wal->ops->commit(wal, &(struct wal_entry){generation, bytes_of(key), value}, 1, err);
}

static bool write_entry(void *writer, struct bytes key, struct bytes value, struct error *err)
{
    (void)err;
    writer_printf(writer, " %.*s=%.*s", BYTES_ARG(key), BYTES_ARG(value));
    return true;
}

static void expect_contents(struct wal *wal, const char *expected)
{
    struct error err;
    CLEANUP(arena_release) struct arena arena = arena_init(NULL);
    struct writer writer = writer_init(&arena, &err);
    struct wal_generations generations;
    EXPECT_OK(wal->ops->list(wal, &arena, &generations, &err));
    for (size_t i = 0; i < generations.count; i++) {
        writer_printf(&writer, "[%zu]", (size_t)generations.items[i]);
        EXPECT_OK(wal->ops->scan(wal, generations.items[i],
                                 (struct wal_visitor){write_entry, &writer}, &err));
    }
    struct bytes text;
    EXPECT_OK(writer_finish(&writer, &text));
    EXPECT_BYTES(text, expected);
}

TEST(generations_outlast_a_restart_until_they_are_dropped)
{
    struct error err;
    CLEANUP(arena_release) struct arena arena = arena_init(NULL);
    const char *directory = scratch_directory(&arena);
    struct wal *wal = open_wal(directory);
    const struct wal_entry entries[] = {{10, BYTES("b"), BYTES("1")},
                                        {9, BYTES("c"), BYTES("2")},
                                        {10, BYTES("a"), BYTES("3")},
                                        {2, BYTES("a"), BYTES("4")}};
    EXPECT_OK(wal->ops->commit(wal, entries, COUNT_OF(entries), &err));
    EXPECT_OK(wal->ops->drop(wal, 2, &err) && wal->ops->drop(wal, 2, &err));
    wal_destroy(wal);

    wal = open_wal(directory);
    expect_contents(wal, "[9] c=2[10] a=3 b=1");
    struct writer value = writer_init(&arena, &err);
    EXPECT_OK(wal->ops->get(wal, 10, BYTES("a"), &value, &err));
    EXPECT_EQ(value.buffer.items[0], '3');
    EXPECT_ERROR(wal->ops->get(wal, 9, BYTES("a"), &value, &err), CODE_DATA_LOSS, "lost");
    wal_destroy(wal);
}

static size_t count_tables(const char *directory, struct arena *arena)
{
    glob_t found = {0};
    glob(arena_printf(arena, &(struct error){0}, "%s/*.sst", directory), 0, NULL, &found);
    size_t count = found.gl_pathc;
    globfree(&found);
    return count;
}

TEST(dropped_generations_do_not_leave_a_file_each)
{
    struct error err;
    CLEANUP(arena_release) struct arena arena = arena_init(NULL);
    const char *directory = scratch_directory(&arena);
    for (uint64_t generation = 1; generation <= 10; generation++) {
        struct wal *wal = open_wal(directory); // So that no two rolls share a file.
        EXPECT_OK(put(wal, generation, "a", BYTES("1"), &err));
        EXPECT_OK(wal->ops->drop(wal, generation, &err));
        wal_destroy(wal);
    }
    struct wal *wal = open_wal(directory);
    for (int waits = 0; count_tables(directory, &arena) > 4; waits++)
        EXPECT(waits < 2000 && usleep(10000) == 0);
    wal_destroy(wal);
}

static void limit_file_size(rlim_t size)
{
    struct rlimit limit;
    EXPECT(getrlimit(RLIMIT_FSIZE, &limit) == 0);
    limit.rlim_cur = MIN(size, limit.rlim_max);
    EXPECT(signal(SIGXFSZ, SIG_IGN) != SIG_ERR && setrlimit(RLIMIT_FSIZE, &limit) == 0);
}

TEST(while_the_disk_takes_no_writes_the_log_can_be_read_and_then_it_recovers)
{
    struct error err;
    CLEANUP(arena_release) struct arena arena = arena_init(NULL);
    struct wal *wal = open_wal(scratch_directory(&arena));
    EXPECT_OK(put(wal, 1, "a", BYTES("1"), &err));
    // The first write is torn, and the second meets a database that cannot be opened again.
    limit_file_size(100);
    struct error failures[2];
    static const uint8_t large[KIB];
    bool ok = put(wal, 1, "b", (struct bytes){large, sizeof large}, &failures[0]);
    ok |= put(wal, 2, "c", BYTES("2"), &failures[1]);
    limit_file_size(RLIM_INFINITY);
    EXPECT(!ok && failures[0].code == CODE_UNAVAILABLE && failures[1].code == CODE_UNAVAILABLE);
    expect_contents(wal, "[1] a=1");
    EXPECT_OK(put(wal, 3, "d", BYTES("3"), &err));
    expect_contents(wal, "[1] a=1[3] d=3");
    wal_destroy(wal);
}

// Commits three entries, and opens the log file that holds them.
static FILE *log_file_of_three(const char *directory, struct arena *arena)
{
    struct error err;
    struct wal *wal = open_wal(directory);
    EXPECT_OK(put(wal, 1, "a", BYTES("first"), &err) && put(wal, 1, "b", BYTES("second"), &err) &&
              put(wal, 1, "c", BYTES("third"), &err));
    wal_destroy(wal);
    glob_t found;
    EXPECT(glob(arena_printf(arena, &err, "%s/*.log", directory), 0, NULL, &found) == 0);
    FILE *file = fopen(found.gl_pathv[found.gl_pathc - 1], "r+");
    globfree(&found);
    EXPECT(file && fseek(file, 0, SEEK_END) == 0);
    return file;
}

TEST(a_commit_that_was_cut_short_is_left_out_unless_it_had_returned)
{
    struct error err;
    CLEANUP(arena_release) struct arena arena = arena_init(NULL);
    const char *directory = scratch_directory(&arena);
    FILE *file = log_file_of_three(directory, &arena);
    EXPECT(ftruncate(fileno(file), ftell(file) - 3) == 0 && fclose(file) == 0);
    struct wal *wal = open_wal(directory);
    struct writer text = writer_init(&arena, &err);
    const char *tally = arena_printf(&arena, &err, "%s/head-1.tally", directory);
    EXPECT_ERROR(wal->ops->scan(wal, 1, (struct wal_visitor){write_entry, &text}, &err),
                 CODE_DATA_LOSS, "only 2 of 3");
    EXPECT(strstr(err.message, tally) && unlink(tally) == 0);
    expect_contents(wal, "[1] a=first b=second");
    wal_destroy(wal);
}

TEST(damage_before_the_end_is_an_error_and_not_a_shorter_log)
{
    struct error err;
    CLEANUP(arena_release) struct arena arena = arena_init(NULL);
    const char *directory = scratch_directory(&arena);
    FILE *file = log_file_of_three(directory, &arena);
    EXPECT(fseek(file, ftell(file) / 2, SEEK_SET) == 0 && fputc('!', file) == '!');
    EXPECT(fclose(file) == 0);
    struct wal *wal;
    EXPECT_ERROR(rocksdb_wal_create(directory, 8 * MIB, &wal, &err), CODE_DATA_LOSS, directory);
}
