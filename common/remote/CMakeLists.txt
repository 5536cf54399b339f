kiln_library(remote USES base base64 bucket document json PACKAGES jansson libcrypto libcurl libxml-2.0)

# libs3 has no pkg-config file.
find_library(LIBS3 s3 REQUIRED)
target_link_libraries(kiln_remote PRIVATE ${LIBS3})
