// bench/gunzip.c: the yardstick for ingest. Any server must at least unpack what it is sent, so
// this times libdeflate doing only that, from memory into one buffer that is used again.
//
//     gunzip_bench FILE...
//
// Prints the CPU time in nanoseconds of unpacking every file once, and the unpacked size in bytes.
#include "bench/mapped.h"

#include <err.h>
#include <inttypes.h>
#include <libdeflate.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

struct file {
    const char *path;
    struct bytes content;
};

static size_t unpack_all(struct libdeflate_decompressor *decompressor, const struct file *files,
                         size_t count)
{
    static uint8_t buffer[64 * MIB]; // The largest profile that kiln takes by default.
    size_t total = 0;
    for (size_t i = 0; i < count; i++) {
        size_t size;
        if (libdeflate_gzip_decompress(decompressor, files[i].content.data, files[i].content.size,
                                       buffer, sizeof buffer, &size) != LIBDEFLATE_SUCCESS)
            errx(EXIT_FAILURE, "%s is not gzip, or is too large", files[i].path);
        total += size;
    }
    return total;
}

static int64_t cpu_ns(void)
{
    struct timespec time;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
    return time.tv_sec * INT64_C(1000000000) + time.tv_nsec;
}

int main(int argc, char **argv)
{
    if (argc < 2)
        errx(EXIT_FAILURE, "usage: gunzip_bench FILE...");
    size_t count = (size_t)argc - 1;
    struct file *files = calloc(count, sizeof *files);
    struct libdeflate_decompressor *decompressor = libdeflate_alloc_decompressor();
    if (!files || !decompressor)
        errx(EXIT_FAILURE, "out of memory");
    for (size_t i = 0; i < count; i++)
        files[i] = (struct file){argv[i + 1], mapped_file(argv[i + 1])};

    // The first pass takes the page faults, which would flatter whatever is compared with this.
    unpack_all(decompressor, files, count);
    int64_t start_ns = cpu_ns();
    size_t size = unpack_all(decompressor, files, count);
    printf("%" PRId64 " %zu\n", cpu_ns() - start_ns, size);

    libdeflate_free_decompressor(decompressor);
    free(files);
    return EXIT_SUCCESS;
}
