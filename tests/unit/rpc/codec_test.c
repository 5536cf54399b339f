#include "common/rpc/codec.h"

#include "tests/unit/sample/sample.pb-c.h"
#include "tests/unit/support/test.h"

#define EVERYTHING                                                                                 \
    "{\"profileTypeID\":\"a\\\"é\",\"ID\":\"b\",\"big\":\"-9223372036854775808\","                \
    "\"huge\":\"18446744073709551615\",\"small\":-2147483648,\"natural\":4294967295,"              \
    "\"real\":0.1,\"single\":1.5,\"flag\":true,\"rawData\":\"+/8=\",\"color\":\"COLOR_RED\","      \
    "\"child\":{},\"values\":[\"0\",\"1\"],\"children\":[{\"ID\":\"c\"},{}],\"names\":[\"\"],"     \
    "\"colors\":[\"COLOR_UNSPECIFIED\",7],\"maxNodes\":\"0\",\"text\":\"\",\"stamp\":\"5\","       \
    "\"offset\":-1}"

static bool decode(enum codec codec, struct bytes input, struct arena *arena,
                   ProtobufCMessage **out, struct error *err)
{
    return codec_decode(codec, &test__sample__descriptor, input, arena, out, err);
}

static struct bytes convert(struct arena *arena, enum codec from, struct bytes input, enum codec to)
{
    struct error err;
    ProtobufCMessage *message;
    EXPECT_OK(decode(from, input, arena, &message, &err));
    struct writer writer = writer_init(arena, &err);
    codec_encode(to, message, &writer);
    struct bytes output;
    EXPECT_OK(writer_finish(&writer, &output));
    return output;
}

TEST(every_kind_of_field_survives_both_forms)
{
    CLEANUP(arena_release) struct arena arena = arena_init(NULL);
    struct bytes binary = convert(&arena, CODEC_JSON, BYTES(EVERYTHING), CODEC_PROTO);
    EXPECT_BYTES(convert(&arena, CODEC_PROTO, binary, CODEC_JSON), EVERYTHING);
    EXPECT_BYTES(convert(&arena, CODEC_PROTO, BYTES(""), CODEC_JSON), "{}");
    // Field 2 is "x", 13 is 300 unpacked, 10 is two bytes, and 99 is unknown.
    binary = BYTES("\x12\x01x\x68\xac\x02\x52\x02\xfb\xff\x98\x06\x01");
    EXPECT_BYTES(convert(&arena, CODEC_PROTO, binary, CODEC_JSON),
                 "{\"ID\":\"x\",\"rawData\":\"+/8=\",\"values\":[\"300\"]}");
}

TEST(json_is_read_in_every_spelling_and_written_in_one)
{
    static const char *const cases[][2] = {
        {"{\"profile_typeID\":\"a\",\"max_nodes\":5}",
         "{\"profileTypeID\":\"a\",\"maxNodes\":\"5\"}"},
        {"{\"profileTypeId\":\"a\",\"id\":\"b\",\"other\":{\"x\":[1]}}", "{}"},
        {"{\"ID\":null,\"values\":null,\"child\":null,\"maxNodes\":null}", "{}"},
        {"{\"ID\":\"\",\"big\":0,\"real\":0,\"flag\":false,\"rawData\":\"\",\"names\":[]}", "{}"},
        {"{\"values\":[9007199254740993,\"-2\",1e3,\"4.0\"]}",
         "{\"values\":[\"9007199254740993\",\"-2\",\"1000\",\"4\"]}"},
        {"{\"small\":\"7\",\"real\":\"2.5\"}", "{\"small\":7,\"real\":2.5}"},
        {"{\"real\":\"NaN\",\"single\":\"-Infinity\"}",
         "{\"real\":\"NaN\",\"single\":\"-Infinity\"}"},
        {"{\"color\":1}", "{\"color\":\"COLOR_RED\"}"},
        {"{\"color\":\"NEW\",\"colors\":[\"NEW\",1]}", "{\"colors\":[\"COLOR_RED\"]}"},
        {"{\"rawData\":\"-_8\"}", "{\"rawData\":\"+/8=\"}"},
        {"{\"rawData\":\"QQ\"}", "{\"rawData\":\"QQ==\"}"},
        {"{\"rawData\":\"QUJD\"}", "{\"rawData\":\"QUJD\"}"},
        {"{\"rawData\":\"QU\\r\\nJD\\nQQ==\\n\"}", "{\"rawData\":\"QUJDQQ==\"}"},
        {"{\"text\":null,\"nested\":{}}", "{\"nested\":{}}"},
    };
    CLEANUP(arena_release) struct arena arena = arena_init(NULL);
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        EXPECT_BYTES(convert(&arena, CODEC_JSON, bytes_of(cases[i][0]), CODEC_JSON), cases[i][1]);
}

TEST(bad_input_is_refused_by_name)
{
    static const struct {
        enum codec codec;
        struct bytes input;
        const char *message;
    } cases[] = {
        {CODEC_JSON, BYTES_INIT("[]"), "the message must be an object"},
        {CODEC_JSON, BYTES_INIT("{\"ID\":1}"), "ID must be a string"},
        {CODEC_JSON, BYTES_INIT("{\"ID\":\"a\\u0000\"}"), "bad JSON"},
        {CODEC_JSON, BYTES_INIT("{\"ID\":\"\xff\"}"), "bad JSON"},
        {CODEC_JSON, BYTES_INIT("{\"big\":1.5}"), "big must be a 64-bit integer"},
        {CODEC_JSON, BYTES_INIT("{\"big\":\"9223372036854775808\"}"), "big must be"},
        {CODEC_JSON, BYTES_INIT("{\"big\":\"\"}"), "big must be"},
        {CODEC_JSON, BYTES_INIT("{\"big\":\"0x10\"}"), "big must be"},
        {CODEC_JSON, BYTES_INIT("{\"huge\":-1}"), "huge must be an unsigned"},
        {CODEC_JSON, BYTES_INIT("{\"huge\":\"18446744073709551616\"}"), "huge must be"},
        {CODEC_JSON, BYTES_INIT("{\"small\":2147483648}"), "small must be a 32-bit"},
        {CODEC_JSON, BYTES_INIT("{\"natural\":-1}"), "natural must be an unsigned"},
        {CODEC_JSON, BYTES_INIT("{\"real\":\"1e999\"}"), "real must be a number"},
        {CODEC_JSON, BYTES_INIT("{\"single\":1e39}"), "single must be"},
        {CODEC_JSON, BYTES_INIT("{\"flag\":1}"), "flag must be true or false"},
        {CODEC_JSON, BYTES_INIT("{\"rawData\":\"A\"}"), "raw_data must be base64"},
        {CODEC_JSON, BYTES_INIT("{\"rawData\":\"A!AA\"}"), "base64"},
        {CODEC_JSON, BYTES_INIT("{\"rawData\":\"A=AA\"}"), "base64"},
        {CODEC_JSON, BYTES_INIT("{\"rawData\":\"    AAAA\"}"), "base64"},
        {CODEC_JSON, BYTES_INIT("{\"rawData\":7}"), "base64"},
        {CODEC_JSON, BYTES_INIT("{\"names\":\"a\"}"), "names must be an array"},
        {CODEC_JSON, BYTES_INIT("{\"children\":[{\"big\":1},null]}"), "children must be an object"},
        {CODEC_JSON, BYTES_INIT("{\"text\":\"\",\"nested\":{}}"), "text and nested exclude"},
        {CODEC_PROTO, BYTES_INIT("\x12\x02x\0"), "Sample.ID is not UTF-8, or holds a NUL"},
        {CODEC_PROTO, BYTES_INIT("\x62\x03\x7a\x01\xff"), "Sample.names is not UTF-8"},
        {CODEC_PROTO, BYTES_INIT("\x18\x01\x12\xff\xff\xff\xff\x0f"), "byte 2 of a Sample"},
        {CODEC_PROTO, BYTES_INIT("\0\0"), "malformed"},
        {CODEC_PROTO, BYTES_INIT("\x10\x01"), "declared type"},
    };
    CLEANUP(arena_release) struct arena arena = arena_init(NULL);
    struct error err;
    ProtobufCMessage *message;
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        EXPECT_ERROR(decode(cases[i].codec, cases[i].input, &arena, &message, &err),
                     CODE_INVALID_ARGUMENT, cases[i].message);
}

TEST(nesting_is_bounded_in_both_forms)
{
    static Test__Sample chain[CODEC_MAX_DEPTH + 1];
    for (size_t i = 0; i < COUNT_OF(chain); i++) {
        test__sample__init(&chain[i]);
        chain[i].child = i ? &chain[i - 1] : NULL;
    }
    CLEANUP(arena_release) struct arena arena = arena_init(NULL);
    struct error err;
    for (enum codec codec = CODEC_PROTO; codec <= CODEC_JSON; codec++) {
        struct writer writer = writer_init(&arena, &err);
        struct bytes input;
        ProtobufCMessage *message;
        codec_encode(codec, &chain[CODEC_MAX_DEPTH - 1].base, &writer);
        EXPECT_OK(writer_finish(&writer, &input) && decode(codec, input, &arena, &message, &err));
        writer_clear(&writer);
        codec_encode(codec, &chain[CODEC_MAX_DEPTH].base, &writer);
        EXPECT_ERROR(writer_finish(&writer, &input) && decode(codec, input, &arena, &message, &err),
                     CODE_INVALID_ARGUMENT, "more than 64 deep");
    }
}

TEST(a_small_message_that_decodes_huge_stops_at_the_budget)
{
    // Empty children; then one list sent over and over, whose values are joined each time.
    const struct bytes units[] = {BYTES("\x72\0"), BYTES("\xb2\x01\x02\x08\x01")};
    for (size_t unit = 0; unit < COUNT_OF(units); unit++) {
        CLEANUP(arena_release) struct arena scratch = arena_init(NULL);
        struct error err;
        struct writer writer = writer_init(&scratch, &err);
        for (int i = 0; i < 50000; i++)
            writer_bytes(&writer, units[unit]);
        struct bytes input;
        EXPECT_OK(writer_finish(&writer, &input));
        struct budget budget = {.name = "tests", .limit_bytes = 4 * MIB};
        CLEANUP(arena_release) struct arena arena = arena_init(&budget);
        ProtobufCMessage *message;
        EXPECT_ERROR(decode(CODEC_PROTO, input, &arena, &message, &err), CODE_RESOURCE_EXHAUSTED,
                     "4 MiB");
    }
}

// What decodes must encode to JSON that decodes again, to the same.
static void expect_refused_or_stable(enum codec codec, struct bytes input)
{
    CLEANUP(arena_release) struct arena arena = arena_init(NULL);
    struct error err;
    ProtobufCMessage *message;
    if (!decode(codec, input, &arena, &message, &err)) {
        EXPECT_EQ(err.code, CODE_INVALID_ARGUMENT);
        return;
    }
    struct bytes json = convert(&arena, codec, input, CODEC_JSON);
    EXPECT(bytes_equal(convert(&arena, CODEC_JSON, json, CODEC_JSON), json));
}

TEST(cuts_and_mutations_are_refused_or_stable)
{
    uint64_t random = test_seed();
    CLEANUP(arena_release) struct arena arena = arena_init(NULL);
    for (enum codec codec = CODEC_PROTO; codec <= CODEC_JSON; codec++) {
        struct bytes whole = convert(&arena, CODEC_JSON, BYTES(EVERYTHING), codec);
        for (size_t cut = 0; cut < whole.size; cut++)
            expect_refused_or_stable(codec, bytes_slice(whole, 0, cut));
        for (int round = 0; round < 5000; round++) {
            uint8_t mutant[sizeof EVERYTHING];
            memcpy(mutant, whole.data, whole.size);
            for (uint64_t left = 1 + test_random(&random, 3); left; left--)
                mutant[test_random(&random, whole.size)] = (uint8_t)test_random(&random, 256);
            expect_refused_or_stable(codec, (struct bytes){mutant, whole.size});
        }
    }
}
