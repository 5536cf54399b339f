// An upload on its way from a distributor to ingesters.
#include "common/network/wire.h"
#include "common/rpc/codec.h"
#include "common/symbols/codec.h"

static bool counts_from_zero(const uint32_t *values, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (values[i] != i)
            return false;
    }
    return true;
}

static bool put_records(const struct upload *upload, struct arena *arena, Wire__Upload *out,
                        struct error *err)
{
    out->n_records = upload->record_count;
    out->records = MESSAGE_ARRAY(arena, wire__record, out->n_records, err);
    for (size_t i = 0; out->records && i < upload->record_count; i++) {
        const struct record *record = &upload->records[i];
        Wire__Record *put = out->records[i];
        struct writer writer = writer_init(arena, err);
        struct bytes both;
        writer_reserve(&writer, KIB + 3 * record->sample_count * record->series.type_count);
        series_encode(&record->series, &writer);
        size_t series_size = writer_size(&writer);
        record_encode_values(record, &writer);
        if (!writer_finish(&writer, &both))
            return false;
        put->series = wire_data(bytes_slice(both, 0, series_size));
        put->values = wire_data(bytes_slice(both, series_size, both.size));
        put->sample_count = (uint32_t)record->sample_count;
        put->n_stacks =
            counts_from_zero(record->stacks, record->sample_count) ? 0 : record->sample_count;
        put->stacks = (uint32_t *)record->stacks;
        put->spans =
            (ProtobufCBinaryData){record->spans ? record->sample_count * sizeof(struct span) : 0,
                                  (uint8_t *)record->spans};
    }
    return out->records != NULL;
}

static bool put_stacks(const struct upload *upload, struct arena *arena, Wire__Upload *out,
                       struct error *err)
{
    size_t count = upload->stack_count;
    for (size_t i = 0; i < count; i++)
        out->n_locations += upload->stacks[i].depth;
    struct hash128 *hashes = ARENA_ARRAY(arena, struct hash128, count, err);
    out->depths = ARENA_ARRAY(arena, uint32_t, count, err);
    out->locations = ARENA_ARRAY(arena, uint32_t, out->n_locations, err);
    if (!hashes || !out->depths || !out->locations)
        return false;
    out->stack_hashes = &hashes->low;
    out->n_stack_hashes = 2 * count;
    out->n_depths = count;
    uint32_t *next = out->locations;
    for (size_t i = 0; i < count; i++) {
        const struct stack *stack = &upload->stacks[i];
        hashes[i] = stack->hash;
        out->depths[i] = stack->depth;
        if (stack->depth)
            next = mempcpy(next, stack->locations, stack->depth * sizeof *next);
    }
    return true;
}

bool wire_pack_upload(struct write_request *request, struct arena *arena, struct error *err)
{
    CLEANUP(arena_release) struct arena scratch = arena_init(arena->budget);
    struct upload upload = *request->upload;
    Wire__Upload put = WIRE__UPLOAD__INIT;
    if (!put_records(&upload, &scratch, &put, err) || !put_stacks(&upload, &scratch, &put, err))
        return false;
    struct writer writer = writer_init(&scratch, err);
    struct bytes symbols;
    symbols_encode(&upload.symbols, &(struct symbols){0}, &writer);
    if (!writer_finish(&writer, &symbols))
        return false;
    put.service = wire_data(upload.service);
    put.id = (ProtobufCBinaryData){sizeof upload.id.bytes, upload.id.bytes};
    put.time_ns = upload.time_ns;
    put.arrival_ns = upload.arrival_ns;
    put.symbols = wire_data(symbols);
    put.n_location_hashes = 2 * (upload.symbols.locations.count + upload.familiar_location_count);
    put.location_hashes = (uint64_t *)upload.location_hashes;
    return message_pack(&put.base, arena, &request->packed, err);
}

static bool all_below(const uint32_t *values, size_t count, size_t limit)
{
    uint32_t most = 0;
    for (size_t i = 0; i < count; i++)
        most = MAX(most, values[i]);
    return !count || most < limit;
}

static bool read_location_hashes(const Wire__Upload *got, struct upload *out, struct error *err)
{
    size_t count = MAX(got->n_location_hashes / 2, out->symbols.locations.count);
    out->familiar_location_count = count - out->symbols.locations.count;
    return wire_read_hashes(got->location_hashes, got->n_location_hashes, count,
                            &out->location_hashes, err);
}

static bool read_stacks(const Wire__Upload *got, struct arena *arena, struct upload *out,
                        struct error *err)
{
    const struct hash128 *hashes;
    struct stack *stacks = ARENA_ARRAY(arena, struct stack, got->n_depths, err);
    if (!stacks ||
        !wire_read_hashes(got->stack_hashes, got->n_stack_hashes, got->n_depths, &hashes, err))
        return false;
    size_t used = 0;
    for (size_t i = 0; i < got->n_depths; used += got->depths[i++]) {
        if (got->depths[i] > got->n_locations - used)
            return wire_malformed(err, "stacks");
        stacks[i] = (struct stack){hashes[i], got->depths[i] ? got->locations + used : NULL,
                                   got->depths[i]};
    }
    out->stacks = stacks;
    out->stack_count = got->n_depths;
    return all_below(got->locations, got->n_locations, got->n_location_hashes / 2) ||
           wire_malformed(err, "stacks");
}

static bool read_record(const Wire__Record *got, size_t stack_count, struct arena *arena,
                        struct record *out, struct error *err)
{
    size_t count = got->sample_count;
    *out = (struct record){.sample_count = count,
                           .encoded_values = wire_bytes(got->values),
                           .spans = got->spans.len ? (const struct span *)got->spans.data : NULL};
    if (!series_decode(wire_bytes(got->series), arena, &out->series, err))
        return false;
    if (!count || count > got->values.len || (got->n_stacks && got->n_stacks != count))
        return wire_malformed(err, "samples");
    uint32_t *stacks = got->n_stacks ? got->stacks : ARENA_ARRAY(arena, uint32_t, count, err);
    uint8_t *marks = ARENA_ZEROED(arena, uint8_t, count, err);
    int64_t *totals = ARENA_ARRAY(arena, int64_t, out->series.type_count, err);
    if (!stacks || !marks || !totals)
        return false;
    for (uint32_t i = 0; !got->n_stacks && i < count; i++)
        stacks[i] = i;
    out->stacks = stacks;
    out->totals = totals;
    return ((!out->spans || got->spans.len == count * sizeof(struct span)) &&
            all_below(stacks, count, stack_count) && record_check_values(out, marks, totals)) ||
           wire_malformed(err, "samples");
}

bool wire_read_upload(struct bytes packed, struct arena *arena, struct upload *out,
                      struct error *err)
{
    ProtobufCMessage *message;
    if (!codec_decode(CODEC_PROTO, &wire__upload__descriptor, packed, arena, &message, err))
        return err->code == CODE_INVALID_ARGUMENT && wire_malformed(err, "fields");
    const Wire__Upload *got = (const Wire__Upload *)message;
    if (got->id.len != sizeof out->id.bytes || got->time_ns <= 0 || got->arrival_ns < 0 ||
        !got->n_records)
        return wire_malformed(err, "fields");
    struct record *records = ARENA_ARRAY(arena, struct record, got->n_records, err);
    *out = (struct upload){.service = wire_bytes(got->service),
                           .time_ns = got->time_ns,
                           .arrival_ns = got->arrival_ns,
                           .records = records,
                           .record_count = got->n_records};
    memcpy(out->id.bytes, got->id.data, got->id.len);
    struct reader symbols = reader_init(wire_bytes(got->symbols));
    bool ok = records && symbols_decode(&symbols, arena, &out->symbols, err) &&
              read_location_hashes(got, out, err) && read_stacks(got, arena, out, err);
    for (size_t i = 0; ok && i < got->n_records; i++)
        ok = read_record(got->records[i], out->stack_count, arena, &records[i], err);
    return ok;
}
