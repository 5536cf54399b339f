cmake_minimum_required(VERSION 3.22)
project(kiln VERSION 0.1.0 LANGUAGES C CXX)

list(APPEND CMAKE_MODULE_PATH ${PROJECT_SOURCE_DIR}/cmake)
include(CTest)
include(Compiler)
include(Targets)

# Every folder below that has a CMakeLists.txt is part of the build.
kiln_add_folders(common/* distributor ingester store-gateway compactor querier agent cmd bench
                 deploy/package)
include(Layers)
if(BUILD_TESTING)
    kiln_add_folders(tests/unit/* tests/fuzz)
endif()
