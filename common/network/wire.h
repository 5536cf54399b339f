// common/network/wire.h: the transport's messages as those of wire.proto, and back. A result lives
// in `arena` and borrows from the input. Whatever is read is checked as far as memory safety needs,
// and bad input is CODE_DATA_LOSS.
#pragma once
#include "common/message/message.h"
#include "common/network/wire.pb-c.h"
#include "common/transport/transport.h"

// What this release reads, and the most that its messages need.
#define WIRE_VERSION 1

// Decodes a message that has a `needs_version`. One that needs more is CODE_UNIMPLEMENTED.
MUST_USE bool wire_decode(const ProtobufCMessageDescriptor *type, struct bytes input,
                          struct arena *arena, ProtobufCMessage **out, struct error *err);

MUST_USE bool wire_pack_upload(struct write_request *request, struct arena *arena,
                               struct error *err);
MUST_USE bool wire_read_upload(struct bytes packed, struct arena *arena, struct upload *out,
                               struct error *err);

MUST_USE bool wire_put_request(const struct call *call, struct arena *arena, Wire__Request *out,
                               struct error *err);
// Fills the call's header and its request, in its arena.
MUST_USE bool wire_read_request(const Wire__Request *request, struct call *call, struct error *err);

// These two are for a call that has succeeded.
MUST_USE bool wire_put_response(const struct call *call, Wire__Response *out, struct error *err);
MUST_USE bool wire_read_response(const Wire__Response *response, struct call *call,
                                 struct error *err);

Wire__Outcome wire_put_outcome(const struct error *outcome);

// False if it is a failure, and then fills `err` with it.
MUST_USE bool wire_read_outcome(const Wire__Outcome *outcome, struct error *err);

// What the files of the codec share.

static inline ProtobufCBinaryData wire_data(struct bytes value)
{
    return (ProtobufCBinaryData){value.size, (uint8_t *)value.data};
}

static inline struct bytes wire_bytes(ProtobufCBinaryData value)
{
    return (struct bytes){value.data, value.len};
}

// Hashes, from the pairs of halves of a repeated field. There must be `count`.
MUST_USE bool wire_read_hashes(const uint64_t *halves, size_t half_count, size_t count,
                               const struct hash128 **out, struct error *err);

MUST_USE bool wire_put_names(struct names names, struct arena *arena, ProtobufCBinaryData **out,
                             size_t *count, struct error *err);
MUST_USE bool wire_read_names(const ProtobufCBinaryData *got, size_t count, struct arena *arena,
                              struct names *out, struct error *err);

// These leave the labels to their callers. Those of a breakdown are read first.
void wire_put_breakdown_shape(const struct breakdown_shape *shape, Wire__Request *out);
MUST_USE bool wire_read_breakdown_shape(const Wire__Request *got, struct breakdown_shape *out,
                                        struct error *err);
MUST_USE bool wire_put_breakdown(const struct breakdown *breakdown, struct arena *arena,
                                 Wire__Response *out, struct error *err);
MUST_USE bool wire_read_breakdown(const Wire__Response *got, const struct breakdown_shape *shape,
                                  struct arena *arena, struct breakdown *out, struct error *err);

void wire_put_source_id(const struct source_id *id, Wire__Source *out);
struct source_id wire_read_source_id(const Wire__Source *source);

#define wire_malformed(err, what)                                                                  \
    error_set(err, CODE_DATA_LOSS, "a message from another process has bad " what)
