#include "querier/insight/ranking.h"

bool ranking_add(struct ranking *ranking, const struct breakdown *breakdown,
                 const struct breakdown_cell *cell, struct arena *arena, struct error *err)
{
    struct ranked_function function = {breakdown->names.items[breakdown->nodes[cell->node].frame],
                                       cell->self, cell->total};
    return VECTOR_PUSH(arena, &ranking->functions, function, err);
}

static int compare_totals(const void *a, const void *b)
{
    const struct ranked_function *left = a;
    const struct ranked_function *right = b;
    if (left->total != right->total)
        return COMPARE(right->total, left->total);
    return left->self != right->self ? COMPARE(right->self, left->self)
                                     : bytes_compare(left->name, right->name);
}

static int compare_selves(const void *a, const void *b)
{
    const struct ranked_function *left = a;
    const struct ranked_function *right = b;
    return left->self != right->self ? COMPARE(right->self, left->self) : compare_totals(a, b);
}

bool ranking_render(struct ranking *ranking, Api__FunctionOrder order, size_t limit,
                    struct arena *arena, Api__FunctionCost ***out, size_t *count, struct error *err)
{
    bool by_total = order == API__FUNCTION_ORDER__FUNCTION_ORDER_TOTAL;
    VECTOR_SORT(&ranking->functions, by_total ? compare_totals : compare_selves);
    *count = MIN(ranking->functions.count, limit);
    *out = MESSAGE_ARRAY(arena, api__function_cost, *count, err);
    for (size_t i = 0; *out && i < *count; i++) {
        struct ranked_function function = ranking->functions.items[i];
        Api__FunctionCost *cost = (*out)[i];
        cost->self = function.self;
        cost->total = function.total;
        cost->name = arena_string(arena, function.name, err);
        if (!cost->name)
            return false;
    }
    return *out != NULL;
}
