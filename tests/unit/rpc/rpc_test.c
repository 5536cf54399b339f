#include "common/rpc/rpc.h"

#include "common/gzip/gzip.h"
#include "tests/unit/http/client.h"
#include "tests/unit/sample/sample.pb-c.h"
#include "tests/unit/support/test.h"

#define PATH "/test.Service/Echo"
#define LIMIT_BYTES 5000
#define PROTO "content-type: application/proto\r\n"
#define JSON "content-type: application/json; charset=utf-8\r\n"
#define GRPC "content-type: application/grpc\r\n"
#define WEB "content-type: application/grpc-web+proto\r\n"

#define MESSAGE "\x12\x02hi"
#define FRAME "\0\0\0\0\x04" MESSAGE

// Echoes the request, with its deadline in `big`. If `small` is set, fails with that code instead.
static void echo(void *context, struct rpc_call *call)
{
    (void)context;
    Test__Sample sample = *(const Test__Sample *)call->request;
    if (sample.small) {
        struct error err;
        error_format(&err, (enum error_code)sample.small, "block \"é\xff\" is 100%% gone\n ");
        rpc_fail(call, &err);
        return;
    }
    sample.big = call->deadline.clock ? call->deadline.steady_ns : 0;
    rpc_reply(call, &sample.base);
}

static struct rig *start(void)
{
    struct rig *rig = rig_create(0);
    struct rpc_method method = {.path = PATH,
                                .request_type = &test__sample__descriptor,
                                .budget = &rig->budget,
                                .max_request_bytes = LIMIT_BYTES,
                                .handle = echo};
    struct error err;
    EXPECT_OK(rpc_serve(rig->server, &method, &err) && http_server_start(rig->server, &err));
    return rig;
}

static struct reply post1(struct rig *rig, const char *headers, struct bytes body)
{
    return client_post(client_connect(rig), PATH, headers, body);
}

static struct reply post2(struct rig *rig, const char *headers, struct bytes body)
{
    return client2_post(client2_connect(rig), PATH, headers, body);
}

static struct bytes text_message(struct rig *rig, size_t size)
{
    struct error err;
    size_t length = size - 3;
    return bytes_of(arena_printf(&rig->arena, &err, "\x12%c%c%0*d", (int)(length | 0x80),
                                 (int)(length >> 7), (int)length, 0));
}

static struct bytes gzipped(struct rig *rig, struct bytes data)
{
    struct error err;
    EXPECT_OK(gzip_deflate(data, &rig->arena, &data, &err));
    return data;
}

static struct bytes framed(struct rig *rig, uint8_t flags, struct bytes data)
{
    struct error err;
    struct writer writer = writer_init(&rig->arena, &err);
    const uint8_t head[] = {flags, 0, 0, (uint8_t)(data.size >> 8), (uint8_t)data.size};
    writer_bytes(&writer, (struct bytes){head, sizeof head});
    writer_bytes(&writer, data);
    EXPECT_OK(writer_finish(&writer, &data));
    return data;
}

static void expect_connect_error(struct reply reply, int status, const char *message_part)
{
    EXPECT_EQ(reply.status, status);
    EXPECT_BYTES(reply_field(reply.headers, "content-type"), "application/json");
    EXPECT(bytes_find(reply.body, bytes_of(message_part), NULL));
}

static void expect_grpc_error(struct reply reply, const char *code, const char *message_part)
{
    EXPECT_EQ(reply.status, 200);
    EXPECT_BYTES(reply.body, "");
    EXPECT_BYTES(reply_field(reply.headers, "grpc-status"), code);
    EXPECT(bytes_find(reply_field(reply.headers, "grpc-message"), bytes_of(message_part), NULL));
}

TEST(each_protocol_answers_in_its_own_form)
{
    CLEANUP(rig_destroy) struct rig *rig = start();
    struct reply reply = post1(rig, PROTO, BYTES(MESSAGE));
    EXPECT_BYTES(reply_field(reply.headers, "content-type"), "application/proto");
    EXPECT_BYTES(reply.body, MESSAGE);
    EXPECT_EQ(post1(rig, PROTO, BYTES("")).status, 200);

    reply = post2(rig, JSON, BYTES("{\"ID\": \"hi\"}"));
    EXPECT_BYTES(reply_field(reply.headers, "content-type"), "application/json");
    EXPECT_BYTES(reply.body, "{\"ID\":\"hi\"}");

    reply = post2(rig, GRPC, BYTES(FRAME));
    EXPECT_BYTES(reply_field(reply.headers, "content-type"), "application/grpc");
    EXPECT(bytes_equal(reply.body, BYTES(FRAME)));
    EXPECT_BYTES(reply.trailers, "grpc-status: 0\n");
    reply = post2(rig, "content-type: application/grpc+json", BYTES("\0\0\0\0\x02{}"));
    EXPECT(bytes_equal(reply.body, BYTES("\0\0\0\0\x02{}")));

    struct bytes web_body = BYTES(FRAME "\x80\0\0\0\x10grpc-status: 0\r\n");
    EXPECT(bytes_equal(post1(rig, WEB, BYTES(FRAME)).body, web_body));
    EXPECT(bytes_equal(post2(rig, WEB, BYTES(FRAME)).body, web_body));
}

TEST(gzip_goes_both_ways)
{
    CLEANUP(rig_destroy) struct rig *rig = start();
    struct error err;
    struct bytes message = text_message(rig, LIMIT_BYTES);
    struct bytes packed = gzipped(rig, message);
    EXPECT(bytes_equal(post1(rig, PROTO "content-encoding: gzip\r\n", packed).body, message));

    struct reply reply = post1(rig, PROTO "accept-encoding: gzip\r\n", message);
    EXPECT_BYTES(reply_field(reply.headers, "content-encoding"), "gzip");
    EXPECT_OK(gzip_inflate(reply.body, MIB, &rig->arena, &reply.body, &err));
    EXPECT(bytes_equal(reply.body, message));

    reply = post2(rig, GRPC "grpc-encoding: gzip\r\ngrpc-accept-encoding: identity,gzip\r\n",
                  framed(rig, 1, packed));
    EXPECT_BYTES(reply_field(reply.headers, "grpc-encoding"), "gzip");
    EXPECT(bytes_equal(reply.body, framed(rig, 1, packed)));
    // A frame need not use the compression that the header names.
    reply = post2(rig, GRPC "grpc-encoding: gzip\r\n", BYTES(FRAME));
    EXPECT(bytes_equal(reply.body, BYTES(FRAME)));
}

TEST(an_error_keeps_its_message_in_valid_text)
{
    CLEANUP(rig_destroy) struct rig *rig = start();
    struct reply reply = post1(rig, PROTO, BYTES("\x28\x0e"));
    EXPECT_EQ(reply.status, 503);
    EXPECT_BYTES(reply.body, "{\"code\":\"unavailable\","
                             "\"message\":\"block \\\"é\uFFFD\\\" is 100% gone\\n \"}");
    const char *encoded = "block \"%C3%A9%EF%BF%BD\" is 100%25 gone%0A%20";
    expect_grpc_error(post2(rig, GRPC, BYTES("\0\0\0\0\x02\x28\x0e")), "14", encoded);
    expect_grpc_error(post1(rig, WEB, BYTES("\0\0\0\0\x02\x28\x05")), "5", encoded);
}

TEST(the_limit_holds_before_and_after_unpacking)
{
    CLEANUP(rig_destroy) struct rig *rig = start();
    EXPECT_BYTES(post2(rig, GRPC, framed(rig, 0, text_message(rig, LIMIT_BYTES))).trailers,
                 "grpc-status: 0\n");
    const char *named = "limit of 5000 bytes";
    for (size_t excess = 1; excess < 1000; excess *= 100) {
        struct bytes message = text_message(rig, LIMIT_BYTES + excess);
        struct bytes packed = gzipped(rig, message);
        expect_connect_error(post1(rig, PROTO, message), 400, named);
        expect_connect_error(post1(rig, PROTO "content-encoding: gzip\r\n", packed), 400, named);
        expect_grpc_error(post2(rig, GRPC, framed(rig, 0, message)), "3", named);
        expect_grpc_error(post2(rig, GRPC "grpc-encoding: gzip", framed(rig, 1, packed)), "3",
                          named);
    }
}

TEST(what_we_do_not_speak_is_refused)
{
    CLEANUP(rig_destroy) struct rig *rig = start();
    struct reply reply = post1(rig, "content-type: text/plain\r\n", BYTES("{}"));
    EXPECT_EQ(reply.status, 415);
    EXPECT(bytes_has_prefix(reply_field(reply.headers, "accept-post"),
                            BYTES("application/proto, application/json, ")));
    expect_connect_error(post1(rig, PROTO "content-encoding: br\r\n", BYTES(MESSAGE)), 501,
                         "the supported ones are gzip");
    expect_grpc_error(post2(rig, GRPC "grpc-encoding: zstd", BYTES("\1\0\0\0\1x")), "12", "zstd");
    expect_grpc_error(post1(rig, GRPC "grpc-encoding: zstd\r\n", BYTES("\1\0\0\0\1x")), "12",
                      "zstd");
    expect_connect_error(client_post(client_connect(rig), PATH "2", PROTO, BYTES("")), 404,
                         "unimplemented");
    EXPECT_EQ(client_ask(client_connect(rig), "GET " PATH " HTTP/1.1\r\n\r\n").status, 405);
}

TEST(bad_framing_is_invalid)
{
    CLEANUP(rig_destroy) struct rig *rig = start();
    for (size_t cut = 0; cut < BYTES(FRAME).size; cut++)
        expect_grpc_error(post2(rig, GRPC, bytes_slice(BYTES(FRAME), 0, cut)), "3", "cut short");
    expect_grpc_error(post2(rig, GRPC, BYTES(FRAME FRAME)), "3", "exactly one");
    expect_grpc_error(post2(rig, GRPC, BYTES("\1\0\0\0\0")), "3", "does not say how");
    expect_grpc_error(post2(rig, GRPC, BYTES("\x80\0\0\0\0")), "3", "unknown flags");
    expect_connect_error(post1(rig, PROTO "content-encoding: gzip\r\n", BYTES(MESSAGE)), 400,
                         "not a gzip stream");
    expect_connect_error(post1(rig, JSON, BYTES("{")), 400, "decode Sample: bad JSON");
}

TEST(a_timeout_becomes_the_deadline)
{
    CLEANUP(rig_destroy) struct rig *rig = start();
    EXPECT_BYTES(post1(rig, JSON "Connect-Timeout-Ms: 250\r\n", BYTES("{}")).body,
                 "{\"big\":\"250000000\"}");
    struct reply reply = post2(rig, "content-type: application/grpc+json\ngrpc-timeout: 2M",
                               BYTES("\0\0\0\0\x02{}"));
    EXPECT(bytes_has_suffix(reply.body, BYTES("{\"big\":\"120000000000\"}")));
    EXPECT(
        bytes_equal(post2(rig, GRPC "grpc-timeout: 99999999H", BYTES(FRAME)).body, BYTES(FRAME)));
    expect_grpc_error(post2(rig, GRPC "grpc-timeout: 5s", BYTES(FRAME)), "3", "grpc-timeout");
    expect_connect_error(post1(rig, JSON "Connect-Timeout-Ms: 0\r\n", BYTES("{}")), 504,
                         "deadline_exceeded");
}

TEST(errors_get_out_when_the_budget_is_spent)
{
    CLEANUP(rig_destroy) struct rig *rig = start();
    budget_overdraw(&rig->budget, rig->budget.limit_bytes);
    expect_connect_error(post1(rig, PROTO, BYTES("")), 503, "try again");
    expect_grpc_error(post2(rig, GRPC, BYTES(FRAME)), "14", "try again");
    budget_return(&rig->budget, rig->budget.limit_bytes);
}
