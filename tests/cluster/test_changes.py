"""What an operator changes by restarting: settings, disks, and whether a kiln is in a ring."""

import os
import shutil
import signal

import pytest

from harness.client import ApiError
from harness.cluster import NO_CUTS
from harness.ledger import Ledger
from harness.server import Server, StartError, wait_until

LEAVES = "-ingester.unregister-on-shutdown=true"


def start_three(new_cluster, etcd, *flags):
    cluster = new_cluster(etcd, NO_CUTS, *flags)
    nodes = [cluster.add(f"all-{number}") for number in (1, 2, 3)]
    cluster.settle()
    return cluster, nodes


def restart_each(cluster, nodes, *flags):
    for node in nodes:
        node.flags += flags
        node.restart()
        cluster.settle()


def test_a_members_disk_is_not_used_alone_until_it_has_left(etcd, new_cluster):
    """Alone, it would move its profiles to a bucket of its own, and later vouch for them."""
    member = new_cluster(etcd).add("all-1")
    member.wait_ready()
    member.stop()
    with pytest.raises(StartError, match="belongs to a cluster; set -ring.store=etcd"):
        Server(member.folder).start().kill()
    member.flags.append(LEAVES)
    member.start().wait_ready()
    member.stop()
    with Server(member.folder):
        pass


def test_a_kiln_that_ran_alone_uploads_its_only_copies_before_it_joins(etcd, new_cluster):
    cluster, ledger = new_cluster(etcd, NO_CUTS), Ledger()
    alone = Server(cluster.folder / "all-1").start()
    try:
        ledger.send(alone.client())
    finally:
        alone.kill()
        alone.close()
    (alone.bucket / "anonymous").touch()  # No block can be stored under it.
    first = cluster.add("all-1", "-storage.backend=filesystem", "-storage.s3.bucket-name=")
    wait_until(lambda: "upload before joining" in first.readiness(), "it says why it waits")
    assert first.states() == {}
    del first.flags[-2:]
    first.restart()
    nodes = [first, cluster.add("all-2"), cluster.add("all-3")]
    cluster.settle()
    nodes[0].kill()
    assert ledger.check(nodes[1].client()) == {0}


@pytest.mark.parametrize("leaves", ["false", "true"])
def test_raising_the_replication_factor_leaves_no_single_copy(etcd, new_cluster, leaves):
    flags = "-distributor.replication-factor=1", f"-ingester.unregister-on-shutdown={leaves}"
    cluster, nodes = start_three(new_cluster, etcd, *flags)
    stale, ledger = cluster.add("distributor-1", has_relays=True), Ledger()
    cluster.settle()
    for _ in range(12):
        ledger.send(stale.client())
    with stale.cut_off():
        restart_each(cluster, nodes, "-distributor.replication-factor=3")
        with pytest.raises(ApiError, match="copy of the ring is too old"):
            ledger.send(stale.client())
    wait_until(lambda: stale.ring()["replicationFactor"] == 3, "it has the new ring")
    cluster.settle()
    ledger.send(nodes[0].client())
    for number, node in enumerate(nodes):
        node.kill()
        assert len(ledger.check(nodes[number - 1].client())) == 13
        node.start()
        cluster.settle()
    cluster.close()


def test_turning_zones_on_leaves_no_profile_in_one_zone_alone(etcd, new_cluster):
    cluster, nodes = start_three(new_cluster, etcd)
    ledger = Ledger()
    nodes[2].kill()
    ledger.send(nodes[0].client())
    nodes[2].start()
    nodes.append(cluster.add("all-4"))
    cluster.settle()
    for node, zone in zip(nodes, "aabc", strict=True):
        flags = "-distributor.zone-awareness-enabled", f"-ingester.availability-zone={zone}"
        restart_each(cluster, [node], *flags)
    nodes[0].kill()
    nodes[1].kill()
    assert ledger.check(nodes[2].client()) == {0}


def test_a_disk_may_be_restored_once_its_ingester_is_forgotten(etcd, new_cluster, tmp_path):
    cluster, (restored, holder, other) = start_three(new_cluster, etcd)
    ledger = Ledger()
    ledger.send(other.client())
    restored.stop()
    shutil.copytree(restored.data, tmp_path / "snapshot")
    restored.start()
    cluster.settle()
    other.kill()
    ledger.send(holder.client())
    other.start()
    cluster.settle()

    restored.stop()
    shutil.rmtree(restored.data)
    shutil.copytree(tmp_path / "snapshot", restored.data)
    wait_until(lambda: other.states()["all-1"] == "SILENT", "its lease has gone")
    assert other.client().request("POST", "/ring", b"forget=all-1").status == 303
    restored.start()
    cluster.settle()
    holder.kill()
    assert ledger.check(other.client()) == {0, 1}


def test_stopping_a_copy_of_an_ingester_leaves_the_original_in_the_ring(etcd, new_cluster):
    cluster = new_cluster(etcd, "-ring.heartbeat-timeout=10m")
    original = cluster.add("ingester-1")
    original.wait_ready()
    original.stop()
    shutil.copytree(original.data, cluster.folder / "ingester-2" / "data")
    original.start().wait_ready()
    copy = cluster.add("ingester-2", LEAVES)
    wait_until(lambda: "has a copy of this data directory" in copy.readiness(), "it says why")
    with original.frozen():  # It would register again.
        copy.stop()
        witness = cluster.add("querier-1")
        witness.wait_ready()
        assert witness.states() == {"ingester-1": "ACTIVE"}


def test_all_may_leave_at_once_and_come_back_on_new_disks(etcd, new_cluster):
    cluster, nodes = start_three(new_cluster, etcd, LEAVES)
    ledger = Ledger()
    for node in nodes:
        ledger.send(node.client())
    for node in nodes:
        os.kill(node.pid, signal.SIGTERM)
    for node in nodes:
        node.stop()
        shutil.rmtree(node.data)
    for node in nodes:
        node.start()
    cluster.settle()
    assert ledger.check(nodes[0].client()) == {0, 1, 2}


def test_with_etcd_away_one_that_is_to_leave_still_uploads_and_says_what_is_left(etcd, new_cluster):
    _, nodes = start_three(new_cluster, etcd, LEAVES)
    Ledger().send(nodes[0].client())
    for node in nodes[1:]:
        node.kill()
    etcd.kill()
    with pytest.raises(AssertionError, match="exit status 1"):
        nodes[0].stop()
    assert "all is uploaded, but this ingester is still in the ring" in nodes[0].log()
