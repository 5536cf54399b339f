include(Llhttp)
kiln_library(http USES base gzip json metrics tasks tls PACKAGES libuv libnghttp2)
target_link_libraries(kiln_http PRIVATE Llhttp::Llhttp)
