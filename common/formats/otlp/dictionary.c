// Copies the entries of the dictionary that a profile uses into its own symbols and stacks.
#include "common/formats/otlp/decoder.h"

// In place of the ID of a location that has neither lines nor an address.
#define LOCATION_BLANK (ID_MAP_MISSING - 1)

typedef bool copy_function(struct otlp_decoder *decoder, int32_t index, uint32_t *id);

static bool copy_once(struct otlp_decoder *decoder, struct id_map *known, copy_function *copy,
                      int32_t index, uint32_t *id)
{
    *id = id_map_find(known, (uint32_t)index);
    return *id != ID_MAP_MISSING ||
           (copy(decoder, index, id) &&
            id_map_add(known, decoder->arena, (uint32_t)index, *id, decoder->err));
}

static bool copy_string(struct otlp_decoder *decoder, int32_t index, uint32_t *id)
{
    if (!OTLP_CHECK_INDEX(decoder, string_table, index))
        return false;
    struct bytes text = bytes_of(decoder->dictionary->string_table[index]);
    return otlp_spend(decoder, OTLP_NUMBER_BYTES + text.size) &&
           profile_builder_string(&decoder->builder, text, id, decoder->err);
}

bool otlp_string(struct otlp_decoder *decoder, int32_t index, uint32_t *id)
{
    return copy_once(decoder, &decoder->strings, copy_string, index, id);
}

static bool copy_attribute_value(struct otlp_decoder *decoder, int32_t index, uint32_t *id)
{
    struct bytes text;
    return OTLP_CHECK_INDEX(decoder, attribute_table, index) &&
           otlp_value_text(decoder, decoder->dictionary->attribute_table[index]->value, &text) &&
           profile_builder_string(&decoder->builder, text, id, decoder->err);
}

bool otlp_attribute_value(struct otlp_decoder *decoder, int32_t index, uint32_t *id)
{
    return copy_once(decoder, &decoder->attribute_values, copy_attribute_value, index, id);
}

static bool copy_mapping(struct otlp_decoder *decoder, int32_t index, uint32_t *id)
{
    if (!OTLP_CHECK_INDEX(decoder, mapping_table, index))
        return false;
    const Otlp__Mapping *from = decoder->dictionary->mapping_table[index];
    struct mapping mapping = {.memory_start = from->memory_start,
                              .memory_limit = from->memory_limit,
                              .file_offset = from->file_offset};
    if (!otlp_spend(decoder, OTLP_ENTRY_BYTES + from->n_attribute_indices * OTLP_NUMBER_BYTES))
        return false;
    for (size_t i = 0; i < from->n_attribute_indices && !mapping.build_id; i++) {
        int32_t attribute = from->attribute_indices[i];
        if (otlp_attribute_is(decoder->dictionary, attribute, "process.executable.build_id.gnu") &&
            !otlp_attribute_value(decoder, attribute, &mapping.build_id))
            return false;
    }
    return otlp_string(decoder, from->filename_strindex, &mapping.filename) &&
           interner_mapping(&decoder->builder.interner, mapping, id, decoder->err);
}

// OTLP's mappings have no flags. Locations with lines get a twin of theirs that has functions, so
// that equal code merges across processes, while the rest keep what naming them would need.
static bool find_mapping(struct otlp_decoder *decoder, int32_t index, struct location *location)
{
    if (!copy_once(decoder, &decoder->mappings, copy_mapping, index, &location->mapping))
        return false;
    if (!location->line_count)
        return true;
    struct interner *interner = &decoder->builder.interner;
    struct mapping twin = interner->symbols.mappings.items[location->mapping];
    twin.flags = MAPPING_HAS_FUNCTIONS;
    return interner_mapping(interner, twin, &location->mapping, decoder->err);
}

// Leaves out a line whose function is the placeholder.
static bool add_line(struct otlp_decoder *decoder, const Otlp__Line *from)
{
    if (!OTLP_CHECK_INDEX(decoder, function_table, from->function_index))
        return false;
    const Otlp__Function *named = decoder->dictionary->function_table[from->function_index];
    if (!from->function_index && !named->name_strindex)
        return true;
    struct function function = {.start_line = named->start_line};
    struct line line = {.number = from->line};
    return otlp_string(decoder, named->name_strindex, &function.name) &&
           otlp_string(decoder, named->system_name_strindex, &function.system_name) &&
           otlp_string(decoder, named->filename_strindex, &function.filename) &&
           interner_function(&decoder->builder.interner, function, &line.function, decoder->err) &&
           VECTOR_PUSH(decoder->arena, &decoder->lines, line, decoder->err);
}

static bool copy_location(struct otlp_decoder *decoder, int32_t index, uint32_t *id)
{
    if (!OTLP_CHECK_INDEX(decoder, location_table, index))
        return false;
    const Otlp__Location *from = decoder->dictionary->location_table[index];
    if (!otlp_spend(decoder, (1 + from->n_lines) * OTLP_ENTRY_BYTES))
        return false;
    decoder->lines.count = 0;
    for (size_t i = 0; i < from->n_lines; i++) {
        if (!add_line(decoder, from->lines[i]))
            return false;
    }
    struct location location = {.address = from->address,
                                .line_count = (uint32_t)decoder->lines.count};
    *id = LOCATION_BLANK;
    return (!location.line_count && !location.address) ||
           (find_mapping(decoder, from->mapping_index, &location) &&
            interner_location(&decoder->builder.interner, location, decoder->lines.items, id,
                              decoder->err));
}

static bool copy_stack(struct otlp_decoder *decoder, int32_t index, uint32_t *id)
{
    if (!OTLP_CHECK_INDEX(decoder, stack_table, index))
        return false;
    const Otlp__Stack *from = decoder->dictionary->stack_table[index];
    if (!otlp_spend(decoder, from->n_location_indices * OTLP_NUMBER_BYTES))
        return false;
    decoder->frames.count = 0;
    for (size_t i = 0; i < from->n_location_indices; i++) {
        uint32_t location;
        if (!copy_once(decoder, &decoder->locations, copy_location, from->location_indices[i],
                       &location) ||
            (location != LOCATION_BLANK &&
             !VECTOR_PUSH(decoder->arena, &decoder->frames, location, decoder->err)))
            return false;
    }
    return profile_builder_stack(&decoder->builder, decoder->frames.items, decoder->frames.count,
                                 id, decoder->err);
}

bool otlp_stack(struct otlp_decoder *decoder, int32_t index, uint32_t *id)
{
    return copy_once(decoder, &decoder->stacks, copy_stack, index, id);
}
