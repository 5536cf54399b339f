kiln_library(metrics USES base PACKAGES libuv)
