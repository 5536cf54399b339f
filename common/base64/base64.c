#include "common/base64/base64.h"

#include <limits.h>
#include <openssl/evp.h>

// A multiple of 3, so that only the last piece is padded, and small enough for OpenSSL's int.
#define PIECE_BYTES (3 * MIB)

// OpenSSL reads only whole groups in the standard alphabet, on one line, so the text is first put
// in that form. `padded` has room for 3 more bytes. Returns how many digits are not padding.
static size_t standardize(struct bytes text, uint8_t *padded)
{
    size_t count = 0;
    for (size_t i = 0; i < text.size; i++) {
        uint8_t digit = text.data[i] == '-' ? '+' : text.data[i];
        if (digit != '\r' && digit != '\n')
            padded[count++] = digit == '_' ? '/' : digit;
    }
    for (int i = 0; i < 2 && count % 4 != 1 && count && padded[count - 1] == '='; i++)
        count--;
    memset(padded + count, '=', 3);
    return count;
}

bool base64_decode(struct bytes text, const char *name, struct arena *arena, struct bytes *out,
                   struct error *err)
{
    size_t room = text.size + 3;
    if (room > INT_MAX)
        return error_set(err, CODE_INVALID_ARGUMENT, "%s is too long", name);
    uint8_t *padded = ARENA_ARRAY(arena, uint8_t, room, err);
    uint8_t *data = ARENA_ARRAY(arena, uint8_t, room / 4 * 3, err);
    if (!padded || !data)
        return false;
    size_t count = standardize(text, padded);
    int groups = (int)(count + 3) / 4;
    bool valid = count % 4 != 1 && !memchr(padded, '=', count) &&
                 EVP_DecodeBlock(data, padded, groups * 4) == groups * 3;
    arena_discard(arena, padded, room);
    *out = (struct bytes){data, count * 3 / 4};
    return valid || error_set(err, CODE_INVALID_ARGUMENT, "%s must be base64", name);
}

size_t base64_spell(struct bytes data, char *out)
{
    ASSERT(data.size <= PIECE_BYTES);
    return (size_t)EVP_EncodeBlock((uint8_t *)out, data.data, (int)data.size);
}

void base64_encode(struct bytes data, struct writer *writer)
{
    for (size_t at = 0; at < data.size; at += PIECE_BYTES) {
        struct bytes piece = bytes_slice(data, at, MIN(data.size, at + PIECE_BYTES));
        if (!writer_reserve(writer, (piece.size + 2) / 3 * 4 + 1))
            return;
        writer->buffer.count +=
            base64_spell(piece, (char *)writer->buffer.items + writer->buffer.count);
    }
}

void base64_encode_url(struct bytes data, struct writer *writer)
{
    size_t start = writer_size(writer);
    base64_encode(data, writer);
    uint8_t *text = writer->buffer.items;
    while (writer_size(writer) > start && text[writer_size(writer) - 1] == '=')
        writer->buffer.count--;
    for (size_t i = start; i < writer_size(writer); i++) {
        if (text[i] == '+' || text[i] == '/')
            text[i] = text[i] == '+' ? '-' : '_';
    }
}

char *base64_string(struct bytes data, struct arena *arena, struct error *err)
{
    struct writer writer = writer_init(arena, err);
    base64_encode(data, &writer);
    return writer_string(&writer);
}
