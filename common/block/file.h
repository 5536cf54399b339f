// common/block/file.h: one block in a bucket, as the reader fetches its pages.
#pragma once
#include "common/block/name.h"
#include "common/block/page.h"
#include "common/block/reader.h"

// A stretch of a block that is read whole, the first time that a page in it is needed.
struct block_stretch {
    struct page_ref ref;
    struct arena *arena;
    const uint8_t *data; // NULL until then.
};

struct block_file {
    struct block_shelf shelf;
    struct block_key key;
    struct container container;
    struct deadline deadline;
    struct block_stretch *stretch; // May be NULL.
};

// Puts the block's name before an error. After damage, the block is next read from the bucket
// itself.
#define error_wrap_block(err, file) (block_file_blame(file, err), false)
void block_file_blame(const struct block_file *file, struct error *err);

// What a fetch reads for `ref` if it follows `before`: the page, and a gap that is cheaper to read
// than another request would be.
uint64_t block_fetch_bytes(struct page_ref before, struct page_ref ref);

// Reads pages as they are stored, in one batch. Those that ascend closely become one range.
MUST_USE bool block_file_fetch(const struct block_file *file, const struct page_ref *refs,
                               size_t count, struct arena *arena, struct bytes *pages,
                               struct error *err);

enum page_kind {
    PAGE_FOOTER, // Of partition 0.
    PAGE_SERIES,
    PAGE_ROWS,
    PAGE_ORIGINS,
    PAGE_DICTIONARY,
    PAGE_NAMES,
    PAGE_NAME_TREE,
};

// Which page the cache holds. An offset would not do: a bad block may give two pages the same one,
// and a value would then be taken for another type.
struct page_key {
    uint32_t partition;
    enum page_kind kind;
};

// How to make a value of a page, for the cache.
struct page_decoder {
    size_t value_size;
    bool borrows; // Whether the value points into the page's content.
    bool (*decode)(const void *context, struct reader *content, struct arena *arena, void *value,
                   struct error *err);
    const void *context;
};

// Sets `*out` to the page's decoded value if the cache has it, and to NULL if not. Here and below
// the value lives as long as `user`.
MUST_USE bool block_file_find(const struct block_file *file, struct page_key key,
                              struct arena *user, const void **out, struct error *err);

// Caches a value under `key`, as cache_add does.
MUST_USE bool block_file_add(const struct block_file *file, struct page_key key, const void *value,
                             struct arena *memory, struct arena *user, struct error *err);

// Decodes a fetched page and caches it under `key`.
MUST_USE bool block_file_keep(const struct block_file *file, struct page_ref ref, struct bytes page,
                              struct page_key key, const struct page_decoder *decoder,
                              struct arena *user, const void **out, struct error *err);

// Finds, or else fetches and keeps.
MUST_USE bool block_file_load(const struct block_file *file, struct page_ref ref,
                              struct page_key key, const struct page_decoder *decoder,
                              struct arena *user, const void **out, struct error *err);
