kiln_test(native USES native)
