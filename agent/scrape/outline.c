// The field numbers are those of perftools.profiles.Profile.
#include "agent/scrape/outline.h"

#include "common/base/hash.h"
#include "common/formats/wire.h"

#define SAMPLE 2
#define TIME 9
#define SAMPLE_VALUES 2
#define MAX_NUMBERED 6

// A function or a location.
struct symbol {
    uint64_t id;
    uint64_t key;
};

typedef VECTOR(struct symbol) symbol_list;

struct reading {
    struct outline *out;
    struct arena *arena;
    struct error *err;
    VECTOR(struct bytes) fields[MAX_NUMBERED + 1]; // The profile's, by number.
    symbol_list functions;
    symbol_list locations;
};

static bool refuse(const struct reading *reading, const char *why)
{
    return error_set(reading->err, CODE_INVALID_ARGUMENT, "the answer is not a pprof profile: %s",
                     why);
}

// The varint fields of a message, by number.
static bool read_numbers(const struct reading *reading, struct bytes message,
                         uint64_t numbers[MAX_NUMBERED + 1])
{
    memset(numbers, 0, (MAX_NUMBERED + 1) * sizeof *numbers);
    struct wire_field field;
    for (struct reader reader = reader_init(message); reader_remaining(&reader);) {
        if (!wire_next(&reader, &field))
            return refuse(reading, "a field is malformed");
        if ((field.key & 7) == WIRE_VARINT && field.key >> 3 <= MAX_NUMBERED)
            numbers[field.key >> 3] = field.number;
    }
    return true;
}

// What refers to nothing is left for the server to refuse.
static struct bytes text_at(const struct reading *reading, uint64_t index)
{
    return index < reading->fields[6].count ? reading->fields[6].items[index] : BYTES("");
}

static int symbol_compare(const void *a, const void *b)
{
    return COMPARE(((const struct symbol *)a)->id, ((const struct symbol *)b)->id);
}

static uint64_t key_of(const symbol_list *symbols, uint64_t id)
{
    const struct symbol *found = symbols->count
                                     ? bsearch(&(struct symbol){.id = id}, symbols->items,
                                               symbols->count, sizeof *found, symbol_compare)
                                     : NULL;
    return found ? found->key : 0;
}

static bool read_type(struct reading *reading, struct bytes message)
{
    uint64_t numbers[MAX_NUMBERED + 1];
    return read_numbers(reading, message, numbers) &&
           VECTOR_PUSH(reading->arena, &reading->out->types, text_at(reading, numbers[1]),
                       reading->err);
}

static bool read_mapping(struct reading *reading, struct bytes message)
{
    uint64_t numbers[MAX_NUMBERED + 1];
    if (!read_numbers(reading, message, numbers))
        return false;
    if (bytes_equal(text_at(reading, numbers[5]), BYTES("[vdso]")))
        reading->out->incarnation = numbers[2];
    return true;
}

static bool read_function(struct reading *reading, struct bytes message)
{
    uint64_t numbers[MAX_NUMBERED + 1];
    if (!read_numbers(reading, message, numbers))
        return false;
    const struct symbol function = {
        numbers[1], hash64(text_at(reading, numbers[2]), hash64(text_at(reading, numbers[4]), 0))};
    return VECTOR_PUSH(reading->arena, &reading->functions, function, reading->err);
}

static bool read_location(struct reading *reading, struct bytes message)
{
    uint64_t numbers[MAX_NUMBERED + 1];
    if (!read_numbers(reading, message, numbers))
        return false;
    struct symbol location = {numbers[1], hash_mix(hash_table_seed, numbers[3])};
    struct wire_field field;
    for (struct reader reader = reader_init(message); wire_next(&reader, &field);) {
        if (field.key != SIZED_FIELD(4))
            continue;
        if (!read_numbers(reading, field.data, numbers))
            return false;
        location.key =
            hash_mix(hash_mix(location.key, key_of(&reading->functions, numbers[1])), numbers[2]);
    }
    return VECTOR_PUSH(reading->arena, &reading->locations, location, reading->err);
}

// Labels may come in any order, so their keys are added up.
static bool add_label(const struct reading *reading, struct bytes message, uint64_t *sum)
{
    uint64_t numbers[MAX_NUMBERED + 1];
    if (!read_numbers(reading, message, numbers))
        return false;
    *sum += hash64(text_at(reading, numbers[1]), hash64(text_at(reading, numbers[2]), numbers[3]));
    return true;
}

static bool read_sample(struct reading *reading, struct bytes message)
{
    struct outline *out = reading->out;
    int64_t *values = out->values + out->samples.count * out->types.count;
    size_t value_count = 0;
    uint64_t stack = hash_table_seed, labels = 0;
    struct wire_field field;
    for (struct reader reader = reader_init(message); reader_remaining(&reader);) {
        if (!wire_next(&reader, &field))
            return refuse(reading, "a sample is malformed");
        if (field.key == SIZED_FIELD(3) && !add_label(reading, field.data, &labels))
            return false;
        struct reader list = reader_init(field.key >> 3 <= SAMPLE_VALUES ? field.data : BYTES(""));
        for (uint64_t number; reader_uvarint(&list, &number);) {
            if (field.key >> 3 != SAMPLE_VALUES)
                stack = hash_mix(stack, key_of(&reading->locations, number));
            else if (value_count++ < out->types.count)
                values[value_count - 1] = (int64_t)number;
        }
    }
    out->keys[out->samples.count] = hash_mix(stack, labels);
    return (value_count == out->types.count ||
            refuse(reading, "a sample lacks a value for each type")) &&
           VECTOR_PUSH(reading->arena, &out->samples, message, reading->err);
}

static bool read_each(struct reading *reading, unsigned number,
                      bool (*read)(struct reading *, struct bytes))
{
    for (size_t i = 0; i < reading->fields[number].count; i++) {
        if (!read(reading, reading->fields[number].items[i]))
            return false;
    }
    return true;
}

static bool split(struct reading *reading)
{
    struct wire_field field;
    for (struct reader reader = reader_init(reading->out->message); reader_remaining(&reader);) {
        if (!wire_next(&reader, &field))
            return refuse(reading, "it is not protobuf, or is cut short");
        if (field.key == VARINT_FIELD(TIME))
            reading->out->time_ns = (int64_t)field.number;
        if ((field.key & 7) == WIRE_SIZED && field.key >> 3 <= MAX_NUMBERED &&
            !VECTOR_PUSH(reading->arena, &reading->fields[field.key >> 3], field.data,
                         reading->err))
            return false;
    }
    return reading->fields[1].count || refuse(reading, "it has no sample type");
}

bool outline_read(struct bytes message, struct arena *arena, struct outline *out, struct error *err)
{
    *out = (struct outline){.message = message};
    struct reading reading = {.out = out, .arena = arena, .err = err};
    if (!split(&reading) || !read_each(&reading, 1, read_type) ||
        !read_each(&reading, 3, read_mapping) || !read_each(&reading, 5, read_function))
        return false;
    VECTOR_SORT(&reading.functions, symbol_compare);
    if (!read_each(&reading, 4, read_location))
        return false;
    VECTOR_SORT(&reading.locations, symbol_compare);
    size_t count = reading.fields[SAMPLE].count;
    return (out->values = arena_alloc(arena, count, out->types.count * sizeof(int64_t), err)) &&
           (out->keys = ARENA_ARRAY(arena, uint64_t, count, err)) &&
           read_each(&reading, SAMPLE, read_sample);
}

// Copies the fields of a message that has been read once, but for those of two numbers.
static void copy_except(struct writer *writer, struct bytes message, unsigned one, unsigned other)
{
    struct wire_field field;
    size_t start = 0;
    for (struct reader reader = reader_init(message); wire_next(&reader, &field);
         start = reader_offset(&reader)) {
        if (field.key >> 3 != one && field.key >> 3 != other)
            writer_bytes(writer, bytes_slice(message, start, reader_offset(&reader)));
    }
}

bool outline_write(const struct outline *outline, struct arena *arena, struct bytes *out,
                   struct error *err)
{
    struct writer writer = writer_init(arena, err);
    struct writer sample = writer_init(arena, err);
    writer_reserve(&writer, outline->message.size);
    for (size_t i = 0; i < outline->samples.count; i++) {
        const int64_t *values = outline->values + i * outline->types.count;
        bool has_value = false;
        writer_clear(&sample);
        for (size_t j = 0; j < outline->types.count; j++) {
            wire_write_varint(&sample, SAMPLE_VALUES, (uint64_t)values[j]);
            has_value |= values[j] != 0;
        }
        if (!has_value)
            continue;
        copy_except(&sample, outline->samples.items[i], SAMPLE_VALUES, 0);
        struct bytes encoded;
        if (!writer_finish(&sample, &encoded))
            return false;
        wire_write_sized(&writer, SAMPLE, encoded);
    }
    if (writer_size(&writer)) {
        copy_except(&writer, outline->message, SAMPLE, TIME);
        wire_write_varint(&writer, TIME, (uint64_t)outline->time_ns);
    }
    return writer_finish(&writer, out);
}
