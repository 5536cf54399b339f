kiln_library(html USES base)
