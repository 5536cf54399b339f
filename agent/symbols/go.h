// agent/symbols/go.h: the line table that Go 1.18 and later keep in a program, stripped or not.
//
//     header      where the parts below start
//     names       texts that end in NUL
//     values      per function, how the size of its frame changes from one instruction to the next
//     functions   pairs (code offset, record offset), an end pair, and then the records
#pragma once
#include "agent/symbols/elf.h"

// Offsets are in the file.
struct go_table {
    struct code_ranges functions; // A range's `name` is its record's place after `records_offset`.
    uint64_t names_offset;
    uint64_t values_offset;
    uint64_t records_offset;
    uint64_t end_offset;
    size_t flags_at; // In a record's `rest`.
};

// How a function's record starts.
struct go_record {
    uint32_t entry;
    uint32_t name; // After `names_offset`.
    uint32_t argument_size;
    uint32_t defer_return;
    uint32_t frame_sizes; // After `values_offset`; 0 if there are none.
    uint8_t rest[24];
};

#define GO_FLAG_TOP_FRAME 1 // Nothing has called the function.

// A file that has no such table gives one without functions. Bad input is CODE_INVALID_ARGUMENT.
MUST_USE bool go_table_read(const struct elf_file *file, struct arena *arena, struct go_table *out,
                            struct error *err);

// As image_string.
struct bytes go_table_name(const struct go_table *table, const struct image *image,
                           const struct code_range *function, uint8_t *buffer, size_t capacity);
