#include "common/formats/text.h"

struct bytes text_take_line(struct bytes *text)
{
    size_t size = 0;
    while (size < text->size && text->data[size] != '\n' && text->data[size] != '\r')
        size++;
    struct bytes line = bytes_slice(*text, 0, size);
    *text = bytes_slice(*text, size, text->size);
    size_t end_size = bytes_has_prefix(*text, BYTES("\r\n")) ? 2 : MIN(text->size, 1);
    *text = bytes_slice(*text, end_size, text->size);
    return bytes_without_bom(line);
}

size_t text_span(struct bytes text, const char *characters)
{
    size_t size = 0;
    while (size < text.size && text.data[size] && strchr(characters, text.data[size]))
        size++;
    return size;
}
