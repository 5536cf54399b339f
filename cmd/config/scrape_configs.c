#include "cmd/config/scrape_configs.h"

#include "agent/scrape/draft.h"
#include "cmd/config/rules.h"
#include "cmd/config/scrape_access.h"
#include "cmd/config/scrape_discovery.h"
#include "common/base/clock.h"

#define AT(member) offsetof(struct job, member)

typedef VECTOR(struct job) job_list;

static bool read_choice(const struct node *node, struct arena *arena, void *field,
                        struct error *err)
{
    bool is_enabled = false;
    bool ok = read_switch(node, arena, &is_enabled, err);
    *(enum kind_choice *)field = is_enabled ? KIND_ENABLED : KIND_DISABLED;
    return ok;
}

static bool read_kind(const struct node *node, struct arena *arena, void *field, struct error *err)
{
    static const struct record_key keys[] = {
        {"enabled", read_choice, offsetof(struct kind_config, choice)},
        {"path", read_text, offsetof(struct kind_config, path)},
        {0}};
    return record_read(keys, node, arena, field, err);
}

// The scraper of Pyroscope 0.x and Phlare had the kinds one level down, in `pprof_config`.
static bool read_profiling_config(const struct node *node, struct arena *arena, void *field,
                                  struct error *err)
{
    struct record_key keys[KIND_COUNT + 4] = {{"path_prefix", read_text, AT(path_prefix)},
                                              {"pprof_config", read_profiling_config, 0},
                                              {kinds[0].annotation, read_kind, AT(kinds)}};
    for (size_t i = 0; i < KIND_COUNT; i++)
        keys[3 + i] = (struct record_key){kinds[i].key, read_kind,
                                          AT(kinds) + i * sizeof(struct kind_config)};
    return record_read(keys, node, arena, field, err);
}

static bool read_params(const struct node *node, struct arena *arena, void *field,
                        struct error *err)
{
    struct job *job = field;
    if (!node_expect(node, NODE_MAPPING, err))
        return false;
    for (size_t i = 0; i < node->entries.count; i++) {
        struct node_entry entry = node->entries.items[i];
        const struct node *value = entry.value;
        if (value->kind == NODE_SEQUENCE && value->entries.count == 1)
            value = value->entries.items[0].value;
        if (value->kind != NODE_SCALAR)
            return error_set(err, CODE_INVALID_ARGUMENT, "%s: it needs one value", entry.key);
        const char *name = arena_printf(arena, err, PARAMETER_PREFIX "%s", entry.key);
        struct label label = {bytes_of(name), bytes_of(value->text)};
        if (!name || !VECTOR_PUSH(arena, &job->parameters, label, err))
            return false;
    }
    return true;
}

static bool read_scheme(const struct node *node, struct arena *arena, void *field,
                        struct error *err)
{
    struct bytes scheme = bytes_of(node->text);
    if (!bytes_equal_fold(scheme, BYTES("http")) && !bytes_equal_fold(scheme, BYTES("https")))
        return error_set(err, CODE_INVALID_ARGUMENT, "it must be http or https");
    return read_text(node, arena, field, err);
}

static bool read_rules(const struct node *node, struct arena *arena, void *field, struct error *err)
{
    return rules_parse(node, arena, field, err);
}

static bool check(const struct job *job, const job_list *earlier, struct error *err)
{
    if (!job->name)
        return error_set(err, CODE_INVALID_ARGUMENT, "it needs a job_name");
    if (job->interval_ns < NS_PER_SECOND || job->interval_ns > NS_PER_HOUR)
        return error_set(err, CODE_INVALID_ARGUMENT, "scrape_interval must be from 1s to 1h");
    for (size_t i = 0; i < earlier->count; i++) {
        if (strcmp(earlier->items[i].name, job->name) == 0)
            return error_set(err, CODE_INVALID_ARGUMENT, "job %zu is called %s too", i + 1,
                             job->name);
    }
    return true;
}

static bool read_job(const struct node *node, struct arena *arena, void *field, struct error *err)
{
    static const struct record_key keys[] = {
        {"job_name", read_text, AT(name)},
        {"scrape_interval", read_duration, AT(interval_ns)},
        {"scrape_timeout", read_duration, AT(timeout_ns)},
        {"body_size_limit", read_size, AT(body_limit_bytes)},
        {"scheme", read_scheme, AT(scheme)},
        {"params", read_params, 0},
        {"profiling_config", read_profiling_config, 0},
        {"static_configs", read_static_configs, 0},
        {"file_sd_configs", read_file_sd_configs, 0},
        {"kubernetes_sd_configs", read_kubernetes_sd_configs, 0},
        {"relabel_configs", read_rules, AT(rules)},
        ACCESS_KEYS(struct job),
        {0}};
    job_list *jobs = field;
    struct job job = {.interval_ns = 15 * NS_PER_SECOND,
                      .timeout_ns = 10 * NS_PER_SECOND,
                      .body_limit_bytes = 64 * MIB,
                      .scheme = "http"};
    if (!record_read(keys, node, arena, &job, err) || !check(&job, jobs, err))
        return error_wrap(err, "job %zu", jobs->count + 1);
    return VECTOR_PUSH(arena, jobs, job, err);
}

bool scrape_configs_parse(const struct node *node, struct arena *arena, struct jobs *out,
                          struct error *err)
{
    job_list jobs = {0};
    if (!record_unfold(&node, arena, err) || !record_read_each(read_job, node, arena, &jobs, err))
        return false;
    *out = (struct jobs){jobs.items, jobs.count};
    return true;
}
