#include "common/html/html.h"

void html_write_start(struct writer *writer, const char *title, const char *style)
{
    writer_printf(writer,
                  "<!doctype html>\n<html lang=en><meta charset=utf-8><title>%s</title>\n"
                  "<style>:root{color-scheme:light dark;font:15px system-ui}body{margin:2em}"
                  "table{border-collapse:collapse}form{margin:0}"
                  "td,th{padding:.4em 1.5em .4em 0;text-align:left;border-bottom:1px solid #8884}"
                  "%s</style>\n",
                  title, style);
}

void html_write_text(struct writer *writer, struct bytes text)
{
    for (size_t i = 0; i < text.size; i++) {
        if (strchr("&<>\"'", text.data[i]))
            writer_printf(writer, "&#%d;", text.data[i]);
        else
            writer_u8(writer, text.data[i]);
    }
}
