kiln_test(self USES self)
