kiln_library(scrape USES base document formats gzip html http json metrics model relabel ring sender
             PACKAGES jansson libcurl)
