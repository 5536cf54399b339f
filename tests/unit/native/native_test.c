#include "agent/symbols/demangle.h"
#include "agent/symbols/space.h"
#include "common/base/files.h"
#include "tests/unit/support/scratch.h"
#include "tests/unit/support/test.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static __attribute__((noinline)) uintptr_t return_address(void)
{
    return (uintptr_t)__builtin_return_address(0);
}

TEST(a_process_names_its_own_functions_and_those_of_its_libraries)
{
    struct error err = {0};
    struct budget budget = {.name = "names", .limit_bytes = 64 * MIB};
    struct binaries binaries = {.budget = &budget};
    struct space space;
    bool changed;
    EXPECT_OK(space_open(&space, &binaries, 0, &err) && space_refresh(&space, &changed, &err));
    EXPECT(changed);
    struct native_frame own = space_frame(&space, return_address() - 1);
    EXPECT_BYTES(own.name, __func__);
    EXPECT(bytes_has_suffix(own.file, BYTES("/native_test")));
    EXPECT_BYTES(space_frame(&space, (uintptr_t)_assert_true + 1).name, "_assert_true");
    EXPECT_EQ(space_frame(&space, (uintptr_t)&err).file.size, 0);
    EXPECT_OK(space_refresh(&space, &changed, &err));
    EXPECT(!changed);
    space_release(&space);
    EXPECT(!binaries.first);
    EXPECT_EQ(budget.used_bytes, 0);
}

// The eBPF collector stops following a process that has ended, or that it may not look into.
TEST(a_want_of_memory_is_not_taken_for_the_end_of_a_process)
{
    static const int earlier_failures[] = {ESRCH, EACCES, EPERM};
    struct error err = {0};
    struct budget budget = {.name = "names", .limit_bytes = 1};
    struct binaries binaries = {.budget = &budget};
    CLEANUP(space_release) struct space space;
    EXPECT_OK(space_open(&space, &binaries, 0, &err));
    for (size_t i = 0; i < COUNT_OF(earlier_failures); i++) {
        errno = earlier_failures[i];
        EXPECT_ERROR(space_refresh(&space, NULL, &err), CODE_RESOURCE_EXHAUSTED, "names");
    }
}

TEST(a_process_that_has_ended_is_not_found)
{
    struct error err = {0};
    struct binaries binaries = {0};
    pid_t child = fork();
    if (child == 0)
        _exit(0);
    EXPECT(child > 0);
    CLEANUP(space_release) struct space space;
    EXPECT_OK(space_open(&space, &binaries, child, &err));
    EXPECT_EQ(waitpid(child, NULL, 0), child);
    EXPECT_ERROR(space_refresh(&space, NULL, &err), CODE_NOT_FOUND, "maps");
}

TEST(symbols_are_demangled)
{
    static const char *const cases[][2] = {
        {"main", "main"},
        {"memcpy@@GLIBC_2.14", "memcpy"},
        {"_ZN4shop4Cart5totalEi", "shop::Cart::total"},
        {"_ZN4shop3sumIlEET_S1_", "shop::sum<long>"},
        {"_ZN4shop4cart5total17h0123456789abcdefE", "shop::cart::total"},
        {"_RNvNtCs1234_4shop4cart5total", "shop::cart::total"},
        {"_Znonsense", "_Znonsense"},
    };
    uint8_t buffer[NAME_MAX_BYTES];
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        EXPECT_BYTES(demangle(bytes_of(cases[i][0]), buffer), cases[i][1]);
}

TEST(a_name_that_doubles_at_each_step_is_cut)
{
    uint8_t buffer[NAME_MAX_BYTES];
    struct bytes name =
        demangle(BYTES("_Z1fI1pIiiES0_IS1_S1_ES0_IS2_S2_ES0_IS3_S3_ES0_IS4_S4_ES0_IS5_S5_E"
                       "S0_IS6_S6_ES0_IS7_S7_ES0_IS8_S8_ES0_IS9_S9_EEvv"),
                 buffer);
    EXPECT_EQ(name.size, NAME_MAX_BYTES);
    EXPECT(bytes_has_prefix(name, BYTES("f<p<int, int>, p<p<int, int>")));
}

TEST(a_symbol_that_would_take_years_stays_as_it_is)
{
#ifdef __SANITIZE_THREAD__
    skip(); // It holds a signal back until code that it has instrumented runs.
#endif
    static const char *const symbols[] = {
        "_RNvMINvC1a1bFGzzzzzzzzzz_EuEu1c",
        "_Z1fIDp1qI1pIiiES1_IS2_S2_ES1_IS3_S3_ES1_IS4_S4_ES1_IS5_S5_ES1_IS6_S6_ES1_IS7_S7_E"
        "S1_IS8_S8_ES1_IS9_S9_ES1_ISA_SA_ES1_ISB_SB_ES1_ISC_SC_ES1_ISD_SD_ES1_ISE_SE_ES1_ISF_SF_E"
        "S1_ISG_SG_ES1_ISH_SH_ES1_ISI_SI_ES1_ISJ_SJ_ES1_ISK_SK_ES1_ISL_SL_ES1_ISM_SM_ES1_ISN_SN_E"
        "S1_ISO_SO_ES1_ISP_SP_ES1_ISQ_SQ_ES1_ISR_SR_ES1_ISS_SS_ES1_IST_ST_ES1_ISU_SU_ES1_ISV_SV_E"
        "S1_ISW_SW_ES1_ISX_SX_ES1_ISY_SY_ES1_ISZ_SZ_EEEvv"};
    uint8_t buffer[NAME_MAX_BYTES];
    for (size_t i = 0; i < COUNT_OF(symbols); i++)
        EXPECT_BYTES(demangle(bytes_of(symbols[i]), buffer), symbols[i]);
}

TEST(the_later_line_of_a_perf_map_wins)
{
    CLEANUP(arena_release) struct arena arena = arena_init(NULL);
    struct error err = {0};
    struct listing map;
    EXPECT_OK(listing_parse(BYTES("\xef\xbb\xbf"
                                  "1000 100 JS:~old a.js:1\r\nnonsense\n\n1080 10 inner\n"
                                  "0x0FF0 0x20 JS:*new a.js:1\n10000000000000000 1 wide\n2000 8"),
                            LISTING_PERF_MAP, &arena, &map, &err));
    EXPECT_EQ(map.ranges.list.count, 3);
    EXPECT_BYTES(listing_find(&map, 0x100f), "JS:*new a.js:1");
    EXPECT_BYTES(listing_find(&map, 0x1010), "JS:~old a.js:1");
    EXPECT_BYTES(listing_find(&map, 0x1080), "inner");
    EXPECT_BYTES(listing_find(&map, 0x10ff), "JS:~old a.js:1");
    EXPECT_BYTES(listing_find(&map, 0x1100), "");
}

TEST(the_columns_of_a_perf_map_may_be_padded)
{
    CLEANUP(arena_release) struct arena arena = arena_init(NULL);
    struct error err = {0};
    struct listing map;
    EXPECT_OK(listing_parse(BYTES("  1000    10  one two\n0X2000\t10\tthree\n"), LISTING_PERF_MAP,
                            &arena, &map, &err));
    EXPECT_BYTES(listing_find(&map, 0x100f), "one two");
    EXPECT_BYTES(listing_find(&map, 0x200f), "three");
}

TEST(a_perf_map_is_followed_when_it_is_replaced_and_kept_when_it_is_deleted)
{
    struct error err = {0};
    struct binaries binaries = {0};
    struct space space;
    char path[64];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    EXPECT_OK(space_open(&space, &binaries, 0, &err));
    static const char *const names[] = {"old", "new"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        CLEANUP(descriptor_close) int file = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0600);
        EXPECT(dprintf(file, "1000 10 %s\n", names[i]) > 0);
        EXPECT_OK(space_refresh_jit(&space, &err));
        EXPECT_EQ(unlink(path), 0);
        EXPECT_OK(space_refresh_jit(&space, &err));
        EXPECT_BYTES(space_frame(&space, 0x1000).name, names[i]);
    }
    space_release(&space);
}

TEST(a_kernel_function_reaches_to_the_next)
{
    CLEANUP(arena_release) struct arena arena = arena_init(NULL);
    struct error err = {0};
    struct listing kernel;
    EXPECT_OK(listing_parse(BYTES("ffffffffc0000000 t nft_do_chain\t[nf_tables]\n"
                                  "ffffffff81000000 T schedule\nffffffff81000010 d data\n"
                                  "0000000000000000 T hidden\nffffffffc0000100 W last\n"),
                            LISTING_KALLSYMS, &arena, &kernel, &err));
    EXPECT_BYTES(listing_find(&kernel, 0xffffffff81000020), "schedule");
    EXPECT_BYTES(listing_find(&kernel, 0xffffffffc00000ff), "nft_do_chain");
    EXPECT_BYTES(listing_find(&kernel, 1), "");
}

TEST(only_files_that_are_mapped_as_code_count)
{
    CLEANUP(arena_release) struct arena arena = arena_init(NULL);
    struct error err = {0};
    struct code_mappings maps;
    EXPECT_OK(code_mappings_parse(BYTES("1000-2000 r--p 00000000 fe:00 7    /a b\n"
                                        "2000-3000 r-xp 00001000 fe:00 7    /a b (deleted)\n"
                                        "4000-5000 rwxp 00000000 00:00 0 \n"
                                        "6000-7000 r-xp 00000000 00:00 0    [vdso]\n"),
                                  &arena, &maps, &err));
    EXPECT_EQ(maps.list.count, 2);
    EXPECT_BYTES(bytes_of(maps.list.items[0].path), "/a b (deleted)");
    EXPECT_EQ(maps.list.items[0].offset, 0x1000);
    EXPECT_EQ(maps.list.items[1].start, 0x6000);
}

TEST(a_link_stays_in_the_root_and_a_pipe_is_refused)
{
    CLEANUP(arena_release) struct arena arena = arena_init(NULL);
    struct error err = {0};
    const char *folder = scratch_directory(&arena);
    const char *outside = scratch_file(scratch_directory(&arena), "file", "outside", &arena);
    scratch_file(folder, "file", "in", &arena);
    CLEANUP(descriptor_close) int root = open(folder, O_PATH | O_CLOEXEC);
    EXPECT(!symlinkat("/file", root, "near") && !symlinkat(outside, root, "far") &&
           !mkfifoat(root, "pipe", 0600));
    struct image image;
    EXPECT_OK(image_open(root, "/near", true, &image, &err));
    EXPECT_EQ(image.size, 2);
    image_close(&image);
    EXPECT_ERROR(image_open(root, "/far", true, &image, &err), CODE_NOT_FOUND, "/far");
    EXPECT_ERROR(image_open(root, "/pipe", true, &image, &err), CODE_INVALID_ARGUMENT, "regular");
}

static size_t count_names(struct bytes content)
{
    struct error err = {0};
    struct binaries binaries = {0};
    struct binary *binary;
    if (!binary_open(&binaries, image_of(content), -1, "", &binary, &err)) {
        EXPECT_EQ(err.code, CODE_INVALID_ARGUMENT);
        return 0;
    }
    size_t count = 0;
    for (uint64_t address = 0; address < content.size; address += 64)
        count += binary_name(binary, address).size > 0;
    binary_unref(binary);
    return count;
}

TEST(an_elf_file_that_is_cut_or_damaged_is_survived)
{
    CLEANUP(arena_release) struct arena arena = arena_init(NULL);
    struct error err = {0};
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    const Elf64_Ehdr *vdso = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
    struct bytes whole = {(const uint8_t *)vdso,
                          vdso->e_shoff + vdso->e_shnum * sizeof(Elf64_Shdr)};
    EXPECT(count_names(whole) > 0);
    for (size_t size = 0; size < whole.size; size++)
        EXPECT_EQ(count_names(bytes_slice(whole, 0, size)), 0);
    uint8_t *copy = ARENA_ARRAY(&arena, uint8_t, whole.size, &err);
    uint64_t seed = test_seed();
    size_t still_named = 0;
    for (int round = 0; round < 2000; round++) {
        memcpy(copy, whole.data, whole.size);
        for (int i = 0; i < 20; i++)
            copy[test_random(&seed, whole.size)] = (uint8_t)test_random(&seed, 256);
        still_named += count_names((struct bytes){copy, whole.size}) > 0;
    }
    EXPECT(still_named > 0 && still_named < 2000);
}
