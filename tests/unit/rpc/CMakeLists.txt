kiln_test(rpc USES rpc gzip sample PACKAGES libnghttp2)
target_sources(rpc_test PRIVATE ../http/client1.c ../http/client2.c ../http/rig.c)
