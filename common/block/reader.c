#include "common/block/reader.h"

#include "common/block/partition.h"
#include "common/source/select.h"

// The first read of a block takes this share of it, within these bounds, and so nearly always has
// the whole footer: a partition takes some 40 bytes there.
#define TAIL_SHARE 200
#define LEAST_TAIL_BYTES (4 * KIB)
#define MOST_TAIL_BYTES (256 * KIB)

// A search opens this many partitions at a time, with one read of about this size for their series.
#define SEARCH_BATCH 64
#define SEARCH_BYTES MIB

#define FOOTER_KEY ((struct page_key){0, PAGE_FOOTER})
#define SERIES_KEY(partition) ((struct page_key){partition, PAGE_SERIES})

static struct block_file file_of(struct block_shelf shelf, const char *tenant,
                                 struct container block, struct deadline deadline)
{
    return (struct block_file){shelf, block_key(tenant, block.name), block, deadline, NULL};
}

// A name may come from another process.
static bool check_name(const char *name, struct error *err)
{
    return strlen(name) < BLOCK_NAME_BYTES ||
           error_set(err, CODE_DATA_LOSS, "no block has a name of %zu bytes", strlen(name));
}

static bool decode_footer(const void *context, struct reader *content, struct arena *arena,
                          void *value, struct error *err)
{
    const struct block_file *file = context;
    return footer_decode(content, file->container.size, arena, value, err);
}

static bool read_footer(const struct block_file *file, struct arena *user, const void **out,
                        struct error *err)
{
    CLEANUP(arena_release) struct arena scratch = arena_init(user->budget);
    uint64_t size = file->container.size;
    uint64_t tail_size = MIN(MAX(size / TAIL_SHARE, LEAST_TAIL_BYTES), MOST_TAIL_BYTES);
    struct page_ref tail_ref = {size - MIN(size, tail_size), MIN(size, tail_size)};
    struct bytes page;
    struct page_ref ref;
    if (!block_file_fetch(file, &tail_ref, 1, &scratch, &page, err) ||
        !trailer_decode(page, size, &ref, err))
        return false;
    if (ref.offset >= tail_ref.offset)
        page = bytes_slice(page, ref.offset - tail_ref.offset, page.size - TRAILER_BYTES);
    else if (!block_file_fetch(file, &ref, 1, &scratch, &page, err))
        return false;
    const struct page_decoder decoder = {sizeof(struct footer), true, decode_footer, file};
    return block_file_keep(file, ref, page, FOOTER_KEY, &decoder, user, out, err);
}

static bool load_footer(const struct block_file *file, struct arena *user,
                        const struct footer **out, struct error *err)
{
    const void *footer;
    if (!block_file_find(file, FOOTER_KEY, user, &footer, err) ||
        (!footer && !read_footer(file, user, &footer, err)))
        return error_wrap_block(err, file);
    *out = footer;
    return true;
}

static bool decode_series(const void *context, struct reader *content, struct arena *arena,
                          void *value, struct error *err)
{
    (void)context;
    return series_page_decode(content, arena, value, err);
}

static const struct page_decoder series_decoder = {sizeof(struct series_page), true, decode_series,
                                                   NULL};

struct searching {
    const struct block_file *file;
    const struct footer *footer;
    struct partition_visitor visitor;
    struct budget *budget;
    // Partitions whose series are not in the cache.
    uint32_t missed[SEARCH_BATCH];
    size_t missed_count;
    uint64_t missed_bytes;
};

static bool show(const struct searching *searching, uint32_t index, const void *series,
                 struct arena *arena, struct error *err)
{
    struct block_partition opened;
    block_partition_init(&opened, searching->file, searching->footer, index, series, arena);
    return searching->visitor.visit(searching->visitor.context, &opened.partition, err);
}

static bool show_missed(struct searching *searching, struct error *err)
{
    CLEANUP(arena_release) struct arena scratch = arena_init(searching->budget);
    const struct block_file *file = searching->file;
    size_t count = searching->missed_count;
    searching->missed_count = searching->missed_bytes = 0;
    struct page_ref refs[SEARCH_BATCH] = {0};
    struct bytes pages[SEARCH_BATCH];
    for (size_t i = 0; i < count; i++)
        refs[i] = searching->footer->partitions[searching->missed[i]].series;
    if (!block_file_fetch(file, refs, count, &scratch, pages, err))
        return error_wrap_block(err, file);
    for (size_t i = 0; i < count; i++) {
        CLEANUP(arena_release) struct arena arena = arena_init(searching->budget);
        const void *series;
        if (!block_file_keep(file, refs[i], pages[i], SERIES_KEY(searching->missed[i]),
                             &series_decoder, &arena, &series, err))
            return error_wrap_block(err, file);
        if (!show(searching, searching->missed[i], series, &arena, err))
            return false;
    }
    return true;
}

static bool show_or_defer(struct searching *searching, uint32_t index, struct error *err)
{
    CLEANUP(arena_release) struct arena arena = arena_init(searching->budget);
    const void *series;
    if (!block_file_find(searching->file, SERIES_KEY(index), &arena, &series, err))
        return false;
    if (series)
        return show(searching, index, series, &arena, err);
    const struct footer_entry *entries = searching->footer->partitions;
    uint32_t before =
        searching->missed_count ? searching->missed[searching->missed_count - 1] : index;
    searching->missed_bytes += block_fetch_bytes(entries[before].series, entries[index].series);
    searching->missed[searching->missed_count++] = index;
    return (searching->missed_count < SEARCH_BATCH && searching->missed_bytes < SEARCH_BYTES) ||
           show_missed(searching, err);
}

bool block_search(struct block_shelf shelf, struct container block, const struct search *search,
                  struct partition_visitor visitor, struct error *err)
{
    if (!check_name(block.name, err))
        return false;
    CLEANUP(arena_release) struct arena scratch = arena_init(search->budget);
    const struct scope *scope = search->scope;
    const struct block_file file = file_of(shelf, scope->tenant, block, search->deadline);
    struct searching searching = {.file = &file, .visitor = visitor, .budget = search->budget};
    if (!load_footer(&file, &scratch, &searching.footer, err))
        return false;
    for (uint32_t i = 0; i < searching.footer->partition_count; i++) {
        const struct footer_entry *entry = &searching.footer->partitions[i];
        bool is_admitted;
        if (time_range_overlaps(entry->range, scope->range) &&
            (!selector_admits_service(scope->selector, entry->service, search->deadline,
                                      &is_admitted, err) ||
             (is_admitted && !show_or_defer(&searching, i, err))))
            return false;
    }
    return !searching.missed_count || show_missed(&searching, err);
}

bool block_open(struct block_shelf shelf, const char *tenant, const struct source_id *source,
                struct deadline deadline, struct arena *arena, struct partition **out,
                struct error *err)
{
    struct block_partition *opened = ARENA_ARRAY(arena, struct block_partition, 1, err);
    if (!opened || !check_name(source->container.name, err))
        return false;
    const struct block_file file = file_of(shelf, tenant, source->container, deadline);
    const struct footer *footer;
    if (!load_footer(&file, arena, &footer, err))
        return false;
    if (source->partition >= footer->partition_count)
        return error_set(err, CODE_NOT_FOUND, "block %s has no partition %u", file.key.text,
                         source->partition);
    const void *series;
    if (!block_file_load(&file, footer->partitions[source->partition].series,
                         SERIES_KEY(source->partition), &series_decoder, arena, &series, err))
        return error_wrap_block(err, &file);
    block_partition_init(opened, &file, footer, source->partition, series, arena);
    *out = &opened->partition;
    return true;
}

bool block_footer(struct block_shelf shelf, const char *tenant, const struct block_meta *block,
                  struct deadline deadline, struct arena *arena, const struct footer **out,
                  struct error *err)
{
    const struct block_file file =
        file_of(shelf, tenant, (struct container){block->name, block->size}, deadline);
    return load_footer(&file, arena, out, err);
}
