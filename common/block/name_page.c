// Twigs are stored in the order in which a query reads them: a node's children together, and then
// the descendants of each child in turn. So one pass decodes them, and counts the slots.
#include "common/block/name_page.h"

#include "common/symbols/namer.h"

enum column {
    NAMES,
    TWIGS,
    STACK_STEPS,
    SLOT_STEPS,
    COLUMN_COUNT
};

enum {
    HAS_CHILD = 1,
    HAS_SLOT = 2,
    IS_LAST = 4,
    NAME_SHIFT = 3
};

// Of a node of the trie of names. A link of 0 is none.
struct links {
    uint32_t first_child;
    uint32_t next_sibling;
    uint32_t slot; // First whether it has one.
};

struct encoding {
    const struct name_page_source *source;
    struct arena *scratch;
    struct interner names;
    struct trie trie;
    uint32_t *places; // By node of the dictionary: its node in `trie`.
    struct links *links;
};

static bool grow_trie(struct encoding *encoding, struct error *err)
{
    const struct name_page_source *source = encoding->source;
    const struct dictionary *dictionary = source->dictionary;
    const struct tree tree = {.frames = TREE_LOCATIONS, .symbols = dictionary->symbols};
    struct namer namer;
    uint32_t *places = ARENA_ZEROED(encoding->scratch, uint32_t, dictionary->node_count, err);
    encoding->places = places;
    if (!places || !interner_init(&encoding->names, encoding->scratch, err) ||
        !trie_init(&encoding->trie, encoding->scratch, err) ||
        !namer_init(&namer, &tree, &encoding->names, encoding->scratch, err))
        return false;
    for (size_t i = 1; i < dictionary->node_count; i++) {
        struct node node = dictionary->nodes[i];
        if (!source->stack_ids[i])
            continue;
        if (!namer_know(&namer, node.frame, err))
            return false;
        places[i] = places[node.parent];
        struct name_run run = namer.runs[node.frame];
        for (uint32_t j = run.first; j < run.first + run.count; j++) {
            if (!trie_child(&encoding->trie, places[i], namer.names.items[j], &places[i], err))
                return false;
        }
        if (encoding->trie.nodes.count > source->max_twigs)
            return error_set(err, CODE_RESOURCE_EXHAUSTED, "more than %zu nodes in a tree of names",
                             source->max_twigs);
    }
    return true;
}

// Siblings are put in order of their names, so that a subtree that repeats has the same bytes.
static bool link_siblings(struct encoding *encoding, struct error *err)
{
    const struct node *nodes = encoding->trie.nodes.items;
    size_t name_count = encoding->names.symbols.strings.count;
    uint32_t *lists = ARENA_ZEROED(encoding->scratch, uint32_t, name_count, err);
    struct links *links =
        ARENA_ZEROED(encoding->scratch, struct links, encoding->trie.nodes.count, err);
    if (!lists || !links)
        return false;
    for (uint32_t id = 1; id < encoding->trie.nodes.count; id++) {
        links[id].next_sibling = lists[nodes[id].frame];
        lists[nodes[id].frame] = id;
    }
    for (size_t name = name_count; name-- > 0;) {
        for (uint32_t id = lists[name], next; id; id = next) {
            next = links[id].next_sibling;
            links[id].next_sibling = links[nodes[id].parent].first_child;
            links[nodes[id].parent].first_child = id;
        }
    }
    encoding->links = links;
    return true;
}

// Returns the count of slots.
static uint32_t write_twigs(const struct encoding *encoding, struct writer *column)
{
    const struct node *nodes = encoding->trie.nodes.items;
    struct links *links = encoding->links;
    uint32_t slot_count = 1;
    uint32_t id = TRIE_ROOT;
    do {
        if (links[id].slot)
            links[id].slot = slot_count++;
        for (uint32_t child = links[id].first_child; child; child = links[child].next_sibling)
            writer_uvarint(column, (uint64_t)nodes[child].frame << NAME_SHIFT |
                                       (links[child].first_child ? HAS_CHILD : 0) |
                                       (links[child].slot ? HAS_SLOT : 0) |
                                       (links[child].next_sibling ? 0 : IS_LAST));
        if (links[id].first_child) {
            id = links[id].first_child;
            continue;
        }
        while (id && !links[id].next_sibling)
            id = nodes[id].parent;
        id = links[id].next_sibling;
    } while (id);
    return slot_count;
}

static bool write_slots(const struct encoding *encoding, uint32_t *slots, struct writer *columns,
                        struct error *err)
{
    const struct name_page_source *source = encoding->source;
    uint32_t *by_stack = ARENA_ZEROED(encoding->scratch, uint32_t, source->stack_count, err);
    if (!by_stack)
        return false;
    for (size_t i = 1; i < source->dictionary->node_count; i++) {
        if (slots[i])
            by_stack[source->stack_ids[i]] = slots[i] = encoding->links[encoding->places[i]].slot;
    }
    for (uint32_t stack = 1, previous = 0; stack < source->stack_count; stack++) {
        if (by_stack[stack] == SLOT_NONE)
            continue;
        writer_uvarint(&columns[STACK_STEPS], stack - previous);
        writer_varint(&columns[SLOT_STEPS], (int64_t)by_stack[stack] - by_stack[previous]);
        previous = stack;
    }
    return true;
}

bool name_page_encode(const struct name_page_source *source, uint32_t *slots,
                      struct name_page_shape *shape, struct writer *writer, struct error *err)
{
    CLEANUP(arena_release) struct arena scratch = arena_init(writer->arena->budget);
    struct encoding encoding = {.source = source, .scratch = &scratch};
    if (!grow_trie(&encoding, err) || !link_siblings(&encoding, err))
        return false;
    for (size_t i = 1; i < source->dictionary->node_count; i++)
        encoding.links[encoding.places[i]].slot |= slots[i];

    struct writer columns[COLUMN_COUNT];
    writer_begin_columns(writer, columns, COLUMN_COUNT);
    const struct symbols *names = &encoding.names.symbols;
    writer_uvarint(&columns[NAMES], names->strings.count);
    for (size_t i = 0; i < names->strings.count; i++)
        writer_sized(&columns[NAMES], names->strings.items[i]);
    uint32_t slot_count = write_twigs(&encoding, &columns[TWIGS]);
    if (!write_slots(&encoding, slots, columns, err))
        return false;
    writer_end_columns(writer, columns, COLUMN_COUNT);
    *shape = (struct name_page_shape){(uint32_t)encoding.trie.nodes.count, slot_count};
    return !writer->failed;
}

static bool read_names(struct reader *column, struct arena *arena, struct name_tree *out,
                       struct error *err)
{
    if (!reader_count(column, &out->name_count))
        return error_set(err, CODE_DATA_LOSS, "bad count of names");
    struct bytes *names = ARENA_ARRAY(arena, struct bytes, out->name_count, err);
    out->names = names;
    for (size_t i = 0; names && i < out->name_count; i++) {
        if (!reader_sized(column, &names[i]))
            return error_set(err, CODE_DATA_LOSS, "name %zu is cut short", i);
        if (!arena_copy(arena, names[i], &names[i], err))
            return false;
    }
    return names != NULL;
}

// Until a twig is reached, `first_child` has its flags and `last_slot` its parent.
static bool read_twigs(struct reader column, const struct name_tree *tree, struct twig *twigs)
{
    size_t code_limit = MIN(tree->name_count, TWIG_IS_LAST) << NAME_SHIFT;
    uint32_t count = 1;
    uint32_t slot = SLOT_NONE;
    twigs[TRIE_ROOT] = (struct twig){.name = TWIG_IS_LAST, .first_child = HAS_CHILD};
    for (uint32_t at = TRIE_ROOT;;) {
        uint32_t flags = twigs[at].first_child;
        twigs[at].slot_before = slot;
        slot += (flags & HAS_SLOT) != 0;
        if (flags & HAS_CHILD) {
            uint32_t parent = at;
            at = twigs[parent].first_child = count;
            for (uint32_t code = 0; !(code & IS_LAST);) {
                if (count == tree->twig_count || !reader_index(&column, code_limit, &code))
                    return false;
                twigs[count++] =
                    (struct twig){.last_slot = parent,
                                  .name = code >> NAME_SHIFT | (code & IS_LAST ? TWIG_IS_LAST : 0),
                                  .first_child = code};
            }
            continue;
        }
        twigs[at].first_child = 0;
        for (;;) {
            uint32_t parent = twigs[at].last_slot;
            twigs[at].last_slot = slot;
            if (at == TRIE_ROOT)
                return count == tree->twig_count && slot + 1 == tree->slot_count;
            if (!(twigs[at].name & TWIG_IS_LAST))
                break;
            at = parent;
        }
        at++;
    }
}

static bool read_slots(struct reader stack_steps, struct reader slot_steps,
                       const struct name_tree *tree, uint32_t *slots)
{
    int64_t slot = SLOT_NONE;
    for (uint32_t stack = 0, stack_step; reader_remaining(&stack_steps);) {
        int64_t step;
        if (!reader_index(&stack_steps, tree->stack_count - stack, &stack_step) ||
            !reader_varint(&slot_steps, &step) || !int64_add(slot, step, &slot) ||
            (uint64_t)slot >= tree->slot_count)
            return false;
        stack += stack_step;
        slots[stack] = (uint32_t)slot;
    }
    return true;
}

bool name_page_decode(struct reader *reader, struct name_page_shape shape, uint32_t stack_count,
                      struct arena *arena, struct name_tree *out, struct error *err)
{
    struct reader columns[COLUMN_COUNT];
    if (!reader_columns(reader, columns, COLUMN_COUNT) || !shape.twig_count ||
        shape.twig_count - 1 > reader_remaining(&columns[TWIGS]))
        return error_set(err, CODE_DATA_LOSS, "the tree of names is cut short");
    struct twig *twigs = ARENA_ARRAY(arena, struct twig, shape.twig_count, err);
    uint32_t *slots = ARENA_ZEROED(arena, uint32_t, stack_count, err);
    *out = (struct name_tree){.twigs = twigs,
                              .twig_count = shape.twig_count,
                              .slots = slots,
                              .stack_count = stack_count,
                              .slot_count = shape.slot_count};
    if (!twigs || !slots || !read_names(&columns[NAMES], arena, out, err))
        return false;
    return (read_twigs(columns[TWIGS], out, twigs) &&
            read_slots(columns[STACK_STEPS], columns[SLOT_STEPS], out, slots)) ||
           error_set(err, CODE_DATA_LOSS, "bad tree of names");
}
