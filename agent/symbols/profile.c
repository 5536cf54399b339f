// A string, mapping or location is written when it is first seen: protobuf lets the entries of
// repeated fields come in any mixture.
#include "agent/symbols/profile.h"

#include "common/formats/wire.h"

enum profile_field {
    SAMPLE_TYPE = 1,
    SAMPLE = 2,
    MAPPING = 3,
    LOCATION = 4,
    FUNCTION = 5,
    STRING = 6,
    TIME_NANOS = 9,
    DURATION_NANOS = 10,
    PERIOD_TYPE = 11,
    PERIOD = 12,
    DEFAULT_SAMPLE_TYPE = 14,
};

// Returns whether `key` is new.
static bool intern(struct native_profile *profile, struct string_set *set, const void *key,
                   size_t size, uint32_t *id)
{
    struct writer *out = &profile->out;
    size_t count = set->strings.count;
    *id = 0;
    if (out->failed || !string_set_add(set, out->arena, (struct bytes){key, size}, id, out->err))
        out->failed = true;
    return !out->failed && *id == count;
}

static void end_message(struct native_profile *profile, enum profile_field field)
{
    struct bytes message;
    if (writer_finish(&profile->message, &message))
        wire_write_sized(&profile->out, field, message);
    else
        profile->out.failed = true;
    writer_clear(&profile->message);
}

// Writes a message whose fields from 1 on are numbers.
static void write_numbers(struct native_profile *profile, enum profile_field field,
                          const uint64_t *numbers, size_t count)
{
    for (unsigned i = 0; i < count; i++) {
        if (numbers[i])
            wire_write_varint(&profile->message, i + 1, numbers[i]);
    }
    end_message(profile, field);
}

static uint32_t add_string(struct native_profile *profile, struct bytes text)
{
    uint32_t id;
    if (!intern(profile, &profile->strings, text.data, text.size, &id))
        return id;
    while (text.size) {
        size_t valid = bytes_utf8_prefix(text);
        writer_bytes(&profile->message, bytes_slice(text, 0, valid));
        if (valid < text.size)
            writer_u8(&profile->message, '?');
        text = bytes_slice(text, MIN(valid + 1, text.size), text.size);
    }
    end_message(profile, STRING);
    return id;
}

static void write_type(struct native_profile *profile, enum profile_field field,
                       struct native_type type)
{
    uint32_t name = add_string(profile, bytes_of(type.name));
    const uint64_t numbers[] = {name, add_string(profile, bytes_of(type.unit))};
    write_numbers(profile, field, numbers, COUNT_OF(numbers));
}

struct native_profile native_profile_init(struct native_profile_header header, struct arena *arena,
                                          struct error *err)
{
    struct native_profile profile = {
        .header = header, .out = writer_init(arena, err), .message = writer_init(arena, err)};
    add_string(&profile, BYTES(""));
    for (size_t i = 0; i < header.type_count; i++)
        write_type(&profile, SAMPLE_TYPE, header.types[i]);
    write_type(&profile, PERIOD_TYPE, header.period_type);
    wire_write_varint(&profile.out, PERIOD, (uint64_t)header.period);
    wire_write_varint(&profile.out, TIME_NANOS, (uint64_t)header.start_ns);
    if (header.default_type) {
        uint32_t name = add_string(&profile, bytes_of(header.default_type));
        wire_write_varint(&profile.out, DEFAULT_SAMPLE_TYPE, name);
    }
    return profile;
}

// A mapping stands for a whole file at address 0, so that all runs of a program give equal frames.
static uint32_t add_mapping(struct native_profile *profile, struct native_frame frame)
{
    if (!frame.file.size)
        return 0;
    uint32_t file = add_string(profile, frame.file);
    const uint32_t key[] = {file, add_string(profile, frame.build_id)};
    uint32_t id;
    if (intern(profile, &profile->mappings, key, sizeof key, &id)) {
        // ID, start, limit, offset, file, build ID, has functions.
        const uint64_t numbers[] = {id + 1, 0, UINT64_C(1) << 40, 0, key[0], key[1], true};
        write_numbers(profile, MAPPING, numbers, COUNT_OF(numbers));
    }
    return id + 1;
}

uint32_t native_profile_frame(struct native_profile *profile, struct native_frame frame)
{
    if (!frame.name.size && !frame.file.size)
        frame.name = BYTES("[unknown]");
    uint32_t mapping = add_mapping(profile, frame);
    uint32_t name = add_string(profile, frame.name);
    uint64_t address = name ? 0 : frame.offset;
    const uint64_t key[] = {mapping, name, address};
    uint32_t id;
    if (!intern(profile, &profile->locations, key, sizeof key, &id))
        return id + 1;
    if (name) {
        // The function has its location's ID, and the location's one line names it.
        const uint64_t function[] = {id + 1, name};
        write_numbers(profile, FUNCTION, function, COUNT_OF(function));
        size_t id_size = (size_t)(38 - __builtin_clz(id + 1)) / 7;
        writer_uvarint(&profile->message, SIZED_FIELD(4));
        writer_uvarint(&profile->message, 1 + id_size);
        wire_write_varint(&profile->message, 1, id + 1);
    }
    const uint64_t location[] = {id + 1, mapping, address};
    write_numbers(profile, LOCATION, location, COUNT_OF(location));
    return id + 1;
}

void native_profile_add(struct native_profile *profile, const uint32_t *frames, size_t depth,
                        const int64_t *values)
{
    struct writer *out = &profile->out;
    size_t count = profile->header.type_count;
    uint32_t id;
    bool is_new = intern(profile, &profile->stacks, frames, depth * sizeof *frames, &id);
    for (size_t i = 0; i < count && !out->failed; i++) {
        if (is_new)
            out->failed = !VECTOR_PUSH(out->arena, &profile->values, values[i], out->err);
        else
            profile->values.items[id * count + i] += values[i];
    }
}

bool native_profile_finish(struct native_profile *profile, struct bytes *out)
{
    size_t count = profile->header.type_count;
    for (size_t i = 0; i < profile->stacks.strings.count && !profile->out.failed; i++) {
        struct reader stack = reader_init(profile->stacks.strings.items[i]);
        for (uint32_t frame; reader_copy(&stack, &frame, sizeof frame);)
            wire_write_varint(&profile->message, 1, frame);
        for (size_t j = 0; j < count; j++)
            wire_write_varint(&profile->message, 2, (uint64_t)profile->values.items[i * count + j]);
        end_message(profile, SAMPLE);
    }
    wire_write_varint(&profile->out, DURATION_NANOS, (uint64_t)profile->header.duration_ns);
    return writer_finish(&profile->out, out);
}
