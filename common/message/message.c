#include "common/message/message.h"

void *message_new(struct arena *arena, const ProtobufCMessageDescriptor *type, struct error *err)
{
    void *message = arena_alloc(arena, 1, type->sizeof_message, err);
    if (message)
        protobuf_c_message_init(type, message);
    return message;
}

void *message_array(struct arena *arena, const ProtobufCMessageDescriptor *type, size_t count,
                    struct error *err)
{
    void **pointers = ARENA_ARRAY(arena, void *, count, err);
    uint8_t *messages = arena_alloc(arena, count, type->sizeof_message, err);
    if (!pointers || !messages)
        return NULL;
    for (size_t i = 0; i < count; i++) {
        pointers[i] = messages + i * type->sizeof_message;
        protobuf_c_message_init(type, pointers[i]);
    }
    return pointers;
}

bool message_pack(const ProtobufCMessage *message, struct arena *arena, struct bytes *out,
                  struct error *err)
{
    uint8_t *data = ARENA_ARRAY(arena, uint8_t, protobuf_c_message_get_packed_size(message), err);
    if (!data)
        return false;
    *out = (struct bytes){data, protobuf_c_message_pack(message, data)};
    return true;
}
