#include "common/bucket/filesystem.h"
#include "common/bucket/ranges.h"
#include "tests/unit/support/scratch.h"
#include "tests/unit/support/test.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <linux/filter.h>
#include <linux/io_uring.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define RANGE_COUNT 200
#define RANGE_MAX_BYTES 5000
#define OBJECT_BYTES 100000

static struct bucket *open_bucket(const char *directory, struct arena *arena)
{
    struct error err;
    struct bucket *bucket;
    EXPECT_OK(filesystem_bucket_create(directory, &bucket, &err));
    EXPECT_OK(arena_defer(arena, (void (*)(void *))bucket_destroy, bucket, &err));
    return bucket;
}

static size_t count_entries(const char *directory, struct arena *arena)
{
    struct error err;
    glob_t found = {0};
    glob(arena_printf(arena, &err, "%s/*", directory), 0, NULL, &found);
    size_t count = found.gl_pathc;
    globfree(&found);
    return count;
}

// A job that runs on a thread to which the kernel refuses one system call, as a container's does.
struct confined {
    unsigned refused_call;
    bool (*run)(struct confined *job);
    struct bucket *bucket;
    const struct bucket_range *ranges;
    bool ok;
    struct error err;
};

static void *confined_main(void *argument)
{
    struct confined *job = argument;
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, job->refused_call, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog program = {COUNT_OF(filter), filter};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) != 0)
        job->ok = error_set_errno(&job->err, errno, "install a seccomp filter");
    else
        job->ok = job->run(job);
    return NULL;
}

static bool run_confined(struct confined job, struct error *err)
{
    pthread_t thread;
    EXPECT(pthread_create(&thread, NULL, confined_main, &job) == 0);
    EXPECT(pthread_join(thread, NULL) == 0);
    *err = job.err;
    return job.ok;
}

static bool read_job(struct confined *job)
{
    return bucket_read(job->bucket, "a", job->ranges, RANGE_COUNT, DEADLINE_NEVER, &job->err);
}

static bool put_job(struct confined *job)
{
    return bucket_put(job->bucket, "a", BYTES("new"), DEADLINE_NEVER, &job->err);
}

static void expect_random_reads_without(unsigned refused_call)
{
    CLEANUP(arena_release) struct arena arena = arena_init(NULL);
    struct error err;
    struct bucket *bucket = open_bucket(scratch_directory(&arena), &arena);
    uint64_t chance = test_seed();
    static uint8_t body[OBJECT_BYTES];
    for (size_t i = 0; i < OBJECT_BYTES; i++)
        body[i] = (uint8_t)test_random(&chance, 256);
    EXPECT_OK(bucket_put(bucket, "a", (struct bytes){body, OBJECT_BYTES}, DEADLINE_NEVER, &err));
    struct bucket_range ranges[RANGE_COUNT];
    for (size_t i = 0; i < RANGE_COUNT; i++) {
        size_t size = test_random(&chance, RANGE_MAX_BYTES);
        ranges[i] = (struct bucket_range){test_random(&chance, OBJECT_BYTES - size + 1), size,
                                          ARENA_ZEROED(&arena, uint8_t, size, &err)};
    }

    size_t descriptor_count = count_entries("/proc/self/fd", &arena);
    struct confined job = {
        .refused_call = refused_call, .run = read_job, .bucket = bucket, .ranges = ranges};
    EXPECT_OK(run_confined(job, &err));
    for (size_t i = 0; i < RANGE_COUNT; i++)
        EXPECT(memcmp(ranges[i].into, body + ranges[i].offset, ranges[i].size) == 0);
    // The thread's ring went with it.
    EXPECT_EQ(count_entries("/proc/self/fd", &arena), descriptor_count);
}

TEST(batched_reads_go_through_io_uring_alone)
{
    int ring = (int)syscall(SYS_io_uring_setup, 1, &(struct io_uring_params){0});
    if (ring < 0)
        skip();
    close(ring);
    expect_random_reads_without(SYS_pread64);
}

TEST(batched_reads_work_where_io_uring_is_refused)
{
    expect_random_reads_without(SYS_io_uring_setup);
    expect_random_reads_without(SYS_io_uring_enter);
}

TEST(a_short_read_is_never_taken_for_a_whole_one)
{
    CLEANUP(arena_release) struct arena arena = arena_init(NULL);
    struct error err;
    int file = open(scratch_file(scratch_directory(&arena), "a", "012345", &arena), O_RDONLY);
    uint8_t into[8];
    const struct bucket_range ranges[] = {{0, 2, into}, {3, 6, into + 2}};
    EXPECT_ERROR(ranges_read(file, ranges, 2, DEADLINE_NEVER, &err), CODE_DATA_LOSS, "at 6");
    close(file);
}

TEST(a_commit_that_cannot_sync_fails_and_leaves_the_old_object)
{
    CLEANUP(arena_release) struct arena arena = arena_init(NULL);
    struct error err;
    const char *directory = scratch_directory(&arena);
    struct bucket *bucket = open_bucket(directory, &arena);
    EXPECT_OK(bucket_put(bucket, "a", BYTES("old"), DEADLINE_NEVER, &err));
    struct confined job = {.refused_call = SYS_fsync, .run = put_job, .bucket = bucket};
    EXPECT_ERROR(run_confined(job, &err), CODE_UNAVAILABLE, "commit object a: sync");
    struct bytes body;
    EXPECT_OK(bucket_get(bucket, "a", DEADLINE_NEVER, &arena, &body, &err));
    EXPECT_BYTES(body, "old");
    EXPECT_EQ(count_entries(arena_printf(&arena, &err, "%s/~staging", directory), &arena), 0);
}

TEST(a_start_sweeps_what_a_crash_left_but_not_a_write_under_way)
{
    CLEANUP(arena_release) struct arena arena = arena_init(NULL);
    struct error err;
    const char *directory = arena_printf(&arena, &err, "%s/new/bucket", scratch_directory(&arena));
    const char *staging = arena_printf(&arena, &err, "%s/~staging", directory);
    struct bucket *first = open_bucket(directory, &arena);
    CLEANUP(bucket_writer_destroy) struct bucket_writer *writer = NULL;
    EXPECT_OK(bucket_begin(first, "t/a", DEADLINE_NEVER, &writer, &err));
    EXPECT_OK(bucket_append(writer, BYTES("body"), &err));
    scratch_file(staging, "abandoned", "half", &arena);
    EXPECT_EQ(count_entries(staging, &arena), 2);

    struct bucket *second = open_bucket(directory, &arena);
    EXPECT_EQ(count_entries(staging, &arena), 1);
    EXPECT_OK(bucket_commit(writer, &err));
    struct bytes body;
    EXPECT_OK(bucket_get(second, "t/a", DEADLINE_NEVER, &arena, &body, &err));
    EXPECT_BYTES(body, "body");
}

TEST(a_sweep_and_a_write_succeed_after_empty_directories_were_pruned)
{
    CLEANUP(arena_release) struct arena arena = arena_init(NULL);
    struct error err;
    const char *directory = scratch_directory(&arena);
    struct bucket *bucket = open_bucket(directory, &arena);
    EXPECT(remove(arena_printf(&arena, &err, "%s/~staging", directory)) == 0);
    EXPECT_OK(bucket_sweep(bucket, INT64_MAX, DEADLINE_NEVER, &err));
    EXPECT_OK(bucket_put(bucket, "t/a", BYTES("body"), DEADLINE_NEVER, &err));
}

TEST(a_directory_that_has_gone_is_an_outage_and_not_an_empty_bucket)
{
    CLEANUP(arena_release) struct arena arena = arena_init(NULL);
    struct error err;
    const char *parent = scratch_directory(&arena);
    const char *directory = arena_printf(&arena, &err, "%s/bucket", parent);
    struct bucket *bucket = open_bucket(directory, &arena);
    EXPECT(rename(directory, arena_printf(&arena, &err, "%s/away", parent)) == 0);
    struct bucket_listing listing;
    struct bytes body;
    EXPECT_ERROR(bucket_list(bucket, "", DEADLINE_NEVER, &arena, &listing, &err), CODE_UNAVAILABLE,
                 directory);
    EXPECT_ERROR(bucket_get(bucket, "a", DEADLINE_NEVER, &arena, &body, &err), CODE_UNAVAILABLE,
                 directory);
}

TEST(a_path_that_is_no_directory_is_refused_at_the_start)
{
    CLEANUP(arena_release) struct arena arena = arena_init(NULL);
    struct error err;
    struct bucket *bucket;
    const char *file = scratch_file(scratch_directory(&arena), "file", "", &arena);
    EXPECT_ERROR(filesystem_bucket_create(file, &bucket, &err), CODE_UNAVAILABLE,
                 "Not a directory");
}
