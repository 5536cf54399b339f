#include "cmd/cluster_routes.h"

#include "cmd/ring_page.h"

static void handle_ring(void *context, struct http_request *request)
{
    static const struct http_header headers[] = {
        {"content-security-policy",
         BYTES_INIT("default-src 'none'; style-src 'unsafe-inline'; form-action 'self'; "
                    "frame-ancestors 'none'")},
        {"cache-control", BYTES_INIT("no-store")},
    };
    const struct cluster *cluster = context;
    struct error err;
    const struct view *view;
    if (!membership_view(cluster->membership, request->arena, &view, &err)) {
        http_respond_error(request, 0, &err);
        return;
    }
    bool is_json = bytes_find(http_header(request, "accept"), BYTES("application/json"), NULL);
    struct writer page = writer_init(request->arena, &err);
    struct http_response response = {.status = 200,
                                     .content_type =
                                         is_json ? "application/json" : "text/html; charset=utf-8",
                                     .headers = headers,
                                     .header_count = COUNT_OF(headers)};
    (is_json ? ring_page_write_json : ring_page_write_html)(view, &page);
    if (writer_finish(&page, &response.body))
        http_respond(request, response);
    else
        http_respond_error(request, 0, &err);
}

// Any web page could otherwise make an operator's browser post here. Over plain HTTP, browsers send
// only the Origin.
static bool check_same_site(const struct http_request *request, struct error *err)
{
    struct bytes site = http_header(request, "sec-fetch-site");
    struct bytes origin = http_header(request, "origin");
    bool has_origin = origin.size > 0;
    bytes_take_until(&origin, '/');
    bytes_take_until(&origin, '/');
    bool is_same = site.size
                       ? bytes_equal(site, BYTES("same-origin"))
                       : !has_origin || bytes_equal_fold(origin, http_header(request, "host"));
    return is_same || error_set(err, CODE_PERMISSION_DENIED, "a page of another site sent this");
}

static bool forget(const struct cluster *cluster, const struct http_request *request,
                   struct error *err)
{
    struct http_request form = *request;
    form.query = bytes_trim(request->body.size ? request->body : request->query);
    struct bytes name;
    if (!check_same_site(request, err) || !http_parameter(&form, "forget", &name, err))
        return false;
    if (!name.size || memchr(name.data, '\0', name.size))
        return error_set(err, CODE_INVALID_ARGUMENT, "the form needs forget=<an ingester's ID>");
    const char *id = arena_string(request->arena, name, err);
    return id && membership_forget(cluster->membership, id, request->deadline, err);
}

// The empty reference leads a browser back to the page, under whatever path a proxy gave it.
static void handle_forget(void *context, struct http_request *request)
{
    static const struct http_header back = {"location", BYTES_INIT("?")};
    struct error err;
    if (forget(context, request, &err))
        http_respond(request,
                     (struct http_response){.status = 303, .headers = &back, .header_count = 1});
    else
        http_respond_error(request, 0, &err);
}

static void handle_shutdown(void *context, struct http_request *request)
{
    const struct cluster *cluster = context;
    struct error err;
    if (check_same_site(request, &err) && lifecycle_leave(cluster->lifecycle, &err))
        http_respond(request, (struct http_response){.status = 204});
    else
        http_respond_error(request, 0, &err);
}

static bool add_route(struct cluster *cluster, struct http_server *server, const char *method,
                      const char *path, void (*handle)(void *, struct http_request *),
                      struct error *err)
{
    // The page is short work, which must not wait behind queries. The others block.
    const struct http_route route = {.method = method,
                                     .path = path,
                                     .task_class = handle == handle_ring ? TASK_WRITE : TASK_READ,
                                     .budget = &cluster->memory->admin,
                                     .max_body_bytes = 4 * KIB,
                                     .handle = handle,
                                     .context = cluster};
    return http_server_route(server, &route, err);
}

bool cluster_serve(struct cluster *cluster, struct http_server *server, struct error *err)
{
    // Pyroscope has a page for each ring.
    static const char *const pages[] = {"/ring", "/store-gateway/ring", "/compactor/ring"};
    for (size_t i = 0; i < COUNT_OF(pages); i++) {
        if (!add_route(cluster, server, "GET", pages[i], handle_ring, err) ||
            !add_route(cluster, server, "POST", pages[i], handle_forget, err))
            return false;
    }
    return !cluster->lifecycle ||
           add_route(cluster, server, "POST", "/ingester/shutdown", handle_shutdown, err);
}
