#include "agent/ebpf/eh_frame.h"
#include "agent/symbols/listing.h"
#include "tests/unit/support/test.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>

static const char *libc_path(void)
{
    Dl_info info;
    EXPECT(dladdr(dlsym(RTLD_NEXT, "getpid"), &info));
    return info.dli_fname;
}

static struct elf_file open_libc(struct image *image, struct arena *arena)
{
    struct error err = {0};
    struct elf_file file;
    EXPECT_OK(image_open(AT_FDCWD, libc_path(), false, image, &err) &&
              elf_file_read(*image, arena, &file, &err));
    return file;
}

static struct unwind_row row_at(const struct unwind_rows *rows, uint64_t address)
{
    size_t low = 0;
    for (size_t high = rows->list.count; high - low > 1;) {
        size_t middle = (low + high) / 2;
        *(rows->list.items[middle].address <= address ? &low : &high) = middle;
    }
    return rows->list.items[low];
}

// The word in a column of readelf's table. It writes "r9 (r9)" for a value that is in a register.
static struct bytes word_of(struct bytes line, size_t column)
{
    struct bytes word = {0};
    for (size_t i = 0; i <= column; i += !bytes_has_prefix(word, BYTES("("))) {
        line = bytes_trim(line);
        word = bytes_take_until(&line, ' ');
    }
    return word;
}

static size_t column_of(struct bytes heading, const char *name)
{
    size_t column = 0;
    while (word_of(heading, column).size && !bytes_equal(word_of(heading, column), bytes_of(name)))
        column++;
    return column;
}

static int64_t number_after(struct bytes word, const char *prefix)
{
    int64_t number;
    return bytes_has_prefix(word, bytes_of(prefix)) &&
                   bytes_to_int64(bytes_slice(word, strlen(prefix), word.size), &number)
               ? number
               : 0;
}

TEST(the_rows_of_libc_are_those_that_readelf_works_out)
{
    CLEANUP(arena_release) struct arena arena = arena_init(NULL);
    struct error err = {0};
    CLEANUP(image_close) struct image image;
    struct elf_file file = open_libc(&image, &arena);
    if (file.machine != EM_X86_64)
        skip();
    struct unwind_rows rows;
    EXPECT_OK(unwind_rows_read(&file, &arena, &rows, &err));
    // NOLINTNEXTLINE(cert-env33-c)
    FILE *table = popen(arena_printf(&arena, &err, "readelf -wNF '%s'", libc_path()), "r");
    size_t checked = 0;
    size_t bp_column = 0;
    size_t return_column = 0;
    uint64_t end = 0;
    for (char text[512]; fgets(text, sizeof text, table);) {
        struct bytes line = bytes_trim(bytes_of(text));
        struct bytes rest = line;
        uint64_t address;
        if (bytes_has_prefix(line, BYTES("LOC"))) {
            bp_column = column_of(line, "rbp");
            return_column = column_of(line, "ra");
        } else if (strstr(text, " FDE ") || strstr(text, " CIE")) {
            end = strstr(text, "..") ? strtoull(strstr(text, "..") + 2, NULL, 16) : 0;
        } else if (take_hex(&rest, ' ', &address) && address < end &&
                   bytes_equal(word_of(line, return_column), BYTES("c-8"))) {
            int64_t from_sp = number_after(word_of(line, 1), "rsp+");
            int64_t from_bp = number_after(word_of(line, 1), "rbp+");
            struct unwind_row row = row_at(&rows, address);
            if (!from_sp && !from_bp)
                continue;
            if (row.rule == RULE_FRAME_POINTER)
                row = (struct unwind_row){.rule = RULE_BP, .cfa_words = 2, .bp_words = 2};
            if (row.rule != (from_sp ? RULE_SP : RULE_BP) ||
                8 * row.cfa_words != from_sp + from_bp ||
                8 * row.bp_words != number_after(word_of(line, bp_column), "c-"))
                test_fail(__FILE__, __LINE__, "rule %d, %d and %d words for %s", row.rule,
                          row.cfa_words, row.bp_words, text);
            checked++;
        }
    }
    EXPECT_EQ(pclose(table), 0);
    EXPECT(checked > 10000);
}

static size_t count_rows(struct bytes section, uint64_t address)
{
    CLEANUP(arena_release) struct arena arena = arena_init(NULL);
    struct error err = {0};
    struct bytes exact;
    struct unwind_rows rows;
    EXPECT_OK(
        image_read((struct image[]){image_of(section)}, 0, section.size, &arena, &exact, &err) &&
        eh_frame_parse(exact, address, &arena, &rows, &err));
    for (size_t i = 0; i < rows.list.count; i++) {
        const struct unwind_row *row = &rows.list.items[i];
        EXPECT(i ? row->address > row[-1].address : !row->address);
    }
    return rows.list.count;
}

TEST(a_section_that_is_cut_or_damaged_gives_rows_in_order)
{
    CLEANUP(arena_release) struct arena arena = arena_init(NULL);
    struct error err = {0};
    CLEANUP(image_close) struct image image;
    struct elf_file file = open_libc(&image, &arena);
    if (file.machine != EM_X86_64)
        skip();
    const Elf64_Shdr *section = elf_file_section(&file, ".eh_frame");
    uint8_t content[2048];
    EXPECT_OK(image_copy(&image, section->sh_offset, content, sizeof content, &err));
    size_t most = 0;
    for (size_t size = 0; size <= sizeof content; size++)
        most = MAX(most, count_rows((struct bytes){content, size}, section->sh_addr));
    EXPECT(most > 20);
    uint64_t seed = test_seed();
    for (int round = 0; round < 5000; round++) {
        uint8_t copy[sizeof content];
        memcpy(copy, content, sizeof copy);
        for (int i = 0; i < 10; i++)
            copy[test_random(&seed, sizeof copy)] = (uint8_t)test_random(&seed, 256);
        count_rows((struct bytes){copy, sizeof copy}, section->sh_addr);
    }
}
