#include "agent/address.h"

bool address_parse(const char *text, const char *flag, struct arena *arena, struct address *out,
                   struct error *err)
{
    struct bytes scheme = BYTES("http");
    struct bytes rest = bytes_trim(bytes_of(text));
    size_t at;
    if (bytes_find(rest, BYTES("://"), &at)) {
        scheme = bytes_slice(rest, 0, at);
        rest = bytes_slice(rest, at + 3, rest.size);
    }
    while (bytes_has_suffix(rest, BYTES("/")))
        rest.size--;
    struct bytes shown = rest;
    while (bytes_find(shown, BYTES("@"), &at))
        shown = bytes_slice(shown, at + 1, shown.size);
    out->url = arena_printf(arena, err, "%.*s://%.*s", BYTES_ARG(scheme), (int)rest.size,
                            (const char *)rest.data);
    out->shown_url = arena_printf(arena, err, "%.*s://%.*s", BYTES_ARG(scheme), BYTES_ARG(shown));
    if (!out->url || !out->shown_url)
        return false;
    if (!shown.size || strpbrk(out->url, "?# \t\r\n") ||
        !(bytes_equal_fold(scheme, BYTES("http")) || bytes_equal_fold(scheme, BYTES("https"))))
        return error_set(err, CODE_INVALID_ARGUMENT,
                         "%s must be like http://host:4040 or https://host/path, with no query",
                         flag);
    return true;
}
