kiln_test(base64 USES base64)
