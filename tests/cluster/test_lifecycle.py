"""Members come and go under load, and the work is shared among those that are there."""

import pytest

from harness import pprof
from harness.client import CPU, DAY_MS, ApiError, Query
from harness.cluster import NO_CUTS
from harness.ledger import EVERYTHING, NOON
from harness.server import wait_until

FORM = {"Content-Type": "application/x-www-form-urlencoded"}


def test_a_rolling_restart_needs_no_upload(start_cluster, traffic):
    cluster = start_cluster(NO_CUTS)
    with traffic.through(cluster):
        for node in cluster.nodes.values():
            node.stop()
            assert "uploaded" not in node.log()
            node.start()
            node.wait_ready()
    assert traffic.refusals_but("distributor-1", "distributor-2", "querier-1", "querier-2") == []


def test_a_rolling_restart_may_also_leave_the_ring_each_time(start_cluster, traffic):
    cluster = start_cluster("-ingester.unregister-on-shutdown=true")
    with traffic.through(cluster):
        for number in 1, 2, 3:
            node = cluster[f"ingester-{number}"]
            node.stop()
            wait_until(lambda: len(cluster["querier-1"].states()) == 2, "it has left")
            node.start()
            cluster.settle()
    assert traffic.refusals == []
    for number in 1, 2, 3:  # While etcd is still there to be told.
        cluster[f"ingester-{number}"].stop()


@pytest.mark.threads
def test_three_ingesters_become_five_and_three_again(start_cluster, traffic, minio, bucket):
    cluster = start_cluster(NO_CUTS)
    distributor = cluster["distributor-1"].client()
    written = 'kiln_distributor_replica_writes_total{{ingester="ingester-{}",result="success"}}'
    with traffic.through(cluster):
        cluster.add("ingester-4")
        cluster.add("ingester-5", "-ingester.unregister-on-shutdown=true")
        cluster.settle()
        wait_until(
            lambda: {written.format(4), written.format(5)} <= distributor.metrics().keys(),
            "the new ones get writes",
        )
        assert minio.keys(bucket) == []

        leaver = cluster["ingester-1"]
        assert leaver.client().request("POST", "/ingester/shutdown").status == 204
        assert "leaving" in leaver.readiness()
        leaver.kill()
        cluster["ingester-5"].stop()
        wait_until(lambda: len(cluster["querier-1"].states()) == 3, "they have left")
        traffic.go_on()
        cluster["ingester-2"].kill()
    assert traffic.refusals == []


@pytest.mark.threads
def test_several_whole_kilns_form_a_cluster(etcd, new_cluster, traffic):
    cluster = new_cluster(etcd)
    for number in 1, 2, 3:
        cluster.add(f"all-{number}")
    cluster.settle()
    with traffic.through(cluster):
        cluster["all-2"].kill()
        traffic.go_on(without=[cluster["all-2"]])
        cluster["all-2"].start()
    assert traffic.refusals_but("all-2") == []


def test_after_a_flush_every_disk_and_etcd_may_be_lost(etcd, new_cluster, traffic):
    cluster = new_cluster(etcd, NO_CUTS)
    old = [cluster.add(f"all-{number}") for number in (1, 2, 3)]
    cluster.settle()
    with traffic.through(cluster):
        pass
    for node in old:
        node.client().flush()
    for node in old:
        node.kill()
    etcd.wipe()
    etcd.start()
    new = [cluster.add(f"all-{number}") for number in (4, 5, 6)]
    cluster.settle()
    assert traffic.ledger.check(new[0].client()) == traffic.ledger.sent


def test_the_ring_page_forgets_only_a_dead_ingester(start_cluster, traffic):
    cluster = start_cluster(NO_CUTS)
    name = 'ingester-<b>"4"&'
    doomed = cluster.add(name)
    cluster.settle()
    page = cluster["distributor-1"].client()

    def forget(**headers):
        return page.request("POST", "/ring", b"forget=ingester-%3Cb%3E%224%22%26", FORM | headers)

    with traffic.through(cluster):
        shares = [member["ownership"] for member in doomed.ring()["ingesters"]]
        assert sum(shares) == pytest.approx(1, abs=0.001)
        assert all(0.15 < share < 0.35 for share in shares)
        assert "its lease has not run out" in forget().json()["message"]

        doomed.kill()
        wait_until(lambda: b"<button" in page.get("/ring").ok().body, "it is silent")
        assert b'value="ingester-&#60;b&#62;&#34;4&#34;&#38;"' in page.get("/ring").body
        assert b"<b>" not in page.get("/ring").body
        assert page.metrics()['kiln_ring_ingesters{state="SILENT"}'] == 1
        assert forget(Origin="http://elsewhere.example").status == 403
        assert forget(Origin=page.url).status == 303
        assert forget().status == 404
        wait_until(lambda: name not in cluster["querier-1"].states(), "the loss is made up for")
        cluster.settle()
        cluster["ingester-1"].kill()
    assert traffic.refusals == []


def test_a_second_ingester_with_a_taken_name_waits_and_says_why(etcd, new_cluster):
    cluster = new_cluster(etcd, "-ring.heartbeat-timeout=10m")
    cluster.add("ingester-1").wait_ready()
    rival = cluster.add("ingester-2", "-ingester.lifecycler.ID=ingester-1")
    wait_until(lambda: "has this ID and another data directory" in rival.readiness(), "it says why")
    assert cluster["ingester-1"].readiness() == "ready"


def test_an_ingester_that_gives_a_wrong_address_takes_no_writes(etcd, new_cluster):
    cluster = new_cluster(etcd)
    right = cluster.add("ingester-1")
    wrong = cluster.add("ingester-2", f"-ingester.lifecycler.port={right.port}")
    wait_until(lambda: "see -ingester.lifecycler.addr" in wrong.readiness(), "it says why")
    assert wrong.states()["ingester-2"] == "JOINING"


def test_compactors_share_the_days_and_take_over_from_a_dead_one(start_cluster, minio, bucket):
    cluster = start_cluster(NO_CUTS, "-ingester.upload-every-copy")
    days = range(1, 21)
    merges = 'kiln_compactor_steps_total{step="merge",result="success"}'

    def write_and_compact(stack):
        for day in days:
            labels = {"__name__": "process_cpu", "service_name": "shop"}
            profile = pprof.cpu({stack: 1}, NOON - day * DAY_MS)
            cluster["distributor-1"].client().push(labels, profile)
        for number in 1, 2, 3:
            cluster[f"ingester-{number}"].client().flush()
        wait_until(lambda: len(minio.keys(bucket)) == len(days), "each day is one block")

    write_and_compact("first")
    counts = [cluster[f"compactor-{number}"].client().metrics()[merges] for number in (1, 2)]
    assert min(counts) > 0
    cluster["compactor-1"].kill()
    write_and_compact("second")
    month = Query(CPU, "{}", NOON - 30 * DAY_MS, NOON)
    assert cluster["querier-1"].client().stacks(month) == {"first": 20, "second": 20}


@pytest.mark.threads
def test_a_deletion_through_one_querier_holds_at_once_in_another(start_cluster, traffic):
    cluster = start_cluster(NO_CUTS, "-admin.enable-api")
    with traffic.through(cluster):
        pass
    first, second = (cluster[f"querier-{number}"].client() for number in (1, 2))
    names = second.label_values("service_name", EVERYTHING.start, EVERYTHING.end)
    assert "s0" in names
    deletion = EVERYTHING.json(labelSelector='{service_name="s0"}')
    del deletion["profileTypeID"]
    first.call("/kiln.v1.AdminService/DeleteProfiles", deletion)
    traffic.ledger.sent = traffic.ledger.owed = {one for one in traffic.ledger.owed if one % 11}
    assert second.label_values("service_name", EVERYTHING.start, EVERYTHING.end) == names[1:]
    traffic.ledger.check(second)

    cluster["ingester-1"].kill()
    with pytest.raises(ApiError, match="repeat it once every ingester can be told"):
        first.call("/kiln.v1.AdminService/DeleteProfiles", deletion)
