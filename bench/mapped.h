// bench/mapped.h: the input of a benchmark, which stays mapped until the program ends.
#pragma once
#include "common/base/bytes.h"

#include <err.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

// Ends the program if it fails.
static inline struct bytes mapped_file(const char *path)
{
    struct stat status;
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0 || fstat(fd, &status) != 0)
        err(EXIT_FAILURE, "open %s", path);
    size_t size = (size_t)status.st_size;
    const void *data = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (data == MAP_FAILED)
        err(EXIT_FAILURE, "map %s", path);
    close(fd);
    return (struct bytes){data, size};
}
