// TopFunctions: one breakdown by function, ranked.
#include "querier/insight/ranking.h"

#define USUAL_TOP_COUNT 100

bool insight_top_functions(const struct request *request, const void *message, void *response,
                           struct error *err)
{
    const Api__TopFunctionsRequest *in = message;
    Api__TopFunctionsResponse *out = response;
    struct profiles profiles;
    size_t limit;
    struct breakdown breakdown;
    if (!profiles_init(request, "profiles", in->profiles, &profiles, err) ||
        !insight_limit(in->limit, USUAL_TOP_COUNT, &limit, err) ||
        !insight_breakdown(request, &profiles.query,
                           &(struct breakdown_shape){.kind = BREAKDOWN_FUNCTIONS}, &breakdown, err))
        return false;
    struct ranking ranking = {0};
    for (size_t i = 0; i < breakdown.cell_count; i++) {
        const struct breakdown_cell *cell = &breakdown.cells[i];
        if (cell->node == TRIE_ROOT)
            out->total = cell->total;
        else if (!ranking_add(&ranking, &breakdown, cell, request->arena, err))
            return false;
    }
    out->function_count = (int64_t)ranking.functions.count;
    return ranking_render(&ranking, in->order, limit, request->arena, &out->functions,
                          &out->n_functions, err);
}
