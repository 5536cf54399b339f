// How a `struct error` becomes a reply.
#include "common/http/http.h"

#include "common/base/log.h"
#include "common/json/json.h"

int http_status_of(enum error_code code)
{
    static const int statuses[] = {
        [CODE_OK] = 200,
        [CODE_CANCELED] = 499,
        [CODE_UNKNOWN] = 500,
        [CODE_INVALID_ARGUMENT] = 400,
        [CODE_DEADLINE_EXCEEDED] = 504,
        [CODE_NOT_FOUND] = 404,
        [CODE_ALREADY_EXISTS] = 409,
        [CODE_PERMISSION_DENIED] = 403,
        [CODE_RESOURCE_EXHAUSTED] = 429,
        [CODE_FAILED_PRECONDITION] = 400,
        [CODE_ABORTED] = 409,
        [CODE_OUT_OF_RANGE] = 400,
        [CODE_UNIMPLEMENTED] = 501,
        [CODE_INTERNAL] = 500,
        [CODE_UNAVAILABLE] = 503,
        [CODE_DATA_LOSS] = 500,
        [CODE_UNAUTHENTICATED] = 401,
    };
    ASSERT(code < COUNT_OF(statuses));
    return statuses[code];
}

static enum log_level level_of(enum error_code code)
{
    switch (code) {
    case CODE_INTERNAL:
    case CODE_DATA_LOSS:
        return LOG_ERROR;
    case CODE_UNAVAILABLE:
        return LOG_WARN;
    default:
        return LOG_DEBUG;
    }
}

void http_log_error(const struct http_request *request, const struct error *err)
{
    log_write(level_of(err->code), "%.*s %.*s: %s: %s", BYTES_ARG(request->method),
              BYTES_ARG(request->path), error_code_name(err->code), err->message);
}

struct http_response http_error_response(const struct http_request *request, int status,
                                         const struct error *err)
{
    struct error ignored;
    struct writer json = writer_init(request->error_arena, &ignored);
    writer_printf(&json, "{\"code\":\"%s\",\"message\":", error_code_name(err->code));
    json_write_string(&json, bytes_of(err->message));
    writer_u8(&json, '}');

    struct http_response response = {.status = status ? status : http_status_of(err->code)};
    // To "Basic", a browser would answer with its own dialog, and then send the password unasked.
    static const struct http_header challenge = {"www-authenticate", BYTES_INIT("Bearer")};
    response.headers = &challenge;
    response.header_count = response.status == 401;
    struct bytes body;
    if (writer_finish(&json, &body)) {
        response.content_type = "application/json";
        response.body = body;
    }
    return response;
}

void http_respond_error(struct http_request *request, int status, const struct error *err)
{
    http_log_error(request, err);
    http_respond(request, http_error_response(request, status, err));
}
