# How folders become targets. Each folder is one library, kiln_<name>, made of its own sources.
find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)

function(kiln_add_folders)
    foreach(pattern IN LISTS ARGN)
        file(GLOB lists CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${pattern}/CMakeLists.txt)
        foreach(list IN LISTS lists)
            get_filename_component(folder ${list} DIRECTORY)
            add_subdirectory(${folder})
        endforeach()
    endforeach()
endfunction()

# USES names our own libraries, and PACKAGES the pkg-config modules that stay behind this one.
function(kiln_link target)
    cmake_parse_arguments(ARG "" "" "USES;PACKAGES" ${ARGN})
    target_include_directories(${target} PUBLIC ${PROJECT_SOURCE_DIR})
    list(TRANSFORM ARG_USES PREPEND kiln_)
    target_link_libraries(${target} PUBLIC ${ARG_USES} Threads::Threads)
    foreach(package IN LISTS ARG_PACKAGES)
        pkg_check_modules(${package} REQUIRED QUIET IMPORTED_TARGET ${package})
        target_link_libraries(${target} PRIVATE PkgConfig::${package})
    endforeach()
endfunction()

# Generates code for the folder's .proto files: a/b.proto is included as "a/b.pb-c.h", and is
# imported by its path from the project's root.
function(kiln_add_protos target)
    file(GLOB_RECURSE protos CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}
         ${CMAKE_CURRENT_SOURCE_DIR}/*.proto)
    if(NOT protos)
        return()
    endif()
    find_program(PROTOC_C protoc-c REQUIRED)
    set(folder ${PROJECT_BINARY_DIR}/generated)
    list(TRANSFORM protos PREPEND ${PROJECT_SOURCE_DIR}/ OUTPUT_VARIABLE inputs)
    list(TRANSFORM protos REPLACE "(.+)\\.proto" "${folder}/\\1.pb-c.c" OUTPUT_VARIABLE sources)
    list(TRANSFORM protos REPLACE "(.+)\\.proto" "${folder}/\\1.pb-c.h" OUTPUT_VARIABLE headers)
    file(MAKE_DIRECTORY ${folder})
    add_custom_command(OUTPUT ${sources} ${headers} DEPENDS ${inputs}
                       COMMAND ${PROTOC_C} -I${PROJECT_SOURCE_DIR} --c_out=${folder} ${inputs})
    set_source_files_properties(${sources} PROPERTIES COMPILE_OPTIONS -w)
    target_sources(${target} PRIVATE ${sources})
    target_include_directories(${target} SYSTEM PUBLIC ${folder})
    kiln_link(${target} PACKAGES libprotobuf-c)
endfunction()

# kiln_library(<name> [USES <library>...] [PACKAGES <module>...])
function(kiln_library name)
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c *.cc)
    list(FILTER sources EXCLUDE REGEX "/main\\.c$")
    add_library(kiln_${name} STATIC ${sources})
    kiln_link(kiln_${name} ${ARGN})
    kiln_add_protos(kiln_${name})
endfunction()

# kiln_test(<name> [USES <library>...] [PACKAGES <module>...]) makes a folder's tests one program.
# It links only what it declares, so a library that calls upward fails to link.
function(kiln_test name)
    file(GLOB sources CONFIGURE_DEPENDS *.c)
    add_executable(${name}_test ${sources})
    kiln_link(${name}_test ${ARGN})
    kiln_add_protos(${name}_test)
    target_link_libraries(${name}_test PRIVATE kiln_test_runner)
    target_compile_options(${name}_test PRIVATE ${KILN_SKIP_LTO})
    target_link_options(${name}_test PRIVATE ${KILN_SKIP_LTO})
    add_test(NAME ${name} COMMAND ${name}_test WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
endfunction()
