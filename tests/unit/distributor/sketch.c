#include "tests/unit/distributor/sketch.h"

#include "common/formats/builder.h"
#include "tests/unit/support/test.h"

#include <inttypes.h>

static struct labels pairs_of(struct bytes text, uint8_t separator, struct arena *arena)
{
    struct error err;
    VECTOR(struct label) pairs = {0};
    while (text.size) {
        struct label pair = {.value = bytes_take_until(&text, ',')};
        pair.name = bytes_take_until(&pair.value, separator);
        EXPECT_OK(VECTOR_PUSH(arena, &pairs, pair, &err));
    }
    return (struct labels){pairs.items, pairs.count};
}

struct labels sketch_labels(const char *text, struct arena *arena)
{
    return pairs_of(bytes_of(text), '=', arena);
}

static void add_sample(struct profile_builder *builder, struct bytes line, struct profile *profile)
{
    struct error err;
    uint32_t locations[16];
    uint32_t *leaf = locations + COUNT_OF(locations);
    size_t depth = 0;
    for (struct bytes stack = bytes_take_until(&line, ' '); stack.size; depth++) {
        EXPECT(depth < COUNT_OF(locations));
        struct frame frame = {.name = bytes_take_until(&stack, ';')};
        leaf--;
        EXPECT_OK(profile_builder_frame(builder, frame, leaf, &err));
    }
    int64_t values[SERIES_MAX_TYPES];
    for (size_t i = 0; i < profile->type_count; i++)
        EXPECT(bytes_to_int64(bytes_take_until(&line, ' '), &values[i]));
    struct sample sample;
    EXPECT_OK(profile_builder_stack(builder, leaf, depth, &sample.stack, &err) &&
              profile_builder_labels(builder, pairs_of(line, '=', builder->arena), &sample, &err) &&
              profile_add_sample(profile, builder->arena, sample, values, &err));
}

struct profile sketch_profile(const char *types, const char *samples, struct arena *arena)
{
    struct error err;
    struct labels pairs = pairs_of(bytes_of(types), ':', arena);
    struct value_type *items = ARENA_ARRAY(arena, struct value_type, pairs.count, &err);
    struct profile_builder builder;
    EXPECT_OK(items && profile_builder_init(&builder, arena, &err));
    for (size_t i = 0; i < pairs.count; i++)
        items[i] = (struct value_type){pairs.items[i].name, pairs.items[i].value};
    struct profile profile = {.types = items, .type_count = pairs.count};
    for (struct bytes lines = bytes_of(samples); lines.size;)
        add_sample(&builder, bytes_take_until(&lines, '\n'), &profile);
    profile_builder_finish(&builder, &profile);
    return profile;
}

static void write_sample(const struct upload *upload, const struct record *record, size_t sample,
                         struct writer *writer)
{
    struct error err;
    EXPECT(record->stacks[sample] < upload->stack_count);
    struct stack stack = upload->stacks[record->stacks[sample]];
    for (size_t i = stack.depth; i-- > 0;) {
        struct bytes name;
        EXPECT_OK(symbols_frame_name(&upload->symbols,
                                     &upload->symbols.locations.items[stack.locations[i]], 0,
                                     writer->arena, &name, &err));
        writer_printf(writer, "%c%.*s", i + 1 == stack.depth ? ' ' : ';', BYTES_ARG(name));
    }
    size_t type_count = record->series.type_count;
    for (size_t i = 0; i < type_count; i++)
        writer_printf(writer, " %" PRId64, record->values[sample * type_count + i]);
    if (record->spans) {
        const struct span *span = &record->spans[sample];
        char span_id[2 * sizeof span->span_id + 1];
        char trace_id[2 * sizeof span->trace_id + 1];
        bytes_to_hex((struct bytes){span->span_id, sizeof span->span_id}, span_id);
        bytes_to_hex((struct bytes){span->trace_id, sizeof span->trace_id}, trace_id);
        writer_printf(writer, " %s/%s", span_id, trace_id);
    }
    writer_u8(writer, '\n');
}

void sketch_upload(const struct upload *upload, struct writer *writer)
{
    for (size_t i = 0; i < upload->record_count; i++) {
        const struct record *record = &upload->records[i];
        struct series series = record->series;
        EXPECT(bytes_equal(labels_get(series.labels, BYTES(LABEL_SERVICE)), upload->service));
        for (size_t j = 0; j < series.labels.count; j++)
            writer_printf(writer, "%c%.*s=%.*s", j ? ',' : '{',
                          BYTES_ARG(series.labels.items[j].name),
                          BYTES_ARG(series.labels.items[j].value));
        writer_u8(writer, '}');
        for (size_t j = 0; j < series.type_count; j++)
            writer_printf(writer, " %.*s:%.*s", BYTES_ARG(series.types[j].type),
                          BYTES_ARG(series.types[j].unit));
        writer_u8(writer, '\n');
        for (size_t j = 0; j < record->sample_count; j++)
            write_sample(upload, record, j, writer);
    }
}
