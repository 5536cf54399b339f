#include "common/base64/base64.h"

#include "tests/unit/support/test.h"

TEST(both_alphabets_are_written_and_read_back)
{
    static const struct {
        const char *data;
        const char *standard;
        const char *url;
    } cases[] = {{"", "", ""},
                 {"\xfb", "+w==", "-w"},
                 {"\xfb\xff", "+/8=", "-_8"},
                 {"\xfb\xff\xbf", "+/+/", "-_-_"}};
    CLEANUP(arena_release) struct arena arena = arena_init(NULL);
    struct error err;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct bytes data = bytes_of(cases[i].data);
        EXPECT_BYTES(bytes_of(base64_string(data, &arena, &err)), cases[i].standard);
        struct writer writer = writer_init(&arena, &err);
        base64_encode_url(data, &writer);
        EXPECT_BYTES(bytes_of(writer_string(&writer)), cases[i].url);

        EXPECT_OK(base64_decode(bytes_of(cases[i].standard), "it", &arena, &data, &err));
        EXPECT_BYTES(data, cases[i].data);
        EXPECT_OK(base64_decode(bytes_of(cases[i].url), "it", &arena, &data, &err));
        EXPECT_BYTES(data, cases[i].data);
    }
}

TEST(megabytes_are_padded_only_at_their_end)
{
    CLEANUP(arena_release) struct arena arena = arena_init(NULL);
    struct error err;
    const size_t size = 4 * MIB;
    uint8_t *data = ARENA_ZEROED(&arena, uint8_t, size, &err);
    EXPECT_OK(data);
    data[size - 1] = 1;
    struct bytes text = bytes_of(base64_string((struct bytes){data, size}, &arena, &err));
    struct bytes decoded;
    EXPECT_OK(base64_decode(text, "it", &arena, &decoded, &err));
    EXPECT(bytes_equal(decoded, (struct bytes){data, size}));
}
