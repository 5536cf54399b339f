#include "querier/api/merge.h"

#include "querier/api/routes.h"
#include "querier/engine/top.h"
#include "querier/render/dot.h"
#include "querier/render/flamegraph.h"
#include "querier/render/message.h"
#include "querier/render/pprof.h"
#include "querier/render/stacks.h"
#include "querier/render/trim.h"

#define DOT_DEFAULT_NODES 100

static bool merge(const struct request *request, const struct selection *selection,
                  enum tree_frames frames, struct tree *out, struct error *err)
{
    struct query query = selection_query(selection, request);
    // Drawing a large tree takes a while, so it is not begun for a client that has given up.
    if (!query_is_empty(&query))
        return engine_merge(request->engine, &query, &selection->filter, frames, request->arena,
                            out, err) &&
               deadline_check(request->deadline, err);
    struct tree_builder builder;
    if (!tree_builder_init(&builder, frames, request->arena, err))
        return false;
    *out = tree_builder_view(&builder);
    return true;
}

// Gives a tree of names for each selection, to be cut to `limit` nodes; 0 is none.
static bool merge_names(const struct request *request, const struct selection *const *selections,
                        size_t count, size_t limit, struct tree *out, struct error *err)
{
    if (!limit) {
        for (size_t i = 0; i < count; i++) {
            if (!merge(request, selections[i], TREE_NAMES, &out[i], err))
                return false;
        }
        return true;
    }
    struct query queries[GROVE_MAX_SIDES];
    struct top_side sides[GROVE_MAX_SIDES];
    for (size_t i = 0; i < count; i++) {
        queries[i] = selection_query(selections[i], request);
        sides[i] = (struct top_side){query_is_empty(&queries[i]) ? NULL : &queries[i],
                                     &selections[i]->filter};
    }
    return top_merge(request->engine, sides, count, limit, request->deadline, request->arena, out,
                     err) &&
           deadline_check(request->deadline, err);
}

bool merge_flamegraph(const struct request *request, const struct selection *selection,
                      int64_t max_nodes, Api__FlameGraph **out, struct error *err)
{
    size_t limit;
    struct tree tree;
    return request_max_nodes(request, max_nodes, &limit, err) &&
           merge_names(request, &selection, 1, limit, &tree, err) &&
           flamegraph_render(&tree, limit, request->arena, out, err);
}

bool merge_diff(const struct request *request, const struct selection *left,
                const struct selection *right, int64_t max_nodes, Api__FlameGraph **out,
                struct error *err)
{
    size_t limit;
    const struct selection *sides[] = {left, right};
    struct tree trees[COUNT_OF(sides)];
    return request_max_nodes(request, max_nodes, &limit, err) &&
           merge_names(request, sides, COUNT_OF(sides), limit, trees, err) &&
           flamegraph_render_diff(&trees[0], &trees[1], limit, request->arena, out, err);
}

static bool merge_tree_bytes(const struct request *request, const struct selection *selection,
                             int64_t max_nodes, ProtobufCBinaryData *out, struct error *err)
{
    size_t limit;
    struct tree tree;
    struct bytes bytes;
    if (!request_max_nodes(request, max_nodes, &limit, err) ||
        !merge_names(request, &selection, 1, limit, &tree, err) ||
        !stacks_render_tree(&tree, limit, request->arena, &bytes, err))
        return false;
    *out = (ProtobufCBinaryData){.data = (uint8_t *)bytes.data, .len = bytes.size};
    return true;
}

static bool export_max_nodes(const struct request *request, int64_t max_nodes, size_t *out,
                             struct error *err)
{
    if (request->limits.max_flamegraph_nodes_on_select_merge_profile)
        return request_max_nodes(request, max_nodes, out, err);
    *out = (size_t)MAX(max_nodes, 0);
    return true;
}

bool merge_pprof(const struct request *request, const struct selection *selection,
                 int64_t max_nodes, const Api__GoPgo *pgo, Pprof__Profile *out, struct error *err)
{
    size_t limit;
    struct tree tree;
    if (!export_max_nodes(request, max_nodes, &limit, err) ||
        !merge(request, selection, TREE_LOCATIONS, &tree, err))
        return false;
    bool trimmed = pgo ? trim_for_pgo(&tree, pgo->keep_locations, pgo->aggregate_callees,
                                      request->deadline, request->arena, err)
                       : trim_to_size(&tree, limit, request->deadline, request->arena, err);
    return trimmed && pprof_render(&tree, &selection->type, window_end_ns(selection->window),
                                   request->arena, out, err);
}

bool merge_collapsed(const struct request *request, const struct selection *selection,
                     int64_t max_nodes, struct bytes *out, struct error *err)
{
    size_t limit;
    struct tree tree;
    return export_max_nodes(request, max_nodes, &limit, err) &&
           merge_names(request, &selection, 1, limit, &tree, err) &&
           stacks_render_collapsed(&tree, limit, request->arena, out, err);
}

bool merge_dot(const struct request *request, const struct selection *selection, int64_t max_nodes,
               struct bytes *out, struct error *err)
{
    size_t limit = DOT_DEFAULT_NODES;
    struct tree tree;
    return (!max_nodes || request_max_nodes(request, max_nodes, &limit, err)) &&
           merge(request, selection, TREE_LOCATIONS, &tree, err) &&
           dot_render(&tree, &selection->type, limit, request->deadline, request->arena, out, err);
}

static bool check(const struct request *request, const Api__StacktracesRequest *in,
                  struct selection *out, struct error *err)
{
    if (in->async && in->async->type == API__ASYNC_TYPE__ASYNC_QUERY_TYPE_FORCE)
        return error_set(err, CODE_UNIMPLEMENTED, "async queries are not supported");
    return selection_init(out, request, in->profile_typeid, in->label_selector, in->start, in->end,
                          err) &&
           selection_filter_stacks(out, request, in->stack_trace_selector, err) &&
           selection_filter_ids(out, request, in, err);
}

static bool answer_pprof(const struct request *request, const Api__StacktracesRequest *in,
                         Pprof__Profile *out, struct error *err)
{
    struct selection selection;
    if (!check(request, in, &selection, err))
        return false;
    const Api__GoPgo *pgo = in->stack_trace_selector ? in->stack_trace_selector->go_pgo : NULL;
    if (pgo)
        selection.filter.call_site = (struct names){0};
    return merge_pprof(request, &selection, pgo ? 0 : in->max_nodes, pgo, out, err);
}

static bool stacktraces(const struct request *request, const void *message, void *response,
                        struct error *err)
{
    const Api__StacktracesRequest *in = message;
    Api__StacktracesResponse *out = response;
    if (in->format == API__PROFILE_FORMAT__PROFILE_FORMAT_PPROF) {
        out->pprof = MESSAGE_NEW(request->arena, api__pprof_profile, err);
        if (!out->pprof)
            return false;
        out->pprof->profile = MESSAGE_NEW(request->arena, pprof__profile, err);
        return out->pprof->profile && answer_pprof(request, in, out->pprof->profile, err);
    }
    struct selection selection;
    if (!check(request, in, &selection, err))
        return false;
    if (in->format == API__PROFILE_FORMAT__PROFILE_FORMAT_TREE)
        return merge_tree_bytes(request, &selection, in->max_nodes, &out->tree, err);
    if (in->format != API__PROFILE_FORMAT__PROFILE_FORMAT_DOT)
        return merge_flamegraph(request, &selection, in->max_nodes, &out->flamegraph, err);
    struct bytes dot;
    if (!merge_dot(request, &selection, in->max_nodes, &dot, err))
        return false;
    out->dot = arena_string(request->arena, dot, err);
    return out->dot != NULL;
}

// The two older methods are subsets of SelectMergeStacktraces, with other field numbers.

static bool span_profile(const struct request *request, const void *message, void *out,
                         struct error *err)
{
    const Api__SpanProfileRequest *in = message;
    Api__StacktracesRequest full = {.profile_typeid = in->profile_typeid,
                                    .label_selector = in->label_selector,
                                    .start = in->start,
                                    .end = in->end,
                                    .max_nodes = in->max_nodes,
                                    .span_selector = in->span_selector,
                                    .n_span_selector = in->n_span_selector};
    if (in->format == API__PROFILE_FORMAT__PROFILE_FORMAT_TREE)
        full.format = in->format;
    return stacktraces(request, &full, out, err);
}

static bool profile(const struct request *request, const void *message, void *out,
                    struct error *err)
{
    const Api__ProfileRequest *in = message;
    Api__StacktracesRequest full = {.profile_typeid = in->profile_typeid,
                                    .label_selector = in->label_selector,
                                    .start = in->start,
                                    .end = in->end,
                                    .max_nodes = in->max_nodes,
                                    .stack_trace_selector = in->stack_trace_selector,
                                    .profile_id_selector = in->profile_id_selector,
                                    .n_profile_id_selector = in->n_profile_id_selector,
                                    .trace_id_selector = in->trace_id_selector,
                                    .n_trace_id_selector = in->n_trace_id_selector};
    return answer_pprof(request, &full, out, err);
}

static bool diff(const struct request *request, const void *message, void *response,
                 struct error *err)
{
    static const Api__StacktracesRequest absent = API__STACKTRACES_REQUEST__INIT;
    const Api__DiffRequest *in = message;
    Api__DiffResponse *out = response;
    const Api__StacktracesRequest *left = in->left ? in->left : &absent;
    const Api__StacktracesRequest *right = in->right ? in->right : &absent;
    struct selection sides[2];
    if (!check(request, left, &sides[0], err))
        return error_wrap(err, "left");
    if (!check(request, right, &sides[1], err))
        return error_wrap(err, "right");
    return merge_diff(request, &sides[0], &sides[1], MAX(left->max_nodes, right->max_nodes),
                      &out->flamegraph, err);
}

const struct route merge_routes[] = {
    {ROUTE_METHOD(ACCESS_READ, QUERIER_SERVICE "SelectMergeStacktraces", stacktraces,
                  api__stacktraces_request, api__stacktraces_response)},
    {ROUTE_METHOD(ACCESS_READ, QUERIER_SERVICE "SelectMergeSpanProfile", span_profile,
                  api__span_profile_request, api__stacktraces_response)},
    {ROUTE_METHOD(ACCESS_READ, QUERIER_SERVICE "SelectMergeProfile", profile, api__profile_request,
                  pprof__profile)},
    {ROUTE_METHOD(ACCESS_READ, QUERIER_SERVICE "Diff", diff, api__diff_request,
                  api__diff_response)},
    {0},
};
