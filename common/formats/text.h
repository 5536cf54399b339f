// common/formats/text.h: scanning that the formats with text in them share.
#pragma once
#include "common/base/bytes.h"

#define DIGITS "0123456789"
#define HEX_DIGITS DIGITS "abcdef"
// Text that was copied from a page has these in place of spaces.
#define NO_BREAK_SPACE "\xc2\xa0"

// Takes a line that ends in LF, CRLF or CR. Files that were joined have a BOM on a later line too.
struct bytes text_take_line(struct bytes *text);

// The size of the longest prefix that holds only these characters.
size_t text_span(struct bytes text, const char *characters);

// Whether it is not empty, and holds only these characters.
static inline bool text_is_all(struct bytes text, const char *characters)
{
    return text.size && text_span(text, characters) == text.size;
}
