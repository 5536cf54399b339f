kiln_library(native USES base formats)
# libiberty, for its demanglers, comes with no pkg-config file.
find_library(IBERTY iberty REQUIRED)
target_link_libraries(kiln_native PRIVATE ${IBERTY})
