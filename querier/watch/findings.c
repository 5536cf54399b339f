#include "querier/watch/findings.h"

#include "querier/api/shelf.h"

#include <inttypes.h>
#include <stdio.h>

#define TIME_DIGITS 13
#define SERVICE_DIGITS 8
#define MAX_LISTED 1000

static const struct shelf shelf = {.folder = "findings", .version = 1};

struct finding_id finding_id_of(const struct subject *subject)
{
    uint64_t service = hash64(subject->service, 0);
    uint64_t rest =
        hash64(subject->version, hash64(subject->label, hash64(subject->profile_type, service)));
    struct finding_id id;
    snprintf(id.text, sizeof id.text, "%08" PRIx32 "%016" PRIx64, (uint32_t)service, rest);
    return id;
}

// Someone may have left a backup or a note in the folder.
static bool parse_name(const char *name, struct finding_entry *out)
{
    *out = (struct finding_entry){.name = name};
    struct bytes rest = bytes_of(name);
    struct bytes time = bytes_take_until(&rest, '-');
    struct bytes id = bytes_take_until(&rest, '-');
    if (time.size != TIME_DIGITS || !bytes_to_int64(time, &out->found_ms) ||
        id.size != FINDING_ID_BYTES)
        return false;
    memcpy(out->id.text, id.data, id.size);
    out->regressed = bytes_equal(rest, BYTES("r"));
    return out->regressed || bytes_equal(rest, BYTES("n"));
}

bool findings_list(const struct request *request, struct finding_entries *out, struct error *err)
{
    const char **names;
    size_t count;
    *out = (struct finding_entries){0};
    if (!shelf_list(&shelf, request, &names, &count, err))
        return false;
    for (size_t i = 0; i < count; i++) {
        struct finding_entry entry;
        uint32_t id;
        if (!parse_name(names[i], &entry))
            continue;
        if (!string_set_add(&out->ids, request->arena, bytes_of(entry.id.text), &id, err))
            return false;
        entry.is_copy = id < out->firsts.count;
        if ((!entry.is_copy && !VECTOR_PUSH(request->arena, &out->firsts, out->list.count, err)) ||
            !VECTOR_PUSH(request->arena, &out->list, entry, err))
            return false;
    }
    return true;
}

const struct finding_entry *findings_find(const struct finding_entries *entries,
                                          const struct subject *subject)
{
    struct finding_id wanted = finding_id_of(subject);
    uint32_t id;
    return string_set_find(&entries->ids, bytes_of(wanted.text), &id)
               ? &entries->list.items[entries->firsts.items[id]]
               : NULL;
}

bool finding_load(const struct request *request, const struct finding_entry *entry,
                  Api__Finding **out, struct error *err)
{
    if (!shelf_get_message(&shelf, request, entry->name, &api__finding__descriptor,
                           (ProtobufCMessage **)out, err))
        return false;
    return ((*out)->request && (*out)->request->head && (*out)->comparison) ||
           error_set(err, CODE_DATA_LOSS, "the stored finding %s is incomplete", entry->name);
}

bool finding_store(const struct request *request, const Api__Finding *finding, struct error *err)
{
    bool regressed = finding->comparison->verdict == API__VERDICT__VERDICT_REGRESSED;
    const char *name = arena_printf(request->arena, err, "%0*" PRId64 "-%s-%c", TIME_DIGITS,
                                    finding->found_at, finding->id, regressed ? 'r' : 'n');
    return name && shelf_put_message(&shelf, request, name, &finding->base, err);
}

bool finding_delete(const struct request *request, const struct finding_entry *entry,
                    struct error *err)
{
    return shelf_delete(&shelf, request, entry->name, err);
}

struct time_range findings_recent(const struct request *request)
{
    int64_t now_ns = clock_now_ns(request->clock);
    return (struct time_range){MAX(now_ns - request->version_idle_ns, 0), INT64_MAX};
}

static bool check_open(const struct request *request, Api__Finding *finding, struct error *err)
{
    CLEANUP(arena_release) struct arena scratch = arena_init(request->arena->budget);
    const Api__Profiles *head = finding->request->head;
    struct query query = {request->tenants, .range = findings_recent(request),
                          .deadline = request->deadline};
    struct time_range held;
    if (!selector_parse(&query.selector, bytes_of(head->label_selector), &scratch, err) ||
        !selector_require(&query.selector, BYTES(LABEL_PROFILE_TYPE),
                          bytes_of(head->profile_typeid), &scratch, err) ||
        !engine_extent(request->engine, &query, &scratch, &held, err))
        return false;
    finding->open = held.end_ns >= query.range.start_ns;
    return true;
}

static bool list_findings(const struct request *request, const void *message, void *response,
                          struct error *err)
{
    const Api__ListFindingsRequest *in = message;
    Api__ListFindingsResponse *out = response;
    struct finding_id own = finding_id_of(&(struct subject){.service = bytes_of(in->service_name)});
    struct finding_entries entries;
    out->findings = ARENA_ARRAY(request->arena, Api__Finding *, MAX_LISTED, err);
    if (!out->findings || !findings_list(request, &entries, err))
        return false;
    for (size_t i = entries.list.count; i-- > 0 && out->n_findings < MAX_LISTED;) {
        const struct finding_entry *entry = &entries.list.items[i];
        if (entry->is_copy || (!entry->regressed && (in->only_open || !in->with_unregressed)) ||
            (*in->service_name && memcmp(entry->id.text, own.text, SERVICE_DIGITS) != 0))
            continue;
        Api__Finding *finding;
        if (!finding_load(request, entry, &finding, err)) {
            if (err->code == CODE_NOT_FOUND) // It has expired since it was listed.
                continue;
            return false;
        }
        if (entry->regressed && !check_open(request, finding, err))
            return false;
        if ((finding->open || !in->only_open) &&
            (!*in->service_name || strcmp(finding->service_name, in->service_name) == 0))
            out->findings[out->n_findings++] = finding;
    }
    return true;
}

const struct route finding_routes[] = {
    {ROUTE_METHOD(ACCESS_READ, INSIGHT_SERVICE "ListFindings", list_findings,
                  api__list_findings_request, api__list_findings_response),
     .refuses_unknown_fields = true},
    {0},
};
