#include "agent/symbols/proc.h"

#include "common/base/files.h"
#include "common/base/vector.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

static bool fail(int number, const char *verb, const char *path, struct error *err)
{
    error_format_errno(err, number, "%s %s", verb, path);
    if (number == ESRCH)
        err->code = CODE_NOT_FOUND;
    else if (number == EACCES || number == EPERM)
        err->code = CODE_PERMISSION_DENIED;
    return false;
}

bool proc_read(int folder, const char *path, struct arena *arena, struct bytes *out,
               struct error *err)
{
    CLEANUP(descriptor_close) int fd = openat(folder, path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return fail(errno, "open", path, err);
    VECTOR(uint8_t) text = {0};
    for (ssize_t got = 1; got;) {
        if (!VECTOR_RESERVE(arena, &text, 4 * KIB, err))
            return false;
        got = read(fd, text.items + text.count, text.capacity - text.count);
        if (got < 0 && errno != EINTR)
            return fail(errno, "read", path, err);
        text.count += (size_t)MAX(got, 0);
    }
    *out = (struct bytes){text.items, text.count};
    return true;
}
