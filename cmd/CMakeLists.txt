add_subdirectory(auth)
add_subdirectory(cli)
add_subdirectory(config)
add_subdirectory(storage)

add_executable(kiln main.c agent.c cluster.c cluster_routes.c data_directory.c identity.c memory.c
               pages.c ring_page.c security.c server.c status.c)
kiln_link(kiln USES auth cli compactor config distributor ebpf engine etcd grpc html ingester
          network querier remote scrape self sender storage store_gateway ui PACKAGES libuv)
target_compile_definitions(kiln PRIVATE KILN_VERSION="${PROJECT_VERSION}")
set_target_properties(kiln PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

include(GNUInstallDirs)
install(TARGETS kiln)
