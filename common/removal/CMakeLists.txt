kiln_library(removal USES base bucket limits model selector transport)
