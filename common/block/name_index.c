#include "common/block/name_index.h"

bool name_index_is_complete(const struct dictionary *dictionary, const uint32_t *stack_ids)
{
    for (size_t i = 1; i < dictionary->node_count; i++) {
        if (stack_ids[i] &&
            !dictionary->symbols.locations.items[dictionary->nodes[i].frame].line_count)
            return false;
    }
    return true;
}

static bool read_names(const struct block_file *file, const struct footer_entry *entry,
                       struct arena *arena, struct bytes *out, struct error *err)
{
    CLEANUP(arena_release) struct arena scratch = arena_init(arena->budget);
    // Most partitions will be read no further, however small they are.
    struct block_file bare = *file;
    bare.stretch = NULL;
    struct page_ref ref = {entry->dictionary.offset, entry->names.size};
    struct bytes stored;
    uint8_t *text;
    if (!block_file_fetch(&bare, &ref, 1, &scratch, &stored, err) ||
        !page_unpack_lead(stored, ref.offset, entry->names.checksum, arena, &text, &out->size, err))
        return false;
    for (size_t i = 0; i < out->size; i++)
        text[i] = text[i] ? text[i] : '\n';
    out->data = text;
    return true;
}

bool name_index_load(const struct block_file *file, const struct footer_entry *entry,
                     uint32_t partition, struct arena *user, struct bytes *out, struct error *err)
{
    *out = (struct bytes){0};
    if (!entry->names.size)
        return true;
    const struct page_key key = {partition, PAGE_NAMES};
    const void *known;
    if (!block_file_find(file, key, user, &known, err))
        return false;
    if (known) {
        *out = *(const struct bytes *)known;
        return true;
    }
    CLEANUP(arena_release) struct arena memory = arena_init(user->budget);
    struct bytes *names = ARENA_NEW(&memory, struct bytes, err);
    if (!names || !read_names(file, entry, &memory, names, err))
        return error_wrap_block(err, file);
    *out = *names;
    return block_file_add(file, key, names, &memory, user, err);
}
