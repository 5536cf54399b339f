// common/formats/builder.h: makes the symbols and stacks of a profile, for formats that name their
// frames. It copies all that it is given, and cleans text as profile_clean_text does.
//
//     struct profile profile = {.types = types, .type_count = 1};
//     profile_builder_init(&builder, arena, err);
//     for each sample:
//         profile_builder_frame(&builder, frame, &locations[i], err), for each of its frames
//         profile_builder_stack(&builder, locations, depth, &sample.stack, err);
//         profile_add_sample(&profile, arena, sample, values, err);
//     profile_builder_finish(&builder, &profile);
#pragma once
#include "common/formats/profile.h"
#include "common/symbols/interner.h"

struct profile_builder {
    struct arena *arena;
    // A format with addresses or inlined calls adds its locations here, with strings from
    // profile_builder_string.
    struct interner interner;
    VECTOR(struct profile_stack) stacks;
    struct hash_index distinct_stacks;
    uint32_t mapping; // The one of every named frame.
    // By string: one more than the location of the frame that has only that name, or 0.
    VECTOR(uint32_t) bare_frames;
};

struct frame {
    struct bytes name;
    struct bytes file; // May be empty.
    int64_t line;      // 0 if it is not known.
};

MUST_USE bool profile_builder_init(struct profile_builder *builder, struct arena *arena,
                                   struct error *err);

// Equal strings get equal IDs, and so do equal frames.
MUST_USE bool profile_builder_string(struct profile_builder *builder, struct bytes text,
                                     uint32_t *id, struct error *err);
MUST_USE bool profile_builder_frame(struct profile_builder *builder, struct frame frame,
                                    uint32_t *location, struct error *err);

// Adds a stack, leaf first, which any number of samples may use. An empty one gets FRAME_UNKNOWN.
MUST_USE bool profile_builder_stack(struct profile_builder *builder, const uint32_t *locations,
                                    size_t depth, uint32_t *stack, struct error *err);

// The same, but equal stacks get equal IDs. Use only one of the two on a builder.
MUST_USE bool profile_builder_distinct_stack(struct profile_builder *builder,
                                             const uint32_t *locations, size_t depth,
                                             uint32_t *stack, struct error *err);

// Gives `*sample` these labels, which are in any order. A NUL in one is refused.
MUST_USE bool profile_builder_labels(struct profile_builder *builder, struct labels labels,
                                     struct sample *sample, struct error *err);

// Gives `*profile` the symbols and stacks. Several profiles may share them, though each then pays
// for all the symbols when it is stored. Add nothing afterwards.
void profile_builder_finish(const struct profile_builder *builder, struct profile *profile);
