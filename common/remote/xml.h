// common/remote/xml.h: the answers of S3 and Azure, through libxml2. Namespaces are ignored, and
// every call takes a NULL element as one with no children. All results live in the call's arena.
#pragma once
#include "common/remote/web.h"

struct xml;

// Gives the root element. Bad text is CODE_UNAVAILABLE, since a proxy may have cut it short.
// A failure leaves `*out` as it was.
MUST_USE bool xml_parse(const struct web_call *call, struct bytes text, const struct xml **out);

bool xml_is(const struct xml *element, const char *name);

// These give NULL if there is none.
const struct xml *xml_child(const struct xml *parent, const char *name);
const struct xml *xml_next(const struct xml *sibling); // The next of the same name.

// Empty if there is none.
const char *xml_text(const struct xml *element);

static inline const char *xml_field(const struct xml *parent, const char *name)
{
    return xml_text(xml_child(parent, name));
}
