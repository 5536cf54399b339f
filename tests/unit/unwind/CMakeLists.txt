kiln_test(unwind USES ebpf)
