kiln_library(network USES base message model rpc selector symbols tasks transport)
