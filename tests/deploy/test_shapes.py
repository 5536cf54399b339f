"""Each shape of the chart is installed, and its pods are run as they were rendered."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from threading import Event

import pytest

from harness import pprof
from harness.client import ApiError, now_ms
from harness.ledger import Ledger
from harness.server import wait_until

NO_SCRAPER = {"alloy": {"enabled": False}}


def send(ledger, client, count=12):
    for _ in range(count):
        ledger.send(client)


def ingesters(client):
    ring = client.request("GET", "/ring", headers={"Accept": "application/json"}).ok().json()
    return {member["id"]: member for member in ring["ingesters"]}


def wait_for_ring(client, count):
    wait_until(
        lambda: [one["state"] for one in ingesters(client).values()] == ["ACTIVE"] * count,
        f"{count} ingesters are active",
    )


@contextmanager
def writing(ledger, client):
    """Writes all the while, and requires that nothing is refused."""
    done = Event()

    def write():
        while not done.wait(0.05):
            ledger.send(client)

    with ThreadPoolExecutor(1) as pool:
        writer = pool.submit(write)
        try:
            yield
        finally:
            done.set()
        writer.result()


def test_the_default_is_one_binary_that_outlives_its_pod(release, node):
    assert "http://kiln.space-" in release.apply({})
    node.sync()
    assert set(node.pods) == {"kiln-0", "kiln-scraper-0"}
    ledger = Ledger()
    send(ledger, node.client("kiln"))
    node.lose("kiln-0")
    node.sync()
    assert len(ledger.check(node.client("kiln-headless"))) == 12


def test_one_binary_with_no_volume_waits_for_the_bucket_when_it_stops(release, node):
    values = {"pyroscope": {"persistence": {"enabled": False}}, "minio": {"enabled": True}}
    release.apply(values | NO_SCRAPER)
    node.sync()
    ledger = Ledger()
    send(ledger, node.client("kiln"))
    release.apply(values | NO_SCRAPER)  # This must not draw another password for MinIO.
    kiln, minio = node.pods["kiln-0"].container, node.pods["kiln-minio-0"].container
    minio.kill()  # In its pod, so that its address stays, as a Service's does.
    kiln.process.terminate()
    wait_until(lambda: "trying again to stop" in kiln.log(), "the upload has failed")
    minio.start()
    node.stop("kiln-0")
    node.sync()
    assert len(ledger.check(node.client("kiln"))) == 12
    assert list(node.claim("data-kiln-minio-0").glob("drive/grafana-pyroscope-data/*/blocks/*"))


def test_pyroscopes_values_reach_the_server(release, node):
    release.name = "pyroscope"
    values = {
        "architecture": {"storage": {"v1": True, "v2": False}, "deployUnifiedServices": True},
        "pyroscope": {
            "config": "multitenancy_enabled: true\nstorage: {prefix: {{ .Release.Name }} }\n"
            "limits: {max_label_value_length: 10}",
            "structuredConfig": {"limits": {"max_label_value_length": 20}},
            "extraArgs": {"validation.max-profile-size-bytes": 67108864, "log.level": "debug"},
            "tenantOverrides": {"wide": {"max_label_value_length": 30}},
            "service": {"port": 4100},
        },
    }
    release.apply(values | NO_SCRAPER)
    node.sync()
    assert set(node.pods) == {"pyroscope-0"}
    client = node.client("pyroscope-write", 80)

    def push(tenant, length):
        client.headers = {"X-Scope-OrgID": tenant}
        labels = {"__name__": "process_cpu", "service_name": "s" * length}
        client.push(labels, pprof.cpu({"a": 1}, now_ms()))

    push("narrow", 20)
    push("wide", 30)
    with pytest.raises(ApiError, match="20"):
        push("narrow", 21)
    node.stop("pyroscope-0")
    assert (node.claim("data-pyroscope-0") / "bucket/pyroscope/wide/blocks").is_dir()


def test_three_binaries_in_three_zones_survive_the_loss_of_one(release, node):
    values = {"replicaCount": 3, "zoneAwareReplication": True}
    release.apply({"pyroscope": values, "minio": {"enabled": True}} | NO_SCRAPER)
    node.sync()
    client = node.client("kiln")
    wait_for_ring(client, 3)
    assert {one["zone"] for one in ingesters(client).values()} == {"zone-0", "zone-1", "zone-2"}
    ledger = Ledger()
    send(ledger, client)
    node.lose("kiln-0", "kiln-etcd-0")
    shutil.rmtree(node.claim("data-kiln-0"))
    client = node.client("kiln")
    send(ledger, client)
    assert len(ledger.check(client)) == 24


def test_microservices_scale_down_and_roll_under_writes(release, node):
    def apply(**ingester):
        release.apply(
            {
                "architecture": {"microservices": {"enabled": True}},
                "minio": {"enabled": True},
                "pyroscope": {"replicationFactor": 3, "components": {"ingester": ingester}},
            }
            | NO_SCRAPER
        )
        node.sync()

    apply(replicaCount=5)
    for component in "distributor", "querier", "store-gateway", "compactor":
        assert len(node.behind(f"kiln-{component}")) == 2
    writer, reader = node.client("kiln-distributor"), node.client("kiln-query-frontend")
    wait_for_ring(writer, 5)
    ledger = Ledger(service_count=11)
    send(ledger, writer, 33)
    with writing(ledger, writer):
        apply(replicaCount=3)
        wait_for_ring(reader, 3)
        ledger.check(reader)
        before = node.pods["kiln-ingester-0"].address
        apply(replicaCount=3, podAnnotations={"rolled": "once"})
        assert node.pods["kiln-ingester-0"].address != before
    wait_for_ring(reader, 3)
    assert ledger.check(reader) == ledger.sent


def test_one_binary_grows_into_a_cluster_and_shrinks_back(release, node):
    ledger = Ledger(service_count=11)

    def values(count, **etcd):
        storage = {"filesystem": {"existingClaim": "nfs"}}
        return {"pyroscope": {"replicaCount": count}, "storage": storage, "etcd": etcd} | NO_SCRAPER

    def scale(count, **etcd):
        release.apply(values(count, **etcd))
        node.sync()
        if count:
            client = node.client("kiln")
            if "kiln-etcd-0" in node.pods:
                wait_for_ring(client, count)
            send(ledger, client)
            assert ledger.check(client) == ledger.sent

    scale(1)
    scale(3)
    for count in 0, 1:
        assert "Set etcd.keep=true" in release.refusal(values(count))
    scale(1, keep=True)
    scale(0, keep=True)
    scale(1)
    assert set(node.pods) == {"kiln-0"} and len(ledger.sent) == 48


def test_a_cluster_can_share_a_claim_and_use_anothers_etcd(release, node, kube):
    """The first release is there for its etcd, in which the second keeps a ring of its own."""
    shared = {"storage": {"filesystem": {"existingClaim": "nfs"}}} | NO_SCRAPER
    release.apply(shared | {"pyroscope": {"replicaCount": 2}})
    endpoints = [f"kiln-etcd-{n}.kiln-etcd.{release.namespace}.svc:2379" for n in range(3)]
    release.name = "guest"
    release.apply(
        shared
        | {
            "storage": shared["storage"] | {"prefix": "guest"},
            "etcd": {"external": {"endpoints": endpoints}},
            "pyroscope": {"replicaCount": 2},
        }
    )
    node.sync()
    assert "guest-kiln-etcd-0" not in node.pods
    client = node.client("guest-kiln")
    wait_for_ring(client, 2)
    assert set(ingesters(client)) == {"guest-kiln-0", "guest-kiln-1"}
    ledger = Ledger(service_count=11)
    send(ledger, client)
    node.stop("guest-kiln-0")
    assert len(ledger.check(node.client("guest-kiln"))) == 12
    assert Ledger().check(node.client("kiln")) == set()
