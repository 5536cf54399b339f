kiln_library(auth USES base base64 document http model PACKAGES libcrypto)
