#include "tests/fuzz/fuzz.h"

#include "common/base/hash.h"
#include "common/base/log.h"
#include "common/document/text.h"

#include <glob.h>
#include <stdio.h>

#define MAX_EDITS 24
#define EDIT_NUMBER 0xc0

static fuzz_target *chosen;
static bool is_thorough = true;

void fuzz_register(const char *name, fuzz_target *target)
{
    if (bytes_equal(bytes_of(getenv("KILN_FUZZ_TARGET")), bytes_of(name)))
        chosen = target;
}

static bool run(fuzz_target *target, struct bytes input)
{
    log_set_level(LOG_ERROR + 1); // Refusals would fill the log.
    struct budget budget = {.name = "one input", .limit_bytes = 256 * MIB};
    CLEANUP(arena_release) struct arena arena = arena_init(&budget);
    return target(input, &arena);
}

int LLVMFuzzerInitialize(const int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerInitialize(const int *argc, char ***argv)
{
    (void)argc;
    if (!chosen) {
        fprintf(stderr, "%s: KILN_FUZZ_TARGET must name a folder of tests/fuzz/corpus\n", **argv);
        exit(2);
    }
    hash_table_seed = 0; // An input then takes the same path in every run.
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct bytes input = {data, size};
    is_thorough = hash64(input, 0) % 32 == 0;
    run(chosen, input);
    return 0;
}

void fuzz_replay(const char *name, fuzz_target *target)
{
    char pattern[64];
    snprintf(pattern, sizeof pattern, "tests/fuzz/corpus/%s/*", name);
    CLEANUP(globfree) glob_t files;
    EXPECT_EQ(glob(pattern, 0, NULL, &files), 0);
    size_t seed_count = 0;
    for (size_t i = 0; i < files.gl_pathc; i++) {
        CLEANUP(arena_release) struct arena arena = arena_init(NULL);
        struct error err;
        struct bytes input;
        fprintf(stderr, "%s\n", files.gl_pathv[i]);
        EXPECT_OK(text_read(files.gl_pathv[i], &arena, &input, &err));
        struct writer exact = writer_init(&arena, &err);
        writer_bytes(&exact, input);
        bool is_accepted = run(target, fuzz_written(&exact));
        // A target whose seeds are refused at the door would find nothing, and not say so.
        if (strstr(files.gl_pathv[i], "/seed-")) {
            EXPECT(is_accepted);
            seed_count++;
        }
    }
    EXPECT(seed_count);
}

bool fuzz_is_thorough(void)
{
    return is_thorough;
}

size_t fuzz_choose(struct bytes *input, size_t count)
{
    if (!input->size)
        return 0;
    size_t choice = input->data[0] % count;
    *input = bytes_slice(*input, 1, input->size);
    return choice;
}

struct bytes fuzz_take_part(struct bytes *input)
{
    const struct bytes separator = BYTES("\n---\n");
    struct bytes whole = *input;
    size_t at;
    if (!bytes_find(whole, separator, &at))
        at = whole.size;
    *input = bytes_slice(whole, MIN(at + separator.size, whole.size), whole.size);
    return bytes_slice(whole, 0, at);
}

// Writes what takes the place of the start of `*rest`, and drops that start.
static void replace_start(uint8_t how, struct bytes put, struct bytes *rest, struct writer *writer)
{
    if (how < EDIT_NUMBER) {
        writer_bytes(writer, put);
        *rest = bytes_slice(*rest, MIN(how / 16U, rest->size), rest->size);
        return;
    }
    writer_uvarint(writer, (UINT64_C(1) << (how - EDIT_NUMBER)) + fuzz_choose(&put, 4) - 2);
    while (fuzz_choose(rest, 256) >= 0x80)
        continue;
}

struct bytes fuzz_edit(struct bytes piece, size_t number, size_t piece_count, struct bytes edits,
                       struct arena *arena)
{
    struct reader reader = reader_init(edits);
    uint8_t head[4];
    for (size_t i = 0; i < MAX_EDITS && reader_copy(&reader, head, sizeof head); i++) {
        size_t put_size = head[3] < EDIT_NUMBER ? head[3] % 16U : 1;
        struct bytes put;
        EXPECT(reader_bytes(&reader, MIN(put_size, reader_remaining(&reader)), &put));
        if (head[0] % piece_count != number)
            continue;
        size_t offset = (head[1] + (size_t)head[2] * 256) % (piece.size + 1);
        struct bytes rest = bytes_slice(piece, offset, piece.size);
        struct error err;
        struct writer writer = writer_init(arena, &err);
        writer_bytes(&writer, bytes_slice(piece, 0, offset));
        replace_start(head[3], put, &rest, &writer);
        writer_bytes(&writer, rest);
        piece = fuzz_written(&writer);
    }
    return piece;
}

struct bytes fuzz_written(const struct writer *writer)
{
    struct error err;
    struct bytes written;
    EXPECT(writer_finish(writer, &written));
    uint8_t *copy = ARENA_ARRAY(writer->arena, uint8_t, written.size, &err);
    EXPECT_OK(copy);
    if (written.size)
        memcpy(copy, written.data, written.size);
    return (struct bytes){copy, written.size};
}
