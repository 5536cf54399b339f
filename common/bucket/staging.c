#include "common/bucket/staging.h"

#include "common/base/clock.h"
#include "common/base/files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>

#define STAGING "~staging"

bool staged_file_init(struct staged_file *staged, int root, struct error *err)
{
    *staged = (struct staged_file){.root = root, .file = -1};
    if (mkdirat(root, STAGING, 0777) != 0 && errno != EEXIST)
        return error_set_errno(err, errno, "create directory " STAGING);
    for (;;) {
        struct hash128 name = clock_random(clock_system());
        snprintf(staged->path, sizeof staged->path, STAGING "/%016" PRIx64 "%016" PRIx64, name.high,
                 name.low);
        staged->file = openat(root, staged->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
        struct stat status;
        if (staged->file < 0 || TEMP_FAILURE_RETRY(flock(staged->file, LOCK_EX)) != 0 ||
            fstat(staged->file, &status) != 0)
            return error_set_errno(err, errno, "create %s", staged->path);
        if (status.st_nlink)
            return true;
        // A sweep came between the file and its lock.
        close(staged->file);
    }
}

bool staged_file_append(struct staged_file *staged, struct bytes data, struct error *err)
{
    while (data.size) {
        ssize_t size = TEMP_FAILURE_RETRY(write(staged->file, data.data, data.size));
        if (size < 0)
            return error_set_errno(err, errno, "write %s", staged->path);
        data = bytes_slice(data, (size_t)size, data.size);
    }
    return true;
}

bool staged_file_publish(struct staged_file *staged, const char *path, struct error *err)
{
    if (fsync(staged->file) != 0)
        return error_set_errno(err, errno, "sync %s", staged->path);
    if (!directories_create(staged->root, path, err))
        return false;
    if (renameat(staged->root, staged->path, staged->root, path) != 0)
        return error_set_errno(err, errno, "rename %s", staged->path);
    int file = staged->file;
    staged->file = -1;
    if (close(file) != 0)
        return error_set_errno(err, errno, "close the file");
    return directory_sync_parent(staged->root, path, err);
}

void staged_file_release(struct staged_file *staged)
{
    if (staged->file >= 0)
        unlinkat(staged->root, staged->path, 0);
    descriptor_close(&staged->file);
    staged->file = -1;
}

bool staging_sweep(int root, struct error *err)
{
    int descriptor = openat(root, STAGING, O_DIRECTORY | O_CLOEXEC);
    // A tool that prunes empty directories takes this one, and the next writer makes it again.
    if (descriptor < 0 && errno == ENOENT)
        return true;
    DIR *directory = descriptor < 0 ? NULL : fdopendir(descriptor);
    if (!directory) {
        error_format_errno(err, errno, "open directory " STAGING);
        descriptor_close(&descriptor);
        return false;
    }
    // A file that cannot be removed costs only its bytes, and the next sweep tries again.
    for (const struct dirent *entry; (entry = readdir(directory));) {
        CLEANUP(descriptor_close)
        int file = openat(descriptor, entry->d_name, O_WRONLY | O_CLOEXEC);
        if (file >= 0 && flock(file, LOCK_EX | LOCK_NB) == 0)
            unlinkat(descriptor, entry->d_name, 0);
    }
    closedir(directory);
    return true;
}
