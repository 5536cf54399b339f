#include "common/block/row_pages.h"

#include "common/block/factor.h"

enum row_column {
    UPLOAD_TIMES,
    SERIES_RUNS,
    ROW_UPLOADS,
    TOTALS,
    CHUNKS,
    ROLLUPS,
    NAME_PAGE,
    ROW_COLUMN_COUNT
};

enum origin_column {
    PROFILE_IDS,
    ARRIVALS,
    ORIGIN_COLUMN_COUNT
};

// Writes the rows of one series.
static void encode_run(const struct row_page *page, size_t first, size_t end, size_t type_count,
                       struct writer *columns)
{
    writer_uvarint(&columns[SERIES_RUNS], end - first);
    for (size_t i = first; i < end; i++)
        writer_uvarint(&columns[ROW_UPLOADS],
                       page->uploads[i] - (i > first ? page->uploads[i - 1] : 0));
    for (size_t type = 0; type < type_count; type++) {
        const int64_t *totals = page->rows.totals + type;
        uint64_t factor = 0;
        for (size_t i = first; i < end; i++)
            factor = factor_with(factor, (uint64_t)totals[page->rows.items[i].first_total]);
        writer_uvarint(&columns[SERIES_RUNS], factor);
        for (size_t i = first; factor && i < end; i++)
            writer_uvarint(&columns[TOTALS],
                           (uint64_t)totals[page->rows.items[i].first_total] / factor);
    }
}

static void encode_pages(const struct chunk_ref *chunk, struct writer *column)
{
    for (size_t i = 0; i < CHUNK_FIRST_VALUES + chunk->type_count; i++)
        page_ref_encode(chunk->pages[i], column);
}

void row_page_encode(const struct row_page *page, const struct series_page *series,
                     struct writer *writer)
{
    struct writer columns[ROW_COLUMN_COUNT];
    writer_begin_columns(writer, columns, ROW_COLUMN_COUNT);
    writer_uvarint(&columns[UPLOAD_TIMES], page->upload_count);
    for (size_t i = 0; i < page->upload_count; i++)
        writer_uvarint(&columns[UPLOAD_TIMES], (uint64_t)(page->upload_times_ns[i] -
                                                          (i ? page->upload_times_ns[i - 1] : 0)));
    for (size_t id = 0, first = 0; id < series->series_count; id++) {
        size_t end = first;
        while (end < page->row_count && page->rows.items[end].series == id)
            end++;
        encode_run(page, first, end, series->series[id].type_count, columns);
        first = end;
    }
    writer_uvarint(&columns[CHUNKS], page->chunk_count);
    for (size_t i = 0; i < page->chunk_count; i++) {
        writer_uvarint(&columns[CHUNKS], page->chunks[i].row_count);
        encode_pages(&page->chunks[i], &columns[CHUNKS]);
    }
    for (size_t i = 0; i < page->rollup_count; i++) {
        const struct rollup *rollup = &page->rollups[i];
        const uint32_t fields[] = {rollup->series,      rollup->type,      rollup->first_slice,
                                   rollup->slice_count, rollup->row_count, rollup->key};
        for (size_t j = 0; j < COUNT_OF(fields); j++)
            writer_uvarint(&columns[ROLLUPS], fields[j]);
        encode_pages(&rollup->chunk, &columns[ROLLUPS]);
    }
    page_ref_encode(page->name_page, &columns[NAME_PAGE]);
    writer_uvarint(&columns[NAME_PAGE], page->name_shape.twig_count);
    writer_uvarint(&columns[NAME_PAGE], page->name_shape.slot_count);
    writer_end_columns(writer, columns, ROW_COLUMN_COUNT);
}

struct decoding {
    struct reader columns[ROW_COLUMN_COUNT];
    struct arena *arena;
    struct row_page *page;
    struct row *rows;
    uint32_t *uploads;
    size_t row_count; // So far.
    VECTOR(int64_t) totals;
};

static bool decode_times(struct decoding *decoding, struct error *err)
{
    struct reader *column = &decoding->columns[UPLOAD_TIMES];
    struct row_page *page = decoding->page;
    if (!reader_count(column, &page->upload_count))
        return error_set(err, CODE_DATA_LOSS, "bad count of uploads");
    int64_t *times = ARENA_ARRAY(decoding->arena, int64_t, page->upload_count, err);
    if (!times)
        return false;
    for (size_t i = 0; i < page->upload_count; i++) {
        if (!reader_natural(column, &times[i]) ||
            !int64_add(times[i], i ? times[i - 1] : 0, &times[i]))
            return error_set(err, CODE_DATA_LOSS, "bad time of upload %zu", i);
    }
    page->upload_times_ns = times;
    return true;
}

static bool decode_totals(struct reader *columns, size_t row_count, size_t type_count,
                          int64_t *totals)
{
    for (size_t type = 0; type < type_count; type++) {
        int64_t factor;
        if (!reader_natural(&columns[SERIES_RUNS], &factor))
            return false;
        for (size_t i = 0; i < row_count; i++) {
            int64_t count = 0;
            if ((factor && !reader_natural(&columns[TOTALS], &count)) ||
                !int64_mul(count, factor, &totals[i * type_count + type]))
                return false;
        }
    }
    return true;
}

static bool decode_run(struct decoding *decoding, uint32_t series, size_t type_count,
                       struct error *err)
{
    const struct row_page *page = decoding->page;
    uint32_t count;
    if (!reader_index(&decoding->columns[SERIES_RUNS], page->row_count - decoding->row_count + 1,
                      &count) ||
        !count)
        return error_set(err, CODE_DATA_LOSS, "series %u has a bad count of rows", series);
    if (!VECTOR_RESERVE(decoding->arena, &decoding->totals, count * type_count, err))
        return false;
    if (!decode_totals(decoding->columns, count, type_count,
                       decoding->totals.items + decoding->totals.count))
        return error_set(err, CODE_DATA_LOSS, "series %u has bad totals", series);
    for (uint32_t i = 0, upload = 0; i < count; i++) {
        uint32_t step;
        if (!reader_index(&decoding->columns[ROW_UPLOADS], page->upload_count - upload, &step))
            return error_set(err, CODE_DATA_LOSS, "row %zu has no upload", decoding->row_count);
        upload += step;
        decoding->uploads[decoding->row_count] = upload;
        decoding->rows[decoding->row_count++] =
            (struct row){page->upload_times_ns[upload], series, (uint32_t)decoding->totals.count};
        decoding->totals.count += type_count;
    }
    return true;
}

// A chunk's rows all have one count of types, which is thus the count of its value pages.
static bool place_chunk(struct decoding *decoding, const struct series *series,
                        struct chunk_ref *chunk)
{
    if (!reader_index(&decoding->columns[CHUNKS], decoding->row_count - chunk->first_row + 1,
                      &chunk->row_count) ||
        !chunk->row_count)
        return false;
    const struct row *rows = decoding->rows + chunk->first_row;
    chunk->type_count = series[rows[0].series].type_count;
    for (size_t i = 1; i < chunk->row_count; i++) {
        if (series[rows[i].series].type_count != chunk->type_count)
            return false;
    }
    return true;
}

static bool decode_pages(struct reader *column, uint64_t limit, struct arena *arena,
                         struct chunk_ref *chunk, struct error *err)
{
    size_t count = CHUNK_FIRST_VALUES + chunk->type_count;
    chunk->pages = ARENA_ARRAY(arena, struct page_ref, count, err);
    for (size_t i = 0; chunk->pages && i < count; i++) {
        if (!page_ref_decode(column, limit, &chunk->pages[i]))
            return error_set(err, CODE_DATA_LOSS, "a chunk has a bad page");
    }
    return chunk->pages != NULL;
}

static bool decode_rollups(struct decoding *decoding, const struct series_page *series,
                           uint64_t limit, struct error *err)
{
    struct reader *column = &decoding->columns[ROLLUPS];
    VECTOR(struct rollup) rollups = {0};
    while (reader_remaining(column)) {
        struct rollup rollup = {.chunk = {.row_count = 1, .type_count = 1}};
        if (!reader_index(column, series->series_count, &rollup.series) ||
            !reader_index(column, series->series[rollup.series].type_count, &rollup.type) ||
            !reader_index(column, INT32_MAX, &rollup.first_slice) ||
            !reader_index(column, INT32_MAX, &rollup.slice_count) ||
            !reader_index(column, UINT32_MAX, &rollup.row_count) ||
            !reader_index(column, SUM_KEY_COUNT, &rollup.key))
            return error_set(err, CODE_DATA_LOSS, "bad rollup %zu", rollups.count);
        if (!decode_pages(column, limit, decoding->arena, &rollup.chunk, err) ||
            !VECTOR_PUSH(decoding->arena, &rollups, rollup, err))
            return false;
    }
    decoding->page->rollups = rollups.items;
    decoding->page->rollup_count = rollups.count;
    return true;
}

static bool decode_chunks(struct decoding *decoding, const struct series *series, uint64_t limit,
                          struct error *err)
{
    struct reader *column = &decoding->columns[CHUNKS];
    struct row_page *page = decoding->page;
    if (!reader_count(column, &page->chunk_count))
        return error_set(err, CODE_DATA_LOSS, "bad count of chunks");
    struct chunk_ref *chunks =
        ARENA_ARRAY(decoding->arena, struct chunk_ref, page->chunk_count, err);
    if (!chunks)
        return false;
    uint32_t covered = 0;
    for (size_t i = 0; i < page->chunk_count; i++) {
        chunks[i].first_row = covered;
        if (!place_chunk(decoding, series, &chunks[i]))
            return error_set(err, CODE_DATA_LOSS, "chunk %zu has bad rows", i);
        covered += chunks[i].row_count;
        if (!decode_pages(column, limit, decoding->arena, &chunks[i], err))
            return false;
    }
    page->chunks = chunks;
    return covered == page->row_count ||
           error_set(err, CODE_DATA_LOSS, "the chunks hold %u of %zu rows", covered,
                     page->row_count);
}

bool row_page_decode(struct reader *reader, const struct footer_entry *entry,
                     const struct series_page *series, struct arena *arena, struct row_page *out,
                     struct error *err)
{
    struct decoding decoding = {.arena = arena, .page = out};
    if (!reader_columns(reader, decoding.columns, ROW_COLUMN_COUNT) ||
        entry->row_count > reader_remaining(&decoding.columns[ROW_UPLOADS]))
        return error_set(err, CODE_DATA_LOSS, "the rows are cut short");
    out->row_count = entry->row_count;
    decoding.rows = ARENA_ARRAY(arena, struct row, out->row_count, err);
    decoding.uploads = ARENA_ARRAY(arena, uint32_t, out->row_count, err);
    if (!decoding.rows || !decoding.uploads || !decode_times(&decoding, err))
        return false;
    for (uint32_t id = 0; id < series->series_count; id++) {
        if (!decode_run(&decoding, id, series->series[id].type_count, err))
            return false;
    }
    out->rows = (struct rows){decoding.rows, decoding.totals.items};
    out->uploads = decoding.uploads;
    // The other pages come before the one that lists them.
    struct reader *names = &decoding.columns[NAME_PAGE];
    if (!page_ref_decode(names, entry->rows.offset, &out->name_page) ||
        !reader_index(names, INT32_MAX, &out->name_shape.twig_count) ||
        !reader_index(names, INT32_MAX, &out->name_shape.slot_count))
        return error_set(err, CODE_DATA_LOSS, "bad place of the tree of names");
    return decode_chunks(&decoding, series->series, entry->rows.offset, err) &&
           decode_rollups(&decoding, series, entry->rows.offset, err);
}

void origin_page_encode(const struct row_page *page, const struct row_origin *origins,
                        struct writer *writer)
{
    struct writer columns[ORIGIN_COLUMN_COUNT];
    writer_begin_columns(writer, columns, ORIGIN_COLUMN_COUNT);
    for (size_t i = 0; i < page->upload_count; i++) {
        writer_bytes(&columns[PROFILE_IDS],
                     (struct bytes){origins[i].id.bytes, sizeof origins[i].id.bytes});
        writer_varint(&columns[ARRIVALS], origins[i].arrival_ns - page->upload_times_ns[i]);
    }
    writer_end_columns(writer, columns, ORIGIN_COLUMN_COUNT);
}

bool origin_page_decode(struct reader *reader, const struct row_page *page, struct arena *arena,
                        const struct row_origin **out, struct error *err)
{
    CLEANUP(arena_release) struct arena scratch = arena_init(arena->budget);
    struct reader columns[ORIGIN_COLUMN_COUNT];
    if (!reader_columns(reader, columns, ORIGIN_COLUMN_COUNT))
        return error_set(err, CODE_DATA_LOSS, "the origins are cut short");
    struct row_origin *uploads = ARENA_ARRAY(&scratch, struct row_origin, page->upload_count, err);
    struct row_origin *rows = ARENA_ARRAY(arena, struct row_origin, page->row_count, err);
    if (!uploads || !rows)
        return false;
    for (size_t i = 0; i < page->upload_count; i++) {
        int64_t delay_ns;
        if (!reader_copy(&columns[PROFILE_IDS], &uploads[i].id, sizeof uploads[i].id) ||
            !reader_varint(&columns[ARRIVALS], &delay_ns) ||
            !int64_add(page->upload_times_ns[i], delay_ns, &uploads[i].arrival_ns) ||
            uploads[i].arrival_ns < 0)
            return error_set(err, CODE_DATA_LOSS, "bad origin of upload %zu", i);
    }
    for (size_t i = 0; i < page->row_count; i++)
        rows[i] = uploads[page->uploads[i]];
    *out = rows;
    return true;
}
