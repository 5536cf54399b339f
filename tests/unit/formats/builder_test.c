#include "common/formats/builder.h"

#include "tests/unit/formats/describe.h"
#include "tests/unit/support/test.h"

TEST(frames_are_one_location_only_if_name_file_and_line_are_equal)
{
    CLEANUP(arena_release) struct arena arena = arena_init(NULL);
    struct error err;
    struct profile_builder builder;
    EXPECT_OK(profile_builder_init(&builder, &arena, &err));
    const struct frame frames[] = {{BYTES("f"), BYTES(""), 0},
                                   {BYTES("f"), BYTES(""), 7},
                                   {BYTES("f"), BYTES("a.py"), 7},
                                   {BYTES("g"), BYTES(""), 0}};
    for (size_t i = 0; i < 2 * COUNT_OF(frames); i++) {
        uint32_t location;
        EXPECT_OK(profile_builder_frame(&builder, frames[i % COUNT_OF(frames)], &location, &err));
        EXPECT_EQ(location, i % COUNT_OF(frames));
    }
}

TEST(a_built_sample_has_its_stack_and_labels)
{
    CLEANUP(arena_release) struct arena arena = arena_init(NULL);
    struct error err;
    struct profile_builder builder;
    struct profile profile = {.type_count = 2};
    uint32_t locations[2];
    struct sample sample;
    struct label label = {BYTES("thread"), BYTES("io")};
    EXPECT_OK(profile_builder_init(&builder, &arena, &err));
    EXPECT_OK(
        profile_builder_frame(&builder, (struct frame){.name = BYTES("a")}, &locations[0], &err));
    EXPECT_OK(
        profile_builder_frame(&builder, (struct frame){.name = BYTES("b")}, &locations[1], &err));
    EXPECT_OK(profile_builder_labels(&builder, (struct labels){&label, 1}, &sample, &err));
    const uint32_t stacks[][2] = {{locations[0], locations[1]}, {locations[1], locations[0]}};
    for (size_t i = 0; i < COUNT_OF(stacks); i++) {
        EXPECT_OK(profile_builder_stack(&builder, stacks[i], 2, &sample.stack, &err));
        EXPECT_OK(profile_add_sample(&profile, &arena, sample, (const int64_t[]){1, 2}, &err));
    }
    label.value = BYTES("i\0o");
    EXPECT_ERROR(profile_builder_labels(&builder, (struct labels){&label, 1}, &sample, &err),
                 CODE_INVALID_ARGUMENT, "'thread' holds a NUL");
    profile_builder_finish(&builder, &profile);
    EXPECT_BYTES(describe(&profile, &arena), "b;a 1 2 thread=io\na;b 1 2 thread=io\n");
}

TEST(a_bad_byte_is_found_at_every_place_in_a_text)
{
    CLEANUP(arena_release) struct arena arena = arena_init(NULL);
    struct error err;
    uint8_t buffer[26];
    for (size_t size = 1; size <= sizeof buffer; size++) {
        for (size_t at = 0; at < size; at++) {
            struct bytes text = {memset(buffer, 'x', sizeof buffer), size};
            buffer[at] = 0x80;
            EXPECT_ERROR(profile_clean_text(&text, &arena, &err), CODE_INVALID_ARGUMENT, "UTF-8");
            buffer[at] = 0;
            EXPECT_OK(profile_clean_text(&text, &arena, &err));
            EXPECT_EQ(text.size, size + 2);
        }
    }
}
