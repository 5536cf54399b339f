#include "agent/address.h"
#include "tests/unit/support/test.h"

TEST(an_address_gains_a_scheme_and_is_shown_without_its_login)
{
    static const char *const cases[][3] = {
        {" host:4040\n", "http://host:4040", "http://host:4040"},
        {"HTTPS://host/path//", "HTTPS://host/path", "HTTPS://host/path"},
        {"ann:ses@me@host", "http://ann:ses@me@host", "http://host"},
    };
    CLEANUP(arena_release) struct arena arena = arena_init(NULL);
    struct error err = {0};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct address address;
        EXPECT_OK(address_parse(cases[i][0], "--url", &arena, &address, &err));
        EXPECT_BYTES(bytes_of(address.url), cases[i][1]);
        EXPECT_BYTES(bytes_of(address.shown_url), cases[i][2]);
    }
}

TEST(a_refusal_names_the_flag_and_not_the_password)
{
    static const char *const cases[] = {
        "",       "http://", "ann:sesame@", "ftp://ann:sesame@host", "host?key=sesame",
        "host#a", "ho\tst"};
    CLEANUP(arena_release) struct arena arena = arena_init(NULL);
    struct error err = {0};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct address address;
        EXPECT_ERROR(address_parse(cases[i], "--url", &arena, &address, &err),
                     CODE_INVALID_ARGUMENT, "--url must be like");
        EXPECT(!strstr(err.message, "sesame"));
    }
}
