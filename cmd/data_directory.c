#include "cmd/data_directory.h"

#include "common/base/files.h"
#include "common/bucket/filesystem.h"
#include "common/document/text.h"
#include "ingester/wal/rocksdb.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

static bool take_lock(struct data_directory *directory, const char *path, struct error *err)
{
    directory->lock_file = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0644);
    if (directory->lock_file < 0)
        return error_set_errno(err, errno, "open %s", path);
    if (flock(directory->lock_file, LOCK_EX | LOCK_NB) == 0)
        return true;
    if (errno == EWOULDBLOCK)
        return error_set(err, CODE_FAILED_PRECONDITION,
                         "it is locked, in use by another kiln process; stop that one, or set "
                         "-pyroscopedb.data-path to another directory");
    return error_set_errno(err, errno, "lock %s", path);
}

bool data_directory_open(struct data_directory *directory, const char *path,
                         size_t wal_memory_bytes, struct error *err)
{
    CLEANUP(arena_release) struct arena scratch = arena_init(NULL);
    const char *spool = arena_printf(&scratch, err, "%s/spool", path);
    const char *lock = arena_printf(&scratch, err, "%s/lock", path);
    const char *wal = arena_printf(&scratch, err, "%s/wal", path);
    // The spool comes first because it makes the directory; it is safe to share.
    return (spool && lock && wal && filesystem_bucket_create(spool, &directory->spool, err) &&
            take_lock(directory, lock, err) &&
            rocksdb_wal_create(wal, wal_memory_bytes, &directory->wal, err) &&
            // RocksDB syncs its own directory, but not the entry that leads to it.
            directory_sync_parent(AT_FDCWD, wal, err)) ||
           error_wrap(err, "data directory %s", path);
}

// RocksDB draws a UUID for each database that it creates.
bool data_directory_identify(const char *path, uint64_t *out, struct error *err)
{
    CLEANUP(arena_release) struct arena scratch = arena_init(NULL);
    const char *file = arena_printf(&scratch, err, "%s/wal/IDENTITY", path);
    struct bytes text;
    if (!file || !text_read(file, &scratch, &text, err))
        return false;
    *out = hash64(bytes_trim(text), 0);
    return true;
}

static const char *ring_mark(const char *path, struct arena *arena, struct error *err)
{
    return arena_printf(arena, err, "%s/in-ring", path);
}

bool data_directory_mark(const char *path, bool is_in_ring, struct error *err)
{
    CLEANUP(arena_release) struct arena scratch = arena_init(NULL);
    const char *mark = ring_mark(path, &scratch, err);
    if (!mark)
        return false;
    if (!is_in_ring)
        return unlink(mark) == 0 || errno == ENOENT ||
               error_set_errno(err, errno, "remove %s", mark);
    int file = open(mark, O_WRONLY | O_CREAT | O_CLOEXEC, 0644);
    if (file < 0)
        return error_set_errno(err, errno, "create %s", mark);
    close(file);
    return directory_sync_parent(AT_FDCWD, mark, err);
}

bool data_directory_check_alone(const char *path, struct error *err)
{
    CLEANUP(arena_release) struct arena scratch = arena_init(NULL);
    const char *mark = ring_mark(path, &scratch, err);
    return mark && (access(mark, F_OK) != 0 ||
                    error_set(err, CODE_FAILED_PRECONDITION,
                              "the data directory belongs to a cluster; set -ring.store=etcd and "
                              "the cluster's other flags, or forget this ingester and delete %s",
                              mark));
}

void data_directory_close(struct data_directory *directory)
{
    wal_destroy(directory->wal);
    bucket_destroy(directory->spool);
    if (directory->lock_file >= 0)
        close(directory->lock_file);
    *directory = DATA_DIRECTORY_CLOSED;
}
