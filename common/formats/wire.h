// common/formats/wire.h: protobuf's wire format, field by field, for messages that are too large or
// too frequent to unpack into structs.
#pragma once
#include "common/base/writer.h"

enum wire_type {
    WIRE_VARINT = 0,
    WIRE_FIXED64 = 1,
    WIRE_SIZED = 2,
    WIRE_FIXED32 = 5,
};

// Switch on these, so that a known field of another type is skipped as an unknown one.
#define VARINT_FIELD(number) ((number) << 3 | WIRE_VARINT)
#define SIZED_FIELD(number) ((number) << 3 | WIRE_SIZED)

struct wire_field {
    uint64_t key;
    uint64_t number; // Of a varint.
    // The bytes of the value, so that a lone number reads as a packed list of one.
    struct bytes data;
};

// reader_uvarint, with a short way for two bytes: most IDs and indexes of a profile take as many.
MUST_USE __attribute__((always_inline)) static inline bool wire_varint(struct reader *reader,
                                                                       uint64_t *out)
{
    struct reader ahead = *reader;
    struct bytes pair;
    if (!reader_bytes(&ahead, 2, &pair) || pair.data[0] < 0x80 || pair.data[1] >= 0x80)
        return reader_uvarint(reader, out);
    *out = (uint64_t)pair.data[1] << 7 | (pair.data[0] & 0x7f);
    *reader = ahead;
    return true;
}

// Inlined by force, which keeps the reader and the field in registers.
MUST_USE __attribute__((always_inline)) static inline bool wire_next(struct reader *reader,
                                                                     struct wire_field *field)
{
    *field = (struct wire_field){0};
    if (!reader_uvarint(reader, &field->key) || field->key < VARINT_FIELD(1))
        return false;
    uint64_t type = field->key & 7;
    if (type == WIRE_VARINT) {
        size_t start = reader_offset(reader);
        bool ok = wire_varint(reader, &field->number);
        field->data = (struct bytes){reader->data + start, reader_offset(reader) - start};
        return ok;
    }
    if (type == WIRE_SIZED)
        return reader_sized(reader, &field->data);
    return (type == WIRE_FIXED64 || type == WIRE_FIXED32) &&
           reader_bytes(reader, type == WIRE_FIXED64 ? 8 : 4, &field->data);
}

static inline void wire_write_varint(struct writer *writer, unsigned number, uint64_t value)
{
    writer_uvarint(writer, VARINT_FIELD(number));
    writer_uvarint(writer, value);
}

static inline void wire_write_sized(struct writer *writer, unsigned number, struct bytes value)
{
    writer_uvarint(writer, SIZED_FIELD(number));
    writer_sized(writer, value);
}
