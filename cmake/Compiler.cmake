# Language level, warnings and sanitizers, for every target.
option(KILN_WERROR "Treat warnings as errors" OFF)
option(KILN_FUZZ "Instrument for libFuzzer and for line coverage; needs clang" OFF)
set(KILN_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_C_STANDARD 17)
set(CMAKE_CXX_STANDARD 17)
# This puts -std in the compile commands, which clang-tidy needs although gcc does not.
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

add_compile_definitions(_GNU_SOURCE)
add_compile_options(
    -Wall -Wextra -Wshadow -Wconversion -Wformat=2 -Wvla -Wundef
    "$<$<COMPILE_LANGUAGE:C>:-Wstrict-prototypes;-Wmissing-prototypes>"
    -fstack-protector-strong -fno-omit-frame-pointer
    -ffile-prefix-map=${PROJECT_SOURCE_DIR}/=)
# Under LTO, objects hold machine code too, so that each test does not optimise its libraries anew.
if(CMAKE_INTERPROCEDURAL_OPTIMIZATION AND CMAKE_C_COMPILER_ID STREQUAL GNU)
    add_compile_options(-ffat-lto-objects)
    set(KILN_SKIP_LTO -fno-lto)
endif()
if(KILN_WERROR)
    add_compile_options(-Werror)
endif()
if(KILN_SANITIZE)
    add_compile_options(-fsanitize=${KILN_SANITIZE} -fno-sanitize-recover=all)
    add_link_options(-fsanitize=${KILN_SANITIZE})
endif()
if(KILN_FUZZ)
    add_compile_options(-fsanitize=fuzzer-no-link -fprofile-instr-generate -fcoverage-mapping)
    add_link_options(-fsanitize=fuzzer-no-link -fprofile-instr-generate)
endif()
