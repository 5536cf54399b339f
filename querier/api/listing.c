#include "querier/api/listing.h"

#include "common/base/string_set.h"
#include "querier/api/routes.h"
#include "querier/render/message.h"

struct listing {
    int64_t start_ms; // If both are 0, the last hour.
    int64_t end_ms;
    char *const *selectors;
    size_t selector_count;
    struct names label_names;
};

static bool list(const struct request *request, struct listing listing, struct label_sets *out,
                 struct error *err)
{
    if (!listing.start_ms && !listing.end_ms) {
        listing.end_ms = request_now_ms(request);
        int64_t length_ns = request->limits.max_query_length_ns;
        length_ns = length_ns > 0 ? MIN(length_ns, NS_PER_HOUR) : NS_PER_HOUR;
        listing.start_ms = listing.end_ms - length_ns / NS_PER_MS;
    }
    struct window window;
    if (!request_window(request, listing.start_ms, listing.end_ms, &window, err))
        return false;
    struct query query = request_query(request, window);
    for (size_t i = 0; i < listing.selector_count; i++) {
        if (!selector_parse(&query.selector, bytes_of(listing.selectors[i]), request->arena, err))
            return false;
    }
    *out = (struct label_sets){0};
    return query_is_empty(&query) ||
           engine_list(request->engine, &query, listing.label_names, request->arena, out, err);
}

// A client that did not ask for UTF-8 names cannot quote one in a selector, so it sees none.
static bool is_shown(struct bytes name, bool allows_utf8)
{
    return allows_utf8 || selector_is_plain_name(name);
}

static int text_compare(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static bool set_names(const struct string_set *set, struct arena *arena, Api__NamesResponse *out,
                      struct error *err)
{
    out->names = ARENA_ARRAY(arena, char *, set->strings.count, err);
    if (!out->names)
        return false;
    for (size_t i = 0; i < set->strings.count; i++)
        out->names[out->n_names++] = (char *)set->strings.items[i].data;
    SORT(out->names, out->n_names, text_compare);
    return true;
}

static bool label_names(const struct request *request, const void *message, void *out,
                        struct error *err)
{
    const Api__LabelNamesRequest *in = message;
    struct listing listing = {in->start, in->end, in->matchers, in->n_matchers, {0}};
    struct label_sets sets;
    if (!list(request, listing, &sets, err))
        return false;
    bool allows_utf8 = request_allows_utf8_names(request);
    struct string_set names = {0};
    for (size_t i = 0; i < sets.count; i++) {
        for (size_t j = 0; j < sets.items[i].count; j++) {
            struct bytes name = sets.items[i].items[j].name;
            uint32_t id;
            if (is_shown(name, allows_utf8) &&
                !string_set_add(&names, request->arena, name, &id, err))
                return false;
        }
    }
    return set_names(&names, request->arena, out, err);
}

static bool list_values(const struct request *request, struct listing listing, struct bytes name,
                        Api__NamesResponse *out, struct error *err)
{
    listing.label_names = (struct names){&name, 1};
    struct label_sets sets;
    if (!list(request, listing, &sets, err))
        return false;
    struct string_set values = {0};
    for (size_t i = 0; i < sets.count; i++) {
        struct bytes value = labels_get(sets.items[i], name);
        uint32_t id;
        if (value.size && !string_set_add(&values, request->arena, value, &id, err))
            return false;
    }
    return set_names(&values, request->arena, out, err);
}

bool listing_recent_values(const struct request *request, struct bytes name,
                           Api__NamesResponse *out, struct error *err)
{
    return list_values(request, (struct listing){0}, name, out, err);
}

static bool label_values(const struct request *request, const void *message, void *out,
                         struct error *err)
{
    const Api__LabelValuesRequest *in = message;
    if (!in->name[0])
        return error_set(err, CODE_INVALID_ARGUMENT, "name is required");
    struct listing listing = {in->start, in->end, in->matchers, in->n_matchers, {0}};
    return list_values(request, listing, bytes_of(in->name), out, err);
}

// A set as the client is to see it: sorted by name, whatever order the request had.
static bool present(struct labels labels, bool allows_utf8, struct arena *arena, struct labels *out,
                    struct error *err)
{
    struct label *items = ARENA_ARRAY(arena, struct label, labels.count, err);
    if (!items)
        return false;
    *out = (struct labels){.items = items};
    for (size_t i = 0; i < labels.count; i++) {
        if (is_shown(labels.items[i].name, allows_utf8))
            items[out->count++] = labels.items[i];
    }
    SORT(items, out->count, label_compare);
    return true;
}

static int label_set_compare(const void *a, const void *b)
{
    return labels_compare(*(const struct labels *)a, *(const struct labels *)b);
}

static bool series(const struct request *request, const void *message, void *response,
                   struct error *err)
{
    const Api__SeriesRequest *in = message;
    Api__SeriesResponse *out = response;
    struct listing listing = {in->start, in->end, in->matchers, in->n_matchers, {0}};
    struct label_sets found;
    if (!request_label_names(request, "label_names", in->label_names, in->n_label_names,
                             &listing.label_names, err) ||
        !list(request, listing, &found, err))
        return false;
    struct labels *sets = ARENA_ARRAY(request->arena, struct labels, found.count, err);
    out->labels_set = MESSAGE_ARRAY(request->arena, api__labels, found.count, err);
    if (!sets || !out->labels_set)
        return false;
    bool allows_utf8 = request_allows_utf8_names(request);
    for (size_t i = 0; i < found.count; i++) {
        if (!present(found.items[i], allows_utf8, request->arena, &sets[i], err))
            return false;
    }
    SORT(sets, found.count, label_set_compare);
    for (size_t i = 0; i < found.count; i++) {
        // Profiles Drilldown throws on an empty set.
        if (!sets[i].count || (i > 0 && labels_compare(sets[i - 1], sets[i]) == 0))
            continue;
        Api__Labels *set = out->labels_set[out->n_labels_set++];
        set->n_labels = sets[i].count;
        set->labels = message_labels(request->arena, sets[i], err);
        if (!set->labels)
            return false;
    }
    return true;
}

static int profile_type_compare(const void *a, const void *b)
{
    return strcmp((*(Api__ProfileType *const *)a)->id, (*(Api__ProfileType *const *)b)->id);
}

static bool profile_types(const struct request *request, const void *message, void *response,
                          struct error *err)
{
    // The parts come from their own labels: splitting the ID would go wrong if one held a colon.
    static const struct bytes names[] = {
        BYTES_INIT(LABEL_PROFILE_TYPE), BYTES_INIT(LABEL_NAME),
        BYTES_INIT("__type__"),         BYTES_INIT("__unit__"),
        BYTES_INIT("__period_type__"),  BYTES_INIT("__period_unit__"),
    };
    const Api__ProfileTypesRequest *in = message;
    Api__ProfileTypesResponse *out = response;
    struct listing listing = {in->start, in->end, NULL, 0, {names, COUNT_OF(names)}};
    struct label_sets sets;
    if (!list(request, listing, &sets, err))
        return false;
    out->n_profile_types = sets.count;
    out->profile_types = MESSAGE_ARRAY(request->arena, api__profile_type, sets.count, err);
    if (!out->profile_types)
        return false;
    for (size_t i = 0; i < sets.count; i++) {
        Api__ProfileType *type = out->profile_types[i];
        char **fields[] = {&type->id,          &type->name,        &type->sample_type,
                           &type->sample_unit, &type->period_type, &type->period_unit};
        for (size_t j = 0; j < COUNT_OF(fields); j++) {
            *fields[j] = arena_string(request->arena, labels_get(sets.items[i], names[j]), err);
            if (!*fields[j])
                return false;
        }
    }
    SORT(out->profile_types, out->n_profile_types, profile_type_compare);
    return true;
}

static bool profile_stats(const struct request *request, const void *in, void *response,
                          struct error *err)
{
    (void)in;
    Api__ProfileStatsResponse *out = response;
    struct query query = request_query(request, (struct window){.end_ms = WINDOW_MAX_MS});
    const char *tenant;
    struct time_range extent;
    if (!request_one_tenant(request, &tenant, err) ||
        !engine_extent(request->engine, &query, request->arena, &extent, err))
        return false;
    out->data_ingested = time_range_overlaps(extent, query.range);
    if (out->data_ingested) {
        out->oldest_profile_time = extent.start_ns / NS_PER_MS;
        out->newest_profile_time = extent.end_ns / NS_PER_MS;
    }
    return true;
}

const struct route listing_routes[] = {
    {ROUTE_METHOD(ACCESS_READ, QUERIER_SERVICE "ProfileTypes", profile_types,
                  api__profile_types_request, api__profile_types_response)},
    {ROUTE_METHOD(ACCESS_READ, QUERIER_SERVICE "LabelNames", label_names, api__label_names_request,
                  api__names_response)},
    {ROUTE_METHOD(ACCESS_READ, QUERIER_SERVICE "LabelValues", label_values,
                  api__label_values_request, api__names_response)},
    {ROUTE_METHOD(ACCESS_READ, QUERIER_SERVICE "Series", series, api__series_request,
                  api__series_response)},
    {ROUTE_METHOD(ACCESS_READ, QUERIER_SERVICE "GetProfileStats", profile_stats, api__empty,
                  api__profile_stats_response)},
    {0},
};
