#include "common/tls/stream.h"

#include <openssl/buffer.h>
#include <openssl/err.h>
#include <openssl/ssl.h>

// OpenSSL does not say what a session holds. These were measured with 3.0.
#define SESSION_BYTES (20 * KIB)
#define HANDSHAKE_BYTES (48 * KIB)
// It makes room for as long a ClientHello as the first bytes announce.
#define HELLO_BYTES (128 * KIB)

// A `struct tls_stream` is an SSL. Between calls it keeps no buffer but a record that is not whole,
// so an idle connection stays small.
static SSL *session_of(struct tls_stream *stream)
{
    return (SSL *)stream;
}

struct tls_stream *tls_stream_create(struct certificates *certificates)
{
    SSL *session = certificates_session(certificates);
    BIO *output = session ? BIO_new(BIO_s_mem()) : NULL;
    if (!output) {
        SSL_free(session);
        return NULL;
    }
    SSL_set0_wbio(session, output);
    SSL_set_accept_state(session);
    return (struct tls_stream *)session;
}

void tls_stream_destroy(struct tls_stream *stream)
{
    SSL_free(session_of(stream));
}

bool tls_stream_read(struct tls_stream *stream, struct bytes input, uint8_t *into, size_t *size,
                     bool *has_ended, struct error *err)
{
    SSL *session = session_of(stream);
    BIO *source = BIO_new_mem_buf(input.data, (int)input.size);
    if (!source)
        return error_set(err, CODE_RESOURCE_EXHAUSTED, "no memory");
    BIO_set_mem_eof_return(source, -1);
    SSL_set0_rbio(session, source);
    ERR_clear_error();
    *size = 0;
    size_t capacity = input.size + TLS_RECORD_BYTES;
    for (size_t got; SSL_read_ex(session, into + *size, capacity - *size, &got);)
        *size += got;
    int outcome = SSL_get_error(session, 0);
    // What is left is the caller's memory.
    BIO_seek(source, (long)input.size);
    *has_ended = outcome == SSL_ERROR_ZERO_RETURN;
    if (*has_ended || outcome == SSL_ERROR_WANT_READ)
        return true;
    const char *reason = ERR_reason_error_string(ERR_peek_error());
    return error_set(err, CODE_INVALID_ARGUMENT, "%s", reason ? reason : "bad input");
}

bool tls_stream_write(struct tls_stream *stream, struct bytes data)
{
    size_t written;
    return !data.size || SSL_write_ex(session_of(stream), data.data, data.size, &written);
}

void tls_stream_end(struct tls_stream *stream)
{
    SSL_shutdown(session_of(stream));
}

struct bytes tls_stream_output(struct tls_stream *stream)
{
    char *data = NULL;
    long size = BIO_get_mem_data(SSL_get_wbio(session_of(stream)), &data);
    return (struct bytes){(const uint8_t *)data, (size_t)size};
}

void tls_stream_clear_output(struct tls_stream *stream)
{
    // Resetting keeps the memory, and replacing the BIO would upset a handshake.
    BIO *output = SSL_get_wbio(session_of(stream));
    BUF_MEM *empty = BUF_MEM_new();
    if (empty)
        BIO_set_mem_buf(output, empty, BIO_CLOSE);
    else
        (void)BIO_reset(output);
}

size_t tls_stream_size(struct tls_stream *stream)
{
    SSL *session = session_of(stream);
    bool has_answered = BIO_number_written(SSL_get_wbio(session)) > 0;
    return (has_answered ? 0 : HELLO_BYTES) +
           (SSL_is_init_finished(session) ? SESSION_BYTES : HANDSHAKE_BYTES) +
           (SSL_has_pending(session) ? TLS_RECORD_BYTES : 0) + tls_stream_output(stream).size;
}
