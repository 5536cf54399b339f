kiln_library(storage USES config metrics remote)
