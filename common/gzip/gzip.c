#include "common/gzip/gzip.h"

#include <endian.h>
#include <libdeflate.h>

#define DEFLATE_MAX_RATIO 1032
#define GROWTH_FACTOR 4
#define FASTEST_LEVEL 1

static void free_decompressor(struct libdeflate_decompressor **decompressor)
{
    libdeflate_free_decompressor(*decompressor);
}

static void free_compressor(struct libdeflate_compressor **compressor)
{
    libdeflate_free_compressor(*compressor);
}

static size_t scale_within(size_t size, size_t factor, size_t limit)
{
    return size > limit / factor ? limit : size * factor;
}

size_t gzip_claimed_size(struct bytes input)
{
    uint32_t size = 0;
    if (input.size >= sizeof size)
        memcpy(&size, input.data + input.size - sizeof size, sizeof size);
    return le32toh(size);
}

// A size that cannot be right reserves nothing.
static size_t first_capacity(struct bytes input, size_t max_bytes)
{
    size_t hint = gzip_claimed_size(input);
    if (hint <= scale_within(input.size, DEFLATE_MAX_RATIO, max_bytes))
        return hint;
    return scale_within(input.size, GROWTH_FACTOR, max_bytes);
}

bool gzip_inflate(struct bytes input, size_t max_bytes, struct arena *arena, struct bytes *out,
                  struct error *err)
{
    if (!gzip_has_magic(input))
        return error_set(err, CODE_INVALID_ARGUMENT, "the data is not a gzip stream");
    CLEANUP(free_decompressor)
    struct libdeflate_decompressor *decompressor = libdeflate_alloc_decompressor();
    if (!decompressor)
        return error_set(err, CODE_UNAVAILABLE, "no memory to unpack gzip");

    size_t capacity = first_capacity(input, max_bytes);
    uint8_t *data = ARENA_ARRAY(arena, uint8_t, capacity, err);
    size_t size = 0;
    for (size_t offset = 0; data && offset < input.size;) {
        size_t consumed;
        size_t produced;
        enum libdeflate_result result =
            libdeflate_gzip_decompress_ex(decompressor, input.data + offset, input.size - offset,
                                          data + size, capacity - size, &consumed, &produced);
        if (result == LIBDEFLATE_SUCCESS) {
            offset += consumed;
            size += produced;
            continue;
        }
        if (result != LIBDEFLATE_INSUFFICIENT_SPACE)
            return error_set(err, CODE_INVALID_ARGUMENT, "the gzip stream is damaged or cut short");
        if (capacity == max_bytes)
            return error_set(err, CODE_OUT_OF_RANGE, "the gzip stream holds more than %zu bytes",
                             max_bytes);
        // libdeflate cannot resume, so this member starts again.
        size_t larger = scale_within(MAX(capacity, input.size), GROWTH_FACTOR, max_bytes);
        data = arena_resize(arena, data, capacity, larger, err);
        capacity = larger;
    }
    *out = (struct bytes){data, size};
    return data != NULL;
}

bool gzip_deflate(struct bytes input, struct arena *arena, struct bytes *out, struct error *err)
{
    CLEANUP(free_compressor)
    struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(FASTEST_LEVEL);
    if (!compressor)
        return error_set(err, CODE_UNAVAILABLE, "no memory to pack gzip");
    size_t capacity = libdeflate_gzip_compress_bound(compressor, input.size);
    uint8_t *data = ARENA_ARRAY(arena, uint8_t, capacity, err);
    if (!data)
        return false;
    size_t size = libdeflate_gzip_compress(compressor, input.data, input.size, data, capacity);
    ASSERT(size > 0);
    *out = (struct bytes){data, size};
    return true;
}
