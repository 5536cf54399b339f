kiln_library(config USES base bucket document ebpf json limits model relabel ring scrape watch)
