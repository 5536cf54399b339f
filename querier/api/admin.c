// Deleting profiles.
#include "common/base/log.h"
#include "common/base/string_set.h"
#include "querier/api/routes.h"
#include "querier/api/timeline.h"
#include "querier/protocol/admin.pb-c.h"

#include <inttypes.h>

static bool list_names_and_types(const struct request *request, const struct query *query,
                                 struct string_set *names, struct string_set *types,
                                 struct error *err)
{
    CLEANUP(arena_release) struct arena scratch = arena_init(request->arena->budget);
    struct label_sets series;
    if (!engine_list(request->engine, query, (struct names){0}, &scratch, &series, err))
        return false;
    for (size_t i = 0; i < series.count; i++) {
        for (size_t j = 0; j < series.items[i].count; j++) {
            struct label label = series.items[i].items[j];
            uint32_t id;
            if (!string_set_add(names, request->arena, label.name, &id, err) ||
                (bytes_equal(label.name, BYTES(LABEL_PROFILE_TYPE)) &&
                 !string_set_add(types, request->arena, label.value, &id, err)))
                return false;
        }
    }
    return true;
}

// A listing may name series that have nothing in the range, so timelines do the counting: one for
// each profile type, of a single step, and grouped by every label.
static bool count_matches(const struct request *request, const struct query *query,
                          struct bytes selector, Api__DeleteProfilesResponse *out,
                          struct error *err)
{
    struct string_set names = {0};
    struct string_set types = {0};
    if (!list_names_and_types(request, query, &names, &types, err))
        return false;
    const struct names group_by = {names.strings.items, names.strings.count};
    for (size_t i = 0; i < types.strings.count; i++) {
        CLEANUP(arena_release) struct arena scratch = arena_init(request->arena->budget);
        struct query typed = *query;
        typed.selector = (struct selector){0};
        struct timeline timeline;
        if (!selector_parse(&typed.selector, selector, &scratch, err) ||
            !selector_require(&typed.selector, BYTES(LABEL_PROFILE_TYPE), types.strings.items[i],
                              &scratch, err) ||
            !timeline_totals(request, &typed, group_by, &scratch, &timeline, err))
            return false;
        out->series_count += (int64_t)timeline.point_count;
        for (size_t j = 0; j < timeline.point_count; j++)
            out->profile_count += timeline.points[j].record_count;
    }
    return true;
}

// A deletion is kept until its end has expired, so an end that stands for "no end" is brought back
// to the last time that it can match.
static bool trim_end(const struct request *request, struct query *query, struct error *err)
{
    struct time_range held;
    if (!engine_extent(request->engine, query, request->arena, &held, err))
        return false;
    int64_t last_ns = MAX(MAX(held.end_ns, query->range.start_ns), clock_now_ns(request->clock));
    query->range.end_ns = MIN(query->range.end_ns, last_ns);
    return true;
}

// Refuses what would be a time from 2001 to 2100 in another unit. As milliseconds it is 1970 or the
// far future, and would delete all that is older or newer than was meant.
static bool check_unit(const char *field, int64_t time, struct error *err)
{
    static const char *const units[] = {"seconds", NULL, "microseconds", "nanoseconds"};
    for (size_t i = 0; i < COUNT_OF(units); i++, time /= 1000) {
        if (units[i] && time >= 1000000000 && time <= 4102444800)
            return error_set(err, CODE_INVALID_ARGUMENT,
                             "%s looks like %s, and must be Unix milliseconds", field, units[i]);
    }
    return true;
}

// What was left out, misspelt or misplaced must not come to mean everything.
static bool check_request(const struct request *request, const Api__DeleteProfilesRequest *in,
                          struct bytes selector, struct query *query, struct error *err)
{
    if (request->http->query.size)
        return error_set(err, CODE_INVALID_ARGUMENT,
                         "fields such as dryRun go in the body, not in the URL");
    if (!selector_parse(&query->selector, selector, request->arena, err))
        return false;
    if (!query->selector.matchers.count && !bytes_has_prefix(selector, BYTES("{")))
        return error_set(err, CODE_INVALID_ARGUMENT,
                         "labelSelector is missing; to delete every series, send \"{}\"");
    if (in->start < 0 || in->end <= 0 || in->start > in->end)
        return error_set(err, CODE_INVALID_ARGUMENT,
                         "start and end must be Unix milliseconds, and start no later than end");
    return check_unit("start", in->start, err) && check_unit("end", in->end, err);
}

static bool delete_profiles(const struct request *request, const void *message, void *response,
                            struct error *err)
{
    const Api__DeleteProfilesRequest *in = message;
    Api__DeleteProfilesResponse *out = response;
    const char *tenant;
    if (!request->allows_admin)
        return error_set(err, CODE_PERMISSION_DENIED,
                         "deleting profiles is off; start kiln with -admin.enable-api");
    if (!request_one_tenant(request, &tenant, err))
        return false;
    struct bytes selector = bytes_trim(bytes_of(in->label_selector));
    struct query query =
        request_query(request, (struct window){MIN(in->start, WINDOW_MAX_MS),
                                               MIN(in->end, WINDOW_MAX_MS), false});
    if (!check_request(request, in, selector, &query, err) ||
        !count_matches(request, &query, selector, out, err))
        return false;
    if (in->dry_run)
        return true;
    log_write(LOG_INFO, "deleting %.*s of tenant %s, from %" PRId64 " to %" PRId64 " ms",
              BYTES_ARG(selector), tenant, in->start, in->end);
    return trim_end(request, &query, err) && engine_delete(request->engine, &query, selector, err);
}

const struct route admin_routes[] = {
    {ROUTE_METHOD(ACCESS_ADMIN, "/kiln.v1.AdminService/DeleteProfiles", delete_profiles,
                  api__delete_profiles_request, api__delete_profiles_response),
     .refuses_unknown_fields = true},
    {0},
};
