// agent/symbols/image.h: the untrusted bytes of a file, on disk or in memory.
// A file is read by ranges and never mapped: its owner could cut it short, and kill us by SIGBUS.
#pragma once
#include "common/base/arena.h"

struct image {
    int fd; // -1 if the bytes are `data`.
    const uint8_t *data;
    uint64_t size;
};

#define IMAGE_NONE ((struct image){.fd = -1})

// Borrows `content`.
static inline struct image image_of(struct bytes content)
{
    return (struct image){.fd = -1, .data = content.data, .size = content.size};
}

// Opens a regular file, and nothing that opening could block on or set off. With `confined`,
// `folder` is the root: no link and no ".." leads out of it. `*out` is IMAGE_NONE after a failure.
MUST_USE bool image_open(int folder, const char *path, bool confined, struct image *out,
                         struct error *err);
void image_close(struct image *image);

// These fail with CODE_INVALID_ARGUMENT unless the whole range is there.
MUST_USE bool image_copy(const struct image *image, uint64_t offset, void *out, size_t size,
                         struct error *err);
MUST_USE bool image_read(const struct image *image, uint64_t offset, uint64_t size,
                         struct arena *arena, struct bytes *out, struct error *err);

// The text at `offset`, up to a NUL or `capacity` bytes, in `buffer`. Empty if it cannot be read.
struct bytes image_string(const struct image *image, uint64_t offset, uint8_t *buffer,
                          size_t capacity);
