"""Whatever fails under load, every answer holds what was acknowledged, once."""

import re
import shutil
import time

import pytest

from harness.client import ApiError
from harness.cluster import NO_CUTS
from harness.server import wait_until

ONE_OF_EACH = ["ingester-1", "store-gateway-1", "compactor-1", "distributor-1", "querier-1"]
UPLOADS = 'kiln_ingester_steps_total{step="upload",result="success"}'
ALL_ACTIVE = {f"ingester-{number}": "ACTIVE" for number in (1, 2, 3)}


def wait_for_states(node, states):
    wait_until(lambda: node.states() == states, f"{node.name} sees {states}")


@pytest.mark.threads
def test_killing_any_one_process_fails_nothing_elsewhere(start_cluster, traffic):
    cluster = start_cluster()
    with traffic.through(cluster):
        for name in [*ONE_OF_EACH, "ingester-2", "ingester-3"]:
            node = cluster[name]
            node.kill()
            traffic.go_on(without=[node])
            node.start()
            cluster.settle()
            traffic.go_on()
    assert traffic.refusals_but("distributor-1", "querier-1") == []


def test_freezing_any_one_process_fails_nothing(start_cluster, traffic):
    cluster = start_cluster()
    with traffic.through(cluster):
        for name in ONE_OF_EACH:
            with cluster[name].frozen():
                time.sleep(5)  # Its lease runs out.
                traffic.go_on(without=[cluster[name]])
            cluster.settle()
            traffic.go_on()
            # Only a request that was inside it may have run out of time.
            assert traffic.refusals_but(name) == []
            assert len(traffic.refusals) <= 1
            traffic.refusals.clear()
    assert traffic.refusals == []


def test_a_process_that_is_cut_off_fails_nothing(start_cluster, traffic):
    cluster = start_cluster(has_relays=True)
    with traffic.through(cluster):
        with cluster["ingester-2"].cut_off(), cluster["store-gateway-2"].cut_off():
            wait_for_states(cluster["querier-1"], ALL_ACTIVE | {"ingester-2": "SILENT"})
            traffic.go_on()
        cluster.settle()
        traffic.go_on()
        with cluster["distributor-1"].cut_off(), cluster["querier-1"].cut_off():
            traffic.go_on()
    assert traffic.refusals == []


def test_a_querier_whose_ring_is_old_refuses_rather_than_miss_new_ingesters(start_cluster, traffic):
    cluster = start_cluster(NO_CUTS, has_relays=True)
    stale = cluster["querier-1"]
    with traffic.through(cluster), stale.cut_off():
        for number in 4, 5, 6:
            cluster.add(f"ingester-{number}").wait_ready()
        traffic.go_on(without=[stale])
        with pytest.raises(ApiError, match="the ring has changed") as refusal:
            traffic.ledger.check(stale.client())
        assert refusal.value.status == 503
        for relay in stale.relays:
            relay.mend()
    assert traffic.refusals_but(stale.name) == []


def test_with_etcd_away_for_a_minute_nothing_fails(start_cluster, traffic):
    cluster = start_cluster()
    with traffic.through(cluster):
        cluster.etcd.kill()
        time.sleep(30)
        assert cluster["querier-1"].client().metrics()["kiln_ring_etcd_up"] == 0
        cluster["ingester-3"].kill()
        time.sleep(30)
        traffic.go_on()
        assert {node.readiness() for node in cluster.nodes.values() if node.is_running} == {"ready"}
        cluster["ingester-3"].start()
        assert "etcd" in cluster["ingester-3"].readiness()
        cluster.etcd.start()
        cluster.settle()
    assert traffic.refusals == []


def test_an_etcd_that_has_lost_its_data_gets_the_ring_back(start_cluster, traffic):
    cluster = start_cluster(NO_CUTS)
    with traffic.through(cluster):
        revision = cluster["querier-1"].ring()["revision"]
        cluster.etcd.wipe()
        cluster.etcd.start()
        wait_until(lambda: cluster["querier-1"].ring()["revision"] > revision, "it is put back")
        newcomer = cluster.add("querier-3")
        cluster.settle()
        traffic.ledger.check(newcomer.client())
    assert traffic.refusals == []


def test_two_ingesters_down_are_named_in_a_503(start_cluster, traffic):
    cluster = start_cluster()
    with traffic.through(cluster):
        cluster["ingester-1"].kill()
        cluster["ingester-3"].kill()
        for ask, node in (traffic.write, "distributor-1"), (traffic.read, "querier-1"):
            with pytest.raises(ApiError) as refusal:
                ask(cluster[node].client())
            assert refusal.value.status == 503
            assert "ingester-1" in refusal.value.message
            assert "ingester-3" in refusal.value.message
            assert "ingester-2" not in refusal.value.message
        cluster["ingester-3"].start()


def test_a_wiped_ingester_counts_as_away_until_the_others_have_uploaded(start_cluster, traffic):
    cluster = start_cluster(NO_CUTS)
    with traffic.through(cluster):
        cluster["ingester-2"].kill()  # From here on, only the other two have what is written.
        traffic.go_on()
        cluster["ingester-2"].start()
        cluster.settle()
        assert UPLOADS not in cluster["ingester-3"].client().metrics()

        wiped = cluster["ingester-1"]
        wiped.kill()
        shutil.rmtree(wiped.data)
        wiped.start().wait_ready()
        wait_until(lambda: len(wiped.ring()["ingesters"]) == 3, "the loss is made up for")
        assert cluster["ingester-3"].client().metrics()[UPLOADS] > 0
        cluster.settle()
        cluster["ingester-3"].kill()
    assert traffic.refusals == []


def test_a_whole_zone_may_be_away(etcd, new_cluster, traffic):
    cluster = new_cluster(etcd, "-distributor.zone-awareness-enabled")
    for number in range(6):
        cluster.add(f"ingester-{number}", f"-ingester.availability-zone=zone-{number % 3}")
    for name in "distributor-1", "querier-1", "store-gateway-1":
        cluster.add(name)
    cluster.settle()
    with traffic.through(cluster):
        cluster["ingester-0"].kill()
        cluster["ingester-3"].kill()
    assert traffic.refusals == []
    cluster["ingester-1"].kill()
    with pytest.raises(ApiError) as refusal:
        traffic.read(cluster["querier-1"].client())
    assert set(re.findall(r"ingester-(\d)", refusal.value.message)) == {"0", "1", "3"}


def test_a_frozen_replica_holds_a_bounded_part_of_the_distributors_memory(etcd, new_cluster):
    cluster = new_cluster(etcd, NO_CUTS)
    for name in "ingester-1", "ingester-2", "ingester-3", "querier-1", "store-gateway-1":
        cluster.add(name)
    client = cluster.add("distributor-1", "-memory-limit=64MiB").client()
    cluster.settle()
    # Together they are twice the distributor's ceiling.
    body = "".join(f"main;{'x' * 1000}{number} 1\n" for number in range(500)).encode()
    with cluster["ingester-3"].frozen():
        for _ in range(256):
            client.ingest({"name": "shop"}, body).ok()
        metrics = client.metrics()
    used, limit = (f'kiln_memory_{name}_bytes{{share="uploads"}}' for name in ("used", "limit"))
    assert metrics[used] < metrics[limit] / 2
