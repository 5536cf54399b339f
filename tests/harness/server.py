"""A real kiln process on a free loopback port."""

import itertools
import os
import random
import re
import shutil
import signal
import socket
import subprocess
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from ssl import SSLContext

from harness.client import Client

ROOT = Path(__file__).resolve().parents[2]
BINARY = Path(os.environ.get("KILN_BINARY") or ROOT / "build" / "kiln").resolve()

_LISTENING = re.compile(r"listening on (https?://127\.0\.0\.1:\d+)")
_TIMEOUT_S = 60
# Each of pytest-xdist's workers has ports of its own.
_WORKER = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
_PORTS = range(10_000 + _WORKER, 20_000, int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", "1")))
_ports = itertools.cycle(random.sample(_PORTS, len(_PORTS)))


def wait_until(condition: Callable[[], object], what: str) -> None:
    """Polls until `condition` holds. The time limit only keeps a fault from hanging the run."""
    deadline = time.monotonic() + _TIMEOUT_S
    while not condition():
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.01)


def free_port() -> int:
    """It is below the range of outgoing connections, so it stays free while its server restarts."""
    while True:
        port = next(_ports)
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port


class StartError(Exception):
    """kiln exited, or hung, before it listened. The message is its log."""


class Server:
    """Keeps its data, bucket and log under `folder`, so that a restart finds them.

    As a context manager it starts on entry, and on exit requires a clean stop.
    """

    def __init__(self, folder: Path, *flags: str) -> None:
        self.folder = folder
        self.data = folder / "data"
        self.bucket = folder / "bucket"
        self.flags = list(flags)
        self.wrapper: list[str] = []  # A command that takes kiln's and becomes it.
        self.url = ""  # Changes with every start.
        self.token: str | None = None  # These two are for its clients.
        self.tls: SSLContext | None = None
        self._process: subprocess.Popen[bytes] | None = None
        self._log = folder / "kiln.log"
        self._clients: list[Client] = []

    def __enter__(self) -> "Server":
        return self.start()

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def pid(self) -> int:
        assert self._process, "kiln is not running"
        return self._process.pid

    @property
    def is_running(self) -> bool:
        return self._process is not None

    def command(self) -> list[str]:
        return [
            str(BINARY),
            "-server.http-listen-address=127.0.0.1",
            "-server.http-listen-port=0",
            f"-pyroscopedb.data-path={self.data}",
            f"-storage.filesystem.dir={self.bucket}",
            "-self-profiling.disable-push",
            *self.flags,
        ]

    def launch(self) -> None:
        """Starts the process, and does not wait for it to listen."""
        assert not self._process, "kiln is running already"
        self.folder.mkdir(parents=True, exist_ok=True)
        with self._log.open("wb") as log:
            self._process = subprocess.Popen(
                self.wrapper + self.command(), cwd=self.folder, stdout=log, stderr=log
            )

    def start(self) -> "Server":
        """Returns once kiln listens."""
        self.launch()
        assert self._process
        deadline = time.monotonic() + _TIMEOUT_S
        while not (listening := _LISTENING.search(self.log())):
            if self._process.poll() is not None or time.monotonic() > deadline:
                raise StartError(f"exit status {self.kill()}:\n{self.log()}")
            time.sleep(0.005)
        self.url = listening[1]
        return self

    def stop(self) -> None:
        """Sends SIGTERM, and requires exit status 0."""
        assert self._process, "kiln is not running"
        self._process.terminate()
        try:
            self._process.wait(_TIMEOUT_S)
        finally:
            status = self.kill()
        assert status == 0, f"exit status {status}:\n{self.log()}"

    def kill(self) -> int:
        """Sends SIGKILL, and returns the exit status: -9, unless kiln had already ended."""
        assert self._process, "kiln is not running"
        process, self._process = self._process, None
        process.kill()
        return process.wait()

    def restart(self) -> None:
        self.stop()
        self.start()

    def restart_without_data(self) -> None:
        """Kills kiln and starts it on an empty data directory, so that only the bucket is left."""
        if self._process:
            assert self.kill() == -signal.SIGKILL, self.log()
        shutil.rmtree(self.data)
        self.start()

    def close(self) -> None:
        """Closes the clients, and stops kiln if it was left running."""
        while self._clients:
            self._clients.pop().close()
        if self._process:
            self.stop()

    def client(self, tenant: str | None = None, token: str | None = None) -> Client:
        """A new client, good until the next start."""
        client = Client(self.url, tenant, token=token or self.token, tls=self.tls)
        self._clients.append(client)
        return client

    def log(self) -> str:
        """What kiln has written since its last start."""
        return self._log.read_text(errors="replace")

    def bucket_files(self) -> list[Path]:
        return sorted(path for path in self.bucket.rglob("*") if path.is_file())
