// The pages of a chunk.
//
// A row's values are stored in one of two ways. Plain suits CPU profiles, which share little from
// one to the next. Changed stores each value less that of the same stack in the row before, and
// suits heaps, goroutines and running totals, where most values stay as they were.
#include "common/block/chunk.h"
#include "common/block/factor.h"
#include "common/source/spans.h"

enum column {
    ROW_HEADS,
    SAMPLES,
    COLUMN_COUNT
};

enum way {
    WAY_PLAIN,
    WAY_CHANGED,
    WAY_COUNT
};

// Walks the row before in step with a row, since the stacks of both ascend.
struct lookback {
    const uint32_t *stacks;
    const int64_t *values;
    size_t at;
    size_t end;
};

static struct lookback lookback_init(const struct chunk *chunk, size_t type, size_t row,
                                     enum way way)
{
    bool looks = way == WAY_CHANGED && row > 0;
    return (struct lookback){chunk->stacks.items, chunk->values[type].items,
                             looks ? chunk_row_start(chunk, row - 1) : 0,
                             looks ? chunk_row_start(chunk, row) : 0};
}

// What the stack of `sample` had in the row before, or 0.
static inline int64_t lookback_value(struct lookback *back, size_t sample)
{
    while (back->at < back->end && back->stacks[back->at] < back->stacks[sample])
        back->at++;
    bool found = back->at < back->end && back->stacks[back->at] == back->stacks[sample];
    return found ? back->values[back->at++] : 0;
}

static enum way choose_way(const struct chunk *chunk, size_t type, size_t row)
{
    struct lookback back = lookback_init(chunk, type, row, WAY_CHANGED);
    size_t zeros[WAY_COUNT] = {0};
    size_t start = chunk_row_start(chunk, row);
    size_t end = chunk->row_ends.items[row];
    for (size_t i = start; i < end; i++) {
        zeros[WAY_PLAIN] += back.values[i] == 0;
        zeros[WAY_CHANGED] += back.values[i] == lookback_value(&back, i);
    }
    return end - zeros[WAY_CHANGED] - start < (end - zeros[WAY_PLAIN] - start) / 2 ? WAY_CHANGED
                                                                                   : WAY_PLAIN;
}

static void encode_row_values(const struct chunk *chunk, size_t type, size_t row,
                              struct writer *columns)
{
    enum way way = choose_way(chunk, type, row);
    size_t start = chunk_row_start(chunk, row);
    size_t end = chunk->row_ends.items[row];
    struct lookback back = lookback_init(chunk, type, row, way);
    uint64_t factor = 0;
    for (size_t i = start; i < end && factor != 1; i++)
        factor = factor_with(factor, (uint64_t)llabs(back.values[i] - lookback_value(&back, i)));
    writer_u8(&columns[ROW_HEADS], (uint8_t)way);
    writer_uvarint(&columns[ROW_HEADS], factor);

    back = lookback_init(chunk, type, row, way);
    for (size_t i = start; factor && i < end; i++) {
        int64_t change = back.values[i] - lookback_value(&back, i);
        writer_varint(&columns[SAMPLES], factor == 1 ? change : change / (int64_t)factor);
    }
}

static void encode_row_stacks(const struct chunk *chunk, size_t row, struct writer *columns)
{
    size_t start = chunk_row_start(chunk, row);
    size_t end = chunk->row_ends.items[row];
    writer_uvarint(&columns[ROW_HEADS], end - start);
    for (size_t i = start; i < end; i++)
        writer_uvarint(&columns[SAMPLES],
                       chunk->stacks.items[i] - (i > start ? chunk->stacks.items[i - 1] : 1));
}

void chunk_encode(const struct chunk *chunk, size_t page, struct writer *writer)
{
    struct writer columns[COLUMN_COUNT];
    writer_begin_columns(writer, columns, COLUMN_COUNT);
    for (size_t row = 0; row < chunk->row_ends.count; row++) {
        if (page == CHUNK_STACKS)
            encode_row_stacks(chunk, row, columns);
        else if (page >= CHUNK_FIRST_VALUES)
            encode_row_values(chunk, page - CHUNK_FIRST_VALUES, row, columns);
    }
    for (size_t i = 0; page == CHUNK_SPANS && i < chunk->spans.count; i++)
        span_encode(&chunk->spans.items[i], &columns[SAMPLES]);
    writer_end_columns(writer, columns, COLUMN_COUNT);
}

// Whether a step takes one byte, two or three cannot be predicted. So each byte is added in its
// turn, and the sum is written to the same place until a step has ended.
static bool read_steps(struct reader *column, uint32_t node_count, uint32_t *stacks, size_t count)
{
    struct bytes rest = reader_rest(column);
    size_t at = 0;
    size_t done = 0;
    uint64_t stack = 1;
    for (unsigned shift = 0; done < count && at < rest.size && shift < 35 && stack < node_count;
         at++) {
        unsigned goes_on = rest.data[at] >> 7;
        stack += (uint64_t)(rest.data[at] & 0x7f) << shift;
        stacks[done] = (uint32_t)stack;
        done += 1 - goes_on;
        shift = (shift + 7) & (0 - goes_on);
    }
    return done == count && stack < node_count && reader_bytes(column, at, &rest);
}

// A number ends with a byte whose top bit is clear, so a word holds at most eight ends.
static bool skip_numbers(struct reader *column, size_t count)
{
    struct reader reader = *column;
    uint64_t word;
    while (count >= 8 && reader_u64(&reader, &word))
        count -= (~word >> 7 & 0x0101010101010101) * 0x0101010101010101 >> 56;
    for (uint8_t byte; count && reader_u8(&reader, &byte);)
        count -= byte < 0x80;
    *column = reader;
    return !count;
}

// There is room for as many samples as `columns[SAMPLES]` has bytes.
static bool decode_stacks(struct reader *columns, const struct chunk_reading *reading,
                          struct chunk *chunk)
{
    for (size_t row = 0; row < reading->row_count; row++) {
        uint32_t count;
        if (!reader_index(&columns[ROW_HEADS], reader_remaining(&columns[SAMPLES]) + 1, &count) ||
            !count)
            return false;
        uint32_t *stacks = chunk->stacks.items + chunk->stacks.count;
        if (!(reading->rows[row] ? read_steps(&columns[SAMPLES], reading->node_count, stacks, count)
                                 : skip_numbers(&columns[SAMPLES], count)))
            return false;
        chunk->stacks.count += count;
        chunk->row_ends.items[chunk->row_ends.count++] = (uint32_t)chunk->stacks.count;
    }
    return true;
}

// Nearly every number takes one byte, so they are taken eight at a time while that is so.
static bool read_numbers(struct reader *column, int64_t *numbers, size_t count)
{
    struct reader reader = *column;
    for (size_t i = 0; i < count;) {
        struct reader ahead = reader;
        uint64_t word;
        if (count - i >= 8 && reader_u64(&ahead, &word) && !(word & 0x8080808080808080)) {
            for (size_t end = i + 8; i < end; i++, word >>= 8)
                numbers[i] = (int64_t)((word & 0xff) >> 1) ^ -(int64_t)(word & 1);
            reader = ahead;
        } else if (!reader_varint(&reader, &numbers[i++])) {
            return false;
        }
    }
    *column = reader;
    return true;
}

struct row_head {
    uint32_t way;
    int64_t factor;
};

static bool read_head(struct reader *column, struct row_head *out)
{
    return reader_index(column, WAY_COUNT, &out->way) && reader_natural(column, &out->factor);
}

static bool decode_row_values(struct reader *column, struct row_head head, size_t type, size_t row,
                              struct chunk *chunk)
{
    int64_t *values = chunk->values[type].items;
    size_t start = chunk_row_start(chunk, row);
    size_t end = chunk->row_ends.items[row];
    if (!head.factor)
        memset(values + start, 0, (end - start) * sizeof *values);
    else if (!read_numbers(column, values + start, end - start))
        return false;
    bool ok = true;
    for (size_t i = start; i < end; i++)
        ok &= int64_mul(values[i], head.factor, &values[i]);
    struct lookback back = lookback_init(chunk, type, row, head.way);
    for (size_t i = start; back.at < back.end && i < end; i++)
        ok &= int64_add(values[i], lookback_value(&back, i), &values[i]);
    int64_t signs = 0;
    for (size_t i = start; i < end; i++)
        signs |= values[i];
    return ok && signs >= 0;
}

static bool decode_values(struct reader *columns, const bool *rows, size_t type,
                          struct chunk *chunk)
{
    for (size_t row = 0; row < chunk->row_ends.count; row++) {
        size_t count = chunk->row_ends.items[row] - chunk_row_start(chunk, row);
        struct row_head head;
        if (!read_head(&columns[ROW_HEADS], &head) ||
            !(rows[row] ? decode_row_values(&columns[SAMPLES], head, type, row, chunk)
                        : skip_numbers(&columns[SAMPLES], head.factor ? count : 0)))
            return false;
    }
    chunk->values[type].count = chunk->stacks.count;
    return true;
}

// Wants each row that a wanted one rests on. A page that is bad fails later, when it is decoded.
static bool want_bases(const struct chunk_reading *reading, struct arena *arena, struct error *err)
{
    bool *rests = ARENA_ZEROED(arena, bool, reading->row_count, err);
    if (!rests)
        return false;
    for (size_t page = CHUNK_FIRST_VALUES; page < reading->page_count; page++) {
        struct reader content = reading->pages[page];
        struct reader heads;
        struct row_head head;
        if (!reader_columns(&content, &heads, 1))
            continue;
        for (size_t row = 0; row < reading->row_count && read_head(&heads, &head); row++)
            rests[row] |= head.way == WAY_CHANGED;
    }
    for (size_t row = reading->row_count; row-- > 1;)
        reading->rows[row - 1] |= reading->rows[row] && rests[row];
    return true;
}

static bool decode_page(const struct chunk_reading *reading, size_t page, struct arena *arena,
                        struct chunk *chunk, struct error *err)
{
    struct reader content = reading->pages[page];
    struct reader columns[COLUMN_COUNT];
    if (!reader_columns(&content, columns, COLUMN_COUNT) || reading->node_count < 2)
        return error_set(err, CODE_DATA_LOSS, "a page of samples is cut short");
    if (page == CHUNK_STACKS)
        return VECTOR_RESERVE(arena, &chunk->row_ends, reading->row_count, err) &&
               VECTOR_RESERVE(arena, &chunk->stacks, reader_remaining(&columns[SAMPLES]), err) &&
               (decode_stacks(columns, reading, chunk) ||
                error_set(err, CODE_DATA_LOSS, "a sample has a bad stack"));
    if (page == CHUNK_SPANS) {
        if (!VECTOR_RESERVE(arena, &chunk->spans, chunk->stacks.count, err))
            return false;
        chunk->spans.count = chunk->stacks.count;
        return spans_decode(&columns[SAMPLES], chunk->spans.items, chunk->spans.count) ||
               error_set(err, CODE_DATA_LOSS, "the spans are cut short");
    }
    size_t type = page - CHUNK_FIRST_VALUES;
    return VECTOR_RESERVE(arena, &chunk->values[type], chunk->stacks.count, err) &&
           (decode_values(columns, reading->rows, type, chunk) ||
            error_set(err, CODE_DATA_LOSS, "a sample has a bad value"));
}

bool chunk_decode(const struct chunk_reading *reading, struct arena *arena, struct chunk *chunk,
                  struct error *err)
{
    bool ok = want_bases(reading, arena, err);
    for (size_t page = 0; ok && page < reading->page_count; page++)
        ok = !reading->pages[page].data || decode_page(reading, page, arena, chunk, err);
    return ok;
}
