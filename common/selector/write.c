#include "common/base/writer.h"
#include "common/selector/selector.h"

#include <ctype.h>

static void write_quoted(struct writer *writer, struct bytes text)
{
    writer_u8(writer, '"');
    for (size_t i = 0, valid_end = 0; i < text.size; i++) {
        if (i >= valid_end)
            valid_end = i + bytes_utf8_prefix(bytes_slice(text, i, text.size));
        uint8_t byte = text.data[i];
        if (byte < ' ' || i == valid_end)
            writer_printf(writer, "\\x%02x", byte);
        else
            writer_printf(writer, "%s%c", byte == '"' || byte == '\\' ? "\\" : "", byte);
    }
    writer_u8(writer, '"');
}

bool selector_is_plain_name(struct bytes name)
{
    for (size_t i = 0; i < name.size; i++) {
        if (!isalpha(name.data[i]) && name.data[i] != '_' && !(i && isdigit(name.data[i])))
            return false;
    }
    return name.size > 0;
}

char *selector_write(const struct selector *matchers, const struct matcher *more, size_t more_count,
                     struct arena *arena, struct error *err)
{
    static const char *const operators[] = {[MATCH_EQUAL] = "=",
                                            [MATCH_NOT_EQUAL] = "!=",
                                            [MATCH_REGEX] = "=~",
                                            [MATCH_NOT_REGEX] = "!~"};
    struct writer writer = writer_init(arena, err);
    size_t count = matchers->matchers.count;
    writer_u8(&writer, '{');
    for (size_t i = 0; i < count + more_count; i++) {
        const struct matcher *matcher = i < count ? &matchers->matchers.items[i] : &more[i - count];
        writer_bytes(&writer, i ? BYTES(", ") : BYTES(""));
        if (selector_is_plain_name(matcher->name))
            writer_bytes(&writer, matcher->name);
        else
            write_quoted(&writer, matcher->name);
        writer_bytes(&writer, bytes_of(operators[matcher->kind]));
        write_quoted(&writer, matcher->value);
    }
    writer_u8(&writer, '}');
    return writer_string(&writer);
}
