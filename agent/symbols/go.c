#include "agent/symbols/go.h"

#define MAGIC_1_18 0xfffffff0
#define MAGIC_1_20 0xfffffff1

struct header {
    uint32_t magic;
    uint8_t zeros[2];
    uint8_t instruction_size;
    uint8_t pointer_size;
    uint64_t function_count;
    uint64_t file_count;
    uint64_t text; // 0 from Go 1.26 on.
    uint64_t names;
    uint64_t units;
    uint64_t files;
    uint64_t values;
    uint64_t functions;
};

static bool is_header(const struct header *header)
{
    return (header->magic == MAGIC_1_18 || header->magic == MAGIC_1_20) && !header->zeros[0] &&
           !header->zeros[1] && header->pointer_size == 8 && header->names < header->units &&
           header->units <= header->values && header->values <= header->functions;
}

// The table has a section of its own, unless the system's linker made a position-independent
// program: that merges it into other data.
static bool find_header(const struct elf_file *file, struct header *header, struct go_table *table,
                        uint64_t *offset)
{
    const Elf64_Shdr *section = elf_file_section(file, ".gopclntab");
    if (!section)
        section = elf_file_section(file, ".data.rel.ro.gopclntab");
    if (!section && elf_file_section(file, ".go.buildinfo"))
        section = elf_file_section(file, ".data.rel.ro");
    if (!section)
        return false;
    struct error ignored;
    uint8_t chunk[16 * KIB];
    for (uint64_t at = 0; at < MIN(section->sh_size, MAX_SECTION_BYTES);
         at += sizeof chunk - sizeof *header) {
        size_t size = MIN(section->sh_size - at, sizeof chunk);
        if (!image_copy(&file->image, section->sh_offset + at, chunk, size, &ignored))
            return false;
        for (size_t i = 0; i + sizeof *header <= size; i += 8) {
            memcpy(header, chunk + i, sizeof *header);
            if (is_header(header)) {
                *offset = section->sh_offset + at + i;
                table->end_offset = section->sh_offset + section->sh_size;
                return true;
            }
        }
    }
    return false;
}

// Where Go's code starts. In a program with C in it, that is not where .text does.
static uint64_t find_text(const struct elf_file *file, const struct header *header)
{
    if (header->text)
        return header->text;
    const Elf64_Shdr *module = elf_file_section(file, ".go.module");
    const size_t text_field = 22 * sizeof(uint64_t);
    uint64_t text;
    struct error ignored;
    if (module &&
        image_copy(&file->image, module->sh_offset + text_field, &text, sizeof text, &ignored) &&
        text)
        return text;
    const Elf64_Shdr *section = elf_file_section(file, ".text");
    return section ? section->sh_addr : 0;
}

bool go_table_read(const struct elf_file *file, struct arena *arena, struct go_table *out,
                   struct error *err)
{
    *out = (struct go_table){0};
    struct go_table table = {0};
    struct header header;
    uint64_t offset;
    if (!find_header(file, &header, &table, &offset))
        return true;
    if (header.function_count > MAX_SYMBOLS)
        return error_set(err, CODE_INVALID_ARGUMENT, "Go's line table has over %zu functions",
                         MAX_SYMBOLS);
    table.flags_at = header.magic == MAGIC_1_18 ? 17 : 21;
    table.names_offset = offset + header.names;
    table.values_offset = offset + header.values;
    table.records_offset = offset + header.functions;
    struct {
        uint32_t entry;
        uint32_t record;
    } pairs[1025];
    uint64_t text = find_text(file, &header);
    for (uint64_t first = 0; first < header.function_count; first += COUNT_OF(pairs) - 1) {
        size_t count = MIN(header.function_count - first, COUNT_OF(pairs) - 1);
        if (!image_copy(&file->image, table.records_offset + first * sizeof *pairs, pairs,
                        (count + 1) * sizeof *pairs, err) ||
            !VECTOR_RESERVE(arena, &table.functions.list, count, err))
            return error_wrap(err, "Go's line table");
        for (size_t i = 0; i < count; i++) {
            if (pairs[i + 1].entry < pairs[i].entry)
                return error_set(err, CODE_INVALID_ARGUMENT, "Go's line table is out of order");
            table.functions.list.items[table.functions.list.count++] = (struct code_range){
                text + pairs[i].entry, pairs[i + 1].entry - pairs[i].entry, pairs[i].record};
        }
    }
    *out = table;
    return true;
}

struct bytes go_table_name(const struct go_table *table, const struct image *image,
                           const struct code_range *function, uint8_t *buffer, size_t capacity)
{
    struct go_record record;
    struct error ignored;
    if (!image_copy(image, table->records_offset + function->name, &record, sizeof record,
                    &ignored))
        return (struct bytes){0};
    return image_string(image, table->names_offset + record.name, buffer, capacity);
}
