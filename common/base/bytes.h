// common/base/bytes.h: a borrowed run of bytes, which need not end in NUL.
#pragma once
#include "common/base/macros.h"

#include <string.h>

struct bytes {
    const uint8_t *data; // May be NULL when `size` is 0.
    size_t size;
};

// BYTES makes a value from a string literal; BYTES_INIT is the same for static initialisers.
#define BYTES_INIT(literal)                                                                        \
    {                                                                                              \
        (const uint8_t *)("" literal), sizeof(literal) - 1                                         \
    }
#define BYTES(literal) ((struct bytes)BYTES_INIT(literal))

// The two arguments of "%.*s" in a message, cut so that one long value cannot crowd out the rest.
#define BYTES_ARG(value)                                                                           \
    (int)MIN((value).size, 160), ((value).size ? (const char *)(value).data : "")

static inline struct bytes bytes_of(const char *text)
{
    return (struct bytes){(const uint8_t *)text, text ? strlen(text) : 0};
}

// The bytes from offset `from` up to, not including, `to`.
static inline struct bytes bytes_slice(struct bytes value, size_t from, size_t to)
{
    ASSERT(from <= to && to <= value.size);
    return (struct bytes){from ? value.data + from : value.data, to - from};
}

static inline bool bytes_equal(struct bytes a, struct bytes b)
{
    return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

// Orders by bytes, a prefix first.
static inline int bytes_compare(struct bytes a, struct bytes b)
{
    size_t common = MIN(a.size, b.size);
    int order = common ? memcmp(a.data, b.data, common) : 0;
    return order ? order : COMPARE(a.size, b.size);
}

static inline bool bytes_has_prefix(struct bytes value, struct bytes prefix)
{
    return value.size >= prefix.size && bytes_equal(bytes_slice(value, 0, prefix.size), prefix);
}

static inline bool bytes_has_suffix(struct bytes value, struct bytes suffix)
{
    return value.size >= suffix.size &&
           bytes_equal(bytes_slice(value, value.size - suffix.size, value.size), suffix);
}

// Ignores the case of ASCII letters.
bool bytes_equal_fold(struct bytes a, struct bytes b);

// Finds the first `needle`. `offset` may be NULL.
bool bytes_find(struct bytes value, struct bytes needle, size_t *offset);

// Returns what precedes the first `separator`, and leaves what follows it in `*rest`. With no
// separator it returns all of `*rest` and leaves it empty.
struct bytes bytes_take_until(struct bytes *rest, uint8_t separator);

// Drops ASCII white space from both ends.
struct bytes bytes_trim(struct bytes value);

// Drops the byte order mark that an editor may have put first.
struct bytes bytes_without_bom(struct bytes text);

// Reads a whole decimal integer with an optional sign; false if it is none or does not fit.
MUST_USE bool bytes_to_int64(struct bytes value, int64_t *out);

// Reads exactly 2 * `size` hex digits of either case into `out`.
MUST_USE bool bytes_from_hex(struct bytes hex, uint8_t *out, size_t size);

// Writes 2 * `value.size` lower-case hex digits and a NUL.
void bytes_to_hex(struct bytes value, char *out);

// The size of the longest prefix that is well-formed UTF-8.
size_t bytes_utf8_prefix(struct bytes value);

static inline bool bytes_is_utf8(struct bytes value)
{
    return bytes_utf8_prefix(value) == value.size;
}
