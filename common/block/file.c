#include "common/block/file.h"

// An object store sends megabytes in the time that it takes to begin an answer, and on a local disk
// this much is read faster than one chunk is decoded.
#define MAX_GAP_BYTES (256 * KIB)

void block_file_blame(const struct block_file *file, struct error *err)
{
    if (err->code == CODE_DATA_LOSS)
        bucket_forget(file->shelf.bucket, file->key.text);
    error_prefix(err, "block %s", file->key.text);
}

static bool is_close_behind(struct page_ref before, struct page_ref ref)
{
    uint64_t end = before.offset + before.size;
    return before.size && ref.offset >= end && ref.offset - end <= MAX_GAP_BYTES;
}

uint64_t block_fetch_bytes(struct page_ref before, struct page_ref ref)
{
    return ref.size + (is_close_behind(before, ref) ? ref.offset - before.offset - before.size : 0);
}

static bool fetch_ranges(const struct block_file *file, const struct page_ref *refs, size_t count,
                         struct arena *arena, struct bytes *pages, struct error *err)
{
    size_t size = 0;
    for (size_t i = 0; i < count; i++) {
        if (!size_add(size, i ? block_fetch_bytes(refs[i - 1], refs[i]) : refs->size, &size))
            return error_set(err, CODE_DATA_LOSS, "its pages overlap");
    }
    uint8_t *into = ARENA_ARRAY(arena, uint8_t, size, err);
    struct bucket_range *ranges = ARENA_ARRAY(arena, struct bucket_range, count, err);
    if (!into || !ranges)
        return false;
    size_t range_count = 0;
    for (size_t i = 0; i < count; i++) {
        if (i == 0 || !is_close_behind(refs[i - 1], refs[i]))
            ranges[range_count++] = (struct bucket_range){refs[i].offset, 0, into};
        struct bucket_range *range = &ranges[range_count - 1];
        range->size = refs[i].offset + refs[i].size - range->offset;
        into = range->into + range->size;
        pages[i] = (struct bytes){into - refs[i].size, refs[i].size};
    }
    return bucket_read(file->shelf.bucket, file->key.text, ranges, range_count, file->deadline,
                       err);
}

static bool holds_all(struct page_ref whole, const struct page_ref *refs, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (refs[i].offset < whole.offset ||
            refs[i].offset + refs[i].size > whole.offset + whole.size)
            return false;
    }
    return true;
}

bool block_file_fetch(const struct block_file *file, const struct page_ref *refs, size_t count,
                      struct arena *arena, struct bytes *pages, struct error *err)
{
    struct block_stretch *stretch = file->stretch;
    if (!count)
        return true;
    if (!stretch || !holds_all(stretch->ref, refs, count))
        return fetch_ranges(file, refs, count, arena, pages, err);
    struct bytes whole = {stretch->data, stretch->ref.size};
    if (!stretch->data && !fetch_ranges(file, &stretch->ref, 1, stretch->arena, &whole, err))
        return false;
    stretch->data = whole.data;
    for (size_t i = 0; i < count; i++)
        pages[i] =
            (struct bytes){whole.data + (refs[i].offset - stretch->ref.offset), refs[i].size};
    return true;
}

static struct hash128 cache_key(const struct block_file *file, struct page_key key)
{
    const uint64_t words[] = {file->container.size, key.partition, key.kind};
    return hash128(bytes_of(file->key.text),
                   hash64((struct bytes){(const uint8_t *)words, sizeof words}, 0));
}

bool block_file_find(const struct block_file *file, struct page_key key, struct arena *user,
                     const void **out, struct error *err)
{
    return cache_find(file->shelf.cache, cache_key(file, key), user, out, err);
}

bool block_file_add(const struct block_file *file, struct page_key key, const void *value,
                    struct arena *memory, struct arena *user, struct error *err)
{
    return cache_add(file->shelf.cache, cache_key(file, key), value, memory, user, err);
}

bool block_file_keep(const struct block_file *file, struct page_ref ref, struct bytes page,
                     struct page_key key, const struct page_decoder *decoder, struct arena *user,
                     const void **out, struct error *err)
{
    CLEANUP(arena_release) struct arena memory = arena_init(user->budget);
    CLEANUP(arena_release) struct arena scratch = arena_init(user->budget);
    struct reader content;
    void *value = arena_alloc(&memory, 1, decoder->value_size, err);
    *out = value;
    return value &&
           page_unpack(page, ref.offset, decoder->borrows ? &memory : &scratch, &content, err) &&
           decoder->decode(decoder->context, &content, &memory, value, err) &&
           block_file_add(file, key, value, &memory, user, err);
}

bool block_file_load(const struct block_file *file, struct page_ref ref, struct page_key key,
                     const struct page_decoder *decoder, struct arena *user, const void **out,
                     struct error *err)
{
    CLEANUP(arena_release) struct arena scratch = arena_init(user->budget);
    struct bytes page;
    return block_file_find(file, key, user, out, err) &&
           (*out || (block_file_fetch(file, &ref, 1, &scratch, &page, err) &&
                     block_file_keep(file, ref, page, key, decoder, user, out, err)));
}
