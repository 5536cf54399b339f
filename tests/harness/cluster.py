"""Several real kiln processes that share an etcd and a bucket, all on loopback."""

import os
import signal
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from harness.answers import Json
from harness.client import Client
from harness.etcd import Etcd
from harness.relay import Relay
from harness.server import Server, free_port, wait_until

# Replicas end their heads at multiples of the duration, so an hour could be over at any moment.
NO_CUTS = "-pyroscopedb.max-block-duration=876000h"

_ROLES = {
    "ingesters": "ingester",
    "storeGateways": "store-gateway",
    "compactors": "compactor",
    "queriers": "querier",
}


class Node(Server):
    """Keeps its ports from one start to the next. With relays, it can be cut off."""

    def __init__(self, folder: Path, etcd: Etcd, flags: list[str], has_relays: bool) -> None:
        self.name = folder.name
        self.port = free_port()
        self.relays = [Relay(self.port), Relay(etcd.port)] if has_relays else []
        own, to_etcd = [relay.port for relay in self.relays] or [self.port, etcd.port]
        super().__init__(
            folder,
            f"-server.http-listen-port={free_port()}",
            f"-server.grpc-listen-port={self.port}",
            f"-ingester.lifecycler.ID={self.name}",
            f"-ingester.lifecycler.port={own}",
            "-ring.store=etcd",
            f"-etcd.endpoints=127.0.0.1:{to_etcd}",
            *flags,
        )

    def readiness(self) -> str:
        with closing(Client(self.url, tls=self.tls)) as client:
            return client.get("/ready").body.decode().strip()

    def ring(self) -> Json:
        with closing(Client(self.url, token=self.token, tls=self.tls)) as client:
            reply = client.request("GET", "/ring", headers={"Accept": "application/json"})
        answer: Json = reply.ok().json()
        return answer

    def states(self, role: str = "ingesters") -> dict[str, str]:
        return {member["id"]: member["state"] for member in self.ring()[role]}

    def wait_ready(self) -> None:
        wait_until(lambda: self.readiness() == "ready", f"{self.name} is ready")

    @contextmanager
    def frozen(self) -> Iterator[None]:
        os.kill(self.pid, signal.SIGSTOP)
        try:
            yield
        finally:
            os.kill(self.pid, signal.SIGCONT)

    @contextmanager
    def cut_off(self) -> Iterator[None]:
        """No other kiln reaches it, and it does not reach etcd."""
        assert self.relays
        for relay in self.relays:
            relay.cut()
        try:
            yield
        finally:
            for relay in self.relays:
                relay.mend()


class Cluster(ExitStack):
    """Every node gets `flags`. On exit, each that still runs must stop cleanly."""

    def __init__(self, folder: Path, etcd: Etcd, *flags: str) -> None:
        super().__init__()
        self.folder = folder
        self.etcd = etcd
        self.flags = flags
        self.nodes: dict[str, Node] = {}

    def __getitem__(self, name: str) -> Node:
        return self.nodes[name]

    def add(self, name: str, *flags: str, has_relays: bool = False) -> Node:
        """Starts a node, whose name is its target and a number: `ingester-1`."""
        target = f"-target={name.rpartition('-')[0]}"
        node = Node(
            self.folder / name, self.etcd, [target, NO_CUTS, *self.flags, *flags], has_relays
        )
        for relay in node.relays:
            self.callback(relay.close)
        self.callback(node.close)
        self.nodes[name] = node
        node.start()
        return node

    def settle(self) -> None:
        """Returns once every running node is ready, and knows that the others are."""
        running = [node for node in self.nodes.values() if node.is_running]
        for node in running:
            node.wait_ready()
        expected = {
            role: {node.name: "ACTIVE" for node in running if node.name.startswith((target, "all"))}
            for role, target in _ROLES.items()
        }
        wait_until(
            lambda: all(
                members.items() <= node.states(role).items()
                for node in running
                for role, members in expected.items()
            ),
            "all know of one another",
        )
