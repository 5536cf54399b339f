kiln_library(config USES base bucket document limits model relabel ring scrape)
