kiln_library(ingester USES base block bucket cache limits membership metrics model ring rpc source symbols tasks transport
             PACKAGES rocksdb)
