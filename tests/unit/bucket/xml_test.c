#include "common/remote/xml.h"

#include "tests/unit/support/test.h"

// Whoever reads a refusal goes on to look at the root, whether or not there is one.
TEST(an_answer_that_there_is_no_memory_for_gives_no_root)
{
    struct budget budget = {.name = "queries", .limit_bytes = 1};
    CLEANUP(arena_release) struct arena arena = arena_init(&budget);
    struct error err;
    const struct web_call call = {.arena = &arena, .err = &err};
    const struct bytes refusal = BYTES("<Error><Code>SlowDown</Code></Error>");
    const struct xml *root = NULL;
    EXPECT_ERROR(xml_parse(&call, refusal, &root), CODE_RESOURCE_EXHAUSTED, "queries");
    EXPECT(!root);

    budget.limit_bytes = MIB;
    EXPECT_OK(xml_parse(&call, refusal, &root));
    EXPECT_BYTES(bytes_of(xml_field(root, "Code")), "SlowDown");
}
