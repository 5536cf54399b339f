// The target of what the agent reads about the programs that it profiles.
#include "agent/ebpf/eh_frame.h"
#include "agent/ebpf/service.h"
#include "agent/symbols/demangle.h"
#include "agent/symbols/go.h"
#include "agent/symbols/space.h"
#include "tests/fuzz/fuzz.h"

#define MAX_LOOKUPS 32

static void expect_searchable(const struct unwind_rows *rows)
{
    for (size_t i = 0; i < rows->list.count; i++) {
        const struct unwind_row *row = &rows->list.items[i];
        EXPECT(i ? row->address > row[-1].address : row->address == 0);
        EXPECT(row->rule <= RULE_OUTERMOST);
    }
}

static size_t name_each(struct binary *binary, const struct code_ranges *functions)
{
    size_t named_count = 0;
    for (size_t i = 0; i < MIN(functions->list.count, MAX_LOOKUPS); i++) {
        uint64_t address = functions->list.items[i].start;
        struct bytes name = binary_name(binary, address);
        EXPECT(name.size <= NAME_MAX_BYTES && bytes_equal(name, binary_name(binary, address)));
        named_count += name.size > 0;
    }
    return named_count;
}

static bool read_binary(struct bytes input, struct arena *arena)
{
    struct error err;
    struct budget budget = budget_within(arena->budget);
    struct binaries set = {.budget = &budget};
    struct binary *binary;
    if (!binary_open(&set, image_of(input), -1, "/program", &binary, &err))
        return false;
    const struct elf_file *file = binary_file(binary);
    uint64_t offset;
    bool has_code = elf_file_address(file, 0, 4096, &offset);
    struct unwind_rows rows;
    bool has_rows = unwind_rows_read(file, arena, &rows, &err);
    if (has_rows)
        expect_searchable(&rows);
    struct code_ranges functions;
    struct go_table go;
    size_t named_count = 0;
    if (elf_file_functions(file, arena, &functions, &offset, &err))
        named_count += name_each(binary, &functions);
    if (go_table_read(file, arena, &go, &err))
        named_count += name_each(binary, &go.functions);
    binary_unref(binary);
    EXPECT(!set.first && !budget.used_bytes);
    return has_code && has_rows && rows.list.count && named_count;
}

static bool read_eh_frame(struct bytes input, struct arena *arena)
{
    struct error err;
    struct unwind_rows rows = {0};
    EXPECT_OK(eh_frame_parse(input, 0x2000, arena, &rows, &err));
    expect_searchable(&rows);
    return rows.list.count > 1;
}

static bool read_listing(struct bytes input, enum listing_format format, struct arena *arena)
{
    struct error err;
    struct listing listing = {0};
    EXPECT_OK(listing_parse(input, format, arena, &listing, &err));
    for (size_t i = 0; i < MIN(listing.ranges.list.count, MAX_LOOKUPS); i++) {
        struct bytes name = listing_find(&listing, listing.ranges.list.items[i].start);
        EXPECT(!name.size || bytes_find(input, name, NULL));
    }
    return listing.ranges.list.count;
}

static bool read_mappings(struct bytes input, struct arena *arena)
{
    struct error err;
    struct code_mappings mappings = {0};
    if (!code_mappings_parse(input, arena, &mappings, &err))
        return false;
    for (size_t i = 0; i < mappings.list.count; i++) {
        struct bytes path = bytes_of(mappings.list.items[i].path);
        EXPECT(!path.size || bytes_find(input, path, NULL));
    }
    return mappings.list.count;
}

static bool read_symbol(struct bytes input)
{
    uint8_t buffer[NAME_MAX_BYTES];
    struct bytes name = demangle(input, buffer);
    EXPECT(name.size <= NAME_MAX_BYTES && (name.data == buffer || bytes_has_prefix(input, name)));
    return name.data == buffer;
}

static bool read_origin(struct bytes input, struct arena *arena)
{
    struct error err;
    struct labels labels;
    bool is_final;
    struct process_origin origin = {.executable = fuzz_take_part(&input)};
    origin.cgroups = input;
    if (!service_labels(origin, "/dev/null", arena, &labels, &is_final, &err))
        return false;
    EXPECT_BYTES(labels.items[0].name, LABEL_SERVICE);
    for (size_t i = 0; i < labels.count; i++)
        EXPECT(bytes_utf8_prefix(labels.items[i].value) == labels.items[i].value.size);
    return labels.count > 2;
}

FUZZ(native)
{
    switch (fuzz_choose(&input, 7)) {
    case 0:
        return read_binary(input, arena);
    case 1:
        return read_eh_frame(input, arena);
    case 2:
        return read_listing(input, LISTING_KALLSYMS, arena);
    case 3:
        return read_listing(input, LISTING_PERF_MAP, arena);
    case 4:
        return read_mappings(input, arena);
    case 5:
        return read_symbol(input);
    default:
        return read_origin(input, arena);
    }
}
