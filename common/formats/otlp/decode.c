// A part's types and samples.
#include "common/base64/base64.h"
#include "common/formats/otlp/decoder.h"

#define SPAN_ID_BYTES ((size_t)8)
#define TRACE_ID_BYTES ((size_t)16)
#define LINK_LABEL_COUNT 2

static const struct value_type cpu_ticks = {BYTES_INIT("samples"), BYTES_INIT("count")};
static const struct value_type cpu_time = {BYTES_INIT("cpu"), BYTES_INIT("nanoseconds")};

// What a profile is stored as.
struct kind {
    struct bytes name;
    int64_t scale; // Of its values.
};

static bool read_type(struct otlp_decoder *decoder, const Otlp__ValueType *from,
                      struct value_type *out)
{
    uint32_t type = 0;
    uint32_t unit = 0;
    if (from && (!otlp_string(decoder, from->type_strindex, &type) ||
                 !otlp_string(decoder, from->unit_strindex, &unit)))
        return false;
    const struct bytes *strings = decoder->builder.interner.symbols.strings.items;
    *out = (struct value_type){strings[type], strings[unit]};
    return true;
}

static bool type_equal(struct value_type a, struct value_type b)
{
    return bytes_equal(a.type, b.type) && bytes_equal(a.unit, b.unit);
}

// As Pyroscope does, we turn ticks of the CPU into time, and name all else after its period.
static bool read_kind(struct otlp_decoder *decoder, const Otlp__Profile *from, struct kind *out)
{
    struct profile *profile = &decoder->out->profile;
    struct value_type *type = ARENA_NEW(decoder->arena, struct value_type, decoder->err);
    if (!type || !read_type(decoder, from->sample_type, type) ||
        !read_type(decoder, from->period_type, &profile->period))
        return false;
    if (!type->type.size)
        return error_set(decoder->err, CODE_INVALID_ARGUMENT, "it has no sample type");
    profile->types = type;
    profile->type_count = 1;
    bool has_period = from->period > 0 && profile->period.type.size;
    *out = (struct kind){has_period ? profile->period.type : type->type, 1};
    if (has_period && type_equal(*type, cpu_ticks) && type_equal(profile->period, cpu_time)) {
        *type = cpu_time;
        *out = (struct kind){BYTES("process_cpu"), from->period};
    }
    return true;
}

static bool read_value(const Otlp__Sample *from, int64_t scale, int64_t *out, struct error *err)
{
    if (!from->n_values && !from->n_timestamps_unix_nano)
        return error_set(err, CODE_INVALID_ARGUMENT, "a sample has neither values nor timestamps");
    *out = from->n_values ? 0 : (int64_t)from->n_timestamps_unix_nano;
    bool fits = true;
    for (size_t i = 0; fits && i < from->n_values; i++)
        fits = int64_add(*out, from->values[i], out);
    return (fits && int64_mul(*out, scale, out)) ||
           error_set(err, CODE_INVALID_ARGUMENT, "a sample's value exceeds 64 bits");
}

// OTLP's JSON spells an ID in hex where protobuf's has base64. Hex digits are base64 digits too, so
// such an ID has been read as half as many bytes again, and encoding those gives back the hex.
//
// An ID that does not have `size` bytes, in either spelling, counts as absent.
static bool add_id(struct otlp_decoder *decoder, struct bytes name, ProtobufCBinaryData id,
                   size_t size, struct sample_label *labels, uint32_t *count)
{
    char hex[2 * TRACE_ID_BYTES + 1];
    if (id.len == size)
        bytes_to_hex((struct bytes){id.data, size}, hex);
    else if (id.len == size + size / 2)
        base64_spell((struct bytes){id.data, id.len}, hex);
    else
        return true;
    struct sample_label *label = &labels[(*count)++];
    return profile_builder_string(&decoder->builder, name, &label->name, decoder->err) &&
           profile_builder_string(&decoder->builder, (struct bytes){(uint8_t *)hex, 2 * size},
                                  &label->value, decoder->err);
}

static bool add_link(struct otlp_decoder *decoder, int32_t index, struct sample_label *labels,
                     uint32_t *count)
{
    if (!OTLP_CHECK_INDEX(decoder, link_table, index))
        return false;
    const Otlp__Link *link = decoder->dictionary->link_table[index];
    return add_id(decoder, BYTES("span_id"), link->span_id, SPAN_ID_BYTES, labels, count) &&
           add_id(decoder, BYTES("trace_id"), link->trace_id, TRACE_ID_BYTES, labels, count);
}

static bool read_sample_labels(struct otlp_decoder *decoder, const Otlp__Sample *from,
                               struct sample *sample)
{
    size_t room = from->n_attribute_indices + (from->link_index ? LINK_LABEL_COUNT : 0);
    struct sample_label *labels =
        ARENA_ARRAY(decoder->arena, struct sample_label, room, decoder->err);
    if (!labels || !otlp_spend(decoder, room * 2 * OTLP_NUMBER_BYTES))
        return false;
    sample->labels = labels;
    for (size_t i = 0; i < from->n_attribute_indices; i++) {
        int32_t index = from->attribute_indices[i];
        if (otlp_attribute_is(decoder->dictionary, index, OTLP_SERVICE_KEY))
            continue;
        struct sample_label *label = &labels[sample->label_count];
        if (!otlp_attribute_value(decoder, index, &label->value) ||
            !otlp_string(decoder, decoder->dictionary->attribute_table[index]->key_strindex,
                         &label->name))
            return false;
        sample->label_count += label->value != 0;
    }
    return !from->link_index || add_link(decoder, from->link_index, labels, &sample->label_count);
}

static bool read_sample(struct otlp_decoder *decoder, const Otlp__Sample *from, int64_t scale)
{
    struct sample sample = {0};
    int64_t value;
    return otlp_spend(decoder, OTLP_ENTRY_BYTES) && read_value(from, scale, &value, decoder->err) &&
           otlp_stack(decoder, from->stack_index, &sample.stack) &&
           read_sample_labels(decoder, from, &sample) &&
           profile_add_sample(&decoder->out->profile, decoder->arena, sample, &value, decoder->err);
}

bool otlp_decode(const struct otlp_part *part, size_t max_size, struct arena *arena,
                 struct otlp_profile *out, struct error *err)
{
    *out = (struct otlp_profile){.profile.time_ns =
                                     (int64_t)MIN(part->profile->time_unix_nano, INT64_MAX)};
    struct otlp_decoder decoder = {.dictionary = part->dictionary,
                                   .arena = arena,
                                   .err = err,
                                   .out = out,
                                   .max_size = max_size};
    struct kind kind;
    if (!profile_builder_init(&decoder.builder, arena, err) ||
        !read_kind(&decoder, part->profile, &kind) || !otlp_read_labels(&decoder, part, kind.name))
        return error_wrap(err, "read an OTLP profile");
    for (size_t i = 0; i < part->sample_count; i++) {
        if (!read_sample(&decoder, part->samples[i].message, kind.scale))
            return error_wrap(err, "read the %.*s profile of '%.*s'", BYTES_ARG(kind.name),
                              BYTES_ARG(labels_get(out->labels, BYTES(LABEL_SERVICE))));
    }
    profile_builder_finish(&decoder.builder, &out->profile);
    return true;
}
