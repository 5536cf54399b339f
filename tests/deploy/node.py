"""A stand-in for Kubernetes' controllers and kubelet, which runs what an API server holds.

Each pod gets a network namespace on a bridge, its volumes, and its container's own command,
environment and user. A hosts file stands in for the cluster's DNS, and gives a Service's name to
its first pod. Nothing enforces resource limits, network policies or seccomp profiles.
"""

import base64
import itertools
import re
import shutil
import signal
import ssl
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from pathlib import Path

from container import Container
from network import Forward, Network

from harness.answers import Json
from harness.client import Client
from harness.kube import Kube
from harness.server import BINARY

_TIMEOUT_S = 120


class Pod(ExitStack):
    container: Container

    def __init__(self, name: str, template: Json, address: str) -> None:
        super().__init__()
        self.name = name
        self.template = template
        self.spec: Json = template["spec"]
        [self.main] = self.spec["containers"]
        self.labels: Json = template["metadata"]["labels"]
        self.address = address
        self.network = self.enter_context(closing(Network()))

    def port(self, name: str | int) -> int:
        ports = {port["name"]: port["containerPort"] for port in self.main["ports"]}
        return name if isinstance(name, int) else int(ports[name])

    def is_ready(self) -> bool:
        probe = self.main["readinessProbe"]["httpGet"]
        port = self.port(probe["port"])
        connection = HTTPConnection(self.address, port, timeout=3)
        if probe.get("scheme") == "HTTPS":  # A kubelet does not check the certificate.
            context = ssl._create_unverified_context()
            connection = HTTPSConnection(self.address, port, timeout=3, context=context)
        try:
            with self.network.entered(), closing(connection):
                connection.request("GET", probe["path"])
                return connection.getresponse().status == 200
        except (OSError, HTTPException):
            return False


class Node(ExitStack):
    def __init__(
        self, kube: Kube, namespace: str, program: Callable[[str], str], folder: Path
    ) -> None:
        super().__init__()
        self.pods: dict[str, Pod] = {}
        self.services: dict[str, Json] = {}
        self._kube = kube
        self._namespace = namespace
        self._folder = folder
        self._images = {
            "kiln": (BINARY, [BINARY.name]),
            "minio/minio": (Path(program("minio")), []),
            "rancher/mirrored-coreos-etcd": (Path(program("etcd")), []),
        }
        self._numbers = itertools.count(1)
        self._host = self.enter_context(closing(Network(is_new=False)))
        self._hub = self.enter_context(closing(Network()))
        self._hub.ip("link add bridge type bridge", "link set bridge up")
        self.callback(lambda: self.lose(*self.pods))
        folder.mkdir(parents=True, exist_ok=True)
        # No pod has a route to it, so a lookup ends at once. One that is refused takes seconds.
        (folder / "resolv.conf").write_text("nameserver 203.0.113.1\n")

    def sync(self, only: str = "") -> None:
        """Stops the pods that are no longer wanted, starts the new, and replaces those that have
        changed one at a time. Returns once all are ready. It starts only pods whose names begin
        with `only`."""
        wanted = {}
        for kind in "statefulsets", "deployments", "daemonsets":
            for workload in self._list("apis/apps/v1", kind):
                for number in range(workload["spec"].get("replicas", 1)):
                    wanted[f"{workload['metadata']['name']}-{number}"] = workload["spec"]
        self.services = {
            service["metadata"]["name"]: service["spec"]
            for service in self._list("api/v1", "services")
        }
        self.stop(*self.pods.keys() - wanted.keys())
        wanted = {name: spec for name, spec in wanted.items() if name.startswith(only)}
        self.start({name: spec for name, spec in wanted.items() if name not in self.pods})
        for name, spec in wanted.items():
            if self.pods[name].template != spec["template"]:
                self.stop(name)
                self.start({name: spec})

    def start(self, workloads: dict[str, Json]) -> None:
        for name, workload in workloads.items():
            self.pods[name] = self._create(name, workload)
        self._publish_names()
        waiting = [self.pods[name] for name in workloads]
        for pod in waiting:
            pod.container.start()
        deadline = time.monotonic() + _TIMEOUT_S
        while waiting := [pod for pod in waiting if not pod.is_ready()]:
            assert time.monotonic() < deadline, f"{waiting[0].name}: {waiting[0].container.log()}"
            time.sleep(0.2)
            for pod in waiting:
                assert pod.container.process
                # kiln gives up with 1 while its bucket is away. Others are faults of the chart.
                if (status := pod.container.process.poll()) is not None:
                    assert status == 1, f"{pod.name}: {pod.container.log()}"
                    pod.container.start()

    def stop(self, *names: str) -> None:
        """Deletes pods all at once, and requires that each ends well within its grace period."""
        pods = [self.pods[name] for name in names]
        for pod in pods:
            assert pod.container.process
            pod.container.process.terminate()
        for pod in pods:
            assert pod.container.process
            grace_s = min(pod.spec["terminationGracePeriodSeconds"], _TIMEOUT_S)
            good = -signal.SIGTERM if pod.main["name"] == "etcd" else 0  # It raises that again.
            assert pod.container.process.wait(grace_s) == good, pod.container.log()
        self.lose(*names)

    def lose(self, *names: str) -> None:
        """Kills pods. Only their claims stay."""
        for name in names:
            self.pods.pop(name).close()

    def claim(self, name: str) -> Path:
        folder = self._folder / "claims" / name
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    def behind(self, service: str) -> list[Pod]:
        selector = self.services[service]["selector"].items()
        return [pod for pod in self.pods.values() if selector <= pod.labels.items()]

    def forward(self, service: str, port: int = 4040) -> int:
        """A loopback port that leads to the first pod of a Service, for as long as that lasts."""
        pod = self.behind(service)[0]
        [target] = [
            one["targetPort"] for one in self.services[service]["ports"] if one["port"] == port
        ]
        return pod.enter_context(closing(Forward(self._host, pod.network, pod.port(target)))).port

    def client(self, service: str, port: int = 4040) -> Client:
        client = Client(f"http://127.0.0.1:{self.forward(service, port)}")
        return self.enter_context(closing(client))

    def _list(self, api: str, kind: str) -> list[Json]:
        return list(self._kube.call("GET", f"/{api}/namespaces/{self._namespace}/{kind}")["items"])

    def _secret(self, name: str) -> dict[str, bytes]:
        secret = self._kube.call("GET", f"/api/v1/namespaces/{self._namespace}/secrets/{name}")
        return {key: base64.b64decode(value) for key, value in secret["data"].items()}

    def _publish_names(self) -> None:
        lines = ["127.0.0.1 localhost"]
        for service, spec in self.services.items():
            domain = f"{service}.{self._namespace}.svc"
            lines += [f"{pod.address} {domain}" for pod in self.behind(service)[:1]]
            if spec["clusterIP"] == "None":
                lines += [f"{pod.address} {pod.name}.{domain}" for pod in self.behind(service)]
        (self._folder / "hosts").write_text("\n".join(lines) + "\n")

    def _create(self, name: str, workload: Json) -> Pod:
        number = next(self._numbers)
        pod = Pod(name, workload["template"], f"192.0.2.{number}")
        self._hub.ip(
            f"link add pod{number} type veth peer name eth0 netns {pod.network.path}",
            f"link set pod{number} master bridge up",
        )
        pod.network.ip(f"address add {pod.address}/24 dev eth0", "link set eth0 up")
        folder = self._folder / f"{number}-{name}"
        security = pod.spec["securityContext"] | pod.main["securityContext"]
        assert security["readOnlyRootFilesystem"] and security["capabilities"]["drop"] == ["ALL"]

        volumes = {one["name"]: self._volume(one, folder) for one in pod.spec.get("volumes", [])}
        for claim in workload.get("volumeClaimTemplates", []):
            volumes[claim["metadata"]["name"]] = self.claim(f"{claim['metadata']['name']}-{name}")
        mounts = {f"/etc/{file}": (self._folder / file, False) for file in ("hosts", "resolv.conf")}
        for mount in pod.main.get("volumeMounts", []):
            mounts[mount["mountPath"]] = (volumes[mount["name"]], not mount.get("readOnly"))
            shutil.chown(volumes[mount["name"]], group=security.get("fsGroup", 0))
            volumes[mount["name"]].chmod(0o2770)
        environment = {one["name"]: self._variable(one, pod) for one in pod.main["env"]}
        if pod.spec["automountServiceAccountToken"]:
            account = self._account(pod.spec["serviceAccountName"], folder / "account")
            mounts["/var/run/secrets/kubernetes.io/serviceaccount"] = (account, False)
            api = pod.enter_context(closing(Forward(pod.network, self._host, self._kube.port)))
            environment["KUBERNETES_SERVICE_HOST"] = "127.0.0.1"
            environment["KUBERNETES_SERVICE_PORT"] = str(api.port)

        program, entrypoint = self._images[pod.main["image"].partition(":")[0]]
        command = [
            re.sub(r"\$\((\w+)\)", lambda match: environment[match[1]], word)
            for word in pod.main.get("command", entrypoint) + pod.main.get("args", [])
        ]
        pod.container = Container(
            folder, pod.network, name, program, command, environment, mounts, security["runAsUser"]
        )
        pod.container.capabilities = security["capabilities"].get("add", [])
        pod.callback(pod.container.kill)
        return pod

    def _volume(self, volume: Json, pod_folder: Path) -> Path:
        if "persistentVolumeClaim" in volume:
            return self.claim(volume["persistentVolumeClaim"]["claimName"])
        folder: Path = pod_folder / "volumes" / volume["name"]
        folder.mkdir(parents=True)
        if "emptyDir" not in volume:
            files = self._secret(volume["secret"]["secretName"])
            for item in volume["secret"].get("items", [{"key": key, "path": key} for key in files]):
                (folder / item["path"]).write_bytes(files[item["key"]])
        return folder

    def _variable(self, variable: Json, pod: Pod) -> str:
        source = variable.get("valueFrom", {})
        if reference := source.get("secretKeyRef"):
            return self._secret(reference["name"])[reference["key"]].decode()
        if reference := source.get("fieldRef"):
            zone = f"zone-{int(pod.name.rpartition('-')[2]) % 3}"
            return {
                "metadata.name": pod.name,
                "metadata.labels['topology.kubernetes.io/zone']": zone,
                "spec.nodeName": "node-1",
                "status.podIP": pod.address,
            }[reference["fieldPath"]]
        return str(variable.get("value", ""))

    def _account(self, name: str, folder: Path) -> Path:
        path = f"/api/v1/namespaces/{self._namespace}/serviceaccounts/{name}/token"
        folder.mkdir(parents=True)
        (folder / "token").write_text(
            self._kube.call("POST", path, {"spec": {}})["status"]["token"]
        )
        (folder / "namespace").write_text(self._namespace)
        (folder / "ca.crt").write_text(self._kube.ca_file.read_text())
        return folder
