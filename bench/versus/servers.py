"""The servers that are compared, as far as they are alike; and kiln and the baseline."""

import os
import shutil
import signal
import subprocess
import time
from collections.abc import Callable
from contextlib import closing
from http.client import HTTPException
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from harness.blocks import EAGER
from harness.client import Client
from harness.server import BINARY, free_port
from measure import cpu_ns, peak_mib
from versus.loads import HOUR_MS, Load

PATIENCE_S = 1800


class Intake(NamedTuple):
    """Of a whole load."""

    seconds: float
    retries: int
    flush_cpu_s: float


class Contender:
    """A server on loopback, with its files in `folder`. Its CPU and memory span its restarts."""

    name = ""
    connections = 16  # Enough to keep it busy.
    has_heads = True  # Whether it would flush each hour, if the load came in real time.

    def __init__(self, program: Path, folder: Path, *flags: str) -> None:
        self.program = program
        self.folder = folder
        self.flags = flags
        self.data = folder / "data"
        self.bucket = folder / "bucket"
        self.port, *self.other_ports = (free_port() for _ in range(4))
        self.pid = 0
        self._log = folder / "log"
        self._ended_cpu_s = 0.0
        self._ended_peak_mib = 0.0
        self._start_up_s = 0.0

    def command(self) -> list[str]:
        raise NotImplementedError

    def version(self) -> str:
        output = subprocess.check_output([self.program, "-version"], stderr=subprocess.DEVNULL)
        return output.decode().splitlines()[0]

    def compact(self, load: Load) -> None:
        """Returns once the load is in the bucket, and the server has nothing left to merge."""

    def serve(self) -> None:
        """Gets ready for queries, with its usual settings and with nothing but the bucket."""
        self.stop()
        shutil.rmtree(self.data, ignore_errors=True)
        self.start()

    def __enter__(self) -> "Contender":
        self.folder.mkdir(parents=True)
        try:
            self.start()
        except BaseException as failure:
            self.__exit__(type(failure), failure, None)
            raise
        self._start_up_s = cpu_ns(self) / 1e9
        return self

    def __exit__(self, kind: object, failure: BaseException | None, trace: object) -> None:
        self.stop(signal.SIGKILL)
        if isinstance(failure, Exception):
            log = self._log.read_text(errors="replace")[-4000:]
            failure.add_note(f"The log of {self.name} ends with:\n{log}")
        shutil.rmtree(self.folder)

    def start(self, *flags: str) -> None:
        with self._log.open("ab") as log:
            # With no environment, nothing tunes it or sends it elsewhere.
            self._process = subprocess.Popen(
                [*self.command(), *self.flags, *flags],
                cwd=self.folder,
                env={},
                stdout=log,
                stderr=log,
            )
        self.pid = self._process.pid
        self.wait_until(self._is_ready, "is ready")

    def stop(self, how: int = signal.SIGTERM) -> None:
        if not self.pid:
            return
        self._ended_peak_mib = self.peak_mib()
        os.kill(self.pid, how)
        deadline = time.monotonic() + PATIENCE_S
        while not (ended := os.wait4(self.pid, os.WNOHANG))[0]:
            if time.monotonic() > deadline:
                os.kill(self.pid, signal.SIGKILL)
            time.sleep(0.01)
        self._process.returncode = os.waitstatus_to_exitcode(ended[1])
        self._ended_cpu_s += ended[2].ru_utime + ended[2].ru_stime - self._start_up_s
        self.pid = 0

    def restart(self, *flags: str) -> None:
        self.stop()
        self.start(*flags)

    def cpu_s(self) -> float:
        """All that it has used, less what an empty server takes to start, for each start."""
        return self._ended_cpu_s + (cpu_ns(self) / 1e9 - self._start_up_s if self.pid else 0)

    def peak_mib(self) -> float:
        return max(self._ended_peak_mib, peak_mib(self) if self._is_running() else 0)

    def bucket_size(self) -> int:
        return sum(path.stat().st_size for path in self.bucket.rglob("*") if path.is_file())

    def client(self) -> Client:
        return Client(f"http://127.0.0.1:{self.port}", timeout_s=PATIENCE_S)

    def metric(self, prefix: str) -> float:
        """The sum of the samples whose name and labels begin so."""
        with closing(self.client()) as client:
            lines = client.get("/metrics").ok().body.decode().splitlines()
        return sum(float(line.rsplit(" ", 1)[1]) for line in lines if line.startswith(prefix))

    def send(self, load: Load) -> Intake:
        """Sends all of it, and has any head flushed whenever the profiles' hour changes."""
        seconds, retries, flush_cpu_s, sent_count = 0.0, 0, 0.0, 0
        for _, part in groupby(load.entries, lambda e: self.has_heads and e.time_ms // HOUR_MS):
            if sent_count:
                start, cpu_s = time.monotonic(), self.cpu_s()
                self.flush()
                seconds += time.monotonic() - start
                flush_cpu_s += self.cpu_s() - cpu_s
            flags = f"-skip={sent_count}", f"-count={len(list(part))}"
            sent = load.send(self.port, self.connections, *flags)
            seconds += sent.seconds
            retries += sent.retries
            sent_count += sent.profiles
        return Intake(seconds, retries, flush_cpu_s)

    def flush(self) -> None:
        with closing(self.client()) as client:
            client.flush()

    def wait_until(self, condition: Callable[[], object], what: str, pause_s: float = 0.05) -> None:
        deadline = time.monotonic() + PATIENCE_S
        while self._is_running() and time.monotonic() < deadline:
            if condition():
                return
            time.sleep(pause_s)
        raise RuntimeError(f"gave up waiting until {self.name} {what}")

    def wait_until_idle(self) -> None:
        """Keeps one server's garbage collection out of the next one's time."""
        for _ in range(100):
            before_ns = cpu_ns(self)
            time.sleep(0.02)
            if cpu_ns(self) - before_ns < 2_000_000:
                return

    def _is_running(self) -> bool:
        options = os.WEXITED | os.WNOHANG | os.WNOWAIT
        return bool(self.pid) and os.waitid(os.P_PID, self.pid, options) is None

    def _is_ready(self) -> bool:
        try:
            with closing(self.client()) as client:
                return client.get("/ready").status == 200
        except (OSError, HTTPException):
            return False


class Kiln(Contender):
    name = "kiln"

    def __init__(self, folder: Path, *flags: str) -> None:
        super().__init__(BINARY, folder, *flags)

    def command(self) -> list[str]:
        return [
            str(self.program),
            "-server.http-listen-address=127.0.0.1",
            f"-server.http-listen-port={self.port}",
            f"-pyroscopedb.data-path={self.data}",
            f"-storage.filesystem.dir={self.bucket}",
            "-self-profiling.disable-push",
        ]

    def compact(self, load: Load) -> None:
        # In real time each window is merged before its day is, so both are paid for here.
        self.flush()
        self._merge(load, window_hours=2)
        self._merge(load, window_hours=24)

    def _merge(self, load: Load, window_hours: int) -> None:
        windows = {entry.time_ms // (window_hours * HOUR_MS) for entry in load.entries}

        def is_merged() -> bool:
            names = [path.name for path in self.bucket.glob("*/blocks/*.kiln")]
            return len(names) <= len(windows) and all(int(name.split("-")[0]) for name in names)

        self.restart(*EAGER, f"-compactor.block-ranges={window_hours}h")
        self.wait_until(is_merged, "has compacted")


class Baseline(Contender):
    name = "baseline"
    has_heads = False

    def command(self) -> list[str]:
        return [str(self.program), "baseline", f"-bucket={self.bucket}", f"-port={self.port}"]

    def version(self) -> str:
        words = subprocess.check_output(["go", "version", "-m", self.program]).decode().split()
        library = words.index("github.com/google/pprof")
        return f"{words[library]} {words[library + 1]}, {words[1]}"

    def serve(self) -> None:
        """It goes on running, since its index is in memory."""
