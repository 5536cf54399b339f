// A rule's value is a sum over a window that ends a little before now. Nothing is carried from one
// pass to the next, so a restart or another querier gives the same values.
#include "querier/api/timeline.h"
#include "querier/watch/round.h"
#include "querier/watch/rules.h"

#define MAX_SERIES 1000

struct sums {
    struct label_sets groups;
    int64_t *values; // By group.
};

static bool sum_function(const struct request *request, const struct query *query,
                         struct names group_by, const char *function, struct sums *out,
                         struct error *err)
{
    const struct breakdown_shape shape = {BREAKDOWN_FUNCTIONS, bytes_of(function), true,
                                          .group_by = group_by};
    struct breakdown breakdown;
    if (!engine_breakdown(request->engine, query, &shape, request->arena, &breakdown, err))
        return false;
    *out = (struct sums){breakdown.label_sets,
                         ARENA_ZEROED(request->arena, int64_t, breakdown.label_sets.count, err)};
    for (size_t i = 0; out->values && i < breakdown.cell_count; i++) {
        if (breakdown.cells[i].node == TRIE_ROOT)
            out->values[breakdown.cells[i].label_set] = breakdown.cells[i].total;
    }
    return out->values != NULL;
}

static bool sum_all(const struct request *request, const struct query *query, struct names group_by,
                    struct sums *out, struct error *err)
{
    struct timeline timeline;
    if (!timeline_totals(request, query, group_by, request->arena, &timeline, err))
        return false;
    *out = (struct sums){timeline.label_sets,
                         ARENA_ZEROED(request->arena, int64_t, timeline.label_sets.count, err)};
    for (size_t i = 0; out->values && i < timeline.point_count; i++)
        out->values[timeline.points[i].label_set] = timeline.points[i].value;
    return out->values != NULL;
}

static bool expose_group(const struct watch_round *round, const Api__Rule *rule,
                         struct labels group, int64_t value, struct arena *arena, struct error *err)
{
    struct label *labels =
        ARENA_ARRAY(arena, struct label, 2 + rule->n_external_labels + group.count, err);
    if (!labels)
        return false;
    size_t count = 0;
    labels[count++] = (struct label){BYTES(RULE_TENANT_LABEL), bytes_of(round->tenant)};
    labels[count++] = (struct label){BYTES(RULE_ID_LABEL), bytes_of(rule->id)};
    for (size_t i = 0; i < rule->n_external_labels; i++)
        labels[count++] = (struct label){bytes_of(rule->external_labels[i]->name),
                                         bytes_of(rule->external_labels[i]->value)};
    for (size_t i = 0; i < group.count; i++)
        labels[count++] = group.items[i];
    return exposition_add(round->exposition, rule->metric_name,
                          "The sum of the profiles that a recording rule selects.",
                          (struct labels){labels, count}, (double)value, err) &&
           exposition_check_size(round->exposition, err);
}

// All of a rule's series or none: some of them would add up to a wrong sum.
static bool expose(const struct watch_round *round, const Api__Rule *rule, struct sums sums,
                   struct arena *arena, struct error *err)
{
    size_t line_count = round->exposition->lines.count;
    size_t size = round->exposition->size;
    size_t series_count = 0;
    bool ok = true;
    for (size_t i = 0; ok && i < sums.groups.count; i++) {
        if (sums.values[i])
            ok = ++series_count <= MAX_SERIES
                     ? expose_group(round, rule, sums.groups.items[i], sums.values[i], arena, err)
                     : error_set(err, CODE_RESOURCE_EXHAUSTED, "it has over %d series", MAX_SERIES);
    }
    if (!series_count && !rule->n_group_by)
        ok = expose_group(round, rule, (struct labels){0}, 0, arena, err);
    if (!ok) {
        round->exposition->lines.count = line_count;
        round->exposition->size = size;
    }
    return ok;
}

static bool record(const struct watch_round *round, const char *id, struct error *err)
{
    CLEANUP(arena_release) struct arena scratch = arena_init(round->options->budget);
    const struct watch_settings *settings = round->options->settings;
    struct request request = round_request(round, &scratch);
    int64_t end_ns = round->now_ms * NS_PER_MS - settings->rule_delay_ns;
    struct query query = {request.tenants, .range = {end_ns - settings->rule_window_ns + 1, end_ns},
                          .deadline = request.deadline};
    Api__Rule *rule;
    if (!rule_load(&request, id, &rule, err))
        return err->code == CODE_NOT_FOUND;
    const Api__RuleFunction *function =
        rule->stacktrace_filter ? rule->stacktrace_filter->function_name : NULL;
    struct names group_by;
    struct sums sums;
    return rule_compile(rule, &scratch, &query.selector, err) &&
           request_label_names(&request, "group_by", rule->group_by, rule->n_group_by, &group_by,
                               err) &&
           (function && *function->function_name
                ? sum_function(&request, &query, group_by, function->function_name, &sums, err)
                : sum_all(&request, &query, group_by, &sums, err)) &&
           expose(round, rule, sums, &scratch, err);
}

void round_record(struct watch_round *round)
{
    struct error err;
    struct request request = round_request(round, round->request.arena);
    const char **ids;
    size_t count;
    if (!rules_list(&request, &ids, &count, &err)) {
        round_note(round, "record", false, &err);
        return;
    }
    for (size_t i = 0; i < count; i++)
        round_note(round, "record",
                   record(round, ids[i], &err) || error_wrap(&err, "rule %s", ids[i]), &err);
}
