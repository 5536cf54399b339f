// The routes under /pyroscope/, which take their arguments in the URL.
#include "common/gzip/gzip.h"
#include "common/json/json.h"
#include "common/timespec/timespec.h"
#include "querier/api/listing.h"
#include "querier/api/merge.h"
#include "querier/api/routes.h"
#include "querier/api/timeline.h"
#include "querier/render/flamebearer.h"
#include "querier/render/message.h"

#define JSON_TYPE "application/json"
#define TEXT_TYPE "text/plain; charset=utf-8"

// What the three parameters of a selection are called.
struct parameter_names {
    const char *query;
    const char *from;
    const char *until;
};

static bool read_time(const struct request *request, const char *name, int64_t now_ns,
                      int64_t *out_ms, struct error *err)
{
    struct bytes text;
    int64_t time_ns = now_ns;
    if (!http_parameter(request->http, name, &text, err))
        return false;
    if (text.size && !timespec_parse(text, now_ns, &time_ns))
        return error_set(err, CODE_INVALID_ARGUMENT,
                         "%s is \"%.*s\", which is not a Unix time, YYYYMMDD, or relative as in "
                         "now-1h%s",
                         name, BYTES_ARG(text),
                         bytes_has_prefix(text, BYTES("now ")) ? "; in a URL, write + as %2B" : "");
    *out_ms = time_ns / NS_PER_MS;
    return true;
}

static bool read_query(const struct request *request, const char *name, struct selection *out,
                       struct error *err)
{
    struct bytes text;
    if (!http_parameter(request->http, name, &text, err))
        return false;
    if (!text.size)
        return error_set(err, CODE_INVALID_ARGUMENT, "the parameter %s is required", name);
    if (!selector_parse(&out->selector, text, request->arena, err))
        return error_wrap(err, "%s", name);
    for (size_t i = 0; i < out->selector.matchers.count; i++) {
        struct matcher *matcher = &out->selector.matchers.items[i];
        bool names_a_type = bytes_equal(matcher->name, BYTES(LABEL_PROFILE_TYPE)) ||
                            bytes_equal(matcher->name, BYTES(LABEL_NAME));
        if (names_a_type && matcher->kind == MATCH_EQUAL &&
            profile_type_parse(matcher->value, &out->type, err)) {
            matcher->name = BYTES(LABEL_PROFILE_TYPE);
            matcher->value = out->type.id;
            return true;
        }
    }
    return error_set(err, CODE_INVALID_ARGUMENT,
                     "%s must start with a profile type, as in "
                     "process_cpu:cpu:nanoseconds:cpu:nanoseconds{}, and is \"%.*s\"",
                     name, BYTES_ARG(text));
}

// `*grid`, if it is not NULL, covers the range as it was asked for.
static bool read_selection(const struct request *request, struct parameter_names names,
                           struct selection *out, struct flamebearer_grid *grid, struct error *err)
{
    *out = (struct selection){0};
    int64_t now_ns = request_now_ms(request) * NS_PER_MS;
    int64_t start_ms;
    int64_t end_ms;
    if (!read_query(request, names.query, out, err) ||
        !read_time(request, names.from, now_ns, &start_ms, err) ||
        !read_time(request, names.until, now_ns, &end_ms, err))
        return false;
    if (!request_window(request, start_ms, end_ms, &out->window, err))
        return error_wrap(err, "%s and %s", names.from, names.until);
    if (grid)
        *grid = flamebearer_grid_of(start_ms, end_ms);
    return true;
}

// As in Pyroscope, what is not a number stands for the default.
static bool read_max_nodes(const struct request *request, int64_t *out, struct error *err)
{
    struct bytes text;
    if (!http_parameter(request->http, "maxNodes", &text, err) ||
        (!text.size && !http_parameter(request->http, "max-nodes", &text, err)))
        return false;
    if (!bytes_to_int64(text, out))
        *out = 0;
    return true;
}

static bool render_json(const struct request *request, const struct selection *selection,
                        struct flamebearer_grid grid, int64_t max_nodes, struct bytes *out,
                        struct error *err)
{
    struct bytes aggregation;
    struct bytes group_by;
    if (!http_parameter(request->http, "aggregation", &aggregation, err) ||
        !http_parameter(request->http, "groupBy", &group_by, err))
        return false;
    struct timeline_options options = {.step_ms = grid.step_seconds * 1000,
                                       .average = bytes_equal(aggregation, BYTES("avg"))};
    Api__FlameGraph *graph;
    Api__TimelineResponse timeline = API__TIMELINE_RESPONSE__INIT;
    Api__TimelineResponse groups = API__TIMELINE_RESPONSE__INIT;
    if (!merge_flamegraph(request, selection, max_nodes, &graph, err) ||
        !timeline_series(request, selection, &options, &timeline, err))
        return false;
    // A group is named by one value, so only the first label counts.
    options.group_by = (struct names){&group_by, 1};
    if (group_by.size && !timeline_series(request, selection, &options, &groups, err))
        return false;
    struct flamebearer flamebearer = {.graph = graph,
                                      .metadata = flamebearer_metadata_of(selection->type.sample),
                                      .grid = grid,
                                      .timeline = &timeline,
                                      .groups = group_by.size ? &groups : NULL};
    return flamebearer_render(&flamebearer, request->arena, out, err);
}

static bool render_pprof_file(const struct request *request, const struct selection *selection,
                              int64_t max_nodes, struct bytes *out, struct error *err)
{
    Pprof__Profile profile = PPROF__PROFILE__INIT;
    struct bytes packed;
    return merge_pprof(request, selection, max_nodes, NULL, &profile, err) &&
           message_pack(&profile.base, request->arena, &packed, err) &&
           gzip_deflate(packed, request->arena, out, err);
}

static bool render(const struct request *request, struct http_response *out, struct error *err)
{
    static const struct parameter_names names = {"query", "from", "until"};
    struct selection selection;
    struct flamebearer_grid grid;
    int64_t max_nodes;
    struct bytes format;
    if (!read_selection(request, names, &selection, &grid, err) ||
        !read_max_nodes(request, &max_nodes, err) ||
        !http_parameter(request->http, "format", &format, err))
        return false;
    out->content_type = TEXT_TYPE;
    if (bytes_equal(format, BYTES("dot")))
        return merge_dot(request, &selection, max_nodes, &out->body, err);
    if (bytes_equal(format, BYTES("collapsed")))
        return merge_collapsed(request, &selection, max_nodes, &out->body, err);
    if (bytes_equal(format, BYTES("pprof"))) {
        out->content_type = "application/octet-stream";
        return render_pprof_file(request, &selection, max_nodes, &out->body, err);
    }
    out->content_type = JSON_TYPE;
    return render_json(request, &selection, grid, max_nodes, &out->body, err);
}

static bool render_diff(const struct request *request, struct http_response *out, struct error *err)
{
    static const struct parameter_names left_names = {"leftQuery", "leftFrom", "leftUntil"};
    static const struct parameter_names right_names = {"rightQuery", "rightFrom", "rightUntil"};
    struct selection left;
    struct selection right;
    int64_t max_nodes;
    if (!read_selection(request, left_names, &left, NULL, err) ||
        !read_selection(request, right_names, &right, NULL, err) ||
        !read_max_nodes(request, &max_nodes, err))
        return false;
    if (!bytes_equal(left.type.id, right.type.id))
        return error_set(err, CODE_INVALID_ARGUMENT,
                         "the profile types must match, but are %.*s and %.*s",
                         BYTES_ARG(left.type.id), BYTES_ARG(right.type.id));
    Api__FlameGraph *graph;
    if (!merge_diff(request, &left, &right, max_nodes, &graph, err))
        return false;
    struct flamebearer flamebearer = {
        .graph = graph, .is_diff = true, .metadata = flamebearer_metadata_of(left.type.sample)};
    out->content_type = JSON_TYPE;
    return flamebearer_render(&flamebearer, request->arena, &out->body, err);
}

static bool label_values(const struct request *request, struct http_response *out,
                         struct error *err)
{
    struct bytes label;
    if (!http_parameter(request->http, "label", &label, err))
        return false;
    if (!label.size)
        return error_set(err, CODE_INVALID_ARGUMENT, "the parameter label is required");
    // On these routes the name of a query is its whole profile type.
    if (bytes_equal(label, BYTES(LABEL_NAME)))
        label = BYTES(LABEL_PROFILE_TYPE);
    Api__NamesResponse values = API__NAMES_RESPONSE__INIT;
    if (!listing_recent_values(request, label, &values, err))
        return false;
    struct writer writer = writer_init(request->arena, err);
    writer_u8(&writer, '[');
    for (size_t i = 0; i < values.n_names; i++) {
        if (i)
            writer_u8(&writer, ',');
        json_write_string(&writer, bytes_of(values.names[i]));
    }
    writer_u8(&writer, ']');
    out->content_type = JSON_TYPE;
    return writer_finish(&writer, &out->body);
}

const struct route legacy_routes[] = {
    {.path = "/pyroscope/render", .access = ACCESS_READ, .get = render},
    {.path = "/pyroscope/render-diff", .access = ACCESS_READ, .get = render_diff},
    {.path = "/pyroscope/label-values", .access = ACCESS_READ, .get = label_values},
    {0},
};
