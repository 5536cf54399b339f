// It recurses as deep as a message that we built ourselves.
// NOLINTBEGIN(misc-no-recursion)
#include "common/rpc/mapping.h"

#include "common/base64/base64.h"
#include "common/json/json.h"
#include "common/rpc/field.h"

#include <math.h>

static void write_base64(struct writer *writer, const ProtobufCBinaryData *value)
{
    writer_u8(writer, '"');
    base64_encode((struct bytes){value->data, value->len}, writer);
    writer_u8(writer, '"');
}

static void write_real(struct writer *writer, double value)
{
    if (isfinite(value))
        json_write_double(writer, value);
    else if (isnan(value))
        writer_bytes(writer, BYTES("\"NaN\""));
    else
        writer_bytes(writer, value > 0 ? BYTES("\"Infinity\"") : BYTES("\"-Infinity\""));
}

static void write_enum(struct writer *writer, const ProtobufCEnumDescriptor *type, int number)
{
    const ProtobufCEnumValue *value = protobuf_c_enum_descriptor_get_value(type, number);
    if (value)
        json_write_string(writer, bytes_of(value->name));
    else
        json_write_int64(writer, number);
}

static void write_value(struct writer *writer, const ProtobufCFieldDescriptor *field,
                        const void *value)
{
    switch (field->type) {
    case PROTOBUF_C_TYPE_INT32:
    case PROTOBUF_C_TYPE_SINT32:
    case PROTOBUF_C_TYPE_SFIXED32:
        json_write_int64(writer, *(const int32_t *)value);
        break;
    case PROTOBUF_C_TYPE_UINT32:
    case PROTOBUF_C_TYPE_FIXED32:
        json_write_uint64(writer, *(const uint32_t *)value);
        break;
    case PROTOBUF_C_TYPE_INT64:
    case PROTOBUF_C_TYPE_SINT64:
    case PROTOBUF_C_TYPE_SFIXED64:
        writer_u8(writer, '"');
        json_write_int64(writer, *(const int64_t *)value);
        writer_u8(writer, '"');
        break;
    case PROTOBUF_C_TYPE_UINT64:
    case PROTOBUF_C_TYPE_FIXED64:
        writer_u8(writer, '"');
        json_write_uint64(writer, *(const uint64_t *)value);
        writer_u8(writer, '"');
        break;
    case PROTOBUF_C_TYPE_FLOAT:
        write_real(writer, *(const float *)value);
        break;
    case PROTOBUF_C_TYPE_DOUBLE:
        write_real(writer, *(const double *)value);
        break;
    case PROTOBUF_C_TYPE_BOOL:
        writer_bytes(writer, *(const protobuf_c_boolean *)value ? BYTES("true") : BYTES("false"));
        break;
    case PROTOBUF_C_TYPE_ENUM:
        write_enum(writer, field->descriptor, *(const int *)value);
        break;
    case PROTOBUF_C_TYPE_STRING:
        json_write_string(writer, bytes_of(*(char *const *)value));
        break;
    case PROTOBUF_C_TYPE_BYTES:
        write_base64(writer, value);
        break;
    case PROTOBUF_C_TYPE_MESSAGE:
        mapping_write(*(ProtobufCMessage *const *)value, writer);
        break;
    }
}

static void write_list(struct writer *writer, const ProtobufCMessage *message,
                       const ProtobufCFieldDescriptor *field)
{
    const char *values;
    memcpy(&values, field_member(message, field), sizeof values);
    size_t count = *field_count(message, field);
    size_t size = field_value_size(field);
    for (size_t i = 0; i < count; i++) {
        writer_u8(writer, i ? ',' : '[');
        write_value(writer, field, values + i * size);
    }
    writer_u8(writer, ']');
}

static bool is_present(const ProtobufCMessage *message, const ProtobufCFieldDescriptor *field)
{
    static const uint8_t zeros[sizeof(uint64_t)];
    if (field->label == PROTOBUF_C_LABEL_REPEATED)
        return *field_count(message, field) > 0;
    const uint32_t *chosen = field_case(message, field);
    if (chosen && *chosen != field->id)
        return false;
    const void *value = field_member(message, field);
    switch (field->type) {
    case PROTOBUF_C_TYPE_MESSAGE:
        return *(ProtobufCMessage *const *)value != NULL;
    case PROTOBUF_C_TYPE_STRING:
        return chosen || bytes_of(*(char *const *)value).size;
    case PROTOBUF_C_TYPE_BYTES:
        return chosen || ((const ProtobufCBinaryData *)value)->len;
        // Negative zero is left out, as protobuf-c leaves it out of the binary form.
    case PROTOBUF_C_TYPE_FLOAT:
        return chosen || *(const float *)value != 0;
    case PROTOBUF_C_TYPE_DOUBLE:
        return chosen || *(const double *)value != 0;
    default:
        return chosen || memcmp(value, zeros, field_value_size(field)) != 0;
    }
}

void mapping_write(const ProtobufCMessage *message, struct writer *writer)
{
    const ProtobufCMessageDescriptor *type = message->descriptor;
    size_t written_count = 0;
    writer_u8(writer, '{');
    for (size_t i = 0; i < type->n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &type->fields[i];
        if (!is_present(message, field))
            continue;
        uint8_t name[FIELD_MAX_NAME_BYTES];
        writer_bytes(writer, written_count++ ? BYTES(",\"") : BYTES("\""));
        writer_bytes(writer, field_json_name(field, name));
        writer_bytes(writer, BYTES("\":"));
        if (field->label == PROTOBUF_C_LABEL_REPEATED)
            write_list(writer, message, field);
        else
            write_value(writer, field, field_member(message, field));
    }
    writer_u8(writer, '}');
}
// NOLINTEND(misc-no-recursion)
