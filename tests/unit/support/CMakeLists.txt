pkg_check_modules(cmocka REQUIRED QUIET IMPORTED_TARGET cmocka)
add_library(kiln_test_runner STATIC main.c test.c fake_clock.c scratch.c)
target_link_libraries(kiln_test_runner PUBLIC kiln_base PkgConfig::cmocka)

# The test form of each seam: fake_<seam>.c becomes kiln_fake_<seam>.
foreach(seam bucket tasks)
    add_library(kiln_fake_${seam} STATIC fake_${seam}.c)
    target_link_libraries(kiln_fake_${seam} PUBLIC kiln_${seam})
endforeach()
add_library(kiln_fake_wal STATIC fake_wal.c)
target_link_libraries(kiln_fake_wal PUBLIC kiln_base)
