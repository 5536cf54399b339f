// Find. One breakdown gives the matches. A service that has some, and also partitions without any,
// is then asked for its total.
#include "common/base/string_set.h"
#include "common/source/pattern.h"
#include "querier/api/timeline.h"
#include "querier/insight/ranking.h"

#include <ctype.h>
#include <inttypes.h>

#define USUAL_FUNCTION_COUNT 10
#define USUAL_MAX_POINTS 60
#define MAX_POINTS 11000
#define MAX_PATTERN_BYTES (16 * KIB)

// A selector for more services than this would save little.
#define MAX_NAMED_SERVICES 32

static const struct bytes service_label = BYTES_INIT(LABEL_SERVICE);

struct steps {
    int64_t first_ms;
    int64_t step_ms;
    int64_t count;
};

static struct steps steps_over(struct window window, int64_t step_ms)
{
    int64_t first = MAX(window.start_ms, 0) / step_ms;
    return (struct steps){first * step_ms, step_ms, MAX(window.end_ms, 0) / step_ms - first + 1};
}

// From 15 minutes on they are whole rollups. An hour would be four short ones, or its rows where
// those were not worth making, and cost several times what half of a long one does.
static struct steps round_steps(struct window window)
{
    static const int64_t seconds[] = {1,   2,   5,    10,    15,    30,    60,   120,
                                      300, 900, 7200, 14400, 21600, 43200, 86400};
    struct steps steps = steps_over(window, 1000);
    for (size_t i = 1; steps.count > USUAL_MAX_POINTS; i++)
        steps = steps_over(window, i < COUNT_OF(seconds) ? 1000 * seconds[i] : 2 * steps.step_ms);
    return steps;
}

static bool choose_steps(struct window window, double seconds, struct steps *out, struct error *err)
{
    int64_t step_ms = 0;
    if (seconds != 0 && !timeline_check_step(seconds, &step_ms, err))
        return false;
    *out = step_ms ? steps_over(window, step_ms) : round_steps(window);
    return out->count <= MAX_POINTS ||
           error_set(err, CODE_INVALID_ARGUMENT,
                     "a step of %gs gives %" PRId64 " points, and the limit is %d", seconds,
                     out->count, MAX_POINTS);
}

static bool break_down(const struct request *request, const struct query *query,
                       const struct pattern *pattern, struct steps steps, struct breakdown *out,
                       struct error *err)
{
    size_t count = (size_t)steps.count - 1;
    struct upload_place *cuts = ARENA_ZEROED(request->arena, struct upload_place, count, err);
    for (size_t i = 0; cuts && i < count; i++)
        cuts[i].time_ms = steps.first_ms + (int64_t)(i + 1) * steps.step_ms;
    const struct breakdown_shape shape = {BREAKDOWN_FUNCTIONS, pattern->text, pattern->is_exact,
                                          {&service_label, 1}, cuts,          count};
    return cuts && insight_breakdown(request, query, &shape, out, err);
}

// Leaves a service for each label set, in their order. Some may have no total.
static bool render_services(const struct breakdown *breakdown, struct steps steps, size_t limit,
                            struct arena *arena, Api__FindResponse *out, struct error *err)
{
    size_t count = out->n_services = breakdown->label_sets.count;
    struct ranking *rankings = ARENA_ZEROED(arena, struct ranking, count, err);
    out->services = MESSAGE_ARRAY(arena, api__found_service, count, err);
    if (!rankings || !out->services)
        return false;
    for (size_t i = 0; i < count; i++) {
        Api__FoundService *service = out->services[i];
        service->service_name =
            arena_string(arena, labels_get(breakdown->label_sets.items[i], service_label), err);
        service->service_total = breakdown->wholes[i];
        service->n_timeline = (size_t)steps.count;
        service->timeline = ARENA_ZEROED(arena, int64_t, service->n_timeline, err);
        if (!service->service_name || !service->timeline)
            return false;
    }
    for (size_t i = 0; i < breakdown->cell_count; i++) {
        const struct breakdown_cell *cell = &breakdown->cells[i];
        Api__FoundService *service = out->services[cell->label_set];
        if (cell->node != TRIE_ROOT) {
            if (!ranking_add(&rankings[cell->label_set], breakdown, cell, arena, err))
                return false;
            continue;
        }
        if (!int64_add(service->total, cell->total, &service->total))
            return error_set_overflow(err);
        service->self += cell->self;
        service->timeline[cell->batch] = cell->total;
    }
    for (size_t i = 0; i < count; i++) {
        Api__FoundService *service = out->services[i];
        service->function_count = (int64_t)rankings[i].functions.count;
        if (!ranking_render(&rankings[i], API__FUNCTION_ORDER__FUNCTION_ORDER_TOTAL, limit, arena,
                            &service->functions, &service->n_functions, err))
            return false;
    }
    return true;
}

static int compare_services(const void *a, const void *b)
{
    const Api__FoundService *left = *(Api__FoundService *const *)a;
    const Api__FoundService *right = *(Api__FoundService *const *)b;
    return left->total != right->total ? COMPARE(right->total, left->total)
                                       : strcmp(left->service_name, right->service_name);
}

// Leaves the query as it is where a selector would be at its limits.
static bool narrow_to(const struct string_set *services, struct query *query, struct arena *arena,
                      struct error *err)
{
    struct writer writer = writer_init(arena, err);
    for (size_t i = 0; i < MIN(services->strings.count, MAX_NAMED_SERVICES); i++) {
        struct bytes name = services->strings.items[i];
        writer_bytes(&writer, i ? BYTES("|") : BYTES(""));
        for (size_t j = 0; j < name.size; j++) {
            writer_bytes(&writer, ispunct(name.data[j]) ? BYTES("\\") : BYTES(""));
            writer_u8(&writer, name.data[j]);
        }
    }
    struct matcher matcher = {.name = service_label, .kind = MATCH_REGEX};
    if (!writer_finish(&writer, &matcher.value))
        return false;
    return services->strings.count > MAX_NAMED_SERVICES || matcher.value.size > MAX_PATTERN_BYTES ||
           query->selector.matchers.count >= SELECTOR_MAX_MATCHERS ||
           selector_add(&query->selector, matcher, arena, err);
}

static bool complete_totals(const struct request *request, struct query *query, struct names passed,
                            Api__FindResponse *out, struct error *err)
{
    struct string_set names = {0};
    struct string_set partial = {0};
    uint32_t id;
    for (size_t i = 0; i < out->n_services; i++) {
        if (!string_set_add(&names, request->arena, bytes_of(out->services[i]->service_name), &id,
                            err))
            return false;
    }
    for (size_t i = 0; i < passed.count; i++) {
        if (string_set_find(&names, passed.items[i], &id) &&
            !string_set_add(&partial, request->arena, passed.items[i], &id, err))
            return false;
    }
    if (!partial.strings.count)
        return true;
    struct timeline timeline;
    if (!narrow_to(&partial, query, request->arena, err) ||
        !timeline_totals(request, query, (struct names){&service_label, 1}, request->arena,
                         &timeline, err))
        return false;
    for (size_t i = 0; i < timeline.point_count; i++) {
        struct labels labels = timeline.label_sets.items[timeline.points[i].label_set];
        if (string_set_find(&names, labels_get(labels, service_label), &id))
            out->services[id]->service_total = timeline.points[i].value;
    }
    return true;
}

bool insight_find(const struct request *request, const void *message, void *response,
                  struct error *err)
{
    const Api__FindRequest *in = message;
    Api__FindResponse *out = response;
    struct bytes text = bytes_of(in->pattern);
    if (!text.size || text.size > MAX_PATTERN_BYTES)
        return error_set(err, CODE_INVALID_ARGUMENT,
                         "pattern has %zu bytes, and must have 1 to %zu", text.size,
                         MAX_PATTERN_BYTES);
    struct profiles profiles;
    struct pattern pattern;
    struct steps steps;
    size_t limit;
    struct breakdown breakdown;
    if (!profiles_init(request, "profiles", in->profiles, &profiles, err) ||
        !pattern_init(&pattern, text, in->exact, request->arena, err) ||
        !choose_steps(profiles.window, in->step, &steps, err) ||
        !insight_limit(in->limit, USUAL_FUNCTION_COUNT, &limit, err) ||
        !break_down(request, &profiles.query, &pattern, steps, &breakdown, err) ||
        !render_services(&breakdown, steps, limit, request->arena, out, err))
        return false;
    out->timeline_start = steps.first_ms;
    out->step_ms = steps.step_ms;
    SORT(out->services, out->n_services, compare_services);
    while (out->n_services && !out->services[out->n_services - 1]->total)
        out->n_services--;
    if (out->n_services)
        return complete_totals(request, &profiles.query, breakdown.passed_services, out, err);
    return pattern.syntax.code == CODE_OK ||
           error_set(err, CODE_INVALID_ARGUMENT, "no name contains the pattern, and it is a %s",
                     pattern.syntax.message);
}
