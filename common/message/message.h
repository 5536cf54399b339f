// common/message/message.h: protobuf messages that live in an arena.
#pragma once
#include "common/base/arena.h"

#include <protobuf-c/protobuf-c.h>

// One message with no field set, or NULL. `prefix` is that of the type's generated functions.
#define MESSAGE_NEW(arena, prefix, err) message_new(arena, &prefix##__descriptor, err)

// `count` such messages, as a repeated field holds them, or NULL.
#define MESSAGE_ARRAY(arena, prefix, count, err)                                                   \
    message_array(arena, &prefix##__descriptor, count, err)

MUST_USE void *message_new(struct arena *arena, const ProtobufCMessageDescriptor *type,
                           struct error *err);
MUST_USE void *message_array(struct arena *arena, const ProtobufCMessageDescriptor *type,
                             size_t count, struct error *err);

// The binary encoding.
MUST_USE bool message_pack(const ProtobufCMessage *message, struct arena *arena, struct bytes *out,
                           struct error *err);
