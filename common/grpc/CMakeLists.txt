kiln_library(grpc USES base network tls PACKAGES absl_synchronization)

# Not through pkg-config, which spends ten seconds on gRPC's dependencies.
find_path(GRPC_INCLUDE_DIR grpc/grpc.h REQUIRED)
find_library(GRPC_LIBRARY grpc REQUIRED)
find_library(GPR_LIBRARY gpr REQUIRED)
target_include_directories(kiln_grpc SYSTEM PRIVATE ${GRPC_INCLUDE_DIR})
target_link_libraries(kiln_grpc PRIVATE ${GRPC_LIBRARY} ${GPR_LIBRARY})
