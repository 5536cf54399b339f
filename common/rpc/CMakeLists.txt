kiln_library(rpc USES base base64 http json message PACKAGES jansson libprotobuf-c)
