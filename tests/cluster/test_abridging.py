"""Frames and names cross the network once for each head."""

from harness import pprof
from harness.client import CPU, Query
from harness.cluster import NO_CUTS

REPEATED = "kiln_distributor_repeated_writes_total"


def test_an_ingester_with_a_new_head_gets_the_whole_upload_again(etcd, new_cluster, now):
    flags = "-distributor.replication-factor=2", NO_CUTS
    cluster = new_cluster(etcd, *flags)
    first, second = (cluster.add(f"all-{number}").client() for number in (1, 2))
    cluster.settle()
    labels = {"__name__": "process_cpu", "service_name": "shop"}
    for offset in range(3):
        first.push(labels, pprof.cpu({"main;old": 1}, now + offset))
    assert REPEATED not in first.metrics()

    second.flush()
    first.push(labels, pprof.cpu({"main;old": 1, "main;new": 2}, now + 3))
    assert first.metrics()[REPEATED] == 1
    first.push(labels, pprof.cpu({"main;old": 1}, now + 4))
    assert first.metrics()[REPEATED] == 1
    assert first.stacks(Query(CPU, "{}", now, now + 4)) == {"main;old": 5, "main;new": 2}
