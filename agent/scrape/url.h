// agent/scrape/url.h: the parts of a URL, percent-encoded.
#pragma once
#include "common/base/writer.h"

// Appends a path. It starts with a slash whatever it is given, so it cannot become part of the
// host.
void url_write_path(struct writer *writer, struct bytes path);

// Appends `name=value` to the URL in `writer`, encoded, unless the value is empty.
void url_write_parameter(struct writer *writer, struct bytes name, struct bytes value);
