"""Tokens and mutual TLS in a cluster. Its strangers are kiln processes that are set up wrong."""

import pytest

from harness import pprof
from harness.access import Keyring
from harness.client import CPU, ApiError, Query
from harness.credentials import Authority, Certificate, Tokens, replace
from harness.server import StartError, wait_until

LABELS = {"__name__": "process_cpu", "service_name": "shop"}
ALONE = "-distributor.replication-factor=1"
NAME = "kiln.internal"


@pytest.fixture
def new_authority(program, tmp_path):
    return lambda name: Authority(program("openssl"), tmp_path / name)


def mutual(certificate, trusted, name=NAME):
    paths = [*certificate.flags("grpc"), f"-server.grpc-tls-ca-path={trusted}"]
    return [*paths, f"-server.grpc-tls-server-name={name}"]


def test_tokens_without_tls_between_components_are_refused(etcd, new_cluster, tmp_path):
    tokens = Tokens(tmp_path / "tokens.yaml")
    tokens.add("a", "read")
    cluster = new_cluster(etcd, tokens.flag)
    for target in "all", "ingester", "store-gateway", "querier", "distributor":
        with pytest.raises(StartError, match="anyone could read and write through the internal"):
            cluster.add(f"{target}-1")


def test_every_route_of_every_component_is_guarded(etcd, new_cluster, new_authority, tmp_path):
    authority = new_authority("ours")
    tokens = Tokens(tmp_path / "tokens.yaml")
    keyring = Keyring(tokens)
    peer = authority.issue("peer", f"DNS:{NAME}")
    cluster = new_cluster(etcd, ALONE, tokens.flag, *mutual(peer, authority.path))
    for target in "ingester", "store-gateway", "compactor", "distributor", "querier", "agent":
        cluster.add(f"{target}-1").token = keyring.operator
    cluster.settle()
    paths = set().union(*map(keyring.walk, cluster.nodes.values()))
    assert {"/ring", "/ingester/shutdown", "/ingest", "/pyroscope/render"} <= paths


def test_only_a_process_with_the_clusters_certificate_gets_in(
    etcd, new_cluster, new_authority, tmp_path, now
):
    ours, theirs = new_authority("ours"), new_authority("theirs")
    tokens = Tokens(tmp_path / "tokens.yaml")
    operator, tenant = tokens.add("*", "admin"), tokens.add("anonymous", "read", "write")
    member = [tokens.flag, *mutual(ours.issue("member", f"DNS:{NAME}"), ours.path)]
    cluster = new_cluster(etcd, ALONE)
    for target in "ingester", "store-gateway", "distributor", "querier":
        cluster.add(f"{target}-1", *member).token = operator
    cluster.settle()
    query = Query(CPU, "{}", now, now)
    writer = cluster["distributor-1"].client(token=tenant)
    reader = cluster["querier-1"].client(token=tenant)
    writer.push(LABELS, pprof.cpu({"stored": 1}, now))
    cluster["ingester-1"].client().flush()
    writer.push(LABELS, pprof.cpu({"recent": 2}, now))
    assert reader.stacks(query) == {"stored": 1, "recent": 2}

    # Each knows the ring, trusts the cluster, and asks for no token itself.
    strangers = [
        ([], "ingester-1"),
        (mutual(theirs.issue("forged", f"DNS:{NAME}"), ours.path), "ingester-1"),
        (mutual(ours.issue("neighbour", "DNS:shop"), ours.path), f"does not have the name {NAME}"),
    ]
    for number, (flags, cause) in enumerate(strangers):
        stranger = cluster.add(f"stranger-{number}", "-target=distributor,querier", *flags)
        stranger.wait_ready()
        with pytest.raises(ApiError, match=cause):
            stranger.client().stacks(query)
        with pytest.raises(ApiError, match=cause):
            stranger.client().push(LABELS, pprof.cpu({"planted": 4}, now))
        stranger.stop()
    assert reader.stacks(query) == {"stored": 1, "recent": 2}


def test_a_callee_is_checked_too_and_a_new_authority_needs_no_restart(
    etcd, new_cluster, new_authority, tmp_path, now
):
    old, new, newest = map(new_authority, ["old", "new", "newest"])
    cluster = new_cluster(etcd, ALONE)

    def equip(name, signer, *trusted):
        live = Certificate(tmp_path / f"{name}.crt", tmp_path / f"{name}.key")
        for source, copy in zip(signer.issue(name), live, strict=True):
            replace(copy, source.read_bytes())
        replace(tmp_path / f"{name}.ca", b"".join(one.path.read_bytes() for one in trusted))
        return mutual(live, tmp_path / f"{name}.ca", name="")

    def can_write(node):
        return node.client().ingest({"name": "shop", "from": now // 1000}, b"a 1").status == 200

    cluster.add("ingester-1", *equip("ingester-1", new, old, new))
    first = cluster.add("distributor-1", *equip("distributor-1", old, old))
    second = cluster.add("distributor-2", *equip("distributor-2", newest, newest))
    cluster.settle()
    assert not can_write(first)  # The ingester would take it, but not the other way round.
    equip("distributor-1", old, old, new)
    wait_until(lambda: can_write(first), "the caller has its new files")
    assert not can_write(second)
    equip("ingester-1", newest, newest)
    wait_until(lambda: can_write(second), "the callee has its new files")
