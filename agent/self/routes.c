// /debug/pprof/, with the paths and parameters that `go tool pprof` and scrapers know from Go.
#include "agent/self/order.h"
#include "common/gzip/gzip.h"
#include "common/html/html.h"

#define DEFAULT_SECONDS 30
#define MAX_SECONDS 3600

struct asked {
    struct order order;
    struct http_request *request;
};

static void respond(struct order *order, struct bytes pprof, const struct error *err)
{
    struct http_request *request = CONTAINER_OF(order, struct asked, order)->request;
    struct http_response response = {.status = 200, .content_type = "application/octet-stream"};
    if (!err && gzip_deflate(pprof, request->arena, &response.body, &order->error))
        http_respond(request, response);
    else
        http_respond_error(request, 0, &order->error);
}

static bool read_seconds(const struct http_request *request, enum order_kind kind, int64_t *out,
                         struct error *err)
{
    struct bytes text;
    *out = kind == ORDER_CPU ? DEFAULT_SECONDS : 0;
    if (!http_parameter(request, "seconds", &text, err))
        return false;
    if (text.size && kind != ORDER_CPU)
        return error_set(err, CODE_INVALID_ARGUMENT,
                         "seconds is for CPU profiles; compare two of these with -diff_base");
    return !text.size || (bytes_to_int64(text, out) && *out > 0 && *out <= MAX_SECONDS) ||
           error_set(err, CODE_INVALID_ARGUMENT, "seconds must be a whole number from 1 to %d",
                     MAX_SECONDS);
}

static void ask(struct profiler *profiler, struct http_request *request, enum order_kind kind)
{
    struct error err;
    int64_t seconds;
    struct asked *asked = ARENA_NEW(request->arena, struct asked, &err);
    if (asked && read_seconds(request, kind, &seconds, &err)) {
        *asked = (struct asked){{kind, seconds * NS_PER_SECOND, request->arena,
                                 request->deadline.canceled, .finish = respond},
                                request};
        if (profiler_order(profiler, &asked->order, &err))
            return;
    }
    http_respond_error(request, 0, &err);
}

static void handle_cpu(void *profiler, struct http_request *request)
{
    ask(profiler, request, ORDER_CPU);
}

static void handle_heap(void *profiler, struct http_request *request)
{
    ask(profiler, request, ORDER_HEAP);
}

static void handle_allocs(void *profiler, struct http_request *request)
{
    ask(profiler, request, ORDER_ALLOCS);
}

static void handle_index(void *profiler, struct http_request *request)
{
    (void)profiler;
    struct error err;
    struct writer writer = writer_init(request->arena, &err);
    html_write_start(&writer, "kiln's profiles", "");
    writer_printf(&writer, "<h1>kiln's profiles</h1>\n<p>Open them with <code>go tool pprof</code>."
                           "\n<table><tr><td><a href=profile?seconds=30>profile</a><td>CPU time\n"
                           "<tr><td><a href=heap>heap</a><td>Memory in use\n"
                           "<tr><td><a href=allocs>allocs</a><td>Memory taken since the start\n"
                           "</table>\n");
    struct http_response response = {.status = 200, .content_type = "text/html; charset=utf-8"};
    if (writer_finish(&writer, &response.body))
        http_respond(request, response);
    else
        http_respond_error(request, 0, &err);
}

bool profiler_serve(struct profiler *profiler, struct http_server *server, struct error *err)
{
    const struct http_route routes[] = {{.path = "/debug/pprof/", .handle = handle_index},
                                        {.path = "/debug/pprof/profile", .handle = handle_cpu},
                                        {.path = "/debug/pprof/heap", .handle = handle_heap},
                                        {.path = "/debug/pprof/allocs", .handle = handle_allocs}};
    for (size_t i = 0; i < COUNT_OF(routes); i++) {
        // As write tasks, which are short: a profile is most wanted when queries hold every thread.
        const struct http_route route = {.method = "GET",
                                         .path = routes[i].path,
                                         .access = ACCESS_METRICS,
                                         .task_class = TASK_WRITE,
                                         .budget = profiler_budget(profiler),
                                         .max_body_bytes = KIB,
                                         .handle = routes[i].handle,
                                         .context = profiler};
        if (!http_server_route(server, &route, err))
            return false;
    }
    return true;
}
