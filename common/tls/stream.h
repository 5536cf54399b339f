// common/tls/stream.h: the server's side of one TLS connection, from bytes to bytes. It touches no
// socket. One thread calls.
#pragma once
#include "common/tls/certificates.h"

// How much more a read can give than it takes: the record that was begun before.
#define TLS_RECORD_BYTES (16 * KIB)

struct tls_stream;

// NULL if there is no memory for one.
struct tls_stream *tls_stream_create(struct certificates *certificates);

// Accepts NULL.
void tls_stream_destroy(struct tls_stream *stream);

// Decrypts all of `input` to `into`, which holds `input.size + TLS_RECORD_BYTES`. `*has_ended` says
// that the client sends no more. There may be output afterwards, even after a failure.
MUST_USE bool tls_stream_read(struct tls_stream *stream, struct bytes input, uint8_t *into,
                              size_t *size, bool *has_ended, struct error *err);

// Encrypts `data`, and adds it to the output.
MUST_USE bool tls_stream_write(struct tls_stream *stream, struct bytes data);

// Adds the notice that no more follows.
void tls_stream_end(struct tls_stream *stream);

// What is to be sent. It lasts until the next call.
struct bytes tls_stream_output(struct tls_stream *stream);

void tls_stream_clear_output(struct tls_stream *stream);

// About how much memory it holds.
size_t tls_stream_size(struct tls_stream *stream);
