#include "agent/symbols/elf.h"

#include "common/base/reader.h"

#define MAX_SECTION_NAMES_BYTES MIB

static void *read_table(const struct image *image, uint64_t offset, uint16_t count, size_t size,
                        struct arena *arena, struct error *err)
{
    void *table = arena_alloc(arena, count, size, err);
    return table && (!count || image_copy(image, offset, table, count * size, err)) ? table : NULL;
}

static void read_build_id(struct elf_file *file)
{
    const Elf64_Shdr *section = elf_file_section(file, ".note.gnu.build-id");
    struct {
        Elf64_Nhdr header;
        char owner[4];
        uint8_t id[BUILD_ID_MAX_BYTES];
    } note = {0};
    struct error ignored;
    if (section &&
        image_copy(&file->image, section->sh_offset, &note, MIN(section->sh_size, sizeof note),
                   &ignored) &&
        note.header.n_type == NT_GNU_BUILD_ID && note.header.n_namesz == sizeof note.owner)
        bytes_to_hex((struct bytes){note.id, MIN(note.header.n_descsz, sizeof note.id)},
                     file->build_id);
}

bool elf_file_read(struct image image, struct arena *arena, struct elf_file *out, struct error *err)
{
    Elf64_Ehdr header;
    if (!image_copy(&image, 0, &header, sizeof header, err) ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_ident[EI_CLASS] != ELFCLASS64 ||
        header.e_ident[EI_DATA] != ELFDATA2LSB)
        return error_set(err, CODE_INVALID_ARGUMENT, "not a 64-bit little-endian ELF file");
    if ((header.e_phnum && header.e_phentsize != sizeof(Elf64_Phdr)) ||
        (header.e_shnum && header.e_shentsize != sizeof(Elf64_Shdr)))
        return error_set(err, CODE_INVALID_ARGUMENT, "its headers have the wrong size");
    struct elf_file file = {.image = image,
                            .machine = header.e_machine,
                            .segments = read_table(&image, header.e_phoff, header.e_phnum,
                                                   sizeof(Elf64_Phdr), arena, err),
                            .segment_count = header.e_phnum,
                            .sections = read_table(&image, header.e_shoff, header.e_shnum,
                                                   sizeof(Elf64_Shdr), arena, err),
                            .section_count = header.e_shnum};
    if (!file.segments || !file.sections)
        return error_wrap(err, "headers");
    if (header.e_shstrndx < header.e_shnum) {
        const Elf64_Shdr *names = &file.sections[header.e_shstrndx];
        if (!image_read(&image, names->sh_offset, MIN(names->sh_size, MAX_SECTION_NAMES_BYTES),
                        arena, &file.section_names, err))
            return error_wrap(err, "the sections' names");
    }
    read_build_id(&file);
    *out = file;
    return true;
}

const Elf64_Shdr *elf_file_section(const struct elf_file *file, const char *name)
{
    struct bytes names = file->section_names;
    struct bytes wanted = {(const uint8_t *)name, strlen(name) + 1};
    for (size_t i = 0; i < file->section_count; i++) {
        const Elf64_Shdr *section = &file->sections[i];
        if (section->sh_name < names.size &&
            bytes_has_prefix(bytes_slice(names, section->sh_name, names.size), wanted))
            return section;
    }
    return NULL;
}

// A mapping starts at a page, so it may start before its segment, and inside the one before.
bool elf_file_address(const struct elf_file *file, uint64_t offset, uint64_t size, uint64_t *out)
{
    for (size_t i = 0; i < file->segment_count; i++) {
        const Elf64_Phdr *segment = &file->segments[i];
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_X &&
            (segment->p_offset - offset < size || offset - segment->p_offset < segment->p_filesz)) {
            *out = segment->p_vaddr - segment->p_offset + offset;
            return true;
        }
    }
    return false;
}

static bool is_function(const struct elf_file *file, const Elf64_Sym *symbol)
{
    unsigned type = ELF64_ST_TYPE(symbol->st_info);
    return (type == STT_FUNC || type == STT_GNU_IFUNC) && symbol->st_shndx != SHN_UNDEF &&
           symbol->st_shndx < file->section_count && symbol->st_name;
}

// Assembly may give no size. Such a function ends with its section at the latest.
static bool add_function(const struct elf_file *file, const Elf64_Sym *symbol, struct arena *arena,
                         struct code_ranges *out, struct error *err)
{
    const Elf64_Shdr *section = &file->sections[symbol->st_shndx];
    struct code_range range = {symbol->st_value, (uint32_t)MIN(symbol->st_size, UINT32_MAX),
                               symbol->st_name};
    struct code_range end = {section->sh_addr + section->sh_size - 1, 1, 0};
    return VECTOR_PUSH(arena, &out->list, range, err) &&
           (range.size || VECTOR_PUSH(arena, &out->list, end, err));
}

bool elf_file_functions(const struct elf_file *file, struct arena *arena, struct code_ranges *out,
                        uint64_t *names_offset, struct error *err)
{
    *out = (struct code_ranges){0};
    *names_offset = 0;
    const Elf64_Shdr *table = elf_file_section(file, ".symtab");
    if (!table)
        table = elf_file_section(file, ".dynsym");
    if (!table || table->sh_type == SHT_NOBITS)
        return true;
    uint64_t count = table->sh_size / sizeof(Elf64_Sym);
    if (table->sh_link >= file->section_count || count > MAX_SYMBOLS)
        return error_set(err, CODE_INVALID_ARGUMENT,
                         "the symbol table has no names, or over %zu symbols", MAX_SYMBOLS);
    *names_offset = file->sections[table->sh_link].sh_offset;
    struct code_ranges ranges = {0};
    Elf64_Sym batch[512];
    for (uint64_t first = 0; first < count; first += COUNT_OF(batch)) {
        size_t batch_count = MIN(count - first, COUNT_OF(batch));
        if (!image_copy(&file->image, table->sh_offset + first * sizeof *batch, batch,
                        batch_count * sizeof *batch, err))
            return error_wrap(err, "the symbol table");
        for (size_t i = 0; i < batch_count; i++) {
            if (is_function(file, &batch[i]) && !add_function(file, &batch[i], arena, &ranges, err))
                return false;
        }
    }
    code_ranges_sort(&ranges);
    *out = ranges;
    return true;
}
