#include "cmd/config/config.h"
#include "cmd/config/machine.h"
#include "cmd/config/quantity.h"
#include "common/base/clock.h"
#include "tests/unit/support/scratch.h"
#include "tests/unit/support/test.h"

#include <sys/stat.h>
#include <unistd.h>

struct fixture {
    struct arena arena;
    struct config config;
};

static void fixture_release(struct fixture *fixture)
{
    arena_release(&fixture->arena);
}

#define FIXTURE                                                                                    \
    CLEANUP(fixture_release) struct fixture fixture = {0};                                         \
    struct error err

// Loads `yaml` as the file kiln.yaml, and `flags`, which have spaces between them.
static bool load(struct fixture *fixture, const char *yaml, const char *flags, struct error *err)
{
    struct arena *arena = &fixture->arena;
    const char *path = scratch_file(scratch_directory(arena), "kiln.yaml", yaml, arena);
    char *argv[32] = {"kiln", arena_printf(arena, err, "-config.file=%s", path)};
    int argc = 2;
    for (struct bytes rest = bytes_of(flags); rest.size;)
        argv[argc++] = arena_string(arena, bytes_take_until(&rest, ' '), err);
    return config_load(argc, argv, "test", arena, &fixture->config, err) == CONFIG_RUN;
}

TEST(flags_override_the_file_which_overrides_the_defaults)
{
    FIXTURE;
    EXPECT_OK(load(&fixture,
                   "server: {http_listen_port: 1, log_level: error}\n"
                   "limits: {ingestion_rate_mb: 0.5, max_query_length: 1w}",
                   "-server.http-listen-port=0", &err));
    EXPECT_EQ(fixture.config.http_listen_port, 0);
    EXPECT_EQ(fixture.config.log_level, LOG_ERROR);
    EXPECT_EQ(fixture.config.limits.ingestion_rate_bytes, 524288);
    EXPECT_EQ(fixture.config.limits.max_query_length_ns, 7 * NS_PER_DAY);
    EXPECT_EQ(fixture.config.limits.retention_period_ns, 31 * NS_PER_DAY);
    EXPECT(fixture.config.memory_limit_bytes >= (int64_t)(64 * MIB));
}

TEST(flags_are_written_as_in_go)
{
    FIXTURE;
    EXPECT_OK(load(&fixture, "",
                   "--memory-limit 1GiB -auth.multitenancy-enabled -pyroscopedb.data-path -x=y "
                   "--ingester.unregister-on-shutdown=F -usage-stats.enabled -target all "
                   "-storage.prefix=first -storage.prefix=/a/b/ -memberlist.join dns+x:1 "
                   "-tracing.enabled -memberlist.gossip-nodes -1 -log.level=warn -log.level=error",
                   &err));
    EXPECT_EQ(fixture.config.memory_limit_bytes, GIB);
    EXPECT(fixture.config.multitenancy_enabled && !fixture.config.unregister_on_shutdown);
    EXPECT_BYTES(bytes_of(fixture.config.data_path), "-x=y");
    EXPECT_BYTES(bytes_of(fixture.config.storage_prefix), "a/b");
    EXPECT_EQ(fixture.config.log_level, LOG_ERROR);
}

TEST(a_file_means_the_same_however_it_was_saved)
{
    static const char *const files[] = {
        "server:\n  http_listen_port: 1000\n",
        "\xef\xbb\xbfserver:\r\n  http_listen_port: 1000\r\n\r\n",
        "---\n# é\nserver:\n\n    http_listen_port: \"1000\" # port\nlimits:\nstorage: {s3: "
        "~}\n---",
        "{\"server\": {\"http_listen_port\": 1e+03, \"log_level\": null}}",
        "limits: {max_label_name_length: &n 1_000}\nserver: {http_listen_port: *n}",
        "memberlist: &a {http_listen_port: 1000}\ntracing: &b {http_listen_port: 2}\n"
        "server: {<<: [*a, *b]}",
        "memberlist: &a {http_listen_port: 2}\nserver: {http_listen_port: 1000, <<: *a}",
    };
    FIXTURE;
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        EXPECT_OK(load(&fixture, files[i], "", &err));
        EXPECT_EQ(fixture.config.http_listen_port, 1000);
    }
    EXPECT_OK(load(&fixture, "# nothing\n", "", &err));
    EXPECT_EQ(fixture.config.http_listen_port, 4040);
}

TEST(a_fault_names_the_flag_or_the_file_line_and_key)
{
    static const char *const cases[][3] = {
        {"", "-server.http-listen-prot=1", "unknown flag -server.http-listen-prot;"},
        {"", "-memory-limit", "-memory-limit needs a value"},
        {"", "-memory-limit=63MiB", "less than 64MiB"},
        {"", "-auth.multitenancy-enabled false", "unexpected argument 'false'"},
        {"", "-auth.multitenancy-enabled=maybe", "'maybe' is not true or false"},
        {"", "-server.http-listen-port=65536", "'65536' is more than 65535"},
        {"", "-pyroscopedb.max-block-duration=0", "'0' is less than 1ms"},
        {"", "-pyroscopedb.data-path=", "the path is empty"},
        {"", "-storage.prefix=a/../b", "-storage.prefix: no part of a key"},
        {"", "-log.level=loud", "not one of debug, info, warn, error"},
        {"\nlimits:\n  retention: 1d", "", "kiln.yaml:3: limits.retention: unknown key"},
        {"limits:\n  retention_period: 31", "", ":2: limits.retention_period: '31' is not a dur"},
        {"server.log_level: info", "", "each part is a level"},
        {"server:\n  log_level: info\nserver:", "", "kiln.yaml:3: key server is given twice"},
        {"server: 1", "", ":1: server: expected keys with values, not a single value"},
        {"target: [all]", "", "expected a single value, not a list"},
        {"- a", "", "kiln.yaml: expected keys with values"},
        {"server:\n\thttp_listen_port: 1", "", "kiln.yaml:2: bad YAML"},
        {"target: all\n# caf\xe9 \n", "", "kiln.yaml:2: bad YAML"},
        {"target: all\n---\ntarget: all", "", "second document"},
        {"target: \"a\\0\"", "", "NUL"},
        {"tracing: &a [*a]", "", "no anchor &a"},
        {"tracing: [[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[]", "", "nested deeper than 32"},
        {"target: ${A%b}", "-config.expand-env", "kiln.yaml:1: expected ${NAME}"},
        {"limits: {ingestion_relabeling_rules: [{action: keep}, {regexp: a}]}", "",
         "ingestion_relabeling_rules: rule 2: regexp: unknown key"},
        {"limits: {sample_type_relabeling_rules: [{action: labeldrop}]}", "", "keep or drop"},
    };
    FIXTURE;
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        EXPECT_ERROR(load(&fixture, cases[i][0], cases[i][1], &err), CODE_INVALID_ARGUMENT,
                     cases[i][2]);
}

TEST(a_setting_that_cannot_safely_be_ignored_is_refused_with_advice)
{
    static const char *const cases[][3] = {
        {"", "-target=querier,ingester", "set -ring.store=etcd"},
        {"storage: {backend: swift}", "", "filesystem, s3, gcs, azure"},
        {"storage: {cos: {bucket: b}}", "", "have an S3 API"},
        {"limits: {s3_sse_type: SSE-KMS}", "", "-storage.s3.sse.type"},
        {"", "-storage.azure.client-secret=x", "shared key"},
        {"server: {http_tls_config: {key: secret}}", "", "key: this cannot be set. kiln reads"},
        {"", "-server.http-tls-cert-path a.pem", "go together"},
        {"", "-server.proxy-protocol-enabled", "PROXY"},
        {"", "-admin-server.mode=exclusive", "one port"},
        {"ingester: {lifecycler: {ring: {replication_factor: 3}}}", "", "one copy"},
    };
    FIXTURE;
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        EXPECT_ERROR(load(&fixture, cases[i][0], cases[i][1], &err), CODE_INVALID_ARGUMENT,
                     cases[i][2]);
    EXPECT_OK(load(&fixture,
                   "ingester: {lifecycler: {ring: {replication_factor: 3}}}\n"
                   "server: {http_path_prefix: '', proxy_protocol_enabled: no}",
                   "-distributor.replication-factor=1", &err));
}

TEST(an_older_name_counts_unless_the_newer_is_given)
{
    FIXTURE;
    const char *yaml =
        "limits: {compactor_blocks_retention_period: 0}\nstorage: {storage_prefix: a, prefix: ''}";
    EXPECT_OK(load(&fixture, yaml, "", &err));
    EXPECT_EQ(fixture.config.limits.retention_period_ns, 0);
    EXPECT_BYTES(bytes_of(fixture.config.storage_prefix), "a");
    EXPECT_OK(load(&fixture, yaml, "-retention-period=1y", &err));
    EXPECT_EQ(fixture.config.limits.retention_period_ns, 365 * NS_PER_DAY);
}

TEST(the_environment_is_expanded_only_on_request)
{
    FIXTURE;
    const char *yaml =
        "pyroscopedb:\n  data_path: ${KILN_A}/${KILN_B:-b}${KILN_B}/$${KILN_A}/${1}$x";
    EXPECT(setenv("KILN_A", "a", 1) == 0 && unsetenv("KILN_B") == 0);
    EXPECT_OK(load(&fixture, yaml, "-config.expand-env", &err));
    EXPECT_BYTES(bytes_of(fixture.config.data_path), "a/b/${KILN_A}/${1}$x");
    EXPECT_OK(load(&fixture, yaml, "", &err));
    EXPECT(strncmp(fixture.config.data_path, "${KILN_A}/", 10) == 0);
}

TEST(rules_come_from_the_file_or_from_json_in_a_flag)
{
    FIXTURE;
    EXPECT_OK(load(&fixture,
                   "limits:\n  ingestion_relabeling_default_rules_position: disabled\n"
                   "  ingestion_relabeling_rules:\n"
                   "  - {action: hashmod, source_labels: [a, b], modulus: 4, target_label: c}\n"
                   "  - {target_label: d, replacement: '', separator: ~}\n",
                   "-distributor.sample-type-relabeling-rules=[{\"action\":\"drop\"}]", &err));
    const struct limits *limits = &fixture.config.limits;
    EXPECT_EQ(limits->ingestion_relabeling_default_rules_position, DEFAULT_RULES_DISABLED);
    EXPECT_EQ(limits->ingestion_relabeling_rules.count, 2);
    const struct relabel_rule *rules = limits->ingestion_relabeling_rules.items;
    EXPECT(rules[0].action == RELABEL_HASH_MOD && rules[0].config.modulus == 4);
    EXPECT_BYTES(bytes_of(rules[0].config.source_labels[1]), "b");
    EXPECT_BYTES(bytes_of(rules[1].config.replacement), "");
    EXPECT_BYTES(bytes_of(rules[1].config.separator), ";");
    EXPECT_EQ(limits->sample_type_relabeling_rules.items[0].action, RELABEL_DROP);
}

TEST(quantities_are_read_exactly_or_refused)
{
    static const struct {
        enum quantity kind;
        const char *text;
        int64_t value; // -1 if refused.
    } cases[] = {
        {QUANTITY_DURATION, "1y2w3d4h5m6s7ms8us9ns", 33019506007008009},
        {QUANTITY_DURATION, "1.1h", 3960000000000},
        {QUANTITY_DURATION, "1h0m0s", 3600000000000},
        {QUANTITY_DURATION, "0", 0},
        {QUANTITY_DURATION, "1h30", -1},
        {QUANTITY_DURATION, "1M", -1},
        {QUANTITY_DURATION, "-1s", -1},
        {QUANTITY_DURATION, "293y", -1},
        {QUANTITY_DURATION, "", -1},
        {QUANTITY_SIZE, "512MiB", 536870912},
        {QUANTITY_SIZE, "1.5 Gi", 1610612736},
        {QUANTITY_SIZE, "2GB", 2000000000},
        {QUANTITY_SIZE, "4096", 4096},
        {QUANTITY_SIZE, "1GiB1", -1},
        {QUANTITY_COUNT, "4.194304e+06", 4194304},
        {QUANTITY_COUNT, "9223372036854775807", INT64_MAX},
        {QUANTITY_COUNT, "9223372036854775808", -1},
        {QUANTITY_COUNT, "1.5", -1},
        {QUANTITY_COUNT, "1,000", -1},
        {QUANTITY_COUNT, "nan", -1},
        {QUANTITY_MEBIBYTES, "1e-9", 1},
        {QUANTITY_MEBIBYTES, "4MB", -1},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct error err;
        int64_t value;
        EXPECT_EQ(quantity_parse(cases[i].kind, cases[i].text, &value, &err) ? value : -1,
                  cases[i].value);
    }
}

// `files` are pairs of a path and its text, ending in NULL.
static int64_t available_with(const char *const *files)
{
    static const char *const directories[] = {"proc",
                                              "proc/self",
                                              "sys",
                                              "sys/fs",
                                              "sys/fs/cgroup",
                                              "sys/fs/cgroup/memory",
                                              "sys/fs/cgroup/a",
                                              "sys/fs/cgroup/a/b"};
    CLEANUP(arena_release) struct arena arena = arena_init(NULL);
    struct error err;
    const char *root = scratch_directory(&arena);
    for (size_t i = 0; i < COUNT_OF(directories); i++)
        EXPECT(mkdir(arena_printf(&arena, &err, "%s/%s", root, directories[i]), 0700) == 0);
    for (; *files; files += 2)
        scratch_file(root, files[0], files[1], &arena);
    int64_t size;
    EXPECT_OK(machine_memory_bytes(root, &size, &err));
    return size;
}

TEST(the_tightest_of_the_cgroups_and_the_machine_bounds_memory)
{
    int64_t machine = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
    const char *v1_limit = "sys/fs/cgroup/memory/memory.limit_in_bytes";
    EXPECT_EQ(available_with((const char *[]){NULL}), machine);
    EXPECT_EQ(available_with((const char *[]){"proc/self/cgroup", "0::/a/b\n",
                                              "sys/fs/cgroup/a/b/memory.max", "max\n",
                                              "sys/fs/cgroup/a/memory.max", "1000\n",
                                              "sys/fs/cgroup/memory.max", "2000\n", NULL}),
              1000);
    EXPECT_EQ(available_with((const char *[]){"proc/self/cgroup", "5:cpu:/x\n4:memory:/docker/x\n",
                                              v1_limit, "3000\n", NULL}),
              3000);
    EXPECT_EQ(available_with((const char *[]){"proc/self/cgroup", "4:memory:/\n", v1_limit,
                                              "9223372036854771712\n", NULL}),
              machine);
}
