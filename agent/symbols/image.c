#include "agent/symbols/image.h"
#include "common/base/files.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

bool image_open(int folder, const char *path, bool confined, struct image *out, struct error *err)
{
    *out = IMAGE_NONE;
    struct open_how how = {.flags = O_PATH | O_CLOEXEC,
                           .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS};
    CLEANUP(descriptor_close)
    int place = confined ? (int)syscall(SYS_openat2, folder, path, &how, sizeof how)
                         : openat(folder, path, O_PATH | O_CLOEXEC);
    struct stat status;
    if (place < 0 || fstat(place, &status) != 0)
        return error_set_errno(err, errno, "open %s", path);
    if (!S_ISREG(status.st_mode))
        return error_set(err, CODE_INVALID_ARGUMENT, "%s is not a regular file", path);
    char link[32];
    snprintf(link, sizeof link, "/proc/self/fd/%d", place);
    // Without O_NONBLOCK, the owner of a lease on the file could keep us waiting.
    int fd = open(link, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return error_set_errno(err, errno, "open %s", path);
    *out = (struct image){.fd = fd, .size = (uint64_t)status.st_size};
    return true;
}

void image_close(struct image *image)
{
    descriptor_close(&image->fd);
    *image = IMAGE_NONE;
}

static bool check_range(const struct image *image, uint64_t offset, uint64_t size,
                        struct error *err)
{
    return (offset <= image->size && size <= image->size - offset) ||
           error_set(err, CODE_INVALID_ARGUMENT,
                     "%" PRIu64 " bytes at %" PRIu64 " lie past the end of the file", size, offset);
}

bool image_copy(const struct image *image, uint64_t offset, void *out, size_t size,
                struct error *err)
{
    if (!check_range(image, offset, size, err))
        return false;
    if (image->fd < 0) {
        if (size)
            memcpy(out, image->data + offset, size);
        return true;
    }
    for (size_t done = 0; done < size;) {
        ssize_t got = pread(image->fd, (char *)out + done, size - done, (off_t)(offset + done));
        if (got < 0 && errno != EINTR)
            return error_set_errno(err, errno, "read");
        if (got == 0)
            return error_set(err, CODE_INVALID_ARGUMENT, "the file has been cut short");
        done += (size_t)MAX(got, 0);
    }
    return true;
}

bool image_read(const struct image *image, uint64_t offset, uint64_t size, struct arena *arena,
                struct bytes *out, struct error *err)
{
    if (!check_range(image, offset, size, err))
        return false;
    uint8_t *data = ARENA_ARRAY(arena, uint8_t, size, err);
    *out = (struct bytes){data, size};
    return data && image_copy(image, offset, data, size, err);
}

struct bytes image_string(const struct image *image, uint64_t offset, uint8_t *buffer,
                          size_t capacity)
{
    struct error ignored;
    size_t size = offset < image->size ? MIN(capacity, image->size - offset) : 0;
    struct bytes rest = {buffer, image_copy(image, offset, buffer, size, &ignored) ? size : 0};
    return bytes_take_until(&rest, '\0');
}
