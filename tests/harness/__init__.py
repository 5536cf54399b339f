"""What the black-box tests, the client tests and the benchmark share.

It knows kiln only from outside, shares no code or .proto file with it, and needs nothing but
Python's standard library.

    server        start, stop, kill and restart a real kiln on loopback
    footprint     its sockets and its peak memory
    minio         a real MinIO on loopback, for kiln to keep its bucket in
    etcd          a real etcd on loopback
    kube          a real kube-apiserver over it, and kubectl
    scraping      scrape jobs, /targets, and a target whose answers a test chooses
    cluster       several kilns that share an etcd and a bucket
    relay         a connection between two of them that a test can cut
    faults        a failing allocation, write or sync in a real kiln, and steps of its clock
    ledger        numbered profiles, to tell whether each was counted once
    client        the HTTP API: Connect in JSON and protobuf, Push and /ingest
    credentials   certificates, and tokens files
    access        who may use which route, and a walk over all routes
    command       the command line, in a script or on a terminal
    go_between    an HTTP server in front of a kiln, where a test can alter the answers
    browser       a headless Chromium
    pprof         build, read and re-stamp profiles
    shapes        uploads of every format that grow in one direction, to any size
    answers       turn flame graphs, diffs, trees and timelines into plain dictionaries
    corpus        recorded profiles and their totals
    insight       the client of InsightService, and sums by function
    monitoring    a real Prometheus and a real Alertmanager on loopback
    oracle        a naive store that says what each answer should be
    random_store  random data in a kiln and in the oracle, and random questions
    history       hours of steady profiles in a kiln and in the oracle, for compaction
    blocks        what is in a bucket's blocks, and how far the compactor has come
    keepsake      makes the stored data that later releases must open
    watched       programs for the eBPF collector to watch
    wire          the protobuf wire format

Throughout, a stack is its function names from the root, joined by ";", and times are Unix
milliseconds unless their name says otherwise. With the fixtures of tests/conftest.py:

    def test_a_profile_comes_back(api, now):
        api.push({"__name__": "process_cpu", "service_name": "shop"}, pprof.cpu({"a;b": 3}, now))
        assert api.stacks(Query(CPU, '{service_name="shop"}', now, now)) == {"a;b": 3}
"""
