// common/html/html.h: the plain status pages that the server writes itself.
#pragma once
#include "common/base/writer.h"

// All that comes before a page's content. `title` and `style`, its own CSS, are written as they
// are.
void html_write_start(struct writer *writer, const char *title, const char *style);

// Escaped for an element or a quoted attribute.
void html_write_text(struct writer *writer, struct bytes text);
