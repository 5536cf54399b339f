#include "querier/ui/ui.h"

#include "querier/ui/files.h"

static void handle_file(void *context, struct http_request *request)
{
    static const struct http_header headers[] = {
        {"content-security-policy",
         BYTES_INIT("default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
                    "connect-src 'self'; base-uri 'none'; form-action 'none'; "
                    "frame-ancestors 'none'; require-trusted-types-for 'script'")},
        {"x-content-type-options", BYTES_INIT("nosniff")},
        {"cache-control", BYTES_INIT("no-cache")},
        {"vary", BYTES_INIT("accept-encoding")},
        {"content-encoding", BYTES_INIT("gzip")}, // Last, so that it can be left off.
    };
    const struct ui_file *file = context;
    struct bytes body = file->content;
    bool is_gzipped = http_compress(request, "accept-encoding", &body);
    http_respond(request, (struct http_response){.status = 200,
                                                 .content_type = file->content_type,
                                                 .headers = headers,
                                                 .header_count = COUNT_OF(headers) - !is_gzipped,
                                                 .body = body});
}

// The page's addresses are all relative, so its own must end in a slash.
static void handle_bare_prefix(void *context, struct http_request *request)
{
    http_respond(request,
                 (struct http_response){.status = 302, .headers = context, .header_count = 1});
}

bool ui_serve(struct http_server *server, const char *path_prefix, struct budget *budget,
              struct error *err)
{
    // As write tasks, which are short: the page must not wait behind long queries.
    struct http_route route = {.method = "GET",
                               .access = ACCESS_OPEN,
                               .task_class = TASK_WRITE,
                               .budget = budget,
                               .handle = handle_file};
    for (const struct ui_file *file = ui_files; file->path; file++) {
        route.path = file->path;
        route.context = (void *)file;
        if (!http_server_route(server, &route, err))
            return false;
    }
    if (!*path_prefix)
        return true;
    struct arena *arena = http_server_arena(server);
    struct http_header *location = ARENA_NEW(arena, struct http_header, err);
    const char *target = arena_printf(arena, err, "/%s/", path_prefix);
    if (!location || !target)
        return false;
    *location = (struct http_header){"location", bytes_of(target)};
    route.path = "";
    route.handle = handle_bare_prefix;
    route.context = location;
    return http_server_route(server, &route, err);
}
