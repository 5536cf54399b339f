# kernel/ is compiled for BPF, and its object is embedded as an array.
find_program(BPF_CLANG clang REQUIRED)
pkg_get_variable(bpf_includes libbpf includedir)
set(object ${CMAKE_CURRENT_BINARY_DIR}/sampler.o)
set(embedded ${CMAKE_CURRENT_BINARY_DIR}/sampler_object.c)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
    set(unwinder -DHAS_UNWINDER)
endif()
add_custom_command(
    OUTPUT ${embedded}
    DEPENDS kernel/sampler.c kernel/shared.h embed.cmake
    COMMAND ${BPF_CLANG} --target=bpf -mcpu=v2 -O2 -g -ffreestanding -Wall -Wextra
            $<$<BOOL:${KILN_WERROR}>:-Werror> ${unwinder} -I. -idirafter ${bpf_includes}
            -idirafter /usr/include/${CMAKE_LIBRARY_ARCHITECTURE} -fdebug-compilation-dir=.
            -c agent/ebpf/kernel/sampler.c -o ${object}
    COMMAND ${CMAKE_COMMAND} -DINPUT=${object} -DOUTPUT=${embedded}
            -P ${CMAKE_CURRENT_SOURCE_DIR}/embed.cmake
    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
    COMMAND_EXPAND_LISTS VERBATIM)

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(kiln_ebpf STATIC ${sources} ${embedded})
kiln_link(kiln_ebpf USES base json metrics model native sender PACKAGES jansson libbpf)

# Never built. It gives clang-tidy a compile command, as if for the host.
add_library(kiln_ebpf_lint OBJECT EXCLUDE_FROM_ALL kernel/sampler.c)
target_compile_options(kiln_ebpf_lint PRIVATE -g -Wno-attributes -Wno-missing-prototypes ${unwinder})
kiln_link(kiln_ebpf_lint)
