kiln_test(document USES document)
