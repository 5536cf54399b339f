kiln_library(message USES base PACKAGES libprotobuf-c)
