// common/http/exchange.h: one request and its reply, under either protocol. Private to this
// library, and used only on the loop.
//
//     READING ──whole, or refused──► HANDLING ──http_respond──► REPLYING ──release──► freed
//
// While it is HANDLING, `request`, `response` and their arenas are the handler's, and a release
// only cancels it. Every reply, even a refusal, comes back through the server's mailbox, so a
// protocol is never asked to send from inside its own parser.
#pragma once
#include "common/http/connection.h"

// For the request line and all headers together.
#define MAX_HEAD_BYTES (64 * KIB)
#define MAX_HEADERS 256

enum exchange_state {
    EXCHANGE_READING,
    EXCHANGE_HANDLING,
    EXCHANGE_REPLYING,
};

struct exchange {
    struct http_server *server;
    struct connection *connection; // NULL once that has closed.
    LIST_ENTRY(exchange) link;
    enum exchange_state state;
    atomic_bool canceled;
    int64_t started_ns;
    int64_t expires_ns; // Of reading, and later of replying.
    int64_t stride_ns;  // When it last made headway, and how far it was then: see crowding.c.
    int64_t stride_position;

    struct arena head_arena; // Holds the exchange itself.
    size_t head_size;
    VECTOR(struct http_header) headers;
    const struct http_route *route; // NULL until it is known, and if there is none.
    struct budget budget;           // Of `arena`, and of every other that the handler makes.
    struct arena arena;
    struct arena error_arena;
    uint8_t *body;
    size_t body_capacity;
    size_t body_limit; // The declared size, or else the route's limit.
    const char *body_limit_flag;
    bool request_ended;

    struct http_request request;
    struct task task;
    struct http_response response;
    struct letter letter;

    int32_t stream_id; // HTTP/2 only, as is the next.
    size_t sent_size;
};

// NULL if there is no memory for one.
struct exchange *exchange_create(struct connection *connection);

// A protocol reports the request through these. They copy what they are given, answer any fault
// themselves, and do nothing once the exchange has stopped READING.

// Counts bytes of the head before they are stored, and says whether to store them.
bool exchange_admit_head(struct exchange *exchange, size_t size);
void exchange_set_method(struct exchange *exchange, struct bytes method);
void exchange_set_target(struct exchange *exchange, struct bytes target);
void exchange_add_header(struct exchange *exchange, struct bytes name, struct bytes value);
// Finds the route, and says whether the client now waits for "100 Continue".
bool exchange_end_head(struct exchange *exchange);
void exchange_add_body(struct exchange *exchange, struct bytes data);
void exchange_end_request(struct exchange *exchange);
// Answers with an error. A `status` of 0 means the code's own.
void exchange_refuse(struct exchange *exchange, int status, const struct error *err);

// Refuses the request if its time to arrive is over.
void exchange_tick(struct exchange *exchange, int64_t now_ns);

// Takes a reply from the mailbox to its connection.
void exchange_deliver(struct letter *letter);

// What follows the reply's head: nothing, for HEAD.
struct bytes exchange_reply_body(const struct exchange *exchange);

// The protocol has sent the reply, or never will.
void exchange_release(struct exchange *exchange);

// Releases it, and takes it from its connection.
void exchange_orphan(struct exchange *exchange);
