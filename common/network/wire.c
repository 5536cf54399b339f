#include "common/network/wire.h"

#include "common/rpc/codec.h"

#include <assert.h>

static_assert(sizeof(struct hash128) == 2 * sizeof(uint64_t), "a hash is a pair of halves");

bool wire_decode(const ProtobufCMessageDescriptor *type, struct bytes input, struct arena *arena,
                 ProtobufCMessage **out, struct error *err)
{
    if (!codec_decode(CODEC_PROTO, type, input, arena, out, err)) {
        // That code would tell a client that its own request was at fault.
        if (err->code == CODE_INVALID_ARGUMENT)
            err->code = CODE_DATA_LOSS;
        return false;
    }
    uint32_t needed;
    memcpy(&needed, (const char *)*out + protobuf_c_message_descriptor_get_field(type, 1)->offset,
           sizeof needed);
    return needed <= WIRE_VERSION ||
           error_set(err, CODE_UNIMPLEMENTED,
                     "a message needs version %u of the internal protocol, and its reader has "
                     "version %d; upgrade that kiln",
                     needed, WIRE_VERSION);
}

Wire__Outcome wire_put_outcome(const struct error *outcome)
{
    Wire__Outcome out = WIRE__OUTCOME__INIT;
    out.code = outcome->code;
    if (outcome->code != CODE_OK)
        out.message = wire_data(bytes_of(outcome->message));
    return out;
}

bool wire_read_outcome(const Wire__Outcome *outcome, struct error *err)
{
    if (!outcome)
        return wire_malformed(err, "results");
    return outcome->code == CODE_OK ||
           error_set(err, outcome->code <= CODE_UNAUTHENTICATED ? outcome->code : CODE_UNKNOWN,
                     "%.*s", (int)MIN(outcome->message.len, sizeof err->message),
                     outcome->message.len ? (const char *)outcome->message.data : "");
}

bool wire_read_hashes(const uint64_t *halves, size_t half_count, size_t count,
                      const struct hash128 **out, struct error *err)
{
    *out = (const struct hash128 *)halves;
    return half_count == 2 * count || wire_malformed(err, "hashes");
}

bool wire_put_names(struct names names, struct arena *arena, ProtobufCBinaryData **out,
                    size_t *count, struct error *err)
{
    *count = names.count;
    *out = ARENA_ARRAY(arena, ProtobufCBinaryData, names.count, err);
    for (size_t i = 0; *out && i < names.count; i++)
        (*out)[i] = wire_data(names.items[i]);
    return *out != NULL;
}

bool wire_read_names(const ProtobufCBinaryData *got, size_t count, struct arena *arena,
                     struct names *out, struct error *err)
{
    struct bytes *items = ARENA_ARRAY(arena, struct bytes, count, err);
    for (size_t i = 0; items && i < count; i++)
        items[i] = wire_bytes(got[i]);
    *out = (struct names){items, count};
    return items != NULL;
}

void wire_put_source_id(const struct source_id *id, Wire__Source *out)
{
    out->container = (char *)id->container.name;
    out->size = id->container.size;
    out->partition = id->partition;
    out->record_count = id->record_count;
}

struct source_id wire_read_source_id(const Wire__Source *source)
{
    return (struct source_id){
        {source->container, source->size}, source->partition, source->record_count};
}
