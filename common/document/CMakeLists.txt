kiln_library(document USES base PACKAGES yaml-0.1)
