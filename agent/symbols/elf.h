// agent/symbols/elf.h: the headers and symbols of a 64-bit little-endian ELF file.
// Bad input is CODE_INVALID_ARGUMENT. An address here is one that the file's headers use.
#pragma once
#include "agent/symbols/image.h"
#include "agent/symbols/ranges.h"

#include <elf.h>

#define BUILD_ID_MAX_BYTES 32
// A file's own size bounds nothing, since it may be sparse.
#define MAX_SYMBOLS (4 * MIB)
#define MAX_SECTION_BYTES (256 * MIB)

struct elf_file {
    struct image image;
    uint16_t machine;
    const Elf64_Phdr *segments;
    size_t segment_count;
    const Elf64_Shdr *sections;
    size_t section_count;
    struct bytes section_names;
    char build_id[2 * BUILD_ID_MAX_BYTES + 1]; // In hex; empty if there is none.
};

// `*out` borrows `image`, and lives in `arena`.
MUST_USE bool elf_file_read(struct image image, struct arena *arena, struct elf_file *out,
                            struct error *err);

// NULL if there is none.
const Elf64_Shdr *elf_file_section(const struct elf_file *file, const char *name);

// The address of byte `offset`, where `size` bytes from there are mapped as code.
MUST_USE bool elf_file_address(const struct elf_file *file, uint64_t offset, uint64_t size,
                               uint64_t *out);

// The functions of .symtab, or else of .dynsym. A name is at `*names_offset` plus its range's.
MUST_USE bool elf_file_functions(const struct elf_file *file, struct arena *arena,
                                 struct code_ranges *out, uint64_t *names_offset,
                                 struct error *err);
