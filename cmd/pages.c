#include "cmd/pages.h"

#include "cmd/config/settings.h"
#include "cmd/config/show.h"
#include "common/base/string_set.h"
#include "common/block/name.h"
#include "common/json/json.h"

#include <inttypes.h>

#define YAML "text/plain; charset=utf-8" // Browsers show this, where they would save YAML's own.
#define JSON "application/json"

struct page {
    const char *path;
    bool (*write)(const struct pages *pages, const struct http_request *request,
                  struct writer *out);
    const char *content_type;
    enum http_access access;
    bool reads_bucket;
};

struct binding {
    const struct pages *pages;
    const struct page *page;
};

static const char *const access_names[] = {
    [ACCESS_OPERATOR] = "operator", [ACCESS_METRICS] = "metrics", [ACCESS_ADMIN] = "admin",
    [ACCESS_READ] = "read",         [ACCESS_WRITE] = "write",     [ACCESS_OPEN] = "open"};

static bool write_routes(const struct pages *pages, const struct http_request *request,
                         struct writer *out)
{
    (void)request;
    size_t count;
    const struct http_route *routes = http_server_routes(pages->server, &count);
    for (size_t i = 0; i < count; i++)
        writer_printf(out, "%c{\"method\": \"%s\", \"path\": \"%s\", \"access\": \"%s\"}\n",
                      i ? ',' : '[', routes[i].method ? routes[i].method : "", routes[i].path,
                      access_names[routes[i].access]);
    writer_printf(out, "]\n");
    return true;
}

// Paths are the program's own text, so they need no escaping.
static bool write_index(const struct pages *pages, const struct http_request *request,
                        struct writer *out)
{
    (void)request;
    size_t count;
    const struct http_route *routes = http_server_routes(pages->server, &count);
    writer_printf(out, "<!doctype html><title>kiln</title><h1>Routes</h1>"
                       "<table><tr><th>Method<th>Path<th>Access\n");
    for (const struct http_route *route = routes; route < routes + count; route++) {
        const char *method = route->method ? route->method : "any";
        writer_printf(out, "<tr><td>%s<td>", method);
        if (strcmp(method, "GET") == 0 && !strchr(route->path, '*'))
            writer_printf(out, "<a href=\".%s\">%s</a>", route->path, route->path);
        else
            writer_printf(out, "%s", route->path);
        writer_printf(out, "<td>%s\n", access_names[route->access]);
    }
    writer_printf(out, "</table>\n");
    return true;
}

static bool write_config(const struct pages *pages, const struct http_request *request,
                         struct writer *out)
{
    const struct config defaults = values_default().config;
    show_config(bytes_has_suffix(request->path, BYTES("/default")) ? &defaults : pages->config,
                bytes_has_suffix(request->path, BYTES("/diff")) ? &defaults : NULL, out);
    return true;
}

static bool write_overrides(const struct pages *pages, const struct http_request *request,
                            struct writer *out)
{
    struct bytes mode;
    const struct tenant_limits *tenants;
    size_t count;
    if (!http_parameter(request, "mode", &mode, out->err) ||
        !overrides_list(pages->overrides, request->arena, &tenants, &count, out->err))
        return false;
    show_overrides(tenants, count, bytes_equal(mode, BYTES("diff")) ? &pages->config->limits : NULL,
                   out);
    return true;
}

static bool write_limits(const struct pages *pages, const struct http_request *request,
                         struct writer *out)
{
    const char *tenant;
    const struct limits *limits;
    if (!tenant_parse(config_has_tenants(pages->config), http_header(request, TENANT_HEADER),
                      request->arena, &tenant, out->err) ||
        !overrides_get(pages->overrides, tenant, request->arena, &limits, out->err))
        return false;
    show_limits(limits, out);
    return true;
}

struct tenant_total {
    uint64_t block_count;
    uint64_t size;
};

static bool write_tenants(const struct pages *pages, const struct http_request *request,
                          struct writer *out)
{
    struct bucket_listing listing;
    if (!bucket_list(pages->bucket, "", http_deadline(request, pages->config->query_timeout_ns),
                     request->arena, &listing, out->err))
        return false;
    struct string_set tenants = {0};
    VECTOR(struct tenant_total) totals = {0};
    for (size_t i = 0; i < listing.count; i++) {
        struct bytes tenant;
        struct block_meta block;
        uint32_t id;
        if (!block_meta_parse(listing.items[i], &tenant, &block))
            continue;
        if (!string_set_add(&tenants, request->arena, tenant, &id, out->err) ||
            (id >= totals.count &&
             !VECTOR_PUSH(request->arena, &totals, (struct tenant_total){0}, out->err)))
            return false;
        totals.items[id].block_count++;
        totals.items[id].size += block.size;
    }
    writer_u8(out, '[');
    for (size_t i = 0; i < totals.count; i++) {
        writer_printf(out, "%s{\"tenant\": ", i ? "," : "");
        json_write_string(out, tenants.strings.items[i]);
        writer_printf(out, ", \"blocks\": %" PRIu64 ", \"bytes\": %" PRIu64 "}\n",
                      totals.items[i].block_count, totals.items[i].size);
    }
    writer_printf(out, "]\n");
    return true;
}

// The tenant is the last part of the path but one.
static bool write_blocks(const struct pages *pages, const struct http_request *request,
                         struct writer *out)
{
    struct bytes name = {0};
    for (struct bytes rest = request->path; bytes_find(rest, BYTES("/"), NULL);)
        name = bytes_take_until(&rest, '/');
    if (!tenant_check(name, out->err)) {
        out->err->code = CODE_INVALID_ARGUMENT;
        return false;
    }
    const char *tenant = arena_string(request->arena, name, out->err);
    struct block_list blocks;
    if (!tenant ||
        !block_list(pages->bucket, tenant, http_deadline(request, pages->config->query_timeout_ns),
                    request->arena, &blocks, out->err))
        return false;
    writer_u8(out, '[');
    for (size_t i = 0; i < blocks.count; i++) {
        const struct block_meta *block = &blocks.items[i];
        writer_printf(out, "%s{\"name\": ", i ? "," : "");
        json_write_string(out, bytes_of(block->name));
        writer_printf(out,
                      ", \"generation\": %" PRId64 ", \"start\": %" PRId64 ", \"end\": %" PRId64
                      ", \"bytes\": %" PRIu64 "}\n",
                      block->generation, block->range.start_ns / NS_PER_MS,
                      block->range.end_ns / NS_PER_MS, block->size);
    }
    writer_printf(out, "]\n");
    return true;
}

static const struct page all_pages[] = {
    {"/admin", write_index, .content_type = "text/html; charset=utf-8"},
    {"/api/v1/status/routes", write_routes, .content_type = JSON},
    {"/api/v1/status/config", write_config, .content_type = YAML},
    {"/api/v1/status/config/diff", write_config, .content_type = YAML},
    {"/api/v1/status/config/default", write_config, .content_type = YAML},
    {"/runtime_config", write_overrides, .content_type = YAML},
    {"/api/v1/tenant_limits", write_limits, JSON, .access = ACCESS_READ},
    {"/store-gateway/tenants", write_tenants, JSON, .reads_bucket = true},
    {"/store-gateway/tenant/*/blocks", write_blocks, JSON, .reads_bucket = true},
    {"/ops/object-store/tenants", write_tenants, JSON, .reads_bucket = true},
    {"/ops/object-store/tenants/*/blocks", write_blocks, JSON, .reads_bucket = true},
};

static void handle(void *context, struct http_request *request)
{
    static const struct http_header headers[] = {
        {"content-security-policy", BYTES_INIT("default-src 'none'; frame-ancestors 'none'")},
        {"x-content-type-options", BYTES_INIT("nosniff")},
        {"cache-control", BYTES_INIT("no-store")},
    };
    const struct binding *binding = context;
    struct error err;
    struct writer out = writer_init(request->arena, &err);
    struct http_response response = {.status = 200,
                                     .content_type = binding->page->content_type,
                                     .headers = headers,
                                     .header_count = COUNT_OF(headers)};
    if (binding->page->write(binding->pages, request, &out) && writer_finish(&out, &response.body))
        http_respond(request, response);
    else
        http_respond_error(request, 0, &err);
}

bool pages_serve(struct pages *pages, struct error *err)
{
    for (const struct page *page = all_pages; page < all_pages + COUNT_OF(all_pages); page++) {
        if (page->reads_bucket && !pages->bucket)
            continue;
        struct binding *binding = ARENA_NEW(http_server_arena(pages->server), struct binding, err);
        if (!binding)
            return false;
        *binding = (struct binding){pages, page};
        // The others are short work, which must not wait behind queries.
        const struct http_route route = {.method = "GET",
                                         .path = page->path,
                                         .access = page->access,
                                         .task_class = page->reads_bucket ? TASK_READ : TASK_WRITE,
                                         .budget = page->reads_bucket ? &pages->memory->queries
                                                                      : &pages->memory->admin,
                                         .handle = handle,
                                         .context = binding};
        if (!http_server_route(pages->server, &route, err))
            return false;
    }
    return true;
}
