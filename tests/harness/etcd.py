"""One member of a real etcd, on loopback."""

import os
import shutil
import subprocess
from pathlib import Path

from harness.server import free_port, wait_until


class Etcd:
    """Keeps its ports and its data from one start to the next, so a test can have an outage."""

    def __init__(self, program: str, folder: Path, *flags: str, scheme: str = "http") -> None:
        self.port = free_port()
        self.address = f"127.0.0.1:{self.port}"
        self.url = f"{scheme}://{self.address}"
        self.peer_url = f"http://127.0.0.1:{free_port()}"
        self.name = folder.name
        self.members = [self]
        self._program = program
        self._folder = folder
        self._flags = flags
        self._process: subprocess.Popen[bytes] | None = None

    def __enter__(self) -> "Etcd":
        return self.start()

    def __exit__(self, *exception: object) -> None:
        self.kill()

    @property
    def pid(self) -> int:
        assert self._process
        return self._process.pid

    def launch(self) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)
        command = [
            self._program,
            f"--name={self.name}",
            f"--data-dir={self._folder / 'data'}",
            f"--listen-client-urls={self.url}",
            f"--advertise-client-urls={self.url}",
            f"--listen-peer-urls={self.peer_url}",
            f"--initial-advertise-peer-urls={self.peer_url}",
            f"--initial-cluster={','.join(f'{one.name}={one.peer_url}' for one in self.members)}",
            *self._flags,
        ]
        with (self._folder / "etcd.log").open("wb") as log:
            self._process = subprocess.Popen(
                command, env={"PATH": os.defpath}, stdout=log, stderr=log
            )

    def wait(self) -> None:
        """Returns once it serves, for which most members must have been launched."""

        def serves() -> bool:
            log = (self._folder / "etcd.log").read_text()
            assert self._process and self._process.poll() is None, log
            return "ready to serve client requests" in log

        try:
            wait_until(serves, "etcd serves")
        except BaseException:
            self.kill()
            raise

    def start(self) -> "Etcd":
        self.launch()
        self.wait()
        return self

    def kill(self) -> None:
        if self._process:
            self._process.kill()
            self._process.wait()
            self._process = None

    def wipe(self) -> None:
        self.kill()
        shutil.rmtree(self._folder / "data")
