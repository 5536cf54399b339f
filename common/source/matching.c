#include "common/source/matching.h"

// Names are searched about this much at a time, since a regular expression cannot be interrupted.
#define PIECE_BYTES (16 * KIB)

// What is known of a string. Any other value is 2 more than its ID among the names that match.
enum {
    UNTRIED,
    NO_MATCH,
    FIRST_NAME
};

bool matching_is_possible(struct partition *partition, const struct pattern *pattern, bool *out,
                          struct error *err)
{
    struct bytes lines = {0};
    if (pattern->text.size && partition->ops->names &&
        !partition->ops->names(partition, &lines, err))
        return false;
    *out = !lines.size;
    while (!*out && lines.size) {
        size_t size = MIN(lines.size, PIECE_BYTES);
        while (size < lines.size && lines.data[size - 1] != '\n')
            size++;
        *out = pattern_may_match_any(pattern, bytes_slice(lines, 0, size));
        lines = bytes_slice(lines, size, lines.size);
        if (!deadline_check(partition->deadline, err))
            return false;
    }
    return true;
}

struct trial {
    struct matching *matching;
    const struct pattern *pattern;
    const struct symbols *symbols;
    struct arena *arena;
    struct pace pace;
    uint32_t *verdicts; // By string.
};

static bool try_frame(struct trial *trial, const struct location *location, uint32_t frame,
                      uint32_t *out, struct error *err)
{
    const struct symbols *symbols = trial->symbols;
    uint32_t of_address = UNTRIED;
    uint32_t *verdict = &of_address;
    if (location->line_count) {
        uint32_t function = location_frame_function(symbols, location, frame);
        verdict = &trial->verdicts[symbols->functions.items[function].name];
    }
    if (*verdict == UNTRIED) {
        struct bytes name;
        if (!symbols_frame_name(symbols, location, frame, trial->arena, &name, err) ||
            !pace_check(&trial->pace, name.size, err))
            return false;
        *verdict = NO_MATCH;
        if (pattern_matches(trial->pattern, name)) {
            if (!string_set_add(&trial->matching->names, trial->arena, name, verdict, err))
                return false;
            *verdict += FIRST_NAME;
        }
    }
    *out = *verdict;
    return true;
}

static bool try_location(struct trial *trial, size_t id, struct error *err)
{
    struct matching *matching = trial->matching;
    const struct location *location = &trial->symbols->locations.items[id];
    struct matched_location matched = {.first = (uint32_t)matching->frames.count};
    for (uint32_t frame = 0; frame < location_frame_count(location); frame++) {
        uint32_t verdict;
        if (!try_frame(trial, location, frame, &verdict, err))
            return false;
        matched.ends_in_match = verdict != NO_MATCH;
        matched.count += matched.ends_in_match;
        if (matched.ends_in_match &&
            !VECTOR_PUSH(trial->arena, &matching->frames, verdict - FIRST_NAME, err))
            return false;
    }
    matching->locations[id] = matched;
    return true;
}

bool matching_init(struct matching *matching, struct partition *partition,
                   const struct pattern *pattern, struct error *err)
{
    struct arena *arena = partition->arena;
    struct dictionary dictionary;
    if (!partition->ops->dictionary(partition, &dictionary, err))
        return false;
    const struct symbols *symbols = &dictionary.symbols;
    *matching = (struct matching){
        .nodes = dictionary.nodes,
        .node_count = dictionary.node_count,
        .locations = ARENA_ARRAY(arena, struct matched_location, symbols->locations.count, err)};
    struct trial trial = {matching,
                          pattern,
                          symbols,
                          arena,
                          {.deadline = partition->deadline},
                          ARENA_ZEROED(arena, uint32_t, symbols->strings.count, err)};
    bool ok = matching->locations && trial.verdicts;
    for (size_t i = 0; ok && i < symbols->locations.count; i++)
        ok = try_location(&trial, i, err);
    if (!ok || !matching->names.strings.count)
        return ok;

    uint32_t *nearest = matching->nearest =
        ARENA_ARRAY(arena, uint32_t, dictionary.node_count, err);
    if (!nearest)
        return false;
    nearest[TRIE_ROOT] = TRIE_ROOT;
    for (uint32_t i = 1; i < dictionary.node_count; i++) {
        nearest[i] = matching_at(matching, i).count ? i : nearest[dictionary.nodes[i].parent];
        if (nearest[i] && !VECTOR_PUSH(arena, &matching->stacks, i, err))
            return false;
    }
    return true;
}
