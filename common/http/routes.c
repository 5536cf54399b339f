#include "common/http/routes.h"

static bool takes_path(const struct http_route *route, struct bytes path)
{
    const char *star = strchr(route->path, '*');
    if (!star)
        return bytes_equal(bytes_of(route->path), path);
    struct bytes start = {(const uint8_t *)route->path, (size_t)(star - route->path)};
    struct bytes end = bytes_of(star + 1);
    return path.size > start.size + end.size && bytes_has_prefix(path, start) &&
           bytes_has_suffix(path, end) &&
           !bytes_find(bytes_slice(path, start.size, path.size - end.size), BYTES("/"), NULL);
}

static bool takes_method(const struct http_route *route, struct bytes method)
{
    return !route->method || bytes_equal(bytes_of(route->method), method) ||
           (bytes_equal(method, BYTES("HEAD")) && strcmp(route->method, "GET") == 0);
}

const struct http_route *routes_find(const struct http_server *server,
                                     const struct http_request *request)
{
    for (size_t i = 0; i < server->routes.count; i++) {
        const struct http_route *route = &server->routes.items[i];
        if (takes_path(route, request->path) && takes_method(route, request->method))
            return route;
    }
    return NULL;
}

static bool is_known(const struct http_server *server, struct bytes path)
{
    for (size_t i = 0; i < server->routes.count; i++) {
        if (takes_path(&server->routes.items[i], path))
            return true;
    }
    return false;
}

// A known path stays whole, since a prefix such as "pyroscope" is also how some routes begin.
struct bytes routes_strip_prefix(const struct http_server *server, struct bytes path)
{
    const char *prefix = server->options.path_prefix;
    if (!prefix || !*prefix || !bytes_has_prefix(path, BYTES("/")) ||
        !bytes_has_prefix(bytes_slice(path, 1, path.size), bytes_of(prefix)) ||
        is_known(server, path))
        return path;
    struct bytes rest = bytes_slice(path, 1 + strlen(prefix), path.size);
    return !rest.size || rest.data[0] == '/' ? rest : path;
}

// Makes the Allow header of a known path; otherwise returns NULL.
static struct http_header *allowed_methods(const struct http_server *server,
                                           const struct http_request *request)
{
    struct error ignored;
    struct writer list = writer_init(request->error_arena, &ignored);
    for (size_t i = 0; i < server->routes.count; i++) {
        const struct http_route *route = &server->routes.items[i];
        if (takes_path(route, request->path))
            writer_printf(&list, "%s%s%s", writer_size(&list) ? ", " : "", route->method,
                          takes_method(route, BYTES("HEAD")) ? ", HEAD" : "");
    }
    struct http_header *allow = ARENA_NEW(request->error_arena, struct http_header, &ignored);
    if (!allow || !writer_finish(&list, &allow->value) || !allow->value.size)
        return NULL;
    allow->name = "allow";
    return allow;
}

// The code is "unimplemented" because that is what clients of Connect and gRPC make of a bare 404.
void routes_refuse(const struct http_server *server, struct http_request *request)
{
    const struct http_header *allow = allowed_methods(server, request);
    struct error err;
    if (!allow) {
        error_format(&err, CODE_UNIMPLEMENTED, "there is nothing at %.*s",
                     BYTES_ARG(request->path));
        http_respond_error(request, 404, &err);
        return;
    }
    error_format(&err, CODE_UNIMPLEMENTED, "%.*s takes %.*s, not %.*s", BYTES_ARG(request->path),
                 BYTES_ARG(allow->value), BYTES_ARG(request->method));
    struct http_response response = http_error_response(request, 405, &err);
    response.headers = allow;
    response.header_count = 1;
    http_respond(request, response);
}
