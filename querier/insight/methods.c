#include "querier/insight/methods.h"

#include <inttypes.h>

bool profiles_init(const struct request *request, const char *field, const Api__Profiles *in,
                   struct profiles *out, struct error *err)
{
    struct selection selection;
    if (!in)
        return error_set(err, CODE_INVALID_ARGUMENT, "%s is required", field);
    if (!selection_init(&selection, request, in->profile_typeid, in->label_selector, in->start,
                        in->end, err))
        return error_wrap(err, "%s", field);
    *out = (struct profiles){selection_query(&selection, request), selection.window};
    return true;
}

bool insight_breakdown(const struct request *request, const struct query *query,
                       const struct breakdown_shape *shape, struct breakdown *out,
                       struct error *err)
{
    *out = (struct breakdown){0};
    return query_is_empty(query) ||
           engine_breakdown(request->engine, query, shape, request->arena, out, err);
}

bool insight_limit(int64_t limit, size_t usual, size_t *out, struct error *err)
{
    *out = limit ? (size_t)limit : usual;
    return limit >= -1 ||
           error_set(err, CODE_INVALID_ARGUMENT,
                     "limit is %" PRId64 ", and must be a count, or -1 for all", limit);
}

const struct route insight_routes[] = {
    {ROUTE_METHOD(ACCESS_READ, INSIGHT_SERVICE "TopFunctions", insight_top_functions,
                  api__top_functions_request, api__top_functions_response),
     .refuses_unknown_fields = true},
    {ROUTE_METHOD(ACCESS_READ, INSIGHT_SERVICE "FunctionLines", insight_function_lines,
                  api__function_lines_request, api__function_lines_response),
     .refuses_unknown_fields = true},
    {ROUTE_METHOD(ACCESS_READ, INSIGHT_SERVICE "Find", insight_find, api__find_request,
                  api__find_response),
     .refuses_unknown_fields = true},
    {ROUTE_METHOD(ACCESS_READ, INSIGHT_SERVICE "Compare", insight_compare, api__compare_request,
                  api__compare_response),
     .refuses_unknown_fields = true},
    {0},
};
