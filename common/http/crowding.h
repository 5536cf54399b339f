// common/http/crowding.h: keeps slow and idle clients from holding what others need: a share of
// memory, or a place among the connections. Private to this library, and used only on the loop.
//
// Timeouts alone would not do, since a crowd of such clients can fill either well within them.
#pragma once
#include "common/http/connection.h"

// Notes which requests and replies have stalled, and drops those that hold too much between them.
void crowding_tick(struct http_server *server, int64_t now_ns);

// Closes the oldest connection that is idle or stalled, unless a place is about to be free.
void crowding_free_place(struct http_server *server);

// Counts the connection's memory anew. If it has grown, and all connections now hold too much, it
// closes others that are idle or stalled, or else this one.
void crowding_weigh(struct connection *connection);
