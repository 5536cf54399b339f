// common/http/http.h: a request and its reply, as a handler sees them. HTTP/1.1 and HTTP/2 look
// the same from here.
#pragma once
#include "common/base/arena.h"
#include "common/base/clock.h"
#include "common/tasks/tasks.h"

struct http_header {
    const char *name; // In lower case.
    struct bytes value;
};

// It belongs to the handler from the handler's call until http_respond.
struct http_request {
    struct bytes method;
    struct bytes path;  // Without the query, or the server's prefix.
    struct bytes query; // After the '?', still percent-encoded.
    const struct http_header *headers;
    size_t header_count;
    struct bytes body;         // Whole, and without the transfer encoding.
    struct deadline deadline;  // Canceled once the client has left.
    struct arena *arena;       // On the route's budget; released once the reply has been sent.
    struct arena *error_arena; // The same on no budget, for the few bytes of an error reply.
};

// All that it points to must live as long as the request's arena.
struct http_response {
    int status;
    int meant_status;         // For metrics, if a protocol sends its failures as 200. Otherwise 0.
    const char *content_type; // NULL for none.
    const struct http_header *headers;
    size_t header_count;
    struct bytes body;
    const struct http_header *trailers; // Only after a body.
    size_t trailer_count;
};

// Who may use a route, where the server has a guard. One that does not say is for operators alone.
enum http_access {
    ACCESS_OPERATOR, // It shows or changes the whole process.
    ACCESS_METRICS,  // It shows figures of the whole process.
    ACCESS_ADMIN,    // These three touch only the request's tenant.
    ACCESS_READ,
    ACCESS_WRITE,
    ACCESS_OPEN,
};

struct http_route {
    const char *method; // NULL for any. GET also serves HEAD.
    const char *path;   // Matched exactly, but one '*' may stand for a part without a slash.
    enum http_access access;
    enum task_class task_class;
    struct budget *budget;
    // If not NULL, it gives the part of `budget` that is the request's to use, from its headers.
    // That must last until `holder` is released. It must not block.
    bool (*allot)(void *context, const struct http_request *request, struct arena *holder,
                  struct budget **out, struct error *err);
    size_t max_body_bytes;
    // If not NULL, it gives that limit instead, from a request's headers. It must not block.
    size_t (*body_limit)(const void *context, const struct http_request *request);
    const char *body_limit_flag; // The one that sets the limit, for a refusal to name. May be NULL.
    // Runs as a task, and must lead to exactly one http_respond.
    void (*handle)(void *context, struct http_request *request);
    // Answers a request that the guard turned away (401, 403), or whose body cannot be had: too
    // large (413), too slow or cut short (408), malformed (400), or with no memory to hold it (429,
    // 503). It must not block. If NULL, http_respond_error answers.
    void (*refuse)(void *context, struct http_request *request, int status,
                   const struct error *err);
    void *context;
};

// The value of the first header called `name`, which is in lower case; empty if there is none.
struct bytes http_header(const struct http_request *request, const char *name);

// Steps through the values of every header called `name`. `*cursor` starts at 0.
bool http_header_next(const struct http_request *request, const char *name, size_t *cursor,
                      struct bytes *value);

// Whether the Content-Type, without its parameters and in any case, is `media_type`.
bool http_has_media_type(const struct http_request *request, const char *media_type);

// The decoded value of the first query parameter called `name`; empty if there is none.
MUST_USE bool http_parameter(const struct http_request *request, const char *name,
                             struct bytes *out, struct error *err);

// The decoded values of all query parameters called `name`, in order, in the request's arena.
MUST_USE bool http_parameters(const struct http_request *request, const char *name,
                              struct bytes **values, size_t *count, struct error *err);

// Undoes the compression that `coding` names: none if it is empty or "identity", or "gzip". Another
// is CODE_UNIMPLEMENTED. Otherwise it fails as gzip_inflate does.
MUST_USE bool http_decompress(struct bytes coding, struct bytes input, size_t max_bytes,
                              struct arena *arena, struct bytes *out, struct error *err);

// The body, after http_decompress by its Content-Encoding.
MUST_USE bool http_content(const struct http_request *request, size_t max_bytes, struct bytes *out,
                           struct error *err);

// Gzips `*body` if that is worth the time and the header called `accept_name` allows it, and says
// whether it did.
bool http_compress(const struct http_request *request, const char *accept_name, struct bytes *body);

// The request's deadline, moved up to `timeout_ns` after its first byte came. INT64_MAX sets no
// time.
struct deadline http_deadline(const struct http_request *request, int64_t timeout_ns);

// Sends the reply and gives the request back. Any thread may call. It cannot fail.
void http_respond(struct http_request *request, struct http_response response);

// Answers with Connect's JSON error, {"code":…,"message":…}. A `status` of 0 means the code's own.
// Logs the error if it is the server's fault. It works even when the arena's budget is spent.
void http_respond_error(struct http_request *request, int status, const struct error *err);

// The parts of http_respond_error, for replies that differ from it: the status that Connect gives a
// code, the logging, and the reply.
int http_status_of(enum error_code code);
void http_log_error(const struct http_request *request, const struct error *err);
struct http_response http_error_response(const struct http_request *request, int status,
                                         const struct error *err);
