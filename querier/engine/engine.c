#include "querier/engine/engine.h"

#include "common/source/breakdown.h"
#include "common/source/timeline.h"
#include "querier/engine/rounds.h"

// A plan fails when records move on, the ring changes or a peer fails, so a new one all but always
// works.
#define MAX_ATTEMPTS 8

struct engine {
    struct engine_options options;
    struct catalog catalog;
    atomic_uint_fast64_t stuck_revision;
};

bool engine_create(const struct engine_options *options, struct engine **out, struct error *err)
{
    struct engine *engine = malloc(sizeof *engine);
    if (!engine)
        return error_set(err, CODE_RESOURCE_EXHAUSTED, "no memory for the query engine");
    *engine = (struct engine){
        .options = *options,
        .catalog = {.bucket = options->bucket, .cache = options->cache, .clock = options->clock},
    };
    *out = engine;
    return true;
}

void engine_destroy(struct engine *engine)
{
    free(engine);
}

// One kind of query. Only the fields that its method reads are set.
struct question {
    enum method method;
    struct names label_names;
    const struct sample_filter *filter;
    enum tree_frames frames;
    bool takes_groves;
    const struct timeline_shape *shape;
    const struct breakdown_shape *breakdown;
};

// The request of round two.
static void fill_request(const struct question *question, struct scope scope, struct peer *peer)
{
    struct shares shares = peer_shares(peer);
    if (question->method == METHOD_MERGE)
        peer->request.merge = (struct merge_request){scope, shares, *question->filter,
                                                     question->frames, question->takes_groves};
    else if (question->method == METHOD_TIMELINE)
        peer->request.timeline =
            (struct timeline_request){scope, shares, *question->filter, *question->shape};
    else
        peer->request.breakdown = (struct breakdown_request){scope, shares, *question->breakdown};
}

// Leaves an answer with every peer that it asks.
static bool ask_once(const struct question *question, struct attempt *attempt, struct error *err)
{
    const enum method method = question->method;
    if (method == METHOD_LIST)
        return attempt_list(attempt, question->label_names, err);
    if (!attempt_plan(attempt, err))
        return false;
    for (size_t i = 0; i < attempt->peer_count; i++)
        fill_request(question, attempt->scope, &attempt->peers[i]);
    return attempt_ask(attempt, method, err);
}

typedef VECTOR(const struct peer *) answers;

static bool ask_tenant(struct engine *engine, const struct query *query, const char *tenant,
                       const struct question *question, struct arena *arena, answers *out,
                       struct error *err)
{
    struct arena *memory = arena_child(arena, err);
    if (!memory)
        return false;
    struct attempt attempt;
    struct absences absences = {.arena = arena};
    for (int tries = 1;; tries++) {
        attempt = (struct attempt){.options = &engine->options,
                                   .catalog = &engine->catalog,
                                   .stuck_revision = &engine->stuck_revision,
                                   .scope = {tenant, &query->selector, .range = query->range},
                                   .deadline = query->deadline,
                                   .arena = memory,
                                   .absences = &absences};
        if (ask_once(question, &attempt, err))
            break;
        arena_release(memory);
        if (attempt.should_repeat && tries < MAX_ATTEMPTS)
            continue;
        if (err->code != CODE_NOT_FOUND)
            return false;
        catalog_forget(&engine->catalog);
        if (tries == MAX_ATTEMPTS)
            return error_set(err, CODE_UNAVAILABLE, "data kept moving through %d plans: %s", tries,
                             err->message);
    }
    for (size_t i = 0; i < attempt.peer_count; i++) {
        if (attempt.peers[i].is_asked && !VECTOR_PUSH(arena, out, &attempt.peers[i], err))
            return false;
    }
    return true;
}

static bool ask(struct engine *engine, const struct query *query, const struct question *question,
                struct arena *arena, answers *out, struct error *err)
{
    *out = (answers){0};
    for (size_t i = 0; i < query->tenants.count; i++) {
        if (!ask_tenant(engine, query, query->tenants.items[i], question, arena, out, err))
            return false;
    }
    return true;
}

bool engine_list(struct engine *engine, const struct query *query, struct names label_names,
                 struct arena *arena, struct label_sets *out, struct error *err)
{
    const struct question question = {.method = METHOD_LIST, .label_names = label_names};
    answers peers;
    if (!ask(engine, query, &question, arena, &peers, err))
        return false;
    struct label_set_builder builder = {.arena = arena};
    for (size_t i = 0; i < peers.count; i++) {
        struct label_sets sets = peers.items[i]->response.list.label_sets;
        for (size_t j = 0; j < sets.count; j++) {
            uint32_t id;
            if (!label_set_builder_add(&builder, sets.items[j], &id, err))
                return false;
        }
    }
    *out = label_set_builder_view(&builder);
    return true;
}

bool engine_extent(struct engine *engine, const struct query *query, struct arena *arena,
                   struct time_range *out, struct error *err)
{
    // No label has the empty name, so every series is reduced to the same empty set.
    const struct question question = {.method = METHOD_LIST, .label_names = {&BYTES(""), 1}};
    answers peers;
    if (!ask(engine, query, &question, arena, &peers, err))
        return false;
    *out = TIME_RANGE_EMPTY;
    for (size_t i = 0; i < peers.count; i++)
        *out = time_range_join(*out, peers.items[i]->response.list.range);
    return true;
}

bool engine_merge(struct engine *engine, const struct query *query,
                  const struct sample_filter *filter, enum tree_frames frames, struct arena *arena,
                  struct tree *out, struct error *err)
{
    const struct question question = {.method = METHOD_MERGE, .filter = filter, .frames = frames};
    answers peers;
    if (!ask(engine, query, &question, arena, &peers, err))
        return false;
    if (peers.count == 1) {
        *out = peers.items[0]->response.merge.tree;
        return true;
    }
    struct tree_builder builder;
    if (!tree_builder_init(&builder, frames, arena, err))
        return false;
    builder.pace.deadline = query->deadline;
    for (size_t i = 0; i < peers.count; i++) {
        if (!tree_builder_add(&builder, &peers.items[i]->response.merge.tree, err))
            return false;
        arena_release(peers.items[i]->call.arena);
    }
    *out = tree_builder_view(&builder);
    return true;
}

bool engine_groves(struct engine *engine, const struct query *query,
                   const struct sample_filter *filter, struct arena *arena, struct groves *out,
                   struct error *err)
{
    const struct question question = {
        .method = METHOD_MERGE, .filter = filter, .frames = TREE_NAMES, .takes_groves = true};
    answers peers;
    VECTOR(const struct grove *) groves = {0};
    if (!ask(engine, query, &question, arena, &peers, err))
        return false;
    for (size_t i = 0; i < peers.count; i++) {
        const struct merge_response *response = &peers.items[i]->response.merge;
        for (size_t j = 0; j < response->groves.count; j++) {
            if (!VECTOR_PUSH(arena, &groves, response->groves.items[j], err))
                return false;
        }
        // An answer from another process, or one too large for groves, has been joined already.
        const struct grove *joined;
        if (response->tree.node_count > 1 &&
            (!grove_of_names(&response->tree, query->deadline, arena, &joined, err) ||
             !VECTOR_PUSH(arena, &groves, joined, err)))
            return false;
        if (!response->groves.count)
            arena_release(peers.items[i]->call.arena);
    }
    *out = (struct groves){groves.items, groves.count};
    return true;
}

struct tasks *engine_tasks(const struct engine *engine)
{
    return engine->options.tasks;
}

bool engine_timeline(struct engine *engine, const struct query *query,
                     const struct sample_filter *filter, const struct timeline_shape *shape,
                     struct arena *arena, struct timeline *out, struct error *err)
{
    const struct question question = {.method = METHOD_TIMELINE, .filter = filter, .shape = shape};
    answers peers;
    if (!ask(engine, query, &question, arena, &peers, err))
        return false;
    if (peers.count == 1) {
        *out = peers.items[0]->response.timeline;
        return true;
    }
    struct timeline_builder builder = timeline_builder_init(shape->kind, arena);
    for (size_t i = 0; i < peers.count; i++) {
        if (!timeline_builder_add(&builder, &peers.items[i]->response.timeline, err))
            return false;
        arena_release(peers.items[i]->call.arena);
    }
    *out = timeline_builder_view(&builder);
    return true;
}

bool engine_breakdown(struct engine *engine, const struct query *query,
                      const struct breakdown_shape *shape, struct arena *arena,
                      struct breakdown *out, struct error *err)
{
    const struct question question = {.method = METHOD_BREAKDOWN, .breakdown = shape};
    answers peers;
    if (!ask(engine, query, &question, arena, &peers, err))
        return false;
    if (peers.count == 1) {
        *out = peers.items[0]->response.breakdown;
        return true;
    }
    struct breakdown_builder builder;
    if (!breakdown_builder_init(&builder, arena, err))
        return false;
    for (size_t i = 0; i < peers.count; i++) {
        if (!breakdown_builder_add(&builder, &peers.items[i]->response.breakdown, 0, err))
            return false;
        arena_release(peers.items[i]->call.arena);
    }
    *out = breakdown_builder_view(&builder);
    return true;
}

bool engine_delete(struct engine *engine, const struct query *query, struct bytes selector_text,
                   struct error *err)
{
    ASSERT(query->tenants.count == 1);
    const struct engine_options *options = &engine->options;
    bool stored = deletion_store(options->bucket, query->tenants.items[0], selector_text,
                                 query->range, options->clock, query->deadline, err);
    // Even after a failure it may be there.
    catalog_forget(&engine->catalog);
    // Other queriers learn of it from the ingesters' marks. And an open head would take a record
    // that is sent again for the deleted one, and drop it.
    CLEANUP(arena_release) struct arena arena = arena_init(NULL);
    struct attempt attempt = {.options = options,
                              .deadline = query->deadline,
                              .arena = &arena,
                              .absences = &(struct absences){.arena = &arena}};
    bool sealed = attempt_seal(&attempt, stored ? err : &(struct error){0});
    return stored && (sealed || error_wrap(err, "the deletion is stored, but repeat it once every "
                                                "ingester can be told"));
}
