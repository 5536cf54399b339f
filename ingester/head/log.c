#include "ingester/head/log.h"

#include "common/model/tenant.h"
#include "common/source/spans.h"
#include "common/symbols/codec.h"

#define LOG_FORMAT_VERSION 1

struct log_key_bytes log_key_encode(struct log_key key)
{
    struct log_key_bytes encoded = {.data[4] = (uint8_t)key.kind};
    memcpy(encoded.data, &(uint32_t){htobe32(key.service)}, 4);
    memcpy(encoded.data + 5, &(uint32_t){htobe32(key.index)}, 4);
    return encoded;
}

bool log_key_decode(struct bytes encoded, struct log_key *out, struct error *err)
{
    struct reader reader = reader_init(encoded);
    uint32_t service;
    uint32_t kind;
    uint32_t index;
    if (!reader_copy(&reader, &service, 4) || !reader_index(&reader, LOG_ROW + 1, &kind) ||
        !reader_copy(&reader, &index, 4))
        return error_set(err, CODE_DATA_LOSS, "bad key");
    *out = (struct log_key){be32toh(service), kind, be32toh(index)};
    return true;
}

void log_encode_header(const struct service_head *service, struct writer *writer)
{
    writer_uvarint(writer, LOG_FORMAT_VERSION);
    writer_sized(writer, bytes_of(service->tenant));
    writer_sized(writer, service->name);
}

bool log_decode_header(struct bytes encoded, struct bytes *tenant, struct bytes *name,
                       struct error *err)
{
    struct reader reader = reader_init(encoded);
    uint32_t version = LOG_FORMAT_VERSION;
    if (reader_index(&reader, UINT32_MAX, &version) && version != LOG_FORMAT_VERSION)
        return error_set(err, CODE_FAILED_PRECONDITION,
                         "it has format version %u, and this kiln reads version %d", version,
                         LOG_FORMAT_VERSION);
    if (!reader_sized(&reader, tenant) || !reader_sized(&reader, name) ||
        !tenant_check(*tenant, err))
        return error_set(err, CODE_DATA_LOSS, "bad header");
    return true;
}

bool log_encode_dictionary_locked(struct service_head *service, struct writer *writer)
{
    struct log_mark *mark = &service->logged;
    const struct paths *trie = &service->paths;
    // Symbols matter only once a node leads to them.
    if (mark->node_count == trie->nodes.count && mark->series_count == service->series.count)
        return false;
    symbols_encode(&service->interner.symbols, &mark->symbols, writer);
    writer_uvarint(writer, trie->nodes.count - mark->node_count);
    for (size_t i = mark->node_count; i < trie->nodes.count; i++) {
        writer_uvarint(writer, i - trie->nodes.items[i].parent);
        writer_uvarint(writer, trie->nodes.items[i].frame);
    }
    struct writer encoded = writer_init(writer->arena, writer->err);
    for (size_t i = mark->series_count; i < service->series.count; i++) {
        writer_clear(&encoded);
        series_encode(&service->series.items[i], &encoded);
        writer_end_columns(writer, &encoded, 1);
    }
    *mark = (struct log_mark){service->interner.symbols, trie->nodes.count, service->series.count,
                              mark->dictionary_count + 1};
    return true;
}

bool log_replay_dictionary_locked(struct service_head *service, struct bytes encoded,
                                  struct error *err)
{
    struct reader reader = reader_init(encoded);
    struct symbols *symbols = &service->interner.symbols;
    size_t old_count = symbols->strings.count;
    if (!symbols_decode(&reader, &service->arena, symbols, err))
        return false;
    for (size_t i = old_count; i < symbols->strings.count; i++) {
        struct bytes *string = &symbols->strings.items[i];
        if (!arena_copy(&service->arena, *string, string, err))
            return false;
    }
    size_t count;
    if (!reader_count(&reader, &count))
        return error_set(err, CODE_DATA_LOSS, "bad count of nodes");
    for (; count > 0; count--) {
        uint32_t id = (uint32_t)service->paths.nodes.count;
        uint32_t distance;
        struct node node;
        if (!reader_index(&reader, (size_t)id + 1, &distance) || (id && !distance) ||
            !reader_index(&reader, id ? symbols->locations.count : 1, &node.frame))
            return error_set(err, CODE_DATA_LOSS, "bad node %u", id);
        node.parent = id - distance;
        if (!VECTOR_PUSH(&service->arena, &service->paths.nodes, node, err))
            return false;
    }
    while (reader_remaining(&reader)) {
        struct bytes series;
        uint32_t id;
        if (!reader_sized(&reader, &series))
            return error_set(err, CODE_DATA_LOSS, "a series is cut short");
        if (!service_add_series_locked(service, series, &id, err))
            return false;
    }
    return true;
}

bool log_encode_row(const struct row_head *row, const struct record *record, const uint32_t *nodes,
                    struct arena *arena, struct bytes *out, struct error *err)
{
    size_t count = record->sample_count;
    size_t type_count = record->series.type_count;
    struct writer writer = writer_init(arena, err);
    writer_reserve(&writer, 128 + 3 * (count + 6) * (1 + type_count));
    writer_uvarint(&writer, row->series);
    writer_uvarint(&writer, (uint64_t)row->time_ns);
    writer_bytes(&writer, (struct bytes){row->origin.id.bytes, sizeof row->origin.id.bytes});
    writer_varint(&writer, row->origin.arrival_ns);
    for (size_t type = 0; type < type_count; type++)
        writer_uvarint(&writer, (uint64_t)row->totals[type]);

    writer_uvarint(&writer, count);
    size_t start = writer_begin_wide_column(&writer);
    for (size_t i = 0; i < count; i++)
        writer_uvarint(&writer, nodes[record->stacks[i]]);
    writer_end_wide_column(&writer, start);
    start = writer_begin_wide_column(&writer);
    for (size_t i = 0; record->spans && i < count; i++)
        span_encode(&record->spans[i], &writer);
    writer_end_wide_column(&writer, start);
    record_encode_values(record, &writer);
    return writer_finish(&writer, out);
}

bool log_decode_row(struct reader *reader, const struct series *series, size_t series_count,
                    int64_t totals[SERIES_MAX_TYPES], struct row_head *row, struct error *err)
{
    bool ok = reader_index(reader, series_count, &row->series) &&
              reader_natural(reader, &row->time_ns) &&
              reader_copy(reader, &row->origin.id, sizeof row->origin.id) &&
              reader_varint(reader, &row->origin.arrival_ns) && row->origin.arrival_ns >= 0;
    for (size_t type = 0; ok && type < series[row->series].type_count; type++)
        ok = reader_natural(reader, &totals[type]);
    row->totals = totals;
    return ok || error_set(err, CODE_DATA_LOSS, "bad row in the write-ahead log");
}

static bool decode_stacks(struct reader *reader, size_t node_count, struct sample_buffer *buffer)
{
    struct reader column;
    uint32_t *stacks = buffer->stacks.items;
    buffer->samples.stacks = stacks;
    if (!reader_wide_column(reader, &column))
        return false;
    for (size_t i = 0; i < buffer->samples.count; i++) {
        if (!reader_index(&column, node_count, &stacks[i]) || stacks[i] == TRIE_ROOT)
            return false;
    }
    return true;
}

static bool decode_spans(struct reader *reader, bool wanted, struct sample_buffer *buffer)
{
    struct reader column;
    if (!reader_wide_column(reader, &column))
        return false;
    buffer->samples.spans = wanted && reader_remaining(&column) ? buffer->spans.items : NULL;
    return !buffer->samples.spans ||
           spans_decode(&column, buffer->spans.items, buffer->samples.count);
}

static bool decode_values(struct reader *reader, uint64_t types, struct sample_buffer *buffer)
{
    size_t count = buffer->samples.count;
    int64_t *values = buffer->values.items;
    for (size_t type = 0; types; type++, types >>= 1) {
        struct reader column;
        if (!reader_wide_column(reader, &column))
            return false;
        if (!(types & 1))
            continue;
        for (size_t i = 0; i < count; i++) {
            if (!reader_natural(&column, &values[i]))
                return false;
        }
        buffer->samples.values[type] = values;
        values += count;
    }
    return true;
}

bool log_decode_samples(struct reader *reader, uint64_t types, bool with_spans, size_t node_count,
                        struct sample_buffer *buffer, struct error *err)
{
    size_t count;
    if (!reader_count(reader, &count) || !count)
        return error_set(err, CODE_DATA_LOSS, "bad count of samples in the write-ahead log");
    buffer->samples.count = count;
    struct arena *arena = buffer->arena;
    if (!VECTOR_RESERVE(arena, &buffer->stacks, count, err) ||
        !VECTOR_RESERVE(arena, &buffer->spans, with_spans ? count : 0, err) ||
        !VECTOR_RESERVE(arena, &buffer->values, count * (size_t)__builtin_popcountll(types), err))
        return false;
    return (decode_stacks(reader, node_count, buffer) && decode_spans(reader, with_spans, buffer) &&
            decode_values(reader, types, buffer)) ||
           error_set(err, CODE_DATA_LOSS, "bad samples in the write-ahead log");
}
