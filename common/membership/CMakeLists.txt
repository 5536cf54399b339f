kiln_library(membership USES base message ring rpc)
