kiln_test(address USES sender)
