kiln_library(sample)
