"""One replica uploads for all."""

import time
from contextlib import closing

import pytest

from harness.cluster import NO_CUTS
from harness.ledger import Ledger
from harness.relay import Relay
from harness.server import wait_until

INGESTERS = ["ingester-1", "ingester-2", "ingester-3"]
SKIPPED = "kiln_ingester_skipped_records_total"
PROFILE_COUNT = 12
DAY_COUNT = 2


def start_and_write(etcd, new_cluster, *flags):
    cluster = new_cluster(etcd, NO_CUTS, *flags)
    for name in *INGESTERS, "distributor-1", "querier-1", "store-gateway-1":
        cluster.add(name)
    cluster.settle()
    ledger = Ledger()
    client = cluster["distributor-1"].client()
    for count in range(1, PROFILE_COUNT + 1):
        ledger.send(client)
        wait_until(lambda count=count: copies(client) == 3 * count, "every replica has it")
    return cluster, ledger


def copies(client):
    prefix = "kiln_distributor_replica_writes_total"
    metrics = client.metrics()
    return sum(metrics[name] for name in metrics if name.startswith(prefix) and "success" in name)


@pytest.mark.parametrize(
    ("flags", "copy_count"), [([], 1), (["-ingester.upload-every-copy"], 3)], ids=["one", "every"]
)
def test_copies_in_the_bucket(etcd, new_cluster, minio, bucket, flags, copy_count):
    cluster, ledger = start_and_write(etcd, new_cluster, *flags)
    for name in INGESTERS:
        cluster[name].client().flush()
    assert len(minio.keys(bucket)) == copy_count * DAY_COUNT
    skipped = sum(cluster[name].client().metrics()[SKIPPED] for name in INGESTERS)
    assert skipped == (3 - copy_count) * PROFILE_COUNT
    assert len(ledger.check(cluster["querier-1"].client())) == PROFILE_COUNT


def test_a_querier_that_never_hears_from_the_uploader_finds_its_block(etcd, new_cluster):
    cluster, ledger = start_and_write(etcd, new_cluster)
    querier = cluster["querier-1"].client()
    with cluster["ingester-1"].frozen():
        ledger.check(querier)  # It now has a listing of the empty bucket.
    cluster["ingester-1"].client().flush()
    with cluster["ingester-1"].frozen():
        for name in INGESTERS[1:]:
            cluster[name].client().flush()
            assert cluster[name].client().metrics()[SKIPPED] == PROFILE_COUNT
        assert len(ledger.check(querier)) == PROFILE_COUNT


@pytest.mark.threads
@pytest.mark.parametrize(
    ("flags", "waiting"),
    [([], "sealed_heads"), (["-ingester.upload-every-copy"], "spooled_blocks")],
    ids=["search", "upload"],
)
def test_a_restart_does_not_wait_for_a_frozen_bucket(etcd, new_cluster, minio, flags, waiting):
    with closing(Relay(int(minio.address.partition(":")[2]))) as relay:
        endpoint = f"-storage.s3.endpoint=127.0.0.1:{relay.port}"
        cluster = new_cluster(etcd, endpoint, "-distributor.replication-factor=2", *flags)
        first, _ = (cluster.add(f"all-{number}") for number in (1, 2))
        cluster.settle()
        relay.cut()
        ledger, client = Ledger(), first.client()
        ledger.send(client)
        wait_until(lambda: client.metrics()[f"kiln_ingester_{waiting}"], "it waits for the bucket")
        time.sleep(3)  # The head's turn comes within 0.6 s, and its listing waits for 20.
        first.stop()
        assert flags or "the head cannot wait" in first.log()
        relay.mend()
        first.start()
        cluster.settle()
        assert ledger.check(first.client()) == {0}
        cluster.close()
