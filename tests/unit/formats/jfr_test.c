#include "common/formats/jfr/jfr.h"

#include "common/formats/jfr/names.h"
#include "tests/unit/formats/describe_set.h"
#include "tests/unit/formats/jfr_writer.h"
#include "tests/unit/support/test.h"

#define TYPES                                                                                      \
    "2 long\n3 boolean\n4 java.lang.String\n5 double\n"                                            \
    "10 Symbol string:4\n11 Class name:10*\n12 Method type:11* name:10*\n"                         \
    "13 Frame method:12* lineNumber:2\n14 Trace truncated:3 frames:13[\n15 State name:4\n"         \
    "20 jdk.ExecutionSample stackTrace:14* state:15*\n"                                            \
    "21 jdk.ActiveSetting name:4 value:4\n"

// Stack 1 is A.run;A.work, and stack 2 is A.run. State 1 runs, and state 2 sleeps.
#define SYMBOLS "10 3 1 'A 2 'run 3 'work\n"
#define STRUCTURE                                                                                  \
    "11 1 1 1\n12 2 1 1 2 2 1 3\n14 2 1 x00 2 2 7 1 8 2 x01 1 1 9\n"                               \
    "15 2 1 'STATE_RUNNABLE 2 'STATE_SLEEPING\n"
#define POOLS SYMBOLS STRUCTURE

#define CPU "[process_cpu:cpu]\n"
#define WALL "[wall:wall]\n"

// Context 7 is {1: 2}, and the strings are {1: "k", 2: "v", 3: "GET"}.
#define SNAPSHOT                                                                                   \
    BYTES("\x0a\x0a\x08\x07\x12\x06\x0a\x04\x08\x01\x10\x02"                                       \
          "\x12\x05\x08\x01\x12\x01k\x12\x05\x08\x02\x12\x01v\x12\x07\x08\x03\x12\x03GET")
#define TAGGED_TYPE                                                                                \
    "30 jdk.ObjectAllocationInNewTLAB stackTrace:14* allocationSize:2 tlabSize:2 contextId:2 "     \
    "spanId:2 spanName:2 traceIdHi:2 traceIdLo:2\n"
#define TAGGED_EVENTS                                                                              \
    "30 2 1 10 7 0 0 0 0\n30 2 1 20 7 -2 3 1 2\n30 2 1 30 9 0 9 0 0\n30 2 1 40 7 0 0 0 0\n"

static bool decode_with(struct bytes recording, struct bytes labels, struct profile_set *set,
                        struct error *err)
{
    struct bytes mode;
    return jfr_decode(&(struct jfr_input){recording, labels, .period_ns = 10}, set, &mode, err);
}

static bool decode(struct bytes input, struct profile_set *set, struct error *err)
{
    return decode_with(input, SNAPSHOT, set, err);
}

static struct bytes record(const struct jfr_sketch *chunks, size_t count, struct arena *arena)
{
    struct error err;
    struct writer writer = writer_init(arena, &err);
    for (size_t i = 0; i < count; i++)
        jfr_write_chunk(&writer, chunks[i]);
    return written(&writer);
}

static void expect_chunk(const char *types, const char *pools, const char *events,
                         const char *expected)
{
    CLEANUP(arena_release) struct arena arena = arena_init(NULL);
    expect_set(decode, record(&(struct jfr_sketch){types, pools, events, 0}, 1, &arena), expected);
}

static void expect_refusal(const char *types, const char *pools, const char *events,
                           const char *message)
{
    CLEANUP(arena_release) struct arena arena = arena_init(NULL);
    expect_set_failure(decode, record(&(struct jfr_sketch){types, pools, events, 0}, 1, &arena),
                       CODE_INVALID_ARGUMENT, message);
}

TEST(an_execution_sample_is_cpu_time_if_awake_and_wall_time_in_wall_mode)
{
    expect_chunk(TYPES, POOLS, "20 1 1\n20 2 2\n20 1 1\n20 2 9\n", CPU "A.run;A.work 20\n");
    expect_chunk(TYPES, POOLS, "21 'event 'wall\n21 'alloc 'cpu\n20 1 1\n20 2 2\n",
                 CPU "A.run;A.work 10\n" WALL "A.run;A.work 10\nA.run 10\n");
}

TEST(a_wall_clock_sample_counts_its_samples_and_later_events_count_one)
{
    const char *types = TYPES "30 profiler.WallClockSample stackTrace:14* state:15* samples:2\n";
    expect_chunk(types, POOLS, "30 1 1 5\n20 2 1\n", WALL "A.run;A.work 50\n" CPU "A.run 10\n");
    expect_chunk(types, POOLS, "21 'event 'wall\n30 1 1 5\n30 2 2 3\n",
                 CPU "A.run;A.work 50\n" WALL "A.run;A.work 50\nA.run 30\n");
}

TEST(waits_are_converted_from_ticks_and_allocations_are_summed)
{
    expect_chunk(TYPES "30 jdk.JavaMonitorEnter duration:2 stackTrace:14*\n"
                       "31 jdk.ThreadPark duration:2 stackTrace:14*\n"
                       "32 profiler.Malloc stackTrace:14* size:2\n",
                 POOLS, "30 100 2\n30 -6 2\n31 9000000000000000000 2\n32 2 5\n32 2 6\n",
                 "[mutex:contentions:delay]\nA.run 2 50\n"
                 "[block:contentions:delay]\nA.run 1 4500000000000000000\n"
                 "[memory:malloc_objects:malloc_bytes]\nA.run 2 11\n");
}

TEST(unknown_jfr_events_fields_and_pools_are_skipped)
{
    expect_chunk(
        TYPES "40 Pair ratio:5 names:4[\n41 app.Custom pair:40\n"
              "30 profiler.LiveObject pairs:40[ flags:3[ stackTrace:14*\n",
        POOLS "40 1 1 x0000000000000000 1 'a\n99 0\n",
        "41 xffff\n77 xffffff\n30 2 x0000000000000000 2 'a x00 x0000000000000000 0 1 x01 2\n",
        "[memory:live]\nA.run 1\n");
}

TEST(what_a_jfr_key_does_not_name_is_left_out)
{
    // Stack 3 has a method that is unknown, and one whose class is.
    expect_chunk(TYPES, POOLS "12 1 3 9 2\n14 1 3 x00 3 9 0 3 0 1 0\n", "20 3 1\n20 4 1\n20 0 1\n",
                 CPU "A.run 10\nunknown 10\n");
}

TEST(jfr_strings_come_in_every_encoding)
{
    // A key, UTF-16 with a pair and half a pair, Latin-1, and the JVM's UTF-8 with a wrong byte.
    expect_chunk(TYPES,
                 "4 1 5 'K\n10 3 1 x02 5 2 x04 4 8364 55357 56832 55357 3 x05 2 x67f6\n" STRUCTURE,
                 "20 1 1\n", CPU "K.€😀\uFFFD;K.gö 10\n");
    expect_chunk(TYPES, "10 3 1 x01 2 x03 8 x61eda0bdedb880ff 3 x00\n" STRUCTURE, "20 1 1\n",
                 CPU ".a😀\uFFFD;. 10\n");
}

TEST(each_jfr_chunk_has_its_own_types_and_keys_but_the_mode_lasts)
{
    CLEANUP(arena_release) struct arena arena = arena_init(NULL);
    const struct jfr_sketch chunks[] = {
        {TYPES, POOLS, "21 x05 5 x6576656e74 x05 4 x77616c6c\n20 2 2\n", 0},
        {TYPES "30 jdk.ExecutionSample state:15* stackTrace:14*\n",
         "10 3 1 'B 2 'go 3 'on\n" STRUCTURE, "30 2 1\n", 0},
        {TYPES, POOLS, "20 2 2\n", 0},
    };
    expect_set(decode, record(chunks, COUNT_OF(chunks), &arena), WALL "A.run 20\nB.go;B.on 10\n");
}

TEST(jfr_events_get_the_labels_of_their_context_and_span)
{
    expect_chunk(TYPES TAGGED_TYPE, POOLS, TAGGED_EVENTS,
                 "[memory:alloc_in_new_tlab_objects:alloc_in_new_tlab_bytes]\n"
                 "A.run 2 50 k=v\n"
                 "A.run 1 20 k=v profile_id=fffffffffffffffe span_name=GET "
                 "trace_id=00000000000000010000000000000002\n"
                 "A.run 1 30\n");
}

TEST(generated_java_names_are_folded)
{
    static const char *const cases[][2] = {
        {"A$$Lambda$66.0x08fd", "A$$Lambda_"},
        {"A$$Lambda/0x00007f", "A$$Lambda_"},
        {"A$$Lambda$5/1831932724", "A$$Lambda_"},
        {"A$$Lambda12", "A$$Lambda_"},
        {"A$$Lambda$66", NULL},
        {"123", NULL},
        {"jdk/internal/reflect/GeneratedMethodAccessor31",
         "jdk/internal/reflect/GeneratedMethodAccessor_"},
        {"A$$EnhancerBySpringCGLIB$$1f$$Fast", "A$$EnhancerBySpringCGLIB$$_"},
        {"./tmp/libzstd-jni-1.5.1-169.so (deleted)", "libzstd-jni-_.so"},
        {"libzstd-jni-1.5-169.so", NULL},
        {"/tmp/libamazonCorrettoCryptoProvider109b39cf33c563eb.so",
         "libamazonCorrettoCryptoProvider_.so"},
        {"amazonCorrettoCryptoProviderNativeLibraries.7382c2f79097f415/libcrypto.so",
         "libamazonCorrettoCryptoProvider_.so"},
        {"libasyncProfiler-linux-musl-x64-505cc1.so", "libasyncProfiler-_.so"},
        {"libasyncProfiler-linux-x64.so", NULL},
    };
    CLEANUP(arena_release) struct arena arena = arena_init(NULL);
    struct error err;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct bytes folded;
        EXPECT_OK(jfr_fold_name(bytes_of(cases[i][0]), &arena, &folded, &err));
        EXPECT_BYTES(folded, cases[i][1] ? cases[i][1] : cases[i][0]);
    }
}

TEST(a_jfr_chunk_that_would_never_end_is_refused)
{
    expect_refusal(TYPES "40 Loop next:40\n", POOLS "40 1 1 1\n", "", "nest more than 8 deep");
    expect_refusal(TYPES "40 Void\n41 Voids all:40[\n", POOLS "41 1 1 1 1\n", "",
                   "values of Void are empty");
    expect_refusal(TYPES, "4 1 5 x02 5\n10 1 1 x02 5\n" STRUCTURE, "20 1 1\n",
                   "more than 3 constants");
    expect_refusal(TYPES, POOLS "14 1 5 x00 999999999999\n", "", "a value is damaged");
    expect_refusal(TYPES, POOLS "14 999999999999\n", "", "a constant pool is damaged");

    // The first event of the two is 13 bytes long, and leads back to the second.
    CLEANUP(arena_release) struct arena arena = arena_init(NULL);
    expect_set_failure(decode,
                       record(&(struct jfr_sketch){TYPES, "10 1 1 x00\n10 0\n", "", 13}, 1, &arena),
                       CODE_INVALID_ARGUMENT, "chain of its constant pools has no end");
}

TEST(a_jfr_chunk_with_too_many_types_is_refused)
{
    CLEANUP(arena_release) struct arena arena = arena_init(NULL);
    struct error err;
    struct writer types = writer_init(&arena, &err);
    for (int i = 1; i <= 65537; i++)
        writer_printf(&types, "%d Type\n", i);
    expect_refusal(arena_string(&arena, written(&types), &err), "", "", "more than 65536 types");
}

TEST(a_long_java_name_in_many_methods_meets_the_limit)
{
    CLEANUP(arena_release) struct arena arena = arena_init(NULL);
    struct error err;
    struct writer pools = writer_init(&arena, &err);
    writer_printf(&pools, "15 1 1 'STATE_RUNNABLE\n10 1 1 '%020000d\n11 1 1 1\n12 100", 0);
    for (int i = 0; i < 100; i++)
        writer_printf(&pools, " %d 1 1", i);
    writer_printf(&pools, "\n14 1 1 x00 100");
    for (int i = 0; i < 100; i++)
        writer_printf(&pools, " %d 0", i);
    const struct jfr_sketch chunk = {TYPES, arena_string(&arena, written(&pools), &err), "20 1 1\n",
                                     0};
    expect_set_failure(decode, record(&chunk, 1, &arena), CODE_OUT_OF_RANGE, "spells out more");
}

static bool decode_labels(struct bytes labels, struct profile_set *set, struct error *err)
{
    CLEANUP(arena_release) struct arena arena = arena_init(NULL);
    const struct jfr_sketch chunk = {TYPES TAGGED_TYPE, POOLS, TAGGED_EVENTS, 0};
    return decode_with(record(&chunk, 1, &arena), labels, set, err);
}

TEST(a_damaged_jfr_recording_is_read_soundly_or_refused)
{
    CLEANUP(arena_release) struct arena arena = arena_init(NULL);
    const struct jfr_sketch chunk = {TYPES TAGGED_TYPE,
                                     "4 1 5 'K\n10 3 1 x02 5 2 x04 1 228 3 'work\n" STRUCTURE,
                                     "21 'event 'wall\n20 1 1\n" TAGGED_EVENTS, 0};
    sweep_set(decode, record(&chunk, 1, &arena));
    sweep_set(decode_labels, SNAPSHOT);
    expect_set_failure(decode, BYTES(""), CODE_INVALID_ARGUMENT, "does not start with 'FLR'");
}
