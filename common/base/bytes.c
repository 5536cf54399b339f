#include "common/base/bytes.h"

#include <ctype.h>

bool bytes_equal_fold(struct bytes a, struct bytes b)
{
    if (a.size != b.size)
        return false;
    for (size_t i = 0; i < a.size; i++) {
        if (tolower(a.data[i]) != tolower(b.data[i]))
            return false;
    }
    return true;
}

bool bytes_find(struct bytes value, struct bytes needle, size_t *offset)
{
    ASSERT(needle.size > 0);
    if (value.size < needle.size)
        return false;
    const uint8_t *found = memmem(value.data, value.size, needle.data, needle.size);
    if (found && offset)
        *offset = (size_t)(found - value.data);
    return found != NULL;
}

struct bytes bytes_take_until(struct bytes *rest, uint8_t separator)
{
    const uint8_t *found = rest->size ? memchr(rest->data, separator, rest->size) : NULL;
    size_t size = found ? (size_t)(found - rest->data) : rest->size;
    struct bytes taken = bytes_slice(*rest, 0, size);
    *rest = bytes_slice(*rest, found ? size + 1 : size, rest->size);
    return taken;
}

struct bytes bytes_without_bom(struct bytes text)
{
    const struct bytes bom = BYTES("\xef\xbb\xbf");
    return bytes_has_prefix(text, bom) ? bytes_slice(text, bom.size, text.size) : text;
}

struct bytes bytes_trim(struct bytes value)
{
    size_t from = 0;
    size_t to = value.size;
    while (from < to && isspace(value.data[from]))
        from++;
    while (from < to && isspace(value.data[to - 1]))
        to--;
    return bytes_slice(value, from, to);
}

bool bytes_to_int64(struct bytes value, int64_t *out)
{
    bool negative = bytes_has_prefix(value, BYTES("-"));
    size_t first = negative || bytes_has_prefix(value, BYTES("+"));
    int64_t number = 0;
    for (size_t i = first; i < value.size; i++) {
        int digit = value.data[i] - '0';
        if (digit < 0 || digit > 9 || !int64_mul(number, 10, &number) ||
            !int64_add(number, negative ? -digit : digit, &number))
            return false;
    }
    *out = number;
    return value.size > first;
}

static int hex_value(uint8_t digit)
{
    return isdigit(digit) ? digit - '0' : tolower(digit) - 'a' + 10;
}

bool bytes_from_hex(struct bytes hex, uint8_t *out, size_t size)
{
    if (hex.size != 2 * size)
        return false;
    for (size_t i = 0; i < size; i++) {
        if (!isxdigit(hex.data[2 * i]) || !isxdigit(hex.data[2 * i + 1]))
            return false;
        out[i] = (uint8_t)(hex_value(hex.data[2 * i]) << 4 | hex_value(hex.data[2 * i + 1]));
    }
    return true;
}

void bytes_to_hex(struct bytes value, char *out)
{
    for (size_t i = 0; i < value.size; i++) {
        *out++ = "0123456789abcdef"[value.data[i] >> 4];
        *out++ = "0123456789abcdef"[value.data[i] & 15];
    }
    *out = '\0';
}

// The size of the multi-byte character at the start of `text`, or 0 if it is ill-formed.
static size_t character_size(struct bytes text)
{
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    uint8_t lead = text.data[0];
    size_t size = (size_t)__builtin_clz(~((uint32_t)lead << 24));
    if (size < 2 || size > 4 || size > text.size)
        return 0;
    uint32_t point = lead & (0x7fU >> size);
    for (size_t i = 1; i < size; i++) {
        if ((text.data[i] & 0xc0) != 0x80)
            return 0;
        point = point << 6 | (text.data[i] & 0x3fU);
    }
    bool surrogate = point >= 0xd800 && point <= 0xdfff;
    return point < least[size] || point > 0x10ffff || surrogate ? 0 : size;
}

size_t bytes_utf8_prefix(struct bytes value)
{
    size_t at = 0;
    while (at < value.size) {
        uint64_t word;
        if (value.size - at >= sizeof word) {
            memcpy(&word, value.data + at, sizeof word);
            if (!(word & 0x8080808080808080)) {
                at += sizeof word;
                continue;
            }
        }
        size_t size =
            value.data[at] < 0x80 ? 1 : character_size(bytes_slice(value, at, value.size));
        if (!size)
            break;
        at += size;
    }
    return at;
}
