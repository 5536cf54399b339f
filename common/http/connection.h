// common/http/connection.h: one client's socket, under either protocol. Private to this library,
// and used only on the loop.
//
//     OPEN ──finish──► LINGERING ──end of input, or time──► CLOSING ──the loop turns──► freed
//       └──────────────────────────close──────────────────────┘
//
// Closing frees nothing at once, so any callback may close the connection that it works on.
#pragma once
#include "common/http/loop.h"

struct exchange;
struct connection;

// Called only while the connection is open, but for `destroy`.
struct protocol {
    bool (*create)(struct connection *connection);
    void (*destroy)(struct connection *connection);
    void (*receive)(struct connection *connection, struct bytes input);
    void (*input_ended)(struct connection *connection);
    void (*send)(struct connection *connection, struct exchange *exchange);
    // A write that could not finish at once has finished.
    void (*written)(struct connection *connection);
    // Finishes the connection once the requests under way have been answered.
    void (*drain)(struct connection *connection);
    void (*tick)(struct connection *connection, int64_t now_ns);
};

extern const struct protocol http1_protocol;
extern const struct protocol http2_protocol;

enum connection_state {
    CONNECTION_OPEN,
    CONNECTION_LINGERING,
    CONNECTION_CLOSING,
};

struct connection {
    struct http_server *server;
    TAILQ_ENTRY(connection) link;
    uv_tcp_t socket;
    enum connection_state state;
    bool input_ended;

    const struct protocol *protocol; // NULL until the first bytes have told which.
    size_t preface_size;             // Until then, how much of HTTP/2's preface has come.
    void *session;                   // The protocol's own state.
    size_t session_size;             // Of that, as the protocol counts it.
    size_t size;                     // Of all but its exchanges, when it was last weighed.
    size_t unanswered_size;          // HTTP/2 only: of the headers since the last reply.
    LIST_HEAD(, exchange) exchanges;
    size_t exchange_count;
    int64_t idle_since_ns; // While it has no exchange.

    struct tls_stream *tls; // NULL without TLS, and until the first bytes have come.
    struct bytes unsealed;  // With TLS, what is left to encrypt of the body being written.

    bool writing; // The protocol waits for `written`. TLS also sends on its own account.
    uv_write_t write;
    uint8_t *write_copy; // NULL unless `write` is under way.
    size_t write_copy_size;
    int64_t write_expires_ns;
    int64_t linger_expires_ns; // Input puts it off.
};

// Takes the client that waits at the listener; false if there is no memory for it now.
bool connection_accept(struct http_server *server);

// Writes `head`, which is borrowed for the call, and then `body`, which must last until the write
// has finished. True if it has; otherwise `written` follows, unless the connection closes.
bool connection_write(struct connection *connection, struct bytes head, struct bytes body);

// Writes a few bytes only if the socket takes them at once, and says whether it did.
bool connection_try_write(struct connection *connection, struct bytes data);

// Whether the client's side has refused something that we wrote.
bool connection_is_reset(const struct connection *connection);

void connection_set_reading(struct connection *connection, bool reading);

// Closes it so that the client can still read all that was written. Input that meets a closed
// socket draws a reset, which may destroy the reply; so this sends our end of stream first, and
// drops input until the client sends its own.
void connection_finish(struct connection *connection);

void connection_close(struct connection *connection);

void connection_drain(struct connection *connection);

// Acts on the timeouts that have passed.
void connection_tick(struct connection *connection, int64_t now_ns);
