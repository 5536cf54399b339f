kiln_library(grpc USES base network tls PACKAGES absl_synchronization grpc)
