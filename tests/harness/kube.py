"""A real kube-apiserver on loopback, with no nodes and no controllers: objects are only stored."""

import http.client
import json
import os
import secrets
import ssl
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any

from harness.etcd import Etcd
from harness.server import free_port, wait_until


class Kube:
    """`program` is the fixture of that name. `token` may do anything; `user_token` belongs to the
    user "kiln", who may do what RBAC grants. A restart keeps the port, the objects and both."""

    def __init__(self, program: Callable[[str], str], folder: Path, *flags: str) -> None:
        self.port = free_port()
        self.url = f"https://127.0.0.1:{self.port}"
        self.token = secrets.token_hex(16)
        self.user_token = secrets.token_hex(16)
        self.ca_file = folder / "server.crt"
        self.kubeconfig = folder / "kubeconfig"
        self.etcd = Etcd(program("etcd"), folder / "etcd")
        self._apiserver = program("kube-apiserver")
        self._kubectl = program("kubectl")
        self._folder = folder
        self._flags = flags
        self._process: subprocess.Popen[bytes] | None = None

    def __enter__(self) -> "Kube":
        self._write_credentials()
        self.etcd.start()
        try:
            return self.start()
        except BaseException:
            self.__exit__()
            raise

    def __exit__(self, *exception: object) -> None:
        self.kill()
        self.etcd.kill()

    def _write_credentials(self) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)
        command = (
            "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
            " -subj /CN=kube -addext subjectAltName=IP:127.0.0.1 -keyout server.key -out server.crt"
        )
        subprocess.run(command.split(), cwd=self._folder, check=True, capture_output=True)
        (self._folder / "tokens.csv").write_text(
            f"{self.token},admin,1,system:masters\n{self.user_token},kiln,2\n"
        )
        cluster = {"server": self.url, "certificate-authority": str(self.ca_file)}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "admin", "user": {"token": self.token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "admin"}}],
            "current-context": "test",
        }
        self.kubeconfig.touch(0o600)
        self.kubeconfig.write_text(json.dumps(config))

    def start(self) -> "Kube":
        command = [
            self._apiserver,
            f"--etcd-servers={self.etcd.url}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            f"--secure-port={self.port}",
            "--tls-cert-file=server.crt",
            "--tls-private-key-file=server.key",
            "--token-auth-file=tokens.csv",
            "--authorization-mode=RBAC",
            "--service-account-issuer=kiln-test",
            "--service-account-key-file=server.crt",
            "--service-account-signing-key-file=server.key",
            "--service-cluster-ip-range=10.96.0.0/16",
            # No controller makes the default service account, which it would demand.
            "--disable-admission-plugins=ServiceAccount",
            *self._flags,
        ]
        log = self._folder / "apiserver.log"
        with log.open("wb") as out:
            self._process = subprocess.Popen(
                command, cwd=self._folder, env={"PATH": os.defpath}, stdout=out, stderr=out
            )

        def is_ready() -> bool:
            assert self._process and self._process.poll() is None, log.read_text()[-4000:]
            try:
                paths = ("/readyz", "/api/v1/namespaces/default")
                return all(self.request("GET", path)[0] == 200 for path in paths)
            except OSError:
                return False

        wait_until(is_ready, "kube-apiserver is ready")
        return self

    def kill(self) -> None:
        """Ends the API server, and leaves etcd running."""
        if self._process:
            self._process.kill()
            self._process.wait()
            self._process = None

    def request(self, method: str, path: str, body: object = None) -> tuple[int, bytes]:
        context = ssl.create_default_context(cafile=self.ca_file)
        connection = http.client.HTTPSConnection(
            "127.0.0.1", self.port, context=context, timeout=60
        )
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": kind}
        try:
            connection.request(method, path, None if body is None else json.dumps(body), headers)
            response = connection.getresponse()
            return response.status, response.read()
        finally:
            connection.close()

    def call(self, method: str, path: str, body: object = None) -> Any:
        """A request that must succeed. PATCH takes a merge patch."""
        status, answer = self.request(method, path, body)
        assert status // 100 == 2, answer
        return json.loads(answer)

    def kubectl(self, *arguments: str, stdin: str = "") -> subprocess.CompletedProcess[str]:
        """Runs kubectl as the administrator. The caller checks its status."""
        return subprocess.run(
            [self._kubectl, f"--kubeconfig={self.kubeconfig}", *arguments],
            input=stdin,
            env={"PATH": os.defpath, "HOME": str(self._folder)},
            capture_output=True,
            text=True,
            check=False,
        )
