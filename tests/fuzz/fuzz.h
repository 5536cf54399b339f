// tests/fuzz/fuzz.h: declares fuzz targets. Each is also a test, which replays corpus/<its name>.
// A target checks with EXPECT, and returns whether kiln accepted the input.
#pragma once
#include "common/base/writer.h"
#include "tests/unit/support/test.h"

#define FUZZ(name)                                                                                 \
    static bool fuzz_##name(struct bytes input, struct arena *arena);                              \
    __attribute__((constructor)) static void register_target_##name(void)                          \
    {                                                                                              \
        fuzz_register(#name, fuzz_##name);                                                         \
    }                                                                                              \
    TEST(name##_replays_its_corpus)                                                                \
    {                                                                                              \
        fuzz_replay(#name, fuzz_##name);                                                           \
    }                                                                                              \
    static bool fuzz_##name(struct bytes input, struct arena *arena)

typedef bool fuzz_target(struct bytes input, struct arena *arena);

void fuzz_register(const char *name, fuzz_target *target);
void fuzz_replay(const char *name, fuzz_target *target);

// Whether to make checks that cost many times what the parser does: always in a replay, and for one
// input in 32 under libFuzzer.
bool fuzz_is_thorough(void);

// Takes the first byte, as a number below `count`.
size_t fuzz_choose(struct bytes *input, size_t count);

// Takes all up to the next line of "---", or else the rest.
struct bytes fuzz_take_part(struct bytes *input);

// For formats that kiln writes itself, an input is a list of edits to a sound sample, which is made
// of numbered pieces. So the input need not get checksums right, and outlasts a change of format.
//
//     u8 piece │ u16 offset │ u8: bytes to drop * 16 + bytes to put │ the bytes to put
//     u8 piece │ u16 offset │ u8: 0xc0 + n │ u8 k      the varint there becomes 2^n + k % 4 - 2
//
// Pieces count modulo `piece_count`, and offsets modulo the size plus one.
struct bytes fuzz_edit(struct bytes piece, size_t number, size_t piece_count, struct bytes edits,
                       struct arena *arena);

// What a writer holds, in memory of just that size, so that a read past its end shows.
struct bytes fuzz_written(const struct writer *writer);
