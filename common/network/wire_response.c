// The response of any method but METHOD_WRITE.
#include "common/network/wire.h"
#include "common/symbols/codec.h"

#include <assert.h>

#define POINT_FIELDS 4

static_assert(sizeof(struct node) == 2 * sizeof(uint32_t), "a node is a pair");
static_assert(sizeof(struct point_origin) == 40, "an origin is its bytes");

static bool put_written(const struct writer *writer, ProtobufCBinaryData *out)
{
    struct bytes written;
    bool ok = writer_finish(writer, &written);
    *out = wire_data(written);
    return ok;
}

static bool put_label_sets(struct label_sets sets, struct arena *arena, Wire__Response *out,
                           struct error *err)
{
    struct writer writer = writer_init(arena, err);
    writer_uvarint(&writer, sets.count);
    for (size_t i = 0; i < sets.count; i++)
        labels_encode(sets.items[i], &writer);
    return put_written(&writer, &out->label_sets);
}

static bool read_label_sets(const Wire__Response *got, struct arena *arena, struct label_sets *out,
                            struct error *err)
{
    struct reader reader = reader_init(wire_bytes(got->label_sets));
    if (!reader_count(&reader, &out->count))
        return wire_malformed(err, "labels");
    struct labels *items = ARENA_ARRAY(arena, struct labels, out->count, err);
    out->items = items;
    bool ok = items != NULL;
    for (size_t i = 0; ok && i < out->count; i++)
        ok = labels_decode(&reader, arena, &items[i], err);
    return ok;
}

static bool put_source(const struct surveyed_source *source, struct arena *arena, Wire__Source *out,
                       struct error *err)
{
    size_t count = source->cell_count;
    struct hash128 *digests = ARENA_ARRAY(arena, struct hash128, count, err);
    out->cell_keys = ARENA_ARRAY(arena, cell_key, count, err);
    out->cell_counts = ARENA_ARRAY(arena, uint32_t, count, err);
    if (!digests || !out->cell_keys || !out->cell_counts)
        return false;
    wire_put_source_id(&source->id, out);
    out->service = wire_data(source->service);
    out->hashes = (uint64_t *)digests;
    out->n_hashes = 2 * count;
    out->n_cell_keys = out->n_cell_counts = count;
    for (size_t i = 0; i < count; i++) {
        out->cell_keys[i] = source->cells[i].key;
        out->cell_counts[i] = source->cells[i].count;
        digests[i] = source->cells[i].digest;
    }
    return true;
}

static bool read_source(const Wire__Source *got, struct arena *arena, struct surveyed_source *out,
                        struct error *err)
{
    size_t count = got->n_cell_keys;
    const struct hash128 *digests;
    struct cell *cells = ARENA_ARRAY(arena, struct cell, count, err);
    if (!cells || !wire_read_hashes(got->hashes, got->n_hashes, count, &digests, err))
        return false;
    if (got->n_cell_counts != count)
        return wire_malformed(err, "cells");
    for (size_t i = 0; i < count; i++) {
        cells[i] = (struct cell){got->cell_keys[i], got->cell_counts[i], digests[i]};
        if (i > 0 && cells[i].key <= cells[i - 1].key)
            return wire_malformed(err, "cells");
    }
    *out =
        (struct surveyed_source){wire_read_source_id(got), wire_bytes(got->service), cells, count};
    return true;
}

static bool put_survey(const struct survey_response *survey, struct arena *arena,
                       Wire__Response *out, struct error *err)
{
    out->n_sources = survey->source_count;
    out->sources = MESSAGE_ARRAY(arena, wire__source, out->n_sources, err);
    bool ok = out->sources != NULL;
    for (size_t i = 0; ok && i < out->n_sources; i++)
        ok = put_source(&survey->sources[i], arena, out->sources[i], err);
    return ok;
}

static bool read_survey(const Wire__Response *got, struct arena *arena, struct survey_response *out,
                        struct error *err)
{
    struct surveyed_source *sources =
        ARENA_ARRAY(arena, struct surveyed_source, got->n_sources, err);
    *out = (struct survey_response){{got->mark_low, got->mark_high}, sources, got->n_sources};
    bool ok = sources != NULL;
    for (size_t i = 0; ok && i < got->n_sources; i++)
        ok = read_source(got->sources[i], arena, &sources[i], err);
    return ok;
}

static bool put_identities(const struct identities *records, size_t count, struct arena *arena,
                           Wire__Response *out, struct error *err)
{
    out->n_identities = count;
    out->identities = MESSAGE_ARRAY(arena, wire__identities, count, err);
    for (size_t i = 0; out->identities && i < count; i++) {
        out->identities[i]->hashes = (uint64_t *)records[i].items;
        out->identities[i]->n_hashes = 2 * records[i].count;
    }
    return out->identities != NULL;
}

static bool read_identities(const Wire__Response *got, size_t count, struct arena *arena,
                            struct identify_response *out, struct error *err)
{
    if (got->n_identities != count)
        return wire_malformed(err, "identities");
    struct identities *records = ARENA_ARRAY(arena, struct identities, count, err);
    out->records = records;
    bool ok = records != NULL;
    for (size_t i = 0; ok && i < count; i++) {
        const Wire__Identities *list = got->identities[i];
        records[i].count = list->n_hashes / 2;
        ok = wire_read_hashes(list->hashes, list->n_hashes, records[i].count, &records[i].items,
                              err);
    }
    return ok;
}

static bool put_tree(const struct tree *tree, struct arena *arena, Wire__Response *out,
                     struct error *err)
{
    out->nodes = (uint32_t *)tree->nodes;
    out->n_nodes = 2 * tree->node_count;
    out->self = (int64_t *)tree->self;
    out->n_self = tree->node_count;
    struct writer writer = writer_init(arena, err);
    symbols_encode(&tree->symbols, &(struct symbols){0}, &writer);
    return put_written(&writer, &out->symbols);
}

static bool read_tree(const Wire__Response *got, enum tree_frames frames, struct arena *arena,
                      struct tree *out, struct error *err)
{
    *out = (struct tree){.frames = frames,
                         .nodes = (const struct node *)got->nodes,
                         .self = got->self,
                         .node_count = got->n_self};
    struct reader symbols = reader_init(wire_bytes(got->symbols));
    if (!symbols_decode(&symbols, arena, &out->symbols, err))
        return false;
    size_t frame_count =
        frames == TREE_NAMES ? out->symbols.strings.count : out->symbols.locations.count;
    bool ok = got->n_self && got->n_nodes == 2 * got->n_self && !got->self[TRIE_ROOT] &&
              out->nodes[TRIE_ROOT].parent == TRIE_ROOT && out->symbols.strings.count;
    int64_t total = 0;
    for (size_t i = 1; ok && i < out->node_count; i++)
        ok = out->nodes[i].parent < i && out->nodes[i].frame < frame_count && out->self[i] >= 0 &&
             int64_add(total, out->self[i], &total);
    return ok || wire_malformed(err, "nodes");
}

static bool put_timeline(const struct timeline *timeline, enum point_kind kind, struct arena *arena,
                         Wire__Response *out, struct error *err)
{
    out->n_points = POINT_FIELDS * timeline->point_count;
    out->points = ARENA_ARRAY(arena, int64_t, out->n_points, err);
    for (size_t i = 0; out->points && i < timeline->point_count; i++) {
        const struct point *point = &timeline->points[i];
        const int64_t fields[POINT_FIELDS] = {point->label_set, point->record_count, point->time_ms,
                                              point->value};
        memcpy(out->points + POINT_FIELDS * i, fields, sizeof fields);
    }
    if (kind != POINT_PER_STEP)
        out->origins = (ProtobufCBinaryData){timeline->point_count * sizeof *timeline->origins,
                                             (uint8_t *)timeline->origins};
    return out->points && put_label_sets(timeline->label_sets, arena, out, err);
}

// Whether a record can have that time, or its step can.
static bool is_point_time(int64_t time_ms, const struct timeline_shape *shape)
{
    int64_t step_ms = shape->kind == POINT_PER_STEP ? shape->step_ms : 0;
    return time_ms >= 0 && time_ms - step_ms <= MAX(INT64_MAX / NS_PER_MS, shape->origin_ms);
}

static bool read_timeline(const Wire__Response *got, const struct timeline_shape *shape,
                          struct arena *arena, struct timeline *out, struct error *err)
{
    size_t count = got->n_points / POINT_FIELDS;
    struct point *points = ARENA_ARRAY(arena, struct point, count, err);
    *out = (struct timeline){.points = points,
                             .origins = (const struct point_origin *)got->origins.data,
                             .point_count = count};
    if (!points || !read_label_sets(got, arena, &out->label_sets, err))
        return false;
    bool ok =
        got->origins.len == (shape->kind == POINT_PER_STEP ? 0 : count * sizeof *out->origins);
    for (size_t i = 0; ok && i < count; i++) {
        const int64_t *fields = got->points + POINT_FIELDS * i;
        points[i] = (struct point){(uint32_t)fields[0], (uint32_t)fields[1], fields[2], fields[3]};
        ok = points[i].label_set < out->label_sets.count && points[i].record_count &&
             points[i].value > 0 && is_point_time(points[i].time_ms, shape);
    }
    return ok || wire_malformed(err, "points");
}

static void put_mark(upload_mark mark, Wire__Response *out)
{
    out->mark_low = mark.low;
    out->mark_high = mark.high;
}

bool wire_put_response(const struct call *call, Wire__Response *out, struct error *err)
{
    const union read_request *request = call->request;
    const union read_response *response = call->response;
    struct arena *arena = call->arena;
    switch (call->method) {
    case METHOD_LIST:
        put_mark(response->list.mark, out);
        out->start_ns = response->list.range.start_ns;
        out->end_ns = response->list.range.end_ns;
        return put_label_sets(response->list.label_sets, arena, out, err);
    case METHOD_SURVEY:
        put_mark(response->survey.mark, out);
        return put_survey(&response->survey, arena, out, err);
    case METHOD_IDENTIFY:
        return put_identities(response->identify.records, request->identify.shares.count, arena,
                              out, err);
    case METHOD_MERGE:
        return put_tree(&response->merge.tree, arena, out, err);
    case METHOD_TIMELINE:
        return put_timeline(&response->timeline, request->timeline.shape.kind, arena, out, err);
    case METHOD_BREAKDOWN:
        return put_label_sets(response->breakdown.label_sets, arena, out, err) &&
               wire_put_breakdown(&response->breakdown, arena, out, err);
    default:
        return true;
    }
}

bool wire_read_response(const Wire__Response *response, struct call *call, struct error *err)
{
    const union read_request *request = call->request;
    union read_response *out = call->response;
    struct arena *arena = call->arena;
    switch (call->method) {
    case METHOD_LIST:
        out->list = (struct list_response){.mark = {response->mark_low, response->mark_high},
                                           .range = {response->start_ns, response->end_ns}};
        return read_label_sets(response, arena, &out->list.label_sets, err);
    case METHOD_SURVEY:
        return read_survey(response, arena, &out->survey, err);
    case METHOD_IDENTIFY:
        return read_identities(response, request->identify.shares.count, arena, &out->identify,
                               err);
    case METHOD_MERGE:
        out->merge.groves = (struct groves){0};
        return read_tree(response, request->merge.frames, arena, &out->merge.tree, err);
    case METHOD_TIMELINE:
        return read_timeline(response, &request->timeline.shape, arena, &out->timeline, err);
    case METHOD_BREAKDOWN:
        return read_label_sets(response, arena, &out->breakdown.label_sets, err) &&
               wire_read_breakdown(response, &request->breakdown.shape, arena, &out->breakdown,
                                   err);
    default:
        return true;
    }
}
