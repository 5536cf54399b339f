kiln_library(self USES base gzip html http model native sender)
