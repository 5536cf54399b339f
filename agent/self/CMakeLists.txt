kiln_library(self USES base formats gzip html http model native sender)
