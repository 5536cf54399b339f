// The request of any method but METHOD_WRITE.
#include "common/model/tenant.h"
#include "common/network/wire.h"

// The parts that a method's request has; the others are NULL.
struct parts {
    struct scope *scope;
    struct containers *blocks;
    struct shares *shares;
    struct names *label_names;
    struct sample_filter *filter;
    enum tree_frames *frames;
    struct timeline_shape *shape;
    struct breakdown_shape *breakdown;
};

static struct parts parts_of(enum method method, union read_request *request)
{
    switch (method) {
    case METHOD_LIST:
        return (struct parts){&request->list.scope, &request->list.blocks,
                              .label_names = &request->list.label_names};
    case METHOD_SURVEY:
        return (struct parts){&request->survey.scope, .blocks = &request->survey.blocks};
    case METHOD_IDENTIFY:
        return (struct parts){&request->identify.scope, .shares = &request->identify.shares};
    case METHOD_MERGE:
        return (struct parts){&request->merge.scope, .shares = &request->merge.shares,
                              .filter = &request->merge.filter, .frames = &request->merge.frames};
    case METHOD_TIMELINE:
        return (struct parts){&request->timeline.scope, .shares = &request->timeline.shares,
                              .label_names = &request->timeline.shape.group_by,
                              .filter = &request->timeline.filter,
                              .shape = &request->timeline.shape};
    case METHOD_BREAKDOWN:
        return (struct parts){&request->breakdown.scope, .shares = &request->breakdown.shares,
                              .label_names = &request->breakdown.shape.group_by,
                              .breakdown = &request->breakdown.shape};
    default:
        return (struct parts){0};
    }
}

static bool put_predicate(const struct selector *selector, struct time_range range,
                          int64_t moment_ns, struct arena *arena, Wire__Predicate *out,
                          struct error *err)
{
    out->start_ns = range.start_ns;
    out->end_ns = range.end_ns;
    out->moment_ns = moment_ns;
    out->n_matchers = selector->matchers.count;
    out->matchers = MESSAGE_ARRAY(arena, wire__matcher, out->n_matchers, err);
    for (size_t i = 0; out->matchers && i < out->n_matchers; i++) {
        const struct matcher *matcher = &selector->matchers.items[i];
        out->matchers[i]->name = wire_data(matcher->name);
        out->matchers[i]->kind = matcher->kind;
        out->matchers[i]->value = wire_data(matcher->value);
    }
    return out->matchers != NULL;
}

static bool read_selector(const Wire__Predicate *got, struct arena *arena,
                          const struct selector **out, struct error *err)
{
    struct selector *selector = ARENA_NEW(arena, struct selector, err);
    *out = selector;
    for (size_t i = 0; selector && i < got->n_matchers; i++) {
        const Wire__Matcher *matcher = got->matchers[i];
        if (matcher->kind > MATCH_NOT_REGEX)
            return wire_malformed(err, "matchers");
        if (!selector_add(selector,
                          (struct matcher){.name = wire_bytes(matcher->name),
                                           .kind = matcher->kind,
                                           .value = wire_bytes(matcher->value)},
                          arena, err))
            return false;
    }
    return selector != NULL;
}

static bool put_scope(const struct scope *scope, struct arena *arena, Wire__Request *out,
                      struct error *err)
{
    const struct removals *removals = &scope->removals;
    Wire__Predicate **predicates = MESSAGE_ARRAY(
        arena, wire__predicate, 1 + removals->expiry_count + removals->deletion_count, err);
    if (!predicates)
        return false;
    out->tenant = (char *)scope->tenant;
    out->selection = predicates[0];
    out->expiries = predicates + 1;
    out->n_expiries = removals->expiry_count;
    out->deletions = out->expiries + out->n_expiries;
    out->n_deletions = removals->deletion_count;
    bool ok = put_predicate(scope->selector, scope->range, 0, arena, out->selection, err);
    for (size_t i = 0; ok && i < out->n_expiries; i++)
        ok = put_predicate(removals->expiries[i].selector, (struct time_range){0},
                           removals->expiries[i].keep_from_ns, arena, out->expiries[i], err);
    for (size_t i = 0; ok && i < out->n_deletions; i++) {
        const struct deletion *deletion = &removals->deletions[i];
        ok = put_predicate(deletion->selector, deletion->range, deletion->requested_ns, arena,
                           out->deletions[i], err);
    }
    return ok;
}

static bool read_scope(const Wire__Request *got, struct arena *arena, struct scope *out,
                       struct error *err)
{
    if (!got->selection || !tenant_check(bytes_of(got->tenant), err))
        return wire_malformed(err, "scope");
    struct expiry *expiries = ARENA_ARRAY(arena, struct expiry, got->n_expiries, err);
    struct deletion *deletions = ARENA_ARRAY(arena, struct deletion, got->n_deletions, err);
    *out = (struct scope){.tenant = got->tenant,
                          .range = {got->selection->start_ns, got->selection->end_ns},
                          .removals = {expiries, got->n_expiries, deletions, got->n_deletions}};
    bool ok = expiries && deletions && read_selector(got->selection, arena, &out->selector, err);
    for (size_t i = 0; ok && i < got->n_expiries; i++) {
        expiries[i].keep_from_ns = got->expiries[i]->moment_ns;
        ok = read_selector(got->expiries[i], arena, &expiries[i].selector, err);
    }
    for (size_t i = 0; ok && i < got->n_deletions; i++) {
        const Wire__Predicate *deletion = got->deletions[i];
        deletions[i] = (struct deletion){.range = {deletion->start_ns, deletion->end_ns},
                                         .requested_ns = deletion->moment_ns};
        ok = read_selector(deletion, arena, &deletions[i].selector, err);
    }
    return ok;
}

static bool put_sources(struct parts parts, struct arena *arena, Wire__Request *out,
                        struct error *err)
{
    out->n_sources = parts.blocks ? parts.blocks->count : parts.shares->count;
    out->sources = MESSAGE_ARRAY(arena, wire__source, out->n_sources, err);
    for (size_t i = 0; out->sources && i < out->n_sources; i++) {
        Wire__Source *source = out->sources[i];
        struct share share = parts.blocks
                                 ? (struct share){.source.container = parts.blocks->items[i]}
                                 : parts.shares->items[i];
        wire_put_source_id(&share.source, source);
        source->cell_keys = (cell_key *)share.skipped_cells.items;
        source->n_cell_keys = share.skipped_cells.count;
        source->hashes = (uint64_t *)share.skipped_records.items;
        source->n_hashes = 2 * share.skipped_records.count;
    }
    return out->sources != NULL;
}

static bool read_blocks(const Wire__Request *got, struct arena *arena, struct containers *out,
                        struct error *err)
{
    struct container *blocks = ARENA_ARRAY(arena, struct container, got->n_sources, err);
    for (size_t i = 0; blocks && i < got->n_sources; i++)
        blocks[i] = wire_read_source_id(got->sources[i]).container;
    *out = (struct containers){blocks, got->n_sources};
    return blocks != NULL;
}

static bool read_shares(const Wire__Request *got, struct arena *arena, struct shares *out,
                        struct error *err)
{
    struct share *shares = ARENA_ARRAY(arena, struct share, got->n_sources, err);
    *out = (struct shares){shares, got->n_sources};
    bool ok = shares != NULL;
    for (size_t i = 0; ok && i < got->n_sources; i++) {
        const Wire__Source *source = got->sources[i];
        shares[i] = (struct share){wire_read_source_id(source),
                                   {source->cell_keys, source->n_cell_keys},
                                   {.count = source->n_hashes / 2}};
        ok = wire_read_hashes(source->hashes, source->n_hashes, source->n_hashes / 2,
                              &shares[i].skipped_records.items, err);
    }
    return ok;
}

#define PUT_IDS(list, size) ((ProtobufCBinaryData){(list).count * (size), (uint8_t *)(list).ids})

static bool put_filter(const struct sample_filter *filter, struct arena *arena, Wire__Request *out,
                       struct error *err)
{
    out->profile_ids = PUT_IDS(filter->profile_ids, 16);
    out->span_ids = PUT_IDS(filter->span_ids, 8);
    out->trace_ids = PUT_IDS(filter->trace_ids, 16);
    return wire_put_names(filter->call_site, arena, &out->call_site, &out->n_call_site, err);
}

static bool read_filter(const Wire__Request *got, struct arena *arena, struct sample_filter *out,
                        struct error *err)
{
    out->profile_ids = (struct id_list){got->profile_ids.data, got->profile_ids.len / 16};
    out->span_ids = (struct id_list){got->span_ids.data, got->span_ids.len / 8};
    out->trace_ids = (struct id_list){got->trace_ids.data, got->trace_ids.len / 16};
    return wire_read_names(got->call_site, got->n_call_site, arena, &out->call_site, err);
}

bool wire_put_request(const struct call *call, struct arena *arena, Wire__Request *out,
                      struct error *err)
{
    struct parts parts = parts_of(call->method, (union read_request *)call->request);
    wire__request__init(out);
    out->needs_version = WIRE_VERSION;
    out->service = call->service;
    out->method = call->method;
    out->recipient = call->recipient;
    out->ring_revision = call->ring_revision;
    if (parts.frames)
        out->tree_frames = *parts.frames;
    if (parts.shape) {
        out->point_kind = parts.shape->kind;
        out->origin_ms = parts.shape->origin_ms;
        out->step_ms = parts.shape->step_ms;
    }
    if (parts.breakdown)
        wire_put_breakdown_shape(parts.breakdown, out);
    return !parts.scope ||
           (put_scope(parts.scope, arena, out, err) && put_sources(parts, arena, out, err) &&
            (!parts.filter || put_filter(parts.filter, arena, out, err)) &&
            (!parts.label_names || wire_put_names(*parts.label_names, arena, &out->label_names,
                                                  &out->n_label_names, err)));
}

bool wire_read_request(const Wire__Request *request, struct call *call, struct error *err)
{
    if (request->service >= SERVICE_COUNT || request->method >= METHOD_COUNT ||
        request->method == METHOD_WRITE || request->tree_frames > TREE_LOCATIONS ||
        request->point_kind > POINT_PER_SPAN)
        return error_set(err, CODE_UNIMPLEMENTED, "this kiln does not know what is asked of it");
    struct arena *arena = call->arena;
    union read_request *read = ARENA_NEW(arena, union read_request, err);
    if (!read)
        return false;
    call->service = request->service;
    call->method = request->method;
    call->recipient = request->recipient;
    call->ring_revision = request->ring_revision;
    call->request = read;
    struct parts parts = parts_of(call->method, read);
    if (parts.frames)
        *parts.frames = request->tree_frames;
    if (parts.shape) {
        if (request->point_kind == POINT_PER_STEP && request->step_ms <= 0)
            return wire_malformed(err, "steps");
        *parts.shape = (struct timeline_shape){request->point_kind, request->origin_ms,
                                               .step_ms = request->step_ms};
    }
    return (!parts.scope || read_scope(request, arena, parts.scope, err)) &&
           (!parts.breakdown || wire_read_breakdown_shape(request, parts.breakdown, err)) &&
           (!parts.blocks || read_blocks(request, arena, parts.blocks, err)) &&
           (!parts.shares || read_shares(request, arena, parts.shares, err)) &&
           (!parts.filter || read_filter(request, arena, parts.filter, err)) &&
           (!parts.label_names || wire_read_names(request->label_names, request->n_label_names,
                                                  arena, parts.label_names, err));
}
