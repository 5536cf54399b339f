#include "common/remote/xml.h"

#include <libxml/parser.h>
#include <limits.h>
#include <pthread.h>

static void free_document(void *document)
{
    xmlFreeDoc(document);
}

bool xml_parse(const struct web_call *call, struct bytes text, const struct xml **out)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, xmlInitParser);
    text = bytes_trim(text); // S3 sends spaces to keep a slow request alive.
    int options = XML_PARSE_NONET | XML_PARSE_NOERROR | XML_PARSE_NOWARNING | XML_PARSE_NOCDATA;
    xmlDoc *document =
        text.size && text.size <= INT_MAX
            ? xmlReadMemory((const char *)text.data, (int)text.size, NULL, NULL, options)
            : NULL;
    if (!document)
        return error_set(call->err, CODE_UNAVAILABLE, "the answer is not XML");
    if (!arena_defer(call->arena, free_document, document, call->err))
        return false;
    *out = (const struct xml *)xmlDocGetRootElement(document);
    return true;
}

static const xmlNode *node_of(const struct xml *element)
{
    return (const xmlNode *)element;
}

bool xml_is(const struct xml *element, const char *name)
{
    const xmlNode *node = node_of(element);
    return node && node->type == XML_ELEMENT_NODE && strcmp((const char *)node->name, name) == 0;
}

static const struct xml *find_from(const xmlNode *node, const char *name)
{
    while (node && !xml_is((const struct xml *)node, name))
        node = node->next;
    return (const struct xml *)node;
}

const struct xml *xml_child(const struct xml *parent, const char *name)
{
    return parent ? find_from(node_of(parent)->children, name) : NULL;
}

const struct xml *xml_next(const struct xml *sibling)
{
    return find_from(node_of(sibling)->next, (const char *)node_of(sibling)->name);
}

const char *xml_text(const struct xml *element)
{
    const xmlNode *child = element ? node_of(element)->children : NULL;
    return child && child->type == XML_TEXT_NODE ? (const char *)child->content : "";
}
