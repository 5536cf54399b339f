#include "agent/ebpf/unwind.h"

#include "agent/ebpf/eh_frame.h"
#include "agent/symbols/go.h"
#include "common/base/reader.h"

#define MAX_ROWS ((size_t)1 << UNWIND_ROW_BITS)

bool unwind_rows_add(struct unwind_rows *rows, uint64_t address, struct unwind_row row,
                     struct arena *arena, struct error *err)
{
    if (!rows->list.count && !VECTOR_PUSH(arena, &rows->list, (struct unwind_row){0}, err))
        return false;
    const struct unwind_row *last = &rows->list.items[rows->list.count - 1];
    if (!address || address > UINT32_MAX || address < last->address)
        return true;
    if (address == last->address) {
        rows->list.count--;
        last--;
    }
    if (row.rule == last->rule && row.cfa_words == last->cfa_words &&
        row.bp_words == last->bp_words)
        return true;
    if (rows->list.count == MAX_ROWS)
        return error_set(err, CODE_INVALID_ARGUMENT, "over the limit of %zu rows", MAX_ROWS);
    row.address = (uint32_t)address;
    return VECTOR_PUSH(arena, &rows->list, row, err);
}

// Go keeps frame pointers, but small functions and prologues have no frame, and following the
// pointer there would skip the caller. The sizes are pairs (change, how many bytes it holds for).
static bool add_go_function(const struct go_table *table, const struct image *image,
                            const struct code_range *function, struct arena *arena,
                            struct unwind_rows *rows, struct error *err)
{
    struct go_record record;
    if (!image_copy(image, table->records_offset + function->name, &record, sizeof record, err))
        return false;
    uint8_t buffer[128];
    uint64_t offset = table->values_offset + record.frame_sizes;
    size_t size = record.frame_sizes ? MIN(sizeof buffer, table->end_offset - offset) : 0;
    if (!image_copy(image, offset, buffer, size, err))
        return false;
    struct reader sizes = reader_init((struct bytes){buffer, size});
    // Above `runtime.mstart` lies no return address. The signal handler has the flag too, but a
    // frame, which leads on to what it interrupted.
    uint8_t frameless =
        record.rest[table->flags_at] & GO_FLAG_TOP_FRAME ? RULE_OUTERMOST : RULE_GO_NO_FRAME;
    uint64_t done = 0;
    uint64_t frame_size = UINT64_MAX;
    int64_t change;
    for (uint64_t length; reader_varint(&sizes, &change) && change &&
                          reader_uvarint(&sizes, &length) && length <= function->size - done;
         done += length) {
        frame_size += (uint64_t)change;
        struct unwind_row row = {.rule = frame_size ? RULE_FRAME_POINTER : frameless};
        if (!unwind_rows_add(rows, function->start + done, row, arena, err))
            return false;
    }
    return unwind_rows_add(rows, function->start + done, (struct unwind_row){0}, arena, err);
}

// Go's code is one stretch, with any C around it.
static bool add_go(const struct elf_file *file, struct arena *arena, struct unwind_rows *rows,
                   struct error *err)
{
    CLEANUP(arena_release) struct arena scratch = arena_init(arena->budget);
    struct go_table table;
    if (!go_table_read(file, &scratch, &table, err))
        return false;
    if (!table.functions.list.count)
        return true;
    const struct code_range *functions = table.functions.list.items;
    const struct unwind_rows others = *rows;
    *rows = (struct unwind_rows){0};
    size_t next = 0;
    for (; next < others.list.count && others.list.items[next].address < functions->start; next++) {
        struct unwind_row row = others.list.items[next];
        if (!unwind_rows_add(rows, row.address, row, arena, err))
            return false;
    }
    for (size_t i = 0; i < table.functions.list.count; i++) {
        if (!add_go_function(&table, &file->image, &functions[i], arena, rows, err))
            return error_wrap(err, "Go's line table");
    }
    for (; next < others.list.count; next++) {
        struct unwind_row row = others.list.items[next];
        if (!unwind_rows_add(rows, row.address, row, arena, err))
            return false;
    }
    return true;
}

bool unwind_rows_read(const struct elf_file *file, struct arena *arena, struct unwind_rows *out,
                      struct error *err)
{
    *out = (struct unwind_rows){0};
    if (file->machine != EM_X86_64)
        return true;
    const Elf64_Shdr *section = elf_file_section(file, ".eh_frame");
    if (section && section->sh_size > MAX_SECTION_BYTES)
        return error_set(err, CODE_INVALID_ARGUMENT, ".eh_frame is over the limit of %zu MiB",
                         MAX_SECTION_BYTES / MIB);
    if (section && section->sh_type != SHT_NOBITS) {
        CLEANUP(arena_release) struct arena scratch = arena_init(arena->budget);
        struct bytes content;
        if (!image_read(&file->image, section->sh_offset, section->sh_size, &scratch, &content,
                        err) ||
            !eh_frame_parse(content, section->sh_addr, arena, out, err))
            return error_wrap(err, ".eh_frame");
    }
    return add_go(file, arena, out, err);
}
