"""Pull mode against Go's own runtime. A go-between keeps what each scrape was answered."""

import os
import subprocess
import threading
from collections import Counter, defaultdict
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import pytest

from harness import pprof
from harness.client import CPU, Client
from harness.cluster import Cluster
from harness.etcd import Etcd
from harness.go_between import GoBetween
from harness.oracle import without_shapes
from harness.scraping import ALLOC_OBJECTS, ALLOC_SPACE, KINDS, endpoints, flag, heap, job, lately
from harness.server import free_port, wait_until

COUNTERS = [
    ("allocs", 0, ALLOC_OBJECTS),
    ("allocs", 1, ALLOC_SPACE),
    ("mutex", 0, "mutex:contentions:count:contentions:count"),
    ("mutex", 1, "mutex:delay:nanoseconds:contentions:count"),
    ("block", 0, "block:contentions:count:contentions:count"),
    ("block", 1, "block:delay:nanoseconds:contentions:count"),
]


def stacks_of(body, column):
    """The server names a generic function without its type arguments."""
    sums = Counter()
    for stack, value in pprof.decode(body).stacks(column).items():
        sums[without_shapes(stack)] += value
    return sums


class Recorder(GoBetween):
    """`lives` has, for each life of the target, the profiles that it gave, by path."""

    def __init__(self, url):
        self.lives = [defaultdict(list)]
        self.is_open = True
        self.refusals = Counter()
        super().__init__(url, self._keep)

    def _keep(self, request, forward):
        name = request.path.rpartition("/")[2].partition("?")[0]
        if not self.is_open:
            self.refusals[name] += 1
            return 503, b""
        status, body = forward()
        if status == 200:
            self.lives[-1][name].append(body)
        return status, body

    def wait_for_round(self):
        """Until each kind has been scraped, from start to end."""
        life = self.lives[-1]
        counts = {name: len(life[name]) for name in ("allocs", "mutex", "block")}
        wait_until(lambda: all(len(life[n]) > counts[n] + 1 for n in counts), "a round is over")

    def shut(self):
        """Returns once the scraper has taken every answer that was given."""
        self.refusals.clear()
        self.is_open = False
        wait_until(lambda: len(self.refusals) == len(KINDS), "each kind is refused")

    def added(self, name, column):
        """The last scrape of each life, less the first of all."""
        sums = Counter()
        for life in self.lives:
            sums.update(stacks_of(life[name][-1], column))
        sums.subtract(stacks_of(self.lives[0][name][0], column))
        return {stack: value for stack, value in sums.items() if value}


def stored(kiln, profile_type):
    return kiln.client().stacks(lately(profile_type))


def below(stacks, function):
    return sum(value for stack, value in stacks.items() if function in stack.split(";"))


@pytest.fixture(scope="module")
def service(program, tmp_path_factory):
    path = tmp_path_factory.mktemp("go") / "service"
    source = Path(__file__).parent / "service" / "main.go"
    subprocess.run([program("go"), "build", "-o", path, source], check=True)
    return path


@contextmanager
def running(service, port):
    with subprocess.Popen([service, f"127.0.0.1:{port}"]) as process:
        try:
            with closing(Client(f"http://127.0.0.1:{port}")) as client:

                def listens():
                    with suppress(OSError):
                        return client.get("/")

                wait_until(listens, "the service listens")
                yield client
        finally:
            process.kill()


def test_a_go_service_is_counted_exactly_across_its_restart(start_kiln, service):
    port = free_port()
    with closing(Recorder(f"http://127.0.0.1:{port}")) as recorder:
        with running(service, port) as client:
            client.get("/work").ok()
            kiln = start_kiln(flag(job(recorder.url, kinds=KINDS)))
            recorder.wait_for_round()
            for _ in range(2):
                client.get("/work").ok()
            recorder.wait_for_round()
            recorder.shut()
        # The second life does more than the first, so its totals do not fall.
        with running(service, port) as client:
            for _ in range(20):
                client.get("/work").ok()
            recorder.lives.append(defaultdict(list))
            recorder.is_open = True
            recorder.wait_for_round()
            for _ in range(8):
                client.get("/work").ok()
            recorder.wait_for_round()
            recorder.shut()
    kiln.flags = []
    kiln.restart()

    # A collection that starts there may allocate a few bytes of its own.
    assert below(stored(kiln, ALLOC_SPACE), "main.allocate") // (1000 * 4096) == 30
    for name, column, profile_type in COUNTERS:
        assert stored(kiln, profile_type) == recorder.added(name, column) != {}, profile_type
    cpu = Counter()
    for life in recorder.lives:
        for body in life["profile"]:
            cpu.update(stacks_of(body, 1))
    assert stored(kiln, CPU) == cpu
    assert below(cpu, "main.spin")
    assert below(stored(kiln, "goroutine:goroutine:count:goroutine:count"), "main.main")


def test_etcd_is_counted_exactly(start_kiln, program, tmp_path):
    with (
        Etcd(program("etcd"), tmp_path / "etcd", "--enable-pprof") as etcd,
        closing(Recorder(etcd.url)) as recorder,
        closing(Client(etcd.url)) as client,
    ):
        kiln = start_kiln(flag(job(recorder.url, kinds=KINDS)))
        recorder.wait_for_round()
        for _ in range(40):
            client.call("/v3/kv/put", {"key": "a2V5", "value": "QUFB" * 100_000})
        recorder.wait_for_round()
        assert {endpoint["health"] for endpoint in endpoints(kiln)} == {"up"}
        recorder.shut()
    kiln.flags = []
    kiln.restart()
    for name, column, profile_type in COUNTERS[:4]:
        assert stored(kiln, profile_type) == recorder.added(name, column), profile_type
    assert sum(stored(kiln, ALLOC_SPACE).values()) > 40 * 300_000


def test_go_tool_pprof_reads_kilns_own_profiles(kiln, program, tmp_path):
    load = pprof.cpu({f"main;f{i % 99};g{i}": 1 for i in range(20_000)}, 0)
    client = kiln.client()
    # Go compiles the tool when it is first used.
    subprocess.run([program("go"), "tool", "-n", "pprof"], check=True, capture_output=True)
    # A busy second gives at most 49 samples, of which a third are in batch_submit.
    cases = [("profile?seconds=4", "cpu"), ("heap", "inuse_space"), ("allocs", "alloc_space")]
    for path, default_type in cases:
        command = [program("go"), "tool", "pprof", "-top", f"{kiln.url}/debug/pprof/{path}"]
        with (tmp_path / "top").open("w") as out:
            environment = os.environ | {"PPROF_TMPDIR": str(tmp_path)}
            with subprocess.Popen(command, env=environment, stdout=out) as tool:
                while tool.poll() is None:
                    client.push({"__name__": "process_cpu", "service_name": "shop"}, load)
        top = (tmp_path / "top").read_text()
        assert tool.returncode == 0
        assert f"Type: {default_type}" in top
        assert ("batch_submit" if default_type == "cpu" else "chunk_allocate") in top


def test_the_agents_of_a_cluster_share_targets_and_take_them_over(program, start_target, tmp_path):
    lock = threading.Lock()
    asked = defaultdict(list)

    def answer(number, path):
        with lock:
            asked[number].append(path.rpartition("=")[2])
            return heap([(f"f{number}", len(asked[number]))])

    addresses = [start_target(lambda path, n=n: answer(n, path)).address for n in range(20)]
    with (
        Etcd(program("etcd"), tmp_path / "etcd") as etcd,
        Cluster(tmp_path, etcd, f"-storage.filesystem.dir={tmp_path / 'bucket'}") as cluster,
    ):
        store, agent = (
            cluster.add(name, flag(job(*addresses, params={"by": name[:2]})))
            for name in ("all-1", "agent-1")
        )
        wait_until(lambda: all(len(n.states("scrapers")) == 2 for n in (store, agent)), "they meet")

        def askers(rounds):
            """Who asks each target in the next rounds, once a scrape under way has ended."""
            starts = [len(asked[n]) + 1 for n in range(20)]
            wait_until(lambda: all(len(asked[n]) >= starts[n] + rounds for n in range(20)), "asked")
            return ["+".join(sorted(set(asked[n][starts[n] :]))) for n in range(20)]

        assert set(askers(3)) == {"al", "ag"}
        agent.stop()
        wait_until(lambda: len(store.states("scrapers")) == 1, "the agent has left")
        assert set(askers(2)) == {"al"}
        counted = stored(store, ALLOC_OBJECTS)
    assert all(2 <= counted[f"f{n}"] < len(asked[n]) for n in range(20))
