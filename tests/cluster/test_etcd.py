"""etcd as people run it: several members, TLS, and a login."""

import os
import select
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress

import h2.config
import h2.connection
import h2.events
import pytest

from harness.etcd import Etcd
from harness.ledger import Ledger
from harness.relay import Relay
from harness.server import StartError, wait_until


@pytest.fixture
def certify(program, tmp_path):
    """certify(name) makes a certificate for 127.0.0.1 that is its own authority, and its key."""

    def make(name):
        paths = tmp_path / f"{name}.crt", tmp_path / f"{name}.key"
        command = "req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -days 2"
        names = ["-subj", f"/CN={name}", "-addext", "subjectAltName=IP:127.0.0.1"]
        files = ["-out", paths[0], "-keyout", paths[1]]
        subprocess.run([program("openssl"), *command.split(), *names, *files], check=True)
        return paths

    return make


def test_tls_with_a_client_certificate_and_a_login(
    program, tmp_path, certify, new_cluster, traffic
):
    (server, server_key), (own, own_key) = certify("server"), certify("client")
    flags = f"--cert-file={server}", f"--key-file={server_key}", f"--trusted-ca-file={own}"
    with Etcd(program("etcd"), tmp_path / "etcd", *flags, scheme="https") as etcd:
        control = [program("etcdctl"), f"--endpoints={etcd.url}", f"--cacert={server}"]
        for command in (
            "user add root:unused",
            "user grant-role root root",
            "user add kiln:s3cret",
            "role add kiln",
            "role grant-permission kiln --prefix readwrite collectors/kiln/",
            "user grant-role kiln kiln",
            "auth enable",
        ):
            arguments = [*control, f"--cert={own}", f"--key={own_key}", *command.split()]
            subprocess.run(arguments, check=True, env={"ETCDCTL_API": "3"})
        tls = "-etcd.tls-enabled", f"-etcd.tls-cert-path={own}", f"-etcd.tls-key-path={own_key}"
        login = "-etcd.username=kiln", "-etcd.password=s3cret"
        cluster = new_cluster(etcd, *tls, f"-etcd.tls-ca-path={server}", *login)
        for number in 1, 2, 3:
            cluster.add(f"all-{number}")
        cluster.settle()

        with pytest.raises(StartError, match="log in as kiln.*invalid user ID or password"):
            cluster.add("querier-1", "-etcd.password=wrong")
        with pytest.raises(StartError, match="permission denied"):
            cluster.add("querier-2", "-ring.prefix=others/")
        fooled = cluster.add("querier-3", f"-etcd.tls-ca-path={own}")
        wait_until(lambda: "handshake" in fooled.log().lower(), "the log says why")
        assert "etcd" in fooled.readiness()
        fooled.stop()

        with traffic.through(cluster):
            etcd.kill()  # It forgets the tokens that it gave.
            etcd.start()
            cluster.add("all-4")
            cluster.settle()
        assert traffic.refusals == []
        cluster.close()


def test_any_one_member_of_etcd_may_be_away(program, tmp_path, new_cluster):
    members = [Etcd(program("etcd"), tmp_path / f"etcd-{number}") for number in range(3)]
    with ExitStack() as running:
        for member in members:
            member.members = members
            running.callback(member.kill)
            member.launch()
        for member in members:
            member.wait()
        endpoints = ",".join(member.address for member in members)
        cluster = new_cluster(members[0], f"-etcd.endpoints={endpoints}")
        for number, member in enumerate(members):
            member.kill()
            cluster.add(f"ingester-{number}")
            cluster.settle()
            member.start()
        assert len(cluster["ingester-0"].states()) == 3
        cluster.close()


def test_a_member_that_hangs_is_left_alone_while_another_answers(etcd, new_cluster):
    with socket.create_server(("127.0.0.1", 0)) as hung:
        endpoints = f"-etcd.endpoints={etcd.address},127.0.0.1:{hung.getsockname()[1]}"
        node = new_cluster(etcd, endpoints).add("querier-1")
        node.wait_ready()
        callers = select.select([hung], [], [], 0)[0]  # None, unless etcd was slow at first.
        time.sleep(1.5)  # Three watches end without news.
        assert (
            select.select([hung], [], [], 0)[0] == callers
            or "etcd at " + etcd.address in node.log()
        )


def test_a_querier_that_is_the_last_to_reconnect_refuses_nothing(etcd, new_cluster):
    cluster, ledger = new_cluster(etcd), Ledger()
    nodes = [cluster.add(f"all-{number}") for number in (1, 2, 3)]
    with closing(Relay(etcd.port)) as relay:
        querier = cluster.add("querier-1", f"-etcd.endpoints=127.0.0.1:{relay.port}").client()
        cluster.settle()
        ledger.send(nodes[0].client())
    wait_until(lambda: querier.metrics()["kiln_ring_etcd_up"] == 0, "it has lost etcd")
    cluster.add("ingester-4").wait_ready()
    with closing(Relay(etcd.port, relay.port)):
        assert ledger.check(querier) == {0}
        cluster.close()


@pytest.fixture
def with_hosts(program, tmp_path):
    """A wrapper under which names come from `tmp_path / "hosts"`, and no name server is asked."""
    unshare = [program("unshare"), "--map-root-user", "--mount"]
    if subprocess.run([*unshare, "true"]).returncode:
        assert os.environ.get("KILN_REQUIRE_ALL") != "1", "cannot mount in a namespace"
        pytest.skip("this system lets no user mount in a namespace")
    (tmp_path / "resolv.conf").write_text("lookup file\nnameserver 127.0.0.1\n")
    script = 'for f in hosts resolv.conf; do mount --bind "$0/$f" /etc/$f || exit; done; exec "$@"'
    return [*unshare, "sh", "-c", script, tmp_path]


@pytest.mark.threads
def test_an_etcd_that_returns_at_a_new_address_is_found_at_once(
    etcd, new_cluster, with_hosts, tmp_path
):
    """So it is behind a headless Service, whose name does not resolve while the pod is gone."""
    cluster, ledger = new_cluster(etcd), Ledger()
    nodes = [cluster.add(f"all-{number}") for number in (1, 2, 3)]
    hosts = tmp_path / "hosts"
    hosts.write_text("127.0.0.1 etcd.test\n")
    with closing(Relay(etcd.port)) as relay:
        querier = cluster.add("querier-1")
        querier.flags.append(f"-etcd.endpoints=etcd.test:{relay.port}")
        querier.wrapper = with_hosts
        querier.restart()
        cluster.settle()
        ledger.send(nodes[0].client())
        hosts.write_text("")
    cluster.add("ingester-4").wait_ready()
    time.sleep(18)  # By now gRPC's own lookups would be ten seconds apart.
    with closing(Relay(etcd.port, relay.port, "127.0.0.2")):
        hosts.write_text("127.0.0.2 etcd.test\n")
        assert ledger.check(querier.client()) == {0}
        cluster.close()


def drop_proposals(listener):
    """Answers one connection as a member does that has no leader: with the status UNKNOWN."""
    peer = h2.connection.H2Connection(h2.config.H2Configuration(client_side=False))
    peer.initiate_connection()
    reply = {":status": "200", "content-type": "application/grpc", "grpc-status": "2"}
    with listener.accept()[0] as connection, suppress(ConnectionError):
        while data := connection.recv(1 << 16):
            for event in peer.receive_data(data):
                if isinstance(event, h2.events.StreamEnded):
                    peer.send_headers(event.stream_id, reply.items(), end_stream=True)
            connection.sendall(peer.data_to_send())


def test_a_member_that_fails_without_saying_why_counts_as_away(etcd, new_cluster):
    with socket.create_server(("127.0.0.1", 0)) as broken, ThreadPoolExecutor() as pool:
        broken.settimeout(60)
        pool.submit(drop_proposals, broken)
        endpoints = f"-etcd.endpoints=127.0.0.1:{broken.getsockname()[1]},{etcd.address}"
        with new_cluster(etcd, endpoints) as cluster:
            cluster.add("ingester-1").wait_ready()
