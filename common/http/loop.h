// common/http/loop.h: the server as its connections and exchanges see it. Private to this library.
// Once started, all of it belongs to the loop's thread, but for `replies` and what never changes.
#pragma once
#include "common/base/vector.h"
#include "common/http/mailbox.h"
#include "common/http/server.h"
#include "common/tls/stream.h"

#include <sys/queue.h>

#define NEVER_NS INT64_MAX
#define IO_BUFFER_BYTES (256 * KIB)

struct http_server {
    struct http_server_options options;
    uint16_t port;
    struct arena arena;
    VECTOR(struct http_route) routes;

    pthread_t thread;
    bool running; // The owner's own.
    uv_loop_t loop;
    uv_tcp_t listener;
    uv_timer_t ticker;
    uv_async_t drain_signal;
    _Atomic int64_t drain_timeout_ns;
    uv_timer_t drain_timer;
    struct mailbox replies;

    TAILQ_HEAD(, connection) connections; // Oldest first.
    size_t connection_count;
    size_t connection_bytes;
    bool has_none_to_evict;
    size_t exchange_count;
    bool client_waiting; // libuv holds a connection for us, and takes no more until we accept it.
    bool draining;

    // Shared by all connections, and in use only within one callback.
    uint8_t input[IO_BUFFER_BYTES];
    uint8_t output[IO_BUFFER_BYTES];
    uint8_t decrypted[IO_BUFFER_BYTES + TLS_RECORD_BYTES];
};

// The steady time `timeout_ns` from now; NEVER_NS for a timeout of 0.
int64_t loop_time_after(const struct http_server *server, int64_t timeout_ns);

// Called after a connection or an exchange has gone: lets a waiting client in, or ends a drain.
void loop_settle(struct http_server *server);
