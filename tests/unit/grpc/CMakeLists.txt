kiln_test(grpc USES grpc network)
