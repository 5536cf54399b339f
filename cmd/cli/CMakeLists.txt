kiln_library(cli USES auth base block compactor config distributor formats gzip querier_protocol remote
             render rpc selector sender storage tasks timespec PACKAGES jansson)
target_link_libraries(kiln_cli PRIVATE m)
