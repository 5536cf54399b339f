#include "tests/fuzz/front.h"

#include "common/http/connection.h"
#include "common/rpc/codec.h"
#include "querier/protocol/pprof.pb-c.h"

#include <jansson.h>
#include <unistd.h>

struct front front_init(void)
{
    struct error err;
    struct store *store = store_create();
    struct front front = {.store = store};
    const struct http_server_options server = {.address = "127.0.0.1",
                                               .path_prefix = "prefix",
                                               .head_budget = &store->requests,
                                               .tasks = &store->tasks.tasks,
                                               .clock = &store->clock.clock};
    const struct distributor_options distributor = {.overrides = store->overrides,
                                                    .ingesters = store->ring,
                                                    .transport = &store->transport,
                                                    .budget = &store->requests,
                                                    .clock = &store->clock.clock};
    const struct querier_options querier = {.admin_enabled = true,
                                            .query_timeout_ns = NS_PER_MINUTE,
                                            .version = "0",
                                            .overrides = store->overrides,
                                            .engine = store->engine,
                                            .bucket = &store->bucket.bucket,
                                            .budget = &store->requests,
                                            .clock = &store->clock.clock};
    EXPECT_OK(http_server_create(&server, &front.server, &err));
    EXPECT_OK(distributor_create(&distributor, &front.distributor, &err));
    EXPECT_OK(distributor_serve(front.distributor, front.server, &err));
    EXPECT_OK(querier_create(&querier, &front.querier, &err));
    EXPECT_OK(querier_serve(front.querier, front.server, &err));
    return front;
}

void front_release(struct front *front)
{
    http_server_destroy(front->server);
    querier_destroy(front->querier);
    distributor_destroy(front->distributor);
    store_destroy(&front->store);
    *front = (struct front){0};
}

// As connection_accept. Over TCP, thousands of connections a second would use up the ports.
static int connect_to(struct http_server *server)
{
    int ends[2];
    EXPECT_EQ(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends), 0);
    struct connection *connection = calloc(1, sizeof *connection);
    EXPECT(connection);
    connection->server = server;
    TAILQ_INSERT_TAIL(&server->connections, connection, link);
    server->connection_count++;
    uv_tcp_init(&server->loop, &connection->socket);
    connection->socket.data = connection;
    EXPECT_EQ(uv_tcp_open(&connection->socket, ends[0]), 0);
    connection_set_reading(connection, true);
    return ends[1];
}

// Turns the loop until it has nothing more to say.
static void settle(struct front *front, int client, struct writer *reply)
{
    for (bool is_busy = true; is_busy;) {
        uv_run(&front->server->loop, UV_RUN_NOWAIT);
        fake_tasks_drain(&front->store->tasks);
        uint8_t buffer[4 * KIB];
        ssize_t size = read(client, buffer, sizeof buffer);
        if (size > 0)
            writer_bytes(reply, (struct bytes){buffer, (size_t)size});
        is_busy = size > 0 || front->server->replies.newest;
    }
}

struct bytes front_talk(struct front *front, struct bytes input, size_t piece_size,
                        struct arena *arena)
{
    struct error err;
    struct writer reply = writer_init(arena, &err);
    size_t used_bytes = front->store->requests.used_bytes;
    int client = connect_to(front->server);
    while (input.size) {
        ssize_t size = send(client, input.data, MIN(input.size, piece_size), MSG_NOSIGNAL);
        if (size < 0)
            break;
        input = bytes_slice(input, (size_t)size, input.size);
        settle(front, client, &reply);
    }
    shutdown(client, SHUT_WR);
    settle(front, client, &reply);
    close(client);
    EXPECT_EQ(front->server->connection_count + front->server->exchange_count, 0);
    EXPECT_EQ(front->store->requests.used_bytes, used_bytes);
    return fuzz_written(&reply);
}

int front_ask(struct front *front, struct bytes target, const char *content_type, struct bytes body,
              struct arena *arena)
{
    struct error err;
    struct writer request = writer_init(arena, &err);
    writer_bytes(&request, bytes_of(content_type ? "POST " : "GET "));
    // These would end the target early, and so start another request.
    while (target.size) {
        uint8_t byte = (uint8_t)fuzz_choose(&target, 256);
        if (byte <= ' ' || byte > '~')
            writer_printf(&request, "%%%02x", byte);
        else
            writer_u8(&request, byte);
    }
    writer_printf(&request, " HTTP/1.1\r\nContent-Type: %s\r\nContent-Length: %zu\r\n\r\n",
                  content_type ? content_type : "text/plain", body.size);
    writer_bytes(&request, body);

    struct bytes reply = front_talk(front, fuzz_written(&request), SIZE_MAX, arena);
    if (!reply.size)
        return 0;
    size_t head_size;
    int64_t status;
    EXPECT(bytes_find(reply, BYTES("\r\n\r\n"), &head_size));
    EXPECT(bytes_to_int64(bytes_slice(reply, 9, 12), &status));
    if (bytes_find(bytes_slice(reply, 0, head_size), BYTES("Type: application/json"), NULL)) {
        json_t *json = json_loadb((const char *)reply.data + head_size, reply.size - head_size,
                                  JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, &(json_error_t){0});
        EXPECT(json);
        json_decref(json);
    }
    return (int)status;
}

static struct bytes small_profile(struct arena *arena)
{
    static const struct bytes json = BYTES_INIT(
        "{\"stringTable\": [\"\", \"samples\", \"count\", \"cpu\", \"nanoseconds\", \"main\","
        "  \"work\", \"parse\", \"main.go\", \"/bin/shop\", \"f00d\", \"span_id\","
        "  \"00000000000000a1\", \"route\", \"/cart\", \"trace_id\","
        "  \"000000000000000000000000000000b2\"],"
        " \"sampleType\": [{\"type\": 1, \"unit\": 2}, {\"type\": 3, \"unit\": 4}],"
        " \"periodType\": {\"type\": 3, \"unit\": 4}, \"period\": 10,"
        " \"mapping\": [{\"id\": 1, \"memoryLimit\": 4096, \"filename\": 9, \"buildId\": 10}],"
        " \"function\": [{\"id\": 1, \"name\": 5, \"filename\": 8}, {\"id\": 2, \"name\": 6},"
        "  {\"id\": 3, \"name\": 7, \"filename\": 8, \"startLine\": 3}],"
        " \"location\": [{\"id\": 1, \"mappingId\": 1, \"line\": [{\"functionId\": 1, \"line\": "
        "9}]},"
        "  {\"id\": 2, \"line\": [{\"functionId\": 3, \"line\": 4}, {\"functionId\": 2}]},"
        "  {\"id\": 3, \"mappingId\": 1, \"address\": 64},"
        "  {\"id\": 4, \"line\": [{\"functionId\": 1, \"line\": 10}]}],"
        " \"sample\": [{\"locationId\": [1], \"value\": [1, 10]},"
        "  {\"locationId\": [3, 2, 1], \"value\": [300, 3000]},"
        "  {\"locationId\": [3, 2, 4], \"value\": [5, 50]},"
        "  {\"locationId\": [2, 2, 1], \"value\": [0, 70], \"label\": [{\"key\": 13, \"str\": "
        "14}]},"
        "  {\"locationId\": [2, 1], \"value\": [2, 20],"
        "   \"label\": [{\"key\": 11, \"str\": 12}, {\"key\": 15, \"str\": 16}]}]}");
    struct error err;
    ProtobufCMessage *profile;
    EXPECT_OK(codec_decode(CODEC_JSON, &pprof__profile__descriptor, json, arena, &profile, &err));
    struct writer writer = writer_init(arena, &err);
    codec_encode(CODEC_PROTO, profile, &writer);
    return fuzz_written(&writer);
}

int front_fill(struct front *front, int round, struct arena *arena)
{
    struct bytes profile = small_profile(arena);
    int status = 0;
    for (int i = 0; i < 3; i++) {
        struct error err;
        int from = (int)(FAKE_CLOCK_START_NS / NS_PER_SECOND) - 3000 + 500 * i + round;
        const char *target = arena_printf(
            arena, &err, "/ingest?format=pprof&name=shop{pod=%d}&from=%d", i % 2, from);
        status = front_ask(front, bytes_of(target), "application/octet-stream", profile, arena);
    }
    return status;
}
