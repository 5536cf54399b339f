"""Each allocation of one member fails in turn, and so each on the way of a message."""

import pytest

from harness.cluster import NO_CUTS
from harness.faults import ALLOCATION, Faults
from harness.ledger import Ledger
from harness.sweep import Sweep, until_taken

# One copy, so that no other member hides a failure; and no work in the background to take it.
CALM = (
    "-distributor.replication-factor=1",
    "-ingester.heartbeat-period=5s",
    "-ring.heartbeat-timeout=1m",
    NO_CUTS,
)


@pytest.mark.parametrize(
    ("target", "action"),
    [
        ("distributor", "write"),
        ("ingester", "write"),
        ("ingester", "query"),
        ("store-gateway", "query"),
        ("querier", "query"),
    ],
)
def test_a_member_without_memory(etcd, new_cluster, fault_library, target, action):
    cluster = new_cluster(etcd, *CALM)
    for name in "ingester", "store-gateway", "distributor", "querier":
        cluster.add(f"{name}-1")
    faulty = cluster[f"{target}-1"]
    faults = Faults(faulty, fault_library)
    faulty.restart()
    cluster.settle()
    writer, reader = cluster["distributor-1"].client(), cluster["querier-1"].client()
    ledger = Ledger(service_count=1)
    until_taken(ledger.send, writer, 1_000_000)
    cluster["ingester-1"].client().flush()
    ledger.send(writer)
    until_taken(ledger.check, reader)

    sweep = Sweep(faults, ALLOCATION, least=10)
    for _ in sweep:
        if action == "write":
            sweep.attempt(ledger.send, writer)
            until_taken(ledger.send, writer, 0)
        else:
            sweep.attempt(ledger.check, reader)
        until_taken(ledger.check, reader)
