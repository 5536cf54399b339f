// FunctionLines. Going down the tree, a line, caller or callee gets the total of the first node at
// which a stack has it. So each sample counts once for each, however deep the recursion.
#include "common/base/string_set.h"
#include "querier/insight/methods.h"

enum entry_kind {
    ENTRY_FUNCTION,
    ENTRY_LINE,
    ENTRY_CALLER,
    ENTRY_CALLEE,
    ENTRY_KIND_COUNT,
};

struct entry {
    enum entry_kind kind;
    struct bytes text; // A name, or a line's file.
    int64_t line;
    int64_t self;
    int64_t total;
    bool is_open; // The stack at hand has been counted for it.
};

// A stack, as far as it has been followed.
struct trail {
    struct bytes name; // Of its last frame.
    bool is_begun;
    bool is_in_function;
    uint32_t line; // The entry of that frame, if it is the function's.
    uint32_t open_count;
};

struct tracing {
    const struct tree *tree;
    struct bytes function;
    struct arena *arena;
    struct pace pace;
    struct writer key;
    struct string_set keys; // By entry.
    VECTOR(struct entry) entries;
    VECTOR(uint32_t) open; // The entries that are, from the root on.
    size_t counts[ENTRY_KIND_COUNT];
};

static bool find_entry(struct tracing *tracing, struct entry entry, uint32_t *id, struct error *err)
{
    struct bytes key;
    writer_clear(&tracing->key);
    writer_u8(&tracing->key, (uint8_t)entry.kind);
    writer_varint(&tracing->key, entry.line);
    writer_bytes(&tracing->key, entry.text);
    if (!writer_finish(&tracing->key, &key) ||
        !string_set_add(&tracing->keys, tracing->arena, key, id, err))
        return false;
    if (*id < tracing->entries.count)
        return true;
    tracing->counts[entry.kind]++;
    return VECTOR_PUSH(tracing->arena, &tracing->entries, entry, err);
}

static bool count(struct tracing *tracing, struct trail *trail, struct entry entry, int64_t total,
                  uint32_t *id, struct error *err)
{
    if (!find_entry(tracing, entry, id, err))
        return false;
    struct entry *found = &tracing->entries.items[*id];
    if (found->is_open)
        return true;
    found->is_open = true;
    found->total += total;
    trail->open_count++;
    return VECTOR_PUSH(tracing->arena, &tracing->open, *id, err);
}

static struct entry line_of(const struct symbols *symbols, const struct location *location,
                            uint32_t frame)
{
    if (!location->line_count)
        return (struct entry){.kind = ENTRY_LINE};
    struct line line =
        symbols->lines.items[location->first_line + location->line_count - 1 - frame];
    return (struct entry){ENTRY_LINE,
                          symbols->strings.items[symbols->functions.items[line.function].filename],
                          .line = line.number};
}

static bool follow(struct tracing *tracing, struct trail *trail, const struct location *location,
                   uint32_t frame, int64_t total, struct error *err)
{
    const struct symbols *symbols = &tracing->tree->symbols;
    struct trail before = *trail;
    uint32_t id;
    if (!symbols_frame_name(symbols, location, frame, tracing->arena, &trail->name, err))
        return false;
    trail->is_begun = true;
    trail->is_in_function = bytes_equal(trail->name, tracing->function);
    if (before.is_in_function &&
        !count(tracing, trail, (struct entry){ENTRY_CALLEE, .text = trail->name}, total, &id, err))
        return false;
    if (!trail->is_in_function)
        return true;
    return (!before.is_begun ||
            count(tracing, trail, (struct entry){ENTRY_CALLER, .text = before.name}, total, &id,
                  err)) &&
           count(tracing, trail, (struct entry){.kind = ENTRY_FUNCTION}, total, &id, err) &&
           count(tracing, trail, line_of(symbols, location, frame), total, &trail->line, err);
}

// Depth first; the root comes after the last.
static uint32_t next_of(const struct tree *tree, const uint32_t *first_children,
                        const uint32_t *siblings, uint32_t node)
{
    if (first_children[node])
        return first_children[node];
    while (node != TRIE_ROOT && !siblings[node])
        node = tree->nodes[node].parent;
    return siblings[node];
}

static bool trace(struct tracing *tracing, int64_t *grand_total, struct error *err)
{
    const struct tree *tree = tracing->tree;
    int64_t *totals = ARENA_ZEROED(tracing->arena, int64_t, tree->node_count, err);
    struct trail *trails = ARENA_ZEROED(tracing->arena, struct trail, tree->node_count, err);
    uint32_t *first_children = ARENA_ZEROED(tracing->arena, uint32_t, tree->node_count, err);
    uint32_t *siblings = ARENA_ZEROED(tracing->arena, uint32_t, tree->node_count, err);
    if (!totals || !trails || !first_children || !siblings)
        return false;
    for (size_t i = tree->node_count - 1; i > 0; i--) {
        totals[i] += tree->self[i];
        uint32_t parent = tree->nodes[i].parent;
        totals[parent] += totals[i];
        siblings[i] = first_children[parent];
        first_children[parent] = (uint32_t)i;
    }
    *grand_total = totals[TRIE_ROOT];
    for (uint32_t i = first_children[TRIE_ROOT]; i;
         i = next_of(tree, first_children, siblings, i)) {
        const struct location *location = &tree->symbols.locations.items[tree->nodes[i].frame];
        trails[i] = trails[tree->nodes[i].parent];
        while (tracing->open.count > trails[i].open_count) {
            ASSERT(tracing->open.items);
            tracing->entries.items[tracing->open.items[--tracing->open.count]].is_open = false;
        }
        for (uint32_t frame = 0; frame < location_frame_count(location); frame++) {
            if (!follow(tracing, &trails[i], location, frame, totals[i], err) ||
                !pace_check(&tracing->pace, 1, err))
                return false;
        }
        if (trails[i].is_in_function)
            tracing->entries.items[trails[i].line].self += tree->self[i];
    }
    return true;
}

static int compare_entries(const void *a, const void *b)
{
    const struct entry *left = a;
    const struct entry *right = b;
    if (left->kind != right->kind)
        return COMPARE(left->kind, right->kind);
    if (left->kind != ENTRY_LINE && left->total != right->total)
        return COMPARE(right->total, left->total);
    int order = bytes_compare(left->text, right->text);
    return order ? order : COMPARE(left->line, right->line);
}

static bool render(struct tracing *tracing, Api__FunctionLinesResponse *out, struct error *err)
{
    struct arena *arena = tracing->arena;
    out->lines = MESSAGE_ARRAY(arena, api__line_cost, tracing->counts[ENTRY_LINE], err);
    out->callers = MESSAGE_ARRAY(arena, api__call_cost, tracing->counts[ENTRY_CALLER], err);
    out->callees = MESSAGE_ARRAY(arena, api__call_cost, tracing->counts[ENTRY_CALLEE], err);
    if (!out->lines || !out->callers || !out->callees)
        return false;
    VECTOR_SORT(&tracing->entries, compare_entries);
    for (size_t i = 0; i < tracing->entries.count; i++) {
        struct entry entry = tracing->entries.items[i];
        char *text = arena_string(arena, entry.text, err);
        if (!text)
            return false;
        if (entry.kind == ENTRY_FUNCTION) {
            out->function->total = entry.total;
        } else if (entry.kind == ENTRY_LINE) {
            Api__LineCost *line = out->lines[out->n_lines++];
            line->file = text;
            line->line = entry.line;
            line->self = entry.self;
            line->total = entry.total;
            out->function->self += entry.self;
        } else {
            Api__CallCost *call = entry.kind == ENTRY_CALLER ? out->callers[out->n_callers++]
                                                             : out->callees[out->n_callees++];
            call->name = text;
            call->total = entry.total;
        }
    }
    return true;
}

bool insight_function_lines(const struct request *request, const void *message, void *response,
                            struct error *err)
{
    const Api__FunctionLinesRequest *in = message;
    Api__FunctionLinesResponse *out = response;
    struct profiles profiles;
    if (!*in->function)
        return error_set(err, CODE_INVALID_ARGUMENT, "function is required");
    out->function = MESSAGE_NEW(request->arena, api__function_cost, err);
    if (!out->function || !profiles_init(request, "profiles", in->profiles, &profiles, err))
        return false;
    out->function->name = in->function;
    if (query_is_empty(&profiles.query))
        return true;
    struct tree tree;
    struct tracing tracing = {&tree, bytes_of(in->function), request->arena,
                              .pace = {.deadline = request->deadline},
                              .key = writer_init(request->arena, err)};
    return engine_merge(request->engine, &profiles.query, &(struct sample_filter){0},
                        TREE_LOCATIONS, request->arena, &tree, err) &&
           trace(&tracing, &out->total, err) && render(&tracing, out, err);
}
