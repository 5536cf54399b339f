#include "common/formats/builder.h"

bool profile_builder_init(struct profile_builder *builder, struct arena *arena, struct error *err)
{
    *builder = (struct profile_builder){.arena = arena};
    return interner_init(&builder->interner, arena, err) &&
           interner_mapping(&builder->interner, (struct mapping){.flags = MAPPING_HAS_FUNCTIONS},
                            &builder->mapping, err);
}

bool profile_builder_string(struct profile_builder *builder, struct bytes text, uint32_t *id,
                            struct error *err)
{
    return profile_clean_text(&text, builder->arena, err) &&
           interner_string(&builder->interner, text, id, err);
}

static bool add_location(struct profile_builder *builder, struct function function, int64_t number,
                         uint32_t *id, struct error *err)
{
    struct line line = {.number = number};
    struct location location = {.mapping = builder->mapping, .line_count = 1};
    return interner_function(&builder->interner, function, &line.function, err) &&
           interner_location(&builder->interner, location, &line, id, err);
}

// Text formats spell out every frame of every stack, so these take one look-up instead of three.
static bool add_bare_location(struct profile_builder *builder, uint32_t name, uint32_t *id,
                              struct error *err)
{
    while (builder->bare_frames.count <= name) {
        if (!VECTOR_PUSH(builder->arena, &builder->bare_frames, 0, err))
            return false;
    }
    uint32_t *known = &builder->bare_frames.items[name];
    if (*known)
        *id = *known - 1;
    else if (!add_location(builder, (struct function){.name = name}, 0, id, err))
        return false;
    *known = *id + 1;
    return true;
}

bool profile_builder_frame(struct profile_builder *builder, struct frame frame, uint32_t *location,
                           struct error *err)
{
    struct function function = {0};
    if (!profile_builder_string(builder, frame.name, &function.name, err))
        return false;
    if (!frame.file.size && !frame.line)
        return add_bare_location(builder, function.name, location, err);
    return profile_builder_string(builder, frame.file, &function.filename, err) &&
           add_location(builder, function, frame.line, location, err);
}

bool profile_builder_stack(struct profile_builder *builder, const uint32_t *locations, size_t depth,
                           uint32_t *stack, struct error *err)
{
    if (depth > UINT32_MAX || builder->stacks.count >= UINT32_MAX)
        return error_set(err, CODE_INVALID_ARGUMENT, "more than 2^32 stacks or frames");
    uint32_t *copy = ARENA_ARRAY(builder->arena, uint32_t, MAX(depth, 1), err);
    if (!copy)
        return false;
    for (size_t i = 0; i < depth; i++)
        copy[i] = locations[i];
    if (!depth &&
        !profile_builder_frame(builder, (struct frame){.name = BYTES(FRAME_UNKNOWN)}, copy, err))
        return false;
    *stack = (uint32_t)builder->stacks.count;
    struct profile_stack added = {copy, (uint32_t)MAX(depth, 1)};
    return VECTOR_PUSH(builder->arena, &builder->stacks, added, err);
}

static struct bytes stack_bytes(const uint32_t *locations, size_t depth)
{
    return (struct bytes){(const uint8_t *)locations, depth * sizeof *locations};
}

bool profile_builder_distinct_stack(struct profile_builder *builder, const uint32_t *locations,
                                    size_t depth, uint32_t *stack, struct error *err)
{
    uint32_t unknown;
    if (!depth) {
        if (!profile_builder_frame(builder, (struct frame){.name = BYTES(FRAME_UNKNOWN)}, &unknown,
                                   err))
            return false;
        locations = &unknown;
        depth = 1;
    }
    struct bytes wanted = stack_bytes(locations, depth);
    uint64_t hash = hash64(wanted, hash_table_seed);
    for (struct hash_probe probe = hash_index_probe(&builder->distinct_stacks, hash);
         hash_probe_next(&probe, stack);) {
        struct profile_stack known = builder->stacks.items[*stack];
        if (bytes_equal(stack_bytes(known.locations, known.depth), wanted))
            return true;
    }
    return profile_builder_stack(builder, locations, depth, stack, err) &&
           hash_index_add(&builder->distinct_stacks, builder->arena, hash, *stack, err);
}

bool profile_builder_labels(struct profile_builder *builder, struct labels labels,
                            struct sample *sample, struct error *err)
{
    struct sample_label *items =
        ARENA_ARRAY(builder->arena, struct sample_label, labels.count, err);
    if (!items)
        return false;
    for (size_t i = 0; i < labels.count; i++) {
        struct label label = labels.items[i];
        if (bytes_find(label.name, BYTES("\0"), NULL) || bytes_find(label.value, BYTES("\0"), NULL))
            return error_set(err, CODE_INVALID_ARGUMENT, "sample label '%.*s' holds a NUL",
                             BYTES_ARG(label.name));
        if (!profile_builder_string(builder, label.name, &items[i].name, err) ||
            !profile_builder_string(builder, label.value, &items[i].value, err))
            return false;
    }
    sample->labels = items;
    sample->label_count = (uint32_t)labels.count;
    return true;
}

void profile_builder_finish(const struct profile_builder *builder, struct profile *profile)
{
    profile->symbols = builder->interner.symbols;
    profile->stacks = builder->stacks.items;
    profile->stack_count = builder->stacks.count;
}
