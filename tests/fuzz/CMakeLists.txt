# One program has all targets. It replays their corpora, or else libFuzzer drives one of them.
kiln_test(fuzz USES auth compactor config distributor ebpf ingester network querier sample store_gateway
          fake_bucket fake_tasks fake_wal PACKAGES jansson libuv libzstd)
if(KILN_FUZZ)
    target_link_options(fuzz_test PRIVATE -fsanitize=fuzzer)
endif()
