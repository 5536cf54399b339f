// common/block/row_pages.h: a partition's rows, sorted by series and time, in two pages. The rows
// page is all that a timeline reads. The origins page holds the profile IDs, which do not compress
// and are seldom needed. Rows that came in one upload share its time, ID and arrival.
#pragma once
#include "common/block/chunk.h"
#include "common/block/footer.h"
#include "common/block/name_page.h"
#include "common/block/series_page.h"

// The sum of every row that has values of one profile type, in a run of slices.
struct rollup {
    uint32_t series; // With `type`, one that has the profile type.
    uint32_t type;
    uint32_t first_slice;
    uint32_t slice_count;
    uint32_t row_count;
    uint32_t key;           // An enum sum_key: what the chunk has for stacks.
    struct chunk_ref chunk; // Of one row and one type.
};

struct row_page {
    struct rows rows;
    size_t row_count;
    const uint32_t *uploads; // By row: a position among the partition's uploads.
    const int64_t *upload_times_ns;
    size_t upload_count;
    const struct chunk_ref *chunks; // They cover the rows, in order.
    size_t chunk_count;
    const struct rollup *rollups; // The longest first.
    size_t rollup_count;
    struct page_ref name_page; // Its size is 0 if there is none.
    struct name_page_shape name_shape;
};

void row_page_encode(const struct row_page *page, const struct series_page *series,
                     struct writer *writer);

// Nothing borrows from the input. Bad input is CODE_DATA_LOSS.
MUST_USE bool row_page_decode(struct reader *reader, const struct footer_entry *entry,
                              const struct series_page *series, struct arena *arena,
                              struct row_page *out, struct error *err);

// `origins` is by upload.
void origin_page_encode(const struct row_page *page, const struct row_origin *origins,
                        struct writer *writer);

// `*out` is by row.
MUST_USE bool origin_page_decode(struct reader *reader, const struct row_page *page,
                                 struct arena *arena, const struct row_origin **out,
                                 struct error *err);
