#include "agent/scrape/url.h"

#include <ctype.h>

void url_write_path(struct writer *writer, struct bytes path)
{
    if (path.size && path.data[0] != '/')
        writer_u8(writer, '/');
    for (size_t i = 0; i < path.size; i++)
        writer_printf(writer, isgraph(path.data[i]) && path.data[i] != '#' ? "%c" : "%%%02X",
                      path.data[i]);
}

static void write_encoded(struct writer *writer, struct bytes text)
{
    for (size_t i = 0; i < text.size; i++)
        writer_printf(writer, isalnum(text.data[i]) || text.data[i] == '_' ? "%c" : "%%%02X",
                      text.data[i]);
}

void url_write_parameter(struct writer *writer, struct bytes name, struct bytes value)
{
    struct bytes url;
    if (!value.size || !writer_finish(writer, &url))
        return;
    writer_u8(writer, bytes_find(url, BYTES("?"), NULL) ? '&' : '?');
    write_encoded(writer, name);
    writer_u8(writer, '=');
    write_encoded(writer, value);
}
