#include "querier/api/timeline.h"

#include "querier/api/routes.h"
#include "querier/render/heatmap.h"
#include "querier/render/series.h"

#include <inttypes.h>

// Reads the records from one step before the window up to the end of the millisecond `last_ms`, if
// the window reaches that far.
static bool collect(const struct request *request, const struct selection *selection,
                    const struct timeline_options *options, enum point_kind kind, int64_t last_ms,
                    struct groups *out, struct error *err)
{
    struct timeline_shape shape = {.kind = kind,
                                   .origin_ms = selection->window.start_ms,
                                   .step_ms = options->step_ms,
                                   .group_by = options->group_by};
    struct selection widened = *selection;
    widened.window.start_ms -= options->step_ms;
    struct query query = selection_query(&widened, request);
    if (last_ms < query.range.end_ns / NS_PER_MS)
        query.range.end_ns = MAX(last_ms + 1, 0) * NS_PER_MS - 1;
    struct timeline timeline = {0};
    return (query_is_empty(&query) || engine_timeline(request->engine, &query, &selection->filter,
                                                      &shape, request->arena, &timeline, err)) &&
           deadline_check(request->deadline, err) &&
           groups_collect(&timeline, &shape, request->arena, out, err);
}

bool timeline_series(const struct request *request, const struct selection *selection,
                     const struct timeline_options *options, Api__TimelineResponse *out,
                     struct error *err)
{
    struct window window = selection->window;
    int64_t last_ms = window.end_ms - (window.end_ms - window.start_ms) % options->step_ms;
    enum point_kind kind = options->with_exemplars ? POINT_PER_PROFILE : POINT_PER_STEP;
    struct groups groups;
    return collect(request, selection, options, kind, last_ms, &groups, err) &&
           series_render(&groups, options->average, options->limit, request->arena, out, err);
}

bool timeline_totals(const struct request *request, const struct query *query,
                     struct names group_by, struct arena *arena, struct timeline *out,
                     struct error *err)
{
    // The first step takes all that is before the origin.
    const struct timeline_shape shape = {POINT_PER_STEP, .origin_ms = WINDOW_MAX_MS, .step_ms = 1,
                                         .group_by = group_by};
    return engine_timeline(request->engine, query, &(struct sample_filter){0}, &shape, arena, out,
                           err);
}

bool timeline_check_step(double seconds, int64_t *out_ms, struct error *err)
{
    if (!(seconds >= 0.001))
        return error_set(err, CODE_INVALID_ARGUMENT, "step must be 0.001 seconds or more, not %g",
                         seconds);
    // Half a nanosecond is added before the cut, since 1.001 * 1000 is just short of 1001.
    double ms = seconds * 1000 + 0.5e-6;
    *out_ms = ms < (double)WINDOW_MAX_MS ? (int64_t)ms : WINDOW_MAX_MS;
    return true;
}

static bool select_series(const struct request *request, const void *message, void *out,
                          struct error *err)
{
    const Api__TimelineRequest *in = message;
    if (in->exemplar_type == API__EXEMPLAR_TYPE__EXEMPLAR_TYPE_SPAN)
        return error_set(err, CODE_UNIMPLEMENTED,
                         "series have no exemplars of EXEMPLAR_TYPE_SPAN; use SelectHeatmap");
    struct timeline_options options = {
        .average = in->aggregation == API__AGGREGATION__TIME_SERIES_AGGREGATION_TYPE_AVERAGE,
        .with_exemplars = in->exemplar_type == API__EXEMPLAR_TYPE__EXEMPLAR_TYPE_INDIVIDUAL,
        .limit = (size_t)MAX(in->limit, 0)};
    struct selection selection;
    return selection_init(&selection, request, in->profile_typeid, in->label_selector, in->start,
                          in->end, err) &&
           selection_filter_stacks(&selection, request, in->stack_trace_selector, err) &&
           timeline_check_step(in->step, &options.step_ms, err) &&
           request_label_names(request, "group_by", in->group_by, in->n_group_by, &options.group_by,
                               err) &&
           timeline_series(request, &selection, &options, out, err);
}

static const char *exemplar_type_name(Api__ExemplarType type)
{
    const ProtobufCEnumValue *value =
        protobuf_c_enum_descriptor_get_value(&api__exemplar_type__descriptor, (int)type);
    return value ? value->name : "unknown";
}

static bool check_heatmap(const Api__HeatmapRequest *in, enum point_kind *kind,
                          struct timeline_options *options, struct error *err)
{
    if (in->start == in->end)
        return error_set(err, CODE_INVALID_ARGUMENT, "a heatmap's start must be before its end");
    if (in->limit < 0)
        return error_set(err, CODE_INVALID_ARGUMENT,
                         "limit must not be negative, as %" PRId64 " is", in->limit);
    bool of_spans = in->query_type == API__HEATMAP_TYPE__HEATMAP_QUERY_TYPE_SPAN;
    if (!of_spans && in->query_type != API__HEATMAP_TYPE__HEATMAP_QUERY_TYPE_INDIVIDUAL)
        return error_set(err, CODE_INVALID_ARGUMENT,
                         "query_type must be HEATMAP_QUERY_TYPE_INDIVIDUAL or "
                         "HEATMAP_QUERY_TYPE_SPAN, not %d",
                         (int)in->query_type);
    Api__ExemplarType fitting = of_spans ? API__EXEMPLAR_TYPE__EXEMPLAR_TYPE_SPAN
                                         : API__EXEMPLAR_TYPE__EXEMPLAR_TYPE_INDIVIDUAL;
    options->with_exemplars = in->exemplar_type == fitting;
    if (!options->with_exemplars && in->exemplar_type != API__EXEMPLAR_TYPE__EXEMPLAR_TYPE_NONE &&
        in->exemplar_type != API__EXEMPLAR_TYPE__EXEMPLAR_TYPE_UNSPECIFIED)
        return error_set(err, CODE_INVALID_ARGUMENT,
                         "exemplar_type is %s, but this query_type has only %s",
                         exemplar_type_name(in->exemplar_type), exemplar_type_name(fitting));
    options->limit = (size_t)in->limit;
    *kind = of_spans ? POINT_PER_SPAN : POINT_PER_PROFILE;
    return timeline_check_step(in->step, &options->step_ms, err);
}

static bool select_heatmap(const struct request *request, const void *message, void *out,
                           struct error *err)
{
    const Api__HeatmapRequest *in = message;
    struct selection selection;
    struct timeline_options options = {0};
    enum point_kind kind;
    struct groups groups;
    return selection_init(&selection, request, in->profile_typeid, in->label_selector, in->start,
                          in->end, err) &&
           check_heatmap(in, &kind, &options, err) &&
           request_label_names(request, "group_by", in->group_by, in->n_group_by, &options.group_by,
                               err) &&
           collect(request, &selection, &options, kind, selection.window.end_ms, &groups, err) &&
           heatmap_render(&groups, options.with_exemplars, options.limit, request->arena, out, err);
}

const struct route timeline_routes[] = {
    {ROUTE_METHOD(ACCESS_READ, QUERIER_SERVICE "SelectSeries", select_series, api__timeline_request,
                  api__timeline_response)},
    {ROUTE_METHOD(ACCESS_READ, QUERIER_SERVICE "SelectHeatmap", select_heatmap,
                  api__heatmap_request, api__heatmap_response)},
    {0},
};
