kiln_library(tls USES base PACKAGES libcrypto libssl)
