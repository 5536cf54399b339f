// The methods that search a holder, and read nothing but its partitions' series and cells.
#include "common/source/label_sets.h"
#include "common/source/rounds.h"
#include "common/source/select.h"

static bool search(struct holder *holder, const struct call *call, const struct scope *scope,
                   struct containers blocks, struct partition_visitor visitor, upload_mark *mark,
                   struct error *err)
{
    const struct search search = {scope, blocks, call->deadline, call->arena->budget};
    return holder->ops->search(holder, &search, visitor, mark, err);
}

struct listing {
    const struct list_request *request;
    struct label_set_builder sets;
    struct time_range range;
};

static bool list_partition(void *context, struct partition *partition, struct error *err)
{
    struct listing *listing = context;
    const struct list_request *request = listing->request;
    const struct names *names = request->label_names.count ? &request->label_names : NULL;
    const struct extent *extents;
    if (!select_extents(partition, &request->scope, &extents, err))
        return false;
    for (size_t i = 0; i < partition->series_count; i++) {
        uint64_t types = extents[i].types;
        if (types)
            listing->range = time_range_join(listing->range, extents[i].range);
        for (; types; types &= types - 1) {
            uint32_t id;
            if (!label_set_builder_add_series(&listing->sets, partition, i,
                                              (size_t)__builtin_ctzll(types), names, &id, err))
                return false;
        }
    }
    return deadline_check(partition->deadline, err);
}

bool holder_list(struct holder *holder, struct call *call, struct error *err)
{
    const struct list_request *request = call->request;
    struct list_response *response = call->response;
    struct listing listing = {request, {.arena = call->arena}, TIME_RANGE_EMPTY};
    if (!search(holder, call, &request->scope, request->blocks,
                (struct partition_visitor){list_partition, &listing}, &response->mark, err))
        return false;
    response->label_sets = label_set_builder_view(&listing.sets);
    response->range = listing.range;
    return true;
}

struct surveying {
    const struct scope *scope;
    struct arena *arena;
    VECTOR(struct surveyed_source) sources;
};

static bool survey_partition(void *context, struct partition *partition, struct error *err)
{
    struct surveying *surveying = context;
    const struct scope *scope = surveying->scope;
    bool lanes[LANE_COUNT] = {0};
    for (size_t i = 0; i < partition->series_count; i++) {
        bool *is_wanted = &lanes[series_lane(&partition->series[i])];
        uint64_t types = 0;
        if (!*is_wanted && !scope_matching_types(scope, partition, i, &types, err))
            return false;
        *is_wanted |= types != 0;
    }

    VECTOR(struct cell) cells = {0};
    for (size_t i = 0; i < partition->cell_count; i++) {
        struct cell cell = partition->cells[i];
        int64_t slice = cell.key / LANE_COUNT;
        if (lanes[cell.key % LANE_COUNT] && slice >= scope->range.start_ns / SLICE_NS &&
            slice <= scope->range.end_ns / SLICE_NS &&
            !VECTOR_PUSH(surveying->arena, &cells, cell, err))
            return false;
    }
    if (!cells.count)
        return true;

    struct surveyed_source source = {
        .id = partition->id, .cells = cells.items, .cell_count = cells.count};
    source.id.container.name =
        arena_string(surveying->arena, bytes_of(partition->id.container.name), err);
    return source.id.container.name &&
           arena_copy(surveying->arena, partition->service, &source.service, err) &&
           VECTOR_PUSH(surveying->arena, &surveying->sources, source, err);
}

bool holder_survey(struct holder *holder, struct call *call, struct error *err)
{
    const struct survey_request *request = call->request;
    struct survey_response *response = call->response;
    struct surveying surveying = {.scope = &request->scope, .arena = call->arena};
    if (!search(holder, call, &request->scope, request->blocks,
                (struct partition_visitor){survey_partition, &surveying}, &response->mark, err))
        return false;
    response->sources = surveying.sources.items;
    response->source_count = surveying.sources.count;
    return true;
}
