#include "common/block/partition.h"

#include "common/block/dictionary.h"
#include "common/block/name_index.h"
#include "common/block/samples.h"

// A partition up to this size is read in one request, whichever of its pages are needed.
#define SMALL_BYTES (64 * KIB)

static struct block_partition *as_block(struct partition *partition)
{
    return CONTAINER_OF(partition, struct block_partition, partition);
}

static bool load(struct block_partition *self, struct page_ref ref, enum page_kind kind,
                 struct page_decoder decoder, const void **out, struct error *err)
{
    decoder.context = self;
    const struct page_key key = {self->partition.id.partition, kind};
    return block_file_load(&self->file, ref, key, &decoder, self->partition.arena, out, err) ||
           error_wrap_block(err, &self->file);
}

static bool decode_rows(const void *context, struct reader *content, struct arena *arena,
                        void *value, struct error *err)
{
    const struct block_partition *self = context;
    return row_page_decode(content, self->entry, self->series, arena, value, err);
}

static bool load_rows(struct block_partition *self, struct error *err)
{
    const struct page_decoder decoder = {.value_size = sizeof *self->rows, .decode = decode_rows};
    const void *rows = self->rows;
    if (!rows && !load(self, self->entry->rows, PAGE_ROWS, decoder, &rows, err))
        return false;
    self->rows = rows;
    return true;
}

static bool block_rows(struct partition *partition, struct rows *out, struct error *err)
{
    struct block_partition *self = as_block(partition);
    if (!load_rows(self, err))
        return false;
    *out = self->rows->rows;
    return true;
}

static bool decode_origins(const void *context, struct reader *content, struct arena *arena,
                           void *value, struct error *err)
{
    const struct block_partition *self = context;
    return origin_page_decode(content, self->rows, arena, value, err);
}

static bool block_origins(struct partition *partition, const struct row_origin **out,
                          struct error *err)
{
    struct block_partition *self = as_block(partition);
    const struct page_decoder decoder = {.value_size = sizeof(void *), .decode = decode_origins};
    const void *value;
    if (!load_rows(self, err) ||
        !load(self, self->entry->origins, PAGE_ORIGINS, decoder, &value, err))
        return false;
    *out = *(const struct row_origin *const *)value;
    return true;
}

static bool decode_dictionary(const void *context, struct reader *content, struct arena *arena,
                              void *value, struct error *err)
{
    const struct block_partition *self = context;
    return dictionary_decode(content, self->entry->node_count, arena, value, err);
}

static bool block_dictionary(struct partition *partition, struct dictionary *out, struct error *err)
{
    struct block_partition *self = as_block(partition);
    const struct page_decoder decoder = {
        .value_size = sizeof *out, .borrows = true, .decode = decode_dictionary};
    const void *value;
    if (!load(self, self->entry->dictionary, PAGE_DICTIONARY, decoder, &value, err))
        return false;
    *out = *(const struct dictionary *)value;
    return true;
}

static bool decode_name_tree(const void *context, struct reader *content, struct arena *arena,
                             void *value, struct error *err)
{
    const struct block_partition *self = context;
    return name_page_decode(content, self->rows->name_shape, self->entry->node_count, arena, value,
                            err);
}

static bool block_name_tree(struct partition *partition, struct arena *user,
                            const struct name_tree **out, struct error *err)
{
    struct block_partition *self = as_block(partition);
    const struct page_decoder decoder = {sizeof **out, false, decode_name_tree, self};
    const struct page_key key = {partition->id.partition, PAGE_NAME_TREE};
    const void *value = NULL;
    if (!load_rows(self, err))
        return false;
    if (self->rows->name_page.size &&
        !block_file_load(&self->file, self->rows->name_page, key, &decoder, user, &value, err))
        return error_wrap_block(err, &self->file);
    *out = value;
    return true;
}

static bool block_names(struct partition *partition, struct bytes *out, struct error *err)
{
    struct block_partition *self = as_block(partition);
    return name_index_load(&self->file, self->entry, partition->id.partition, partition->arena, out,
                           err);
}

static bool block_samples(struct partition *partition, const struct sample_reading *reading,
                          struct error *err)
{
    struct block_partition *self = as_block(partition);
    return load_rows(self, err) && block_read_samples(self, reading, err);
}

static bool block_rollups(struct partition *partition, enum sum_key key, pick_list *picks,
                          pick_list *excess, int64_t *sums, struct error *err)
{
    struct block_partition *self = as_block(partition);
    rollup_list chosen;
    return load_rows(self, err) &&
           rollups_choose(self->rows, self->series, key, picks, excess, partition->arena, &chosen,
                          err) &&
           block_read_rollups(self, chosen, sums, err);
}

bool block_check_derived(struct partition *partition, struct error *err)
{
    struct block_partition *self = as_block(partition);
    rollup_list all = {0};
    const struct name_tree *names;
    bool ok = load_rows(self, err) && block_name_tree(partition, partition->arena, &names, err);
    for (size_t i = 0; ok && i < self->rows->rollup_count; i++)
        ok = VECTOR_PUSH(partition->arena, &all, &self->rows->rollups[i], err);
    return ok && block_read_rollups(self, all, NULL, err);
}

void block_read_ahead(struct partition *partition)
{
    struct block_partition *self = as_block(partition);
    if (self->body.ref.size <= block_batch_bytes(partition))
        self->file.stretch = &self->body;
}

void block_partition_init(struct block_partition *self, const struct block_file *file,
                          const struct footer *footer, uint32_t index,
                          const struct series_page *series, struct arena *arena)
{
    static const struct partition_ops ops = {block_rows,    block_origins, block_dictionary,
                                             block_samples, block_rollups, block_name_tree,
                                             block_names};
    const struct footer_entry *entry = &footer->partitions[index];
    const struct partition partition = {.ops = &ops,
                                        .id = {file->container, index, entry->row_count},
                                        .service = entry->service,
                                        .series = series->series,
                                        .extents = series->extents,
                                        .series_count = series->series_count,
                                        .cells = series->cells,
                                        .cell_count = series->cell_count,
                                        .arena = arena,
                                        .deadline = file->deadline};
    uint64_t end = entry->rows.offset + entry->rows.size;
    uint64_t start = MIN(entry->dictionary.offset, end);
    *self = (struct block_partition){
        partition, *file, {.ref = {start, end - start}, .arena = arena}, entry, series, NULL};
    if (end - start <= SMALL_BYTES)
        self->file.stretch = &self->body;
}
