// tests/fuzz/front.h: the HTTP server with the write and read APIs, in front of a store. Its loop
// turns on the caller's thread, and a connection is a pair of Unix sockets.
#pragma once
#include "distributor/distributor.h"
#include "querier/querier.h"
#include "tests/fuzz/store.h"

struct front {
    struct store *store;
    struct http_server *server;
    struct distributor *distributor;
    struct querier *querier;
};

// Makes a store too.
struct front front_init(void);
void front_release(struct front *front);

// Sends `input` in pieces of `piece_size` on a new connection, and returns all that comes back.
// Checks that the server then lets go of the connection and of all memory.
struct bytes front_talk(struct front *front, struct bytes input, size_t piece_size,
                        struct arena *arena);

// Sends a POST, or a GET if `content_type` is NULL, and returns the status; 0 if there is no reply.
// Checks that a reply which claims to be JSON is.
int front_ask(struct front *front, struct bytes target, const char *content_type, struct bytes body,
              struct arena *arena);

// Uploads a few small profiles of the service "shop", with every kind of symbol and label, from the
// hour before the store's clock. Another `round` has other times. Returns the last status.
int front_fill(struct front *front, int round, struct arena *arena);
