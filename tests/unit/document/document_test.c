#include "common/document/document.h"

#include "common/base/writer.h"
#include "tests/unit/support/test.h"

TEST(merge_keys_that_spell_out_too_many_entries_are_refused)
{
    CLEANUP(arena_release) struct arena arena = arena_init(NULL);
    struct error err;
    struct writer writer = writer_init(&arena, &err);
    writer_printf(&writer, "base: &base\n");
    for (int i = 0; i < 1000; i++)
        writer_printf(&writer, "  key%d: 1\n", i);
    for (int i = 0; i < 1000; i++)
        writer_printf(&writer, "copy%d: {<<: *base}\n", i);
    struct bytes text;
    EXPECT_OK(writer_finish(&writer, &text));
    const struct node *root;
    EXPECT_ERROR(document_parse("wide.yaml", text, &arena, &root, &err), CODE_INVALID_ARGUMENT,
                 "more than 1000000 entries");
}
