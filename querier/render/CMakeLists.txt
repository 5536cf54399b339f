kiln_library(render USES json message model querier_protocol)
target_link_libraries(kiln_render PRIVATE m)
