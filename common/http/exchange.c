#include "common/http/exchange.h"

#include "common/http/routes.h"

#include <ctype.h>
#include <stdio.h>

struct exchange *exchange_create(struct connection *connection)
{
    struct http_server *server = connection->server;
    struct arena head_arena = arena_init(server->options.head_budget);
    struct error ignored;
    struct exchange *exchange = ARENA_NEW(&head_arena, struct exchange, &ignored);
    if (!exchange)
        return NULL;
    exchange->head_arena = head_arena;
    exchange->server = server;
    exchange->connection = connection;
    exchange->started_ns = exchange->stride_ns = clock_steady_ns(server->options.clock);
    exchange->expires_ns = loop_time_after(server, server->options.read_timeout_ns);
    exchange->request = (struct http_request){
        .deadline = {.canceled = &exchange->canceled},
        .arena = &exchange->arena,
        .error_arena = &exchange->error_arena,
    };
    LIST_INSERT_HEAD(&connection->exchanges, exchange, link);
    connection->exchange_count++;
    server->exchange_count++;
    return exchange;
}

static void leave_connection(struct exchange *exchange)
{
    struct connection *connection = exchange->connection;
    if (!connection)
        return;
    LIST_REMOVE(exchange, link);
    connection->exchange_count--;
    connection->idle_since_ns = clock_steady_ns(exchange->server->options.clock);
    exchange->connection = NULL;
}

void exchange_release(struct exchange *exchange)
{
    if (exchange->state == EXCHANGE_HANDLING) {
        atomic_store(&exchange->canceled, true);
        return;
    }
    struct http_server *server = exchange->server;
    leave_connection(exchange);
    arena_release(&exchange->arena);
    arena_release(&exchange->error_arena);
    arena_release(&exchange->head_arena);
    server->exchange_count--;
    loop_settle(server);
}

void exchange_orphan(struct exchange *exchange)
{
    leave_connection(exchange);
    exchange_release(exchange);
}

void exchange_refuse(struct exchange *exchange, int status, const struct error *err)
{
    if (exchange->state != EXCHANGE_READING)
        return;
    exchange->state = EXCHANGE_HANDLING;
    arena_release(&exchange->arena);
    exchange->request.body = (struct bytes){0};
    status = status ? status : http_status_of(err->code);
    const struct http_route *route = exchange->route;
    if (route && route->refuse)
        route->refuse(route->context, &exchange->request, status, err);
    else
        http_respond_error(&exchange->request, status, err);
}

bool exchange_admit_head(struct exchange *exchange, size_t size)
{
    if (size > MAX_HEAD_BYTES - exchange->head_size || exchange->headers.count > MAX_HEADERS) {
        struct error err;
        error_format(&err, CODE_INVALID_ARGUMENT,
                     "the URL and headers are over the limit of %zu bytes or %d headers",
                     MAX_HEAD_BYTES, MAX_HEADERS);
        exchange_refuse(exchange, 431, &err);
        return false;
    }
    exchange->head_size += size;
    return exchange->state == EXCHANGE_READING;
}

// Returns a copy with a NUL after it, or NULL if the request has been refused.
static char *keep(struct exchange *exchange, struct bytes text)
{
    if (exchange->state != EXCHANGE_READING)
        return NULL;
    struct error err;
    char *copy = arena_string(&exchange->head_arena, text, &err);
    if (!copy)
        exchange_refuse(exchange, 0, &err);
    return copy;
}

void exchange_set_method(struct exchange *exchange, struct bytes method)
{
    const char *copy = keep(exchange, method);
    if (copy)
        exchange->request.method = bytes_of(copy);
}

void exchange_set_target(struct exchange *exchange, struct bytes target)
{
    const char *copy = keep(exchange, target);
    if (!copy)
        return;
    struct bytes query = bytes_of(copy);
    struct bytes path = bytes_take_until(&query, '?');
    // A client that takes us for a proxy sends "http://host/path".
    size_t at;
    if (!bytes_has_prefix(path, BYTES("/")) && bytes_find(path, BYTES("://"), &at)) {
        path = bytes_slice(path, at + 3, path.size);
        path = bytes_find(path, BYTES("/"), &at) ? bytes_slice(path, at, path.size) : BYTES("/");
    }
    exchange->request.path = routes_strip_prefix(exchange->server, path);
    exchange->request.query = query;
}

void exchange_add_header(struct exchange *exchange, struct bytes name, struct bytes value)
{
    char *lower = keep(exchange, name);
    const char *copy = keep(exchange, bytes_trim(value));
    if (!lower || !copy)
        return;
    for (size_t i = 0; i < name.size; i++)
        lower[i] = (char)tolower(name.data[i]);
    struct http_header header = {lower, bytes_of(copy)};
    struct error err;
    if (!VECTOR_PUSH(&exchange->head_arena, &exchange->headers, header, &err)) {
        exchange_refuse(exchange, 0, &err);
        return;
    }
    exchange->request.headers = exchange->headers.items;
    exchange->request.header_count = exchange->headers.count;
}

// A body that the whole budget cannot hold is refused before it has crowded out the others.
static void find_body_limit(struct exchange *exchange)
{
    const struct http_route *route = exchange->route;
    exchange->body_limit = route->body_limit ? route->body_limit(route->context, &exchange->request)
                                             : route->max_body_bytes;
    exchange->body_limit_flag = route->body_limit_flag;
    if (exchange->budget.limit_bytes < exchange->body_limit) {
        exchange->body_limit = exchange->budget.limit_bytes;
        exchange->body_limit_flag = "-memory-limit";
    }
}

static void refuse_large_body(struct exchange *exchange)
{
    const char *flag = exchange->body_limit_flag;
    struct error err;
    error_format(&err, CODE_INVALID_ARGUMENT, "the body is over the limit of %zu bytes%s%s%s",
                 exchange->body_limit, flag ? ", which " : "", flag ? flag : "",
                 flag ? " sets" : "");
    exchange_refuse(exchange, 413, &err);
}

bool http_replace_header(struct http_request *request, struct http_header header, struct error *err)
{
    struct exchange *exchange = CONTAINER_OF(request, struct exchange, request);
    size_t count = 0;
    for (size_t i = 0; i < exchange->headers.count; i++) {
        if (strcmp(exchange->headers.items[i].name, header.name) != 0)
            exchange->headers.items[count++] = exchange->headers.items[i];
    }
    request->header_count = exchange->headers.count = count;
    header.value = bytes_of(arena_string(&exchange->head_arena, header.value, err));
    if (!header.value.data || !VECTOR_PUSH(&exchange->head_arena, &exchange->headers, header, err))
        return false;
    request->headers = exchange->headers.items;
    request->header_count = exchange->headers.count;
    return true;
}

static bool pass_guard(struct exchange *exchange)
{
    struct http_guard *guard = exchange->server->options.guard;
    enum http_access access = exchange->route->access;
    struct error err;
    if (!guard || access == ACCESS_OPEN || guard->admit(guard, access, &exchange->request, &err))
        return true;
    exchange_refuse(exchange, 0, &err);
    return false;
}

// After the guard, which decides whose request it is.
static bool allot(struct exchange *exchange)
{
    const struct http_route *route = exchange->route;
    struct budget *budget = route->budget;
    struct error err;
    if (route->allot &&
        !route->allot(route->context, &exchange->request, &exchange->head_arena, &budget, &err)) {
        exchange_refuse(exchange, 0, &err);
        return false;
    }
    exchange->budget = budget_within(budget);
    exchange->arena = arena_init(&exchange->budget);
    return true;
}

bool exchange_end_head(struct exchange *exchange)
{
    if (!exchange_admit_head(exchange, 0))
        return false;
    struct http_request *request = &exchange->request;
    exchange->route = routes_find(exchange->server, request);
    if (!exchange->route) {
        exchange->state = EXCHANGE_HANDLING;
        routes_refuse(exchange->server, request);
        return false;
    }
    if (!pass_guard(exchange) || !allot(exchange))
        return false;
    find_body_limit(exchange);

    // Both parsers have checked that a declared size is a number, and hold the client to it.
    struct bytes declared = http_header(request, "content-length");
    int64_t size;
    if (declared.size) {
        if (!bytes_to_int64(declared, &size) || (uint64_t)size > exchange->body_limit) {
            refuse_large_body(exchange);
            return false;
        }
        exchange->body_limit = (size_t)size;
    }
    return bytes_equal_fold(http_header(request, "expect"), BYTES("100-continue"));
}

// Memory follows the bytes that have come, not the bytes that were promised.
static bool grow_body(struct exchange *exchange, size_t needed, struct error *err)
{
    size_t capacity = needed > exchange->body_limit / 2 ? exchange->body_limit : 2 * needed;
    uint8_t *body =
        arena_resize(&exchange->arena, exchange->body, exchange->body_capacity, capacity, err);
    if (!body)
        return error_wrap(err, "read the body");
    exchange->body = body;
    exchange->body_capacity = capacity;
    return true;
}

void exchange_add_body(struct exchange *exchange, struct bytes data)
{
    if (exchange->state != EXCHANGE_READING || !data.size)
        return;
    size_t size = exchange->request.body.size;
    struct error err;
    if (data.size > exchange->body_limit - size) {
        refuse_large_body(exchange);
    } else if (data.size > exchange->body_capacity - size &&
               !grow_body(exchange, size + data.size, &err)) {
        // Clients retry this code, but the budget would never hold the body.
        bool never_fits = err.code == CODE_RESOURCE_EXHAUSTED;
        if (never_fits)
            err.code = CODE_INVALID_ARGUMENT;
        exchange_refuse(exchange, never_fits ? 413 : 0, &err);
    } else {
        memcpy(exchange->body + size, data.data, data.size);
        exchange->request.body = (struct bytes){exchange->body, size + data.size};
    }
}

static void run_handler(struct task *task)
{
    struct exchange *exchange = CONTAINER_OF(task, struct exchange, task);
    struct error err;
    if (deadline_check(exchange->request.deadline, &err))
        exchange->route->handle(exchange->route->context, &exchange->request);
    else
        http_respond_error(&exchange->request, 0, &err);
}

void exchange_end_request(struct exchange *exchange)
{
    exchange->request_ended = true;
    if (exchange->state != EXCHANGE_READING)
        return;
    exchange->state = EXCHANGE_HANDLING;
    exchange->task.run = run_handler;
    tasks_submit(exchange->server->options.tasks, exchange->route->task_class, &exchange->task);
}

void exchange_tick(struct exchange *exchange, int64_t now_ns)
{
    if (exchange->state != EXCHANGE_READING || now_ns < exchange->expires_ns)
        return;
    struct error err;
    error_format(&err, CODE_DEADLINE_EXCEEDED,
                 "only %zu bytes of the body came within -server.http-read-timeout",
                 exchange->request.body.size);
    exchange_refuse(exchange, 408, &err);
}

struct deadline http_deadline(const struct http_request *request, int64_t timeout_ns)
{
    const struct exchange *exchange = CONTAINER_OF(request, struct exchange, request);
    struct deadline deadline = request->deadline;
    if (timeout_ns != INT64_MAX && int64_add(exchange->started_ns, timeout_ns, &deadline.steady_ns))
        deadline.clock = exchange->server->options.clock;
    return deadline;
}

void http_respond(struct http_request *request, struct http_response response)
{
    struct exchange *exchange = CONTAINER_OF(request, struct exchange, request);
    exchange->response = response;
    mailbox_post(&exchange->server->replies, &exchange->letter);
}

static void measure(const struct exchange *exchange, int status)
{
    static const struct metric_family requests = {"kiln_http_requests_total",
                                                  METRIC_COUNTER,
                                                  "HTTP requests that have been answered.",
                                                  {"route", "status"}};
    static const struct metric_family durations = {"kiln_http_request_duration_seconds",
                                                   METRIC_HISTOGRAM,
                                                   "Time from a request's first byte to its reply.",
                                                   {"route", "status"}};
    const struct http_server_options *options = &exchange->server->options;
    char digits[12];
    snprintf(digits, sizeof digits, "%d", status);
    const char *labels[] = {exchange->route ? exchange->route->path : "other", digits};
    metric_add(metrics_get(options->metrics, &requests, labels), 1);
    metric_observe(metrics_get(options->metrics, &durations, labels),
                   clock_steady_ns(options->clock) - exchange->started_ns);
}

void exchange_deliver(struct letter *letter)
{
    struct exchange *exchange = CONTAINER_OF(letter, struct exchange, letter);
    struct http_server *server = exchange->server;
    struct connection *connection = exchange->connection;
    ASSERT(exchange->state == EXCHANGE_HANDLING);
    exchange->state = EXCHANGE_REPLYING;
    exchange->stride_ns = clock_steady_ns(server->options.clock);
    exchange->stride_position = 0;
    exchange->expires_ns = loop_time_after(server, server->options.write_timeout_ns);

    bool canceled = atomic_load(&exchange->canceled);
    const struct http_response *response = &exchange->response;
    int status = response->meant_status ? response->meant_status : response->status;
    measure(exchange, canceled ? http_status_of(CODE_CANCELED) : status);
    if (canceled)
        exchange_release(exchange);
    else if (connection->state == CONNECTION_OPEN)
        connection->protocol->send(connection, exchange);
}

struct bytes exchange_reply_body(const struct exchange *exchange)
{
    bool is_head = bytes_equal(exchange->request.method, BYTES("HEAD"));
    return is_head ? (struct bytes){0} : exchange->response.body;
}
