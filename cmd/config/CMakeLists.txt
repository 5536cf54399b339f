kiln_library(config USES base bucket document json limits model relabel ring scrape)
