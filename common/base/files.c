#include "common/base/files.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

bool directory_sync_parent(int at, const char *path, struct error *err)
{
    char copy[PATH_MAX];
    snprintf(copy, sizeof copy, "%s", path);
    const char *parent = dirname(copy);
    CLEANUP(descriptor_close) int directory = openat(at, parent, O_DIRECTORY | O_CLOEXEC);
    if (directory < 0 || fsync(directory) != 0)
        return error_set_errno(err, errno, "sync directory %s", parent);
    return true;
}

bool directories_create(int at, const char *path, struct error *err)
{
    char part[PATH_MAX];
    if (strlen(path) >= sizeof part)
        return error_set_errno(err, ENAMETOOLONG, "create a directory");
    for (const char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        snprintf(part, sizeof part, "%.*s", (int)(slash - path), path);
        bool created = mkdirat(at, part, 0777) == 0;
        if (!created && errno != EEXIST)
            return error_set_errno(err, errno, "create directory %s", part);
        // Inside the tree, one that exists may be another writer's, and not synced yet.
        if ((created || at != AT_FDCWD) && !directory_sync_parent(at, part, err))
            return false;
    }
    return true;
}

// O_TMPFILE would do this in one step, but NFS and some container runtimes lack it.
bool nameless_file_open(const char *directory, int *out, struct error *err)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/temporary-XXXXXX", directory);
    *out = mkostemp(path, O_CLOEXEC);
    if (*out < 0)
        return error_set_errno(err, errno, "make a temporary file in %s", directory);
    unlink(path);
    return true;
}
