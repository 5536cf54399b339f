#include "distributor/normalize.h"

#include "distributor/series_labels.h"
#include "tests/unit/distributor/sketch.h"
#include "tests/unit/support/fake_clock.h"
#include "tests/unit/support/test.h"

#define NOW_NS FAKE_CLOCK_START_NS
#define SHOP "__name__=cpu,service_name=shop"
#define HEAD "{" SHOP "} cpu:ns\n"

struct bench {
    struct arena arena;
    struct limits limits;
    struct normalized result;
    struct refusal refusal;
};

static void bench_release(struct bench *bench)
{
    arena_release(&bench->arena);
}

#define BENCH CLEANUP(bench_release) struct bench bench = {.limits = limits_default()}

static bool run(struct bench *bench, struct labels labels, const struct profile *profile)
{
    struct provenance provenance = {.now_ns = NOW_NS, .arrival_ns = NOW_NS};
    bench->refusal = (struct refusal){0};
    return labels_sort(labels, &bench->arena, &provenance.labels, &bench->refusal.error) &&
           normalize(profile, &provenance, &bench->limits, &bench->arena, &bench->result,
                     &bench->refusal);
}

static struct bytes stored_as(struct bench *bench, const char *labels, struct profile profile)
{
    if (!run(bench, sketch_labels(labels, &bench->arena), &profile))
        test_fail(__FILE__, __LINE__, "refused: %s", bench->refusal.error.message);
    struct error err;
    struct writer writer = writer_init(&bench->arena, &err);
    for (size_t i = 0; i < bench->result.uploads.count; i++)
        sketch_upload(&bench->result.uploads.items[i], &writer);
    struct bytes text;
    EXPECT_OK(writer_finish(&writer, &text));
    return text;
}

static struct profile cpu(struct bench *bench, const char *samples)
{
    return sketch_profile("cpu:ns", samples, &bench->arena);
}

static struct bytes stored(struct bench *bench, const char *labels, const char *samples)
{
    return stored_as(bench, labels, cpu(bench, samples));
}

static void expect_refusal(struct bench *bench, const char *labels, struct profile profile,
                           enum discard_reason reason, const char *message)
{
    bool ok = run(bench, sketch_labels(labels, &bench->arena), &profile);
    struct error err = bench->refusal.error;
    EXPECT_ERROR(ok, CODE_INVALID_ARGUMENT, message);
    EXPECT_EQ(bench->refusal.reason, reason);
}

static struct relabel_rules rule(struct bench *bench, const char *action, const char *source,
                                 const char *regex, const char *target)
{
    struct error err;
    struct relabel_rule *compiled = ARENA_NEW(&bench->arena, struct relabel_rule, &err);
    const char **sources = ARENA_NEW(&bench->arena, const char *, &err);
    EXPECT_OK(compiled && sources);
    *sources = source;
    const struct relabel_config config = {.action = action,
                                          .source_labels = sources,
                                          .source_label_count = source != NULL,
                                          .regex = regex,
                                          .target_label = target};
    EXPECT_OK(relabel_compile(config, &bench->arena, compiled, &err));
    return (struct relabel_rules){compiled, 1};
}

TEST(a_missing_or_empty_service_is_unknown_and_a_missing_time_is_now)
{
    BENCH;
    const char *expected = "{__name__=cpu,service_name=unknown_service} cpu:ns\n a;b 1\n";
    EXPECT_BYTES(stored(&bench, "__name__=cpu", "a;b 1"), expected);
    EXPECT_BYTES(stored(&bench, "service_name=,zone=,__name__=cpu", "a;b 1"), expected);
    EXPECT_EQ(bench.result.uploads.items[0].time_ns, NOW_NS);
}

TEST(a_time_must_lie_strictly_inside_the_window)
{
    BENCH;
    struct profile profile = cpu(&bench, "a 1");
    const struct {
        int64_t reject_older_than_ns, end_ns, inward_ns;
        const char *message;
    } ends[] = {
        {0, -31 * NS_PER_DAY, 1, "-retention-period starts at 2023-12-01T00:00:00Z"},
        {NS_PER_HOUR, -NS_PER_HOUR, 1, "reject-older-than starts at 2023-12-31T23:00:00Z"},
        {0, 10 * NS_PER_MINUTE, -1, "reject-newer-than ends at 2024-01-01T00:10:00Z"},
    };
    for (size_t i = 0; i < COUNT_OF(ends); i++) {
        bench.limits.reject_older_than_ns = ends[i].reject_older_than_ns;
        profile.time_ns = NOW_NS + ends[i].end_ns;
        expect_refusal(&bench, SHOP, profile, DISCARD_OUTSIDE_WINDOW, ends[i].message);
        profile.time_ns += ends[i].inward_ns;
        EXPECT_BYTES(stored_as(&bench, SHOP, profile), HEAD " a 1\n");
        EXPECT_EQ(bench.result.uploads.items[0].time_ns, profile.time_ns);
    }
    bench.limits.reject_newer_than_ns = 0;
    profile.time_ns = INT64_MAX;
    EXPECT_BYTES(stored_as(&bench, SHOP, profile), HEAD " a 1\n");
}

TEST(counts_over_their_limits_are_refused)
{
    BENCH;
    bench.limits.max_profile_stacktrace_samples = 2;
    bench.limits.max_profile_stacktrace_sample_labels = 1;
    EXPECT(stored(&bench, SHOP, "a 1\nb 1 x=1").size > 0);
    expect_refusal(&bench, SHOP, cpu(&bench, "a 1\na 1\na 1"), DISCARD_SAMPLES,
                   "3 samples, and -validation.max-profile-stacktrace-samples allows 2");
    expect_refusal(&bench, SHOP, cpu(&bench, "a 1 x=1,y=2"), DISCARD_SAMPLE_LABELS, "2 labels");
}

TEST(types_and_sums_that_cannot_be_stored_are_refused)
{
    BENCH;
    static const struct value_type many[SERIES_MAX_TYPES + 1];
    expect_refusal(&bench, SHOP, (struct profile){.types = many, .type_count = COUNT_OF(many)},
                   DISCARD_MALFORMED_PROFILE, "65 sample types");
    expect_refusal(&bench, SHOP, sketch_profile("in-use:bytes", "a 1", &bench.arena),
                   DISCARD_MALFORMED_PROFILE, "'in-use' holds a '-'");
    EXPECT(stored(&bench, SHOP, "a 9223372036854775806\nb 1").size > 0);
    expect_refusal(&bench, SHOP, cpu(&bench, "a 9223372036854775807\nb 1"),
                   DISCARD_MALFORMED_PROFILE, "'cpu' values exceeds 64 bits");
}

TEST(a_deep_stack_keeps_its_root_and_a_long_name_its_tail)
{
    BENCH;
    bench.limits.max_profile_stacktrace_depth = 2;
    bench.limits.max_profile_symbol_value_length = 4;
    EXPECT_BYTES(stored(&bench, SHOP, "a;b;c 1\na;b 2\nabcdef;xö123 3"),
                 HEAD " a;b 1\n a;b 2\n cdef;123 3\n");
    const struct stack *stacks = bench.result.uploads.items[0].stacks;
    EXPECT(hash128_equal(stacks[0].hash, stacks[1].hash));
}

TEST(shapes_are_removed_from_go_profiles_only)
{
    BENCH;
    const char *samples = "p.(*T[go.shape.[]int]).F[go.shape.a[b]][x] 1\np.(*T).F[x] 2\n"
                          "open[go.shape.[ 3\nmain.go 0";
    EXPECT_BYTES(stored(&bench, SHOP, samples),
                 HEAD " p.(*T).F[x] 1\n p.(*T).F[x] 2\n open[go.shape.[ 3\n");
    const struct stack *stacks = bench.result.uploads.items[0].stacks;
    EXPECT(hash128_equal(stacks[0].hash, stacks[1].hash));

    const struct {
        const char *labels, *samples;
        bool is_go;
    } cases[] = {
        {SHOP, "f[go.shape.a] 1", false},
        {SHOP, "a.py;b.go;f[go.shape.a] 1", false},
        {SHOP ",pyroscope_spy=gospy", "a.py;f[go.shape.a] 1", true},
        {SHOP ",pyroscope_spy=pyspy", "b.go;f[go.shape.a] 1", false},
        {SHOP ",pyroscope_spy=unknown", "b.go;a.py;f[go.shape.a] 1", true},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        EXPECT_EQ(
            bytes_has_suffix(stored(&bench, cases[i].labels, cases[i].samples), BYTES("f 1\n")),
            cases[i].is_go);
}

TEST(a_sample_counts_if_no_value_is_negative_and_one_is_positive)
{
    BENCH;
    struct profile profile = sketch_profile("n:1,t:ns", "a 0 0\nb 5 -1\nc 0 2", &bench.arena);
    EXPECT_BYTES(stored_as(&bench, SHOP, profile), "{" SHOP "} n:1 t:ns\n c 0 2\n");
    EXPECT_EQ(bench.result.uploads.items[0].stack_count, 1);
}

TEST(an_empty_profile_succeeds_whatever_its_labels)
{
    BENCH;
    EXPECT_BYTES(stored(&bench, "a=1,a=2", "a 0"), "");
    EXPECT_EQ(bench.result.uploads.count, 0);
}

TEST(columns_of_one_type_are_summed_and_rules_remove_columns)
{
    BENCH;
    struct profile profile =
        sketch_profile("a:x,b:x,a:x,a:y", "f 1 2 4 8\ng 0 1 0 0\nh 1 -1 0 0", &bench.arena);
    EXPECT_BYTES(stored_as(&bench, SHOP, profile), "{" SHOP "} a:x b:x a:y\n f 5 2 8\n g 0 1 0\n");
    bench.limits.sample_type_relabeling_rules = rule(&bench, "drop", "__type__", "b", NULL);
    EXPECT_BYTES(stored_as(&bench, SHOP, profile), "{" SHOP "} a:x a:y\n f 5 8\n h 1 0\n");
    bench.limits.sample_type_relabeling_rules = rule(&bench, "keep", "__unit__", "z", NULL);
    EXPECT_BYTES(stored_as(&bench, SHOP, profile), "");
    EXPECT(bench.result.was_dropped_by_rules);
}

TEST(sample_labels_split_series_and_the_requests_win)
{
    BENCH;
    EXPECT_BYTES(
        stored(&bench, SHOP,
               "a 1 x=1,y=2\nb 2\nc 3 y=2,x=1\nd 4 service_name=other,x=\ne 5 x=2,x=1,x=3"),
        "{" SHOP ",x=1,y=2} cpu:ns\n a 1\n c 3\n" HEAD " b 2\n d 4\n"
        "{" SHOP ",x=2} cpu:ns\n e 5\n");
}

#define NO_SPAN "0000000000000000"

TEST(span_and_trace_ids_stay_on_their_samples)
{
    BENCH;
    EXPECT_BYTES(stored(&bench, SHOP,
                        "a 1\n"
                        "b 2 profile_id=00000000000000AB\n"
                        "c 3 span_id=0123456789abcdef,trace_id=ff0123456789abcdef0123456789abcd\n"
                        "d 4 span_id=0123456789abcdeg,trace_id=ff\n"
                        "e 5\n"
                        "f 6 span_name=GET,span_id=short"),
                 HEAD " a 1 " NO_SPAN "/" NO_SPAN NO_SPAN "\n"
                      " b 2 00000000000000ab/" NO_SPAN NO_SPAN "\n"
                      " c 3 0123456789abcdef/ff0123456789abcdef0123456789abcd\n"
                      " d 4 " NO_SPAN "/" NO_SPAN NO_SPAN "\n"
                      " e 5 " NO_SPAN "/" NO_SPAN NO_SPAN "\n"
                      "{" SHOP ",span_name=GET} cpu:ns\n f 6\n");
}

TEST(a_session_is_dropped_or_bounded)
{
    BENCH;
    const char *labels = SHOP ",__session_id__=0101000000000000";
    EXPECT_BYTES(stored(&bench, labels, "a 1"), HEAD " a 1\n");
    bench.limits.max_sessions_per_series = 10;
    EXPECT_BYTES(stored(&bench, labels, "a 1"),
                 "{__name__=cpu,__session_id__=0700000000000000,service_name=shop} cpu:ns\n a 1\n");
}

TEST(derived_and_passing_labels_are_not_stored)
{
    BENCH;
    EXPECT_BYTES(stored(&bench,
                        SHOP ",__delta__=false,__order__=x,__otel__=true,__unit__=s,__x__=kept",
                        "a 1 __type__=t\nb 2"),
                 "{__name__=cpu,__x__=kept,service_name=shop} cpu:ns\n a 1\n b 2\n");
}

TEST(default_rules_run_where_the_tenant_says)
{
    BENCH;
    EXPECT_BYTES(stored(&bench, "__name__=wall,__type__=cpu,service_name=s", "a 1"),
                 "{__name__=process_cpu,__name_replaced__=wall,service_name=s} cpu:ns\n a 1\n");
    EXPECT_BYTES(stored(&bench, "__name__=wall,service_name=s", "a 1"),
                 "{__name__=wall,service_name=s} cpu:ns\n a 1\n");
    static const char *const expected[] = {
        [DEFAULT_RULES_FIRST] =
            "{__name__=m,__name_replaced__=godeltaprof_m,saw=m,service_name=s} cpu:ns\n a 1\n",
        [DEFAULT_RULES_LAST] = ("{__name__=m,__name_replaced__=godeltaprof_m,saw=godeltaprof_m,"
                                "service_name=s} cpu:ns\n a 1\n"),
        [DEFAULT_RULES_DISABLED] =
            "{__name__=godeltaprof_m,saw=godeltaprof_m,service_name=s} cpu:ns\n a 1\n"};
    bench.limits.ingestion_relabeling_rules = rule(&bench, "replace", "__name__", NULL, "saw");
    for (enum default_rules_position i = 0; i < COUNT_OF(expected); i++) {
        bench.limits.ingestion_relabeling_default_rules_position = i;
        EXPECT_BYTES(stored(&bench, "__name__=godeltaprof_m,service_name=s", "a 1"), expected[i]);
    }
}

TEST(rules_drop_merge_and_move_series)
{
    BENCH;
    const char *samples = "a 1 x=p\nb 2 x=q\nc 3 x=p";
    bench.limits.ingestion_relabeling_rules = rule(&bench, "drop", "x", "p", NULL);
    EXPECT_BYTES(stored(&bench, SHOP, samples), "{" SHOP ",x=q} cpu:ns\n b 2\n");
    bench.limits.ingestion_relabeling_rules = rule(&bench, "labeldrop", NULL, "x", NULL);
    EXPECT_BYTES(stored(&bench, SHOP, samples), HEAD " a 1\n b 2\n c 3\n");

    bench.limits.ingestion_relabeling_rules = rule(&bench, "replace", "x", NULL, "service_name");
    struct profile profile = cpu(&bench, samples);
    profile.samples.items[1].stack = profile.samples.items[2].stack;
    EXPECT_BYTES(stored_as(&bench, SHOP, profile),
                 "{__name__=cpu,service_name=p,x=p} cpu:ns\n a 1\n c 3\n"
                 "{__name__=cpu,service_name=q,x=q} cpu:ns\n c 2\n");
    EXPECT_EQ(bench.result.uploads.count, 2);
    EXPECT_EQ(bench.result.uploads.items[1].stack_count, 1);
    expect_refusal(&bench, SHOP, cpu(&bench, "a 1"), DISCARD_MISSING_LABELS, "service_name");
}

TEST(one_bad_label_set_refuses_the_profile)
{
    BENCH;
    bench.limits.max_label_names_per_series = 4;
    bench.limits.max_label_name_length = 12;
    bench.limits.max_label_value_length = 5;
    EXPECT(stored(&bench, SHOP ",größe.1=12345,__delta__=false", "a 1").size > 0);
    const struct {
        const char *labels, *samples;
        enum discard_reason reason;
        const char *message;
    } cases[] = {
        {"service_name=shop", "a 1", DISCARD_INVALID_LABELS, "__name__ is missing"},
        {SHOP ",=1", "a 1", DISCARD_INVALID_LABELS, "name '' is empty"},
        {SHOP ",a=\xff", "a 1", DISCARD_INVALID_LABELS, "label 'a' is not UTF-8"},
        {SHOP ",a=1,a=1", "a 1", DISCARD_DUPLICATE_LABELS, "'a' comes twice"},
        {SHOP ",__delta__=false", "a 1\nb 1 x=1,y=1", DISCARD_LABEL_COUNT, "has 5 labels"},
        {SHOP ",abcdefghijklm=1", "a 1", DISCARD_LABEL_NAME_LENGTH, "has 13 bytes"},
        {SHOP, "a 1 x=123456", DISCARD_LABEL_VALUE_LENGTH, "'x' has 6 bytes"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect_refusal(&bench, cases[i].labels, cpu(&bench, cases[i].samples), cases[i].reason,
                       cases[i].message);
    struct profile profile = cpu(&bench, "a 1");
    EXPECT(!run(&bench, (struct labels){&(struct label){BYTES(LABEL_NAME), BYTES("a\0")}, 1},
                &profile));
    EXPECT(strstr(bench.refusal.error.message, "holds a NUL"));
}

TEST(sanitizing_turns_dots_into_underscores)
{
    BENCH;
    bench.limits.disable_label_sanitization = false;
    EXPECT_BYTES(stored(&bench, SHOP ",service.name=shop,z.a=1,zZ=2", "a 1"),
                 "{" SHOP ",zZ=2,z_a=1} cpu:ns\n a 1\n");
    struct profile profile = cpu(&bench, "a 1");
    expect_refusal(&bench, SHOP ",a.b=1,a_b=2", profile, DISCARD_DUPLICATE_LABELS, "'a_b'");
    expect_refusal(&bench, SHOP ",1a=1", profile, DISCARD_INVALID_LABELS, "'1a' may hold only");
    expect_refusal(&bench, SHOP ",a-b=1", profile, DISCARD_INVALID_LABELS, "'a-b' may hold only");
}

TEST(addresses_are_cleared_only_where_there_are_names)
{
    BENCH;
    struct profile profile = cpu(&bench, "a;b 1");
    struct symbols *sent = &profile.symbols;
    sent->locations.items[0].address = 0x10;
    sent->locations.items[1] = (struct location){.address = 0x20};
    for (unsigned flags = 0; flags <= MAPPING_HAS_FUNCTIONS; flags++) {
        sent->mappings.items[0] = (struct mapping){1, 2, 3, .flags = (uint8_t)flags};
        EXPECT_BYTES(stored_as(&bench, SHOP, profile), HEAD " a;unknown!0x20 1\n");
        const struct symbols *kept = &bench.result.uploads.items[0].symbols;
        struct mapping mapping = kept->mappings.items[0];
        EXPECT_EQ(kept->locations.items[0].address, flags ? 0 : 0x10);
        EXPECT_EQ(mapping.memory_start + mapping.memory_limit + mapping.file_offset, flags ? 0 : 6);
    }
    EXPECT(sent->locations.items[0].address == 0x10 && sent->mappings.items[0].file_offset == 3);
}

TEST(the_sources_version_goes_into_build_ids)
{
    BENCH;
    struct profile profile = cpu(&bench, "abc 1");
    profile.symbols.mappings.items[0].build_id = profile.symbols.functions.items[0].name;
    stored_as(&bench, SHOP ",service_git_ref=v\"1,service_root_path=src", profile);
    const struct symbols *kept = &bench.result.uploads.items[0].symbols;
    EXPECT_BYTES(kept->strings.items[kept->mappings.items[0].build_id],
                 "{\"git_ref\":\"v\\\"1\",\"build_id\":\"abc\",\"root_path\":\"src\"}");
}

static struct hash128 first_hash(struct bench *bench, struct profile profile)
{
    stored_as(bench, SHOP, profile);
    return bench->result.uploads.items[0].stacks[0].hash;
}

TEST(a_stacks_hash_covers_every_stored_field_and_no_id)
{
    BENCH;
    struct profile profile = cpu(&bench, "a;b;c 1");
    EXPECT(hash128_equal(first_hash(&bench, profile),
                         first_hash(&bench, cpu(&bench, "c;x;b 0\na;b;c 7"))));

    struct mapping *mapping = profile.symbols.mappings.items;
    struct function *function = profile.symbols.functions.items;
    struct location *location = profile.symbols.locations.items;
    mapping->flags = 0;
    void *const fields[] = {&mapping->memory_start,
                            &mapping->memory_limit,
                            &mapping->file_offset,
                            &mapping->filename,
                            &mapping->build_id,
                            &function->name,
                            &function->system_name,
                            &function->filename,
                            &function->start_line,
                            &location->address,
                            &location->is_folded,
                            &mapping->flags,
                            &profile.symbols.lines.items->number};
    static const char *const others[] = {"c;b;a 1", "b;a;c 1", "a;c;b 1", "a;b 1",    "b;c 1",
                                         "a 1",     "a;a 1",   "a;a;a 1", "a;b;c;c 1"};
    struct hash128 hashes[1 + COUNT_OF(fields) + COUNT_OF(others)];
    size_t count = 0;
    hashes[count++] = first_hash(&bench, profile);
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        *(uint8_t *)fields[i] ^= 1;
        hashes[count++] = first_hash(&bench, profile);
        *(uint8_t *)fields[i] ^= 1;
    }
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        struct profile other = cpu(&bench, others[i]);
        other.symbols.mappings.items->flags = 0;
        hashes[count++] = first_hash(&bench, other);
    }
    for (size_t i = 0; i < count; i++) {
        for (size_t j = 0; j < i; j++)
            EXPECT(hashes[i].low != hashes[j].low && hashes[i].high != hashes[j].high);
    }
}
