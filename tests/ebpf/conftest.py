"""These tests need root. Each restricts the collector to processes that it has started."""

import os
import platform
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

from harness import watched
from harness.client import CPU, Query, now_ms
from harness.server import wait_until


@pytest.fixture(scope="session", autouse=True)
def _privileges():
    if os.geteuid() or platform.machine() != "x86_64":
        pytest.skip("needs root on x86-64")


@pytest.fixture(scope="session")
def work(tmp_path_factory, program):
    """work.c, without frame pointers."""
    program("gcc")
    return watched.build_c(tmp_path_factory.mktemp("c") / "work", "-fomit-frame-pointer")


@pytest.fixture
def run():
    """run(*command) starts a Watched, and kills it after the test."""
    with ExitStack() as programs:
        yield lambda *command: programs.enter_context(closing(watched.Watched(*command)))


@pytest.fixture
def cgroup():
    """A new cgroup. Ask for it before `run`, so that it is empty when it goes."""
    mounts = [line.split() for line in Path("/proc/self/mounts").read_text().splitlines()]
    root = next(mount[1] for mount in mounts if mount[2] == "cgroup2")
    own = Path("/proc/self/cgroup").read_text().rpartition("0::")[2].strip()
    folder = Path(root + own) / f"kiln-test-{os.getpid()}"
    folder.mkdir()
    yield folder
    for inner, _, _ in os.walk(folder, topdown=False):
        Path(inner).rmdir()


class Store:
    """What a kiln holds of the last minutes."""

    def __init__(self, server):
        self.server = server
        self.api = server.client()

    def stacks(self, selector="{}", profile_type=CPU, since=None):
        return self.api.stacks(Query(profile_type, selector, since or now_ms() - 600_000, now_ms()))

    def series(self):
        found = self.api.series(now_ms() - 600_000, now_ms())
        return [{name: value for name, value in s.items() if name[:2] != "__"} for s in found]

    def steady_stacks(self, seconds, profile_type=CPU):
        """That much time, from rounds that began once the process's tables had been loaded."""
        for _ in range(2):
            since = now_ms()
            wait_until(lambda at=since: self.stacks("{}", profile_type, at), "a new round ends")
        since = now_ms()
        wait_until(
            lambda: sum(self.stacks("{}", profile_type, since).values()) >= seconds * 1e9,
            f"{seconds} s have been sampled",
        )
        return self.stacks("{}", profile_type, since)


@pytest.fixture
def agent_flags():
    return [
        "-agent.ebpf.enabled",
        "-agent.ebpf.sample-rate=997",
        "-agent.ebpf.collect-interval=250ms",
    ]


@pytest.fixture
def watch(start_kiln, agent_flags):
    """watch(process or cgroup, *flags) starts a kiln that collects, and returns its Store."""

    def start(target, *flags):
        only = f"cgroup={target}" if isinstance(target, Path) else f"pids={target.pid}"
        return Store(start_kiln(*agent_flags, f"-agent.ebpf.{only}", *flags))

    return start


@pytest.fixture
def store(kiln):
    return Store(kiln)
