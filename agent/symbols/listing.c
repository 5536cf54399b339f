#include "agent/symbols/listing.h"

#include "agent/symbols/demangle.h"

#include <ctype.h>

static bool parse_hex(struct bytes digits, uint64_t *out)
{
    if (bytes_has_prefix(digits, BYTES("0x")) || bytes_has_prefix(digits, BYTES("0X")))
        digits = bytes_slice(digits, 2, digits.size);
    *out = 0;
    for (size_t i = 0; i < digits.size; i++) {
        uint8_t digit = digits.data[i];
        if (!isxdigit(digit) || *out >> 60)
            return false;
        *out = *out << 4 | (uint64_t)(digit <= '9' ? digit - '0' : (digit | 0x20) - 'a' + 10);
    }
    return digits.size > 0;
}

bool take_hex(struct bytes *rest, uint8_t separator, uint64_t *out)
{
    return parse_hex(bytes_take_until(rest, separator), out);
}

// Columns may be padded, or have tabs between them, as perf allows.
static struct bytes take_word(struct bytes *rest)
{
    struct bytes word = {rest->data, 0};
    while (word.size < rest->size && !isblank(rest->data[word.size]))
        word.size++;
    *rest = bytes_trim(bytes_slice(*rest, word.size, rest->size));
    return word;
}

static bool parse_line(struct bytes line, enum listing_format format, struct code_range *range,
                       struct bytes *name)
{
    // The kernel shows zeros to those who may not see addresses.
    if (!parse_hex(take_word(&line), &range->start) || !range->start)
        return false;
    if (format == LISTING_PERF_MAP) {
        uint64_t size;
        if (!parse_hex(take_word(&line), &size) || !size || size > UINT32_MAX)
            return false;
        range->size = (uint32_t)size;
        *name = line;
        return name->size > 0;
    }
    struct bytes type = take_word(&line);
    *name = bytes_trim(bytes_take_until(&line, '\t'));
    // Each function has a symbol for the padding before it, where nothing runs.
    return type.size == 1 && (tolower(type.data[0]) == 't' || tolower(type.data[0]) == 'w') &&
           name->size && !bytes_has_prefix(*name, BYTES("__pfx_"));
}

bool listing_parse(struct bytes text, enum listing_format format, struct arena *arena,
                   struct listing *out, struct error *err)
{
    struct listing listing = {0};
    text = bytes_without_bom(text);
    while (text.size && listing.names.count < UINT32_MAX) {
        struct code_range range = {.name = (uint32_t)listing.names.count};
        struct bytes name;
        if (!parse_line(bytes_trim(bytes_take_until(&text, '\n')), format, &range, &name))
            continue;
        size_t size = MIN(name.size, NAME_MAX_BYTES);
        if (!VECTOR_PUSH(arena, &listing.ranges.list, range, err) ||
            !VECTOR_RESERVE(arena, &listing.names, size + 1, err))
            return false;
        memcpy(listing.names.items + range.name, name.data, size);
        listing.names.items[range.name + size] = '\0';
        listing.names.count += size + 1;
    }
    code_ranges_sort(&listing.ranges);
    *out = listing;
    return true;
}

struct bytes listing_find(const struct listing *listing, uint64_t address)
{
    const struct code_range *range = code_ranges_find(&listing->ranges, address);
    return bytes_of(range ? (const char *)listing->names.items + range->name : NULL);
}
