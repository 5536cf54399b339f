"""Clients that ask for more than kiln can give, and know what it owes them."""

import itertools
import random
import threading
import time
from collections import Counter
from collections.abc import Callable
from contextlib import closing

from harness import pprof, wire
from harness.client import CPU, PUSH, ApiError, Client, Query, push_request

START_MS = 1_000_080_000_000  # 2001, so that a fast machine does not run into the future.
SPACING_MS = 300_000  # A day fills up within seconds, so that merges keep ending.
SERVICE_COUNT = 8
SHARES = ("uploads", "recent profiles", "queries")

_ROOT = "root-########"
_RETRIED = {(503, "unavailable")}
_TOO_WIDE = {(429, "resource_exhausted")}  # A query that would not fit even alone.


class Tenant:
    """Numbered profiles. Each has a root frame and a pod of its own, so all of its stacks and
    series are new to kiln, and any answer shows how often it was counted. They are made from one
    template, so that sending one costs little more than copying it.
    """

    def __init__(self, name: str, stack_count: int, series_count: int, padding: int = 0) -> None:
        chance = random.Random(1)
        functions = [f"package{i % 40}.function{i}" for i in range(600)]
        samples = [
            pprof.Sample(
                pprof.stack(";".join([_ROOT, *chance.choices(functions, k=8)])),
                (chance.randint(1, 9),),
                (("worker", str(i % series_count)),),
            )
            for i in range(stack_count)
        ]
        self.name = name
        self.total = sum(sample.values[0] for sample in samples)
        self.series_count = series_count
        self.numbers = itertools.count()
        self.sent: set[int] = set()
        self.acknowledged: set[int] = set()
        self.waits_s: list[float] = []
        self.refusals: Counter[str] = Counter()
        # A string that nothing uses takes room in an upload, and no time to parse.
        template = pprof.encode(pprof.Profile(samples)) + wire.field(6, "x" * padding)
        self._before, self._after = template.split(_ROOT.encode())

    def request(self, number: int) -> bytes:
        stamp = wire.field(9, (START_MS + number * SPACING_MS) * 10**6)
        profile = b"".join((self._before, b"root-%08d" % number, self._after, stamp))
        labels = {"service_name": f"s{number % SERVICE_COUNT}", "pod": str(number)}
        return push_request({"__name__": "process_cpu"} | labels, profile)

    def check_stacks(self, client: Client, numbers: range) -> None:
        """Reads the profiles' samples, through one flame graph."""
        owed = self.acknowledged.intersection(numbers)
        totals: Counter[int] = Counter()
        for stack, value in client.stacks(_query(numbers), maxNodes=2 * len(numbers)).items():
            totals[int(stack.partition(";")[0].removeprefix("root-"))] += value
        self._check(owed, dict(totals))

    def check_series(self, client: Client, numbers: range) -> None:
        """Reads the profiles' totals, through one timeline for each."""
        owed = self.acknowledged.intersection(numbers)
        query = _query(numbers)
        # A step reaches back from its point, so the second one holds the whole range.
        query = query._replace(start=query.start - 1)
        series = client.timelines(query, (query.end - query.start) / 1000, groupBy=["pod"])
        totals = {int(dict(pod)["pod"]): line.get(query.end, 0) for pod, line in series.items()}
        self._check(owed, {number: int(total) for number, total in totals.items() if total})

    def _check(self, owed: set[int], totals: dict[int, int]) -> None:
        lost = owed - totals.keys()
        assert not lost, f"{self.name} has lost the profiles {sorted(lost)[:10]}"
        wrong = {n: total for n, total in totals.items() if total != self.total}
        assert not wrong, f"each profile of {self.name} has {self.total}, but not these: {wrong}"
        assert totals.keys() <= self.sent, f"{self.name} has profiles that were never sent"


def _query(numbers: range) -> Query:
    start = START_MS + numbers.start * SPACING_MS
    return Query(CPU, "{}", start, start + len(numbers) * SPACING_MS - 1)


class Load:
    """Threads that go on until `stop`, or until one of them sees a promise broken."""

    def __init__(self, url: str) -> None:
        self.ended = threading.Event()
        self.faults: list[str] = []
        self.answered: list[int] = []  # How many profiles each checked answer covered.
        self.query_refusals: Counter[str] = Counter()
        self.fullest: dict[str, float] = {}  # By share, the most of it that was seen in use.
        self._url = url
        self._threads: list[threading.Thread] = []

    def start(self, step: Callable[[Client, Tenant], None], tenant: Tenant, count: int) -> None:
        def repeat() -> None:
            with closing(Client(self._url, tenant.name, timeout_s=180)) as client:
                try:
                    while not self.ended.is_set():
                        step(client, tenant)
                except Exception as fault:
                    self.faults.append(f"{step.__name__} as {tenant.name}: {fault!r}")
                    self.ended.set()

        for _ in range(count):
            self._threads.append(threading.Thread(target=repeat, daemon=True))
            self._threads[-1].start()

    def stop(self) -> None:
        self.ended.set()
        for thread in self._threads:
            thread.join()

    def flood(self, client: Client, tenant: Tenant) -> None:
        """Sends a profile until it is taken, and one in twenty once more after that."""
        number = next(tenant.numbers)
        request = tenant.request(number)
        tenant.sent.add(number)
        while not self._push(client, tenant, number, request):
            if self.ended.wait(random.uniform(0.2, 2)):
                return
        if number % 20 == 0:
            self._push(client, tenant, number, request)

    def trickle(self, client: Client, tenant: Tenant) -> None:
        """Sends up to five profiles a second, and never retries."""
        number = next(tenant.numbers)
        tenant.sent.add(number)
        self._push(client, tenant, number, tenant.request(number))
        self.ended.wait(0.2)

    def ask(self, client: Client, tenant: Tenant) -> None:
        """Asks about ten to ten thousand profiles: half of the time, the latest."""
        count = len(tenant.sent)
        end = count if random.random() < 0.5 else random.randint(0, count)
        numbers = range(max(end - int(10 ** random.uniform(1, 4)), 0), end + 1)
        try:
            random.choice((tenant.check_stacks, tenant.check_series))(client, numbers)
            self.answered.append(len(numbers))
        except ApiError as refusal:
            self.query_refusals[_cause(refusal, _RETRIED | _TOO_WIDE)] += 1
        self.ended.wait(0.5)

    def observe(self, client: Client, _: Tenant) -> None:
        metrics = client.metrics()
        for share in "uploads", "heads", "queries", "cache", "compaction":
            used = metrics[f'kiln_memory_used_bytes{{share="{share}"}}']
            limit = metrics[f'kiln_memory_limit_bytes{{share="{share}"}}']
            self.fullest[share] = max(self.fullest.get(share, 0), used / limit)
        self.ended.wait(0.5)

    def _push(self, client: Client, tenant: Tenant, number: int, request: bytes) -> bool:
        began = time.monotonic()
        try:
            client.call_proto(PUSH, request)
        except ApiError as refusal:
            tenant.refusals[_cause(refusal, _RETRIED)] += 1
            return False
        tenant.acknowledged.add(number)
        tenant.waits_s.append(time.monotonic() - began)
        return True


def _cause(refusal: ApiError, allowed: set[tuple[int, str]]) -> str:
    """Raises the refusal again unless it is allowed, and it names a share of the ceiling."""
    for share in SHARES:
        if (refusal.status, refusal.code) in allowed and f"leaves for {share}" in refusal.message:
            return f"{refusal.status} {share}"
    raise refusal
