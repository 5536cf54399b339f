"""Each allocation, write and sync of a real kiln fails in turn, until a run meets no fault."""

import shutil
import time
from http.client import HTTPException

import pytest

from harness import pprof
from harness.client import CPU, ApiError, Query
from harness.faults import ALLOCATION, CHANGE
from harness.insight import find
from harness.ledger import EVERYTHING, NOON, Ledger
from harness.server import StartError

FLAGS = ("-auth.multitenancy-enabled=true", "-admin.enable-api")
DELETE = "/kiln.v1.AdminService/DeleteProfiles"


class Sweep:
    """Iterating gives a name for each run, in which `attempt` is called once."""

    def __init__(self, faults, kind, least):
        self.faults, self.kind, self.least = faults, kind, least
        self.nth = self.failure_count = 0
        self.has_fired = True

    def __iter__(self):
        while self.has_fired:
            self.nth += 1
            yield f"run-{self.nth}"
        assert self.failure_count >= self.least, "the faults did not reach kiln"

    def attempt(self, action, *arguments):
        """Returns the result in a list, or an empty one after a failure that clients retry."""
        self.faults.arm(self.kind, self.nth)
        try:
            return [action(*arguments)]
        except ApiError as refusal:
            assert refusal.status == 503, f"fault {self.nth}: {refusal}"
        except (ConnectionError, HTTPException):
            assert self.kind == ALLOCATION
        except StartError as refusal:
            assert "exit status 1:" in str(refusal)
            assert "Input/output error" in str(refusal)
        finally:
            self.has_fired = self.faults.disarm(self.kind)
        assert self.has_fired, "it failed by itself"
        self.failure_count += 1
        return []


def filled(client, count=2):
    ledger = Ledger(service_count=1)
    for _ in range(count):
        ledger.send(client)
    return ledger


def until_taken(action, *arguments):
    """After a failed commit, writes are refused for a second."""
    for _ in range(10_000):
        try:
            return action(*arguments)
        except ApiError as refusal:
            assert refusal.status == 503
            time.sleep(0.005)
    pytest.fail("kiln did not recover")


def test_a_write_without_memory(start_faulty):
    kiln, faults = start_faulty(*FLAGS)
    sweep = Sweep(faults, ALLOCATION, least=50)
    ledgers = {}
    for tenant in sweep:
        client = kiln.client(tenant)
        ledger = ledgers[tenant] = Ledger()
        sweep.attempt(ledger.send, client)
        ledger.check(client)
        until_taken(ledger.send, client, 0)
        ledger.check(client)
    kiln.kill()
    kiln.start()
    for tenant, ledger in ledgers.items():
        ledger.check(kiln.client(tenant))


def test_a_write_on_a_failing_disk(start_faulty):
    kiln, faults = start_faulty()
    sweep = Sweep(faults, CHANGE, least=4)
    ledger = Ledger()
    for _ in sweep:
        client = kiln.client()
        client.flush()
        sweep.attempt(ledger.send, client)
        ledger.check(client)
        kiln.kill()
        ledger.check(kiln.start().client())


@pytest.mark.parametrize(
    ("kind", "is_pinned", "least", "failed_steps"),
    [
        (ALLOCATION, False, 20, ["straight to the bucket"]),
        (CHANGE, True, 4, ["straight to the bucket", "upload a block"]),
        (CHANGE, False, 0, ["erase what is stored elsewhere"]),
    ],
)
def test_a_cut_and_an_upload(start_faulty, kind, is_pinned, least, failed_steps):
    """A query pins the head. Otherwise its log is dropped during the upload, and takes the faults.
    A failed cut fails no flush, since the head then goes straight to the bucket.
    """
    kiln, faults = start_faulty(*FLAGS)
    sweep = Sweep(faults, kind, least)
    ledgers = {}
    for tenant in sweep:
        client = kiln.client(tenant)
        ledger = ledgers[tenant] = Ledger()
        until_taken(ledger.send, client, 0)
        if is_pinned:
            ledger.check(client)
        if not sweep.attempt(client.flush):
            ledger.check(client)
            client.flush()
        ledger.check(client)
        client.close()
    assert [step for step in failed_steps if step not in kiln.log()] == []
    kiln.restart_without_data()
    client = kiln.client()
    for tenant, ledger in ledgers.items():
        client.headers["X-Scope-OrgID"] = tenant
        ledger.check(client)


def test_a_start_on_a_failing_disk(start_faulty, tmp_path):
    kiln, faults = start_faulty()
    ledger = filled(kiln.client())
    kiln.kill()
    crashed = shutil.copytree(kiln.data, tmp_path / "crashed")
    sweep = Sweep(faults, CHANGE, least=5)
    for _ in sweep:
        shutil.rmtree(kiln.bucket)
        shutil.rmtree(kiln.data)
        shutil.copytree(crashed, kiln.data)
        if not sweep.attempt(kiln.start):
            kiln.start()
        ledger.check(kiln.client())
        kiln.kill()


QUESTIONS = {
    "flame graph": lambda client: client.stacks(EVERYTHING),
    "diff": lambda client: client.diff(EVERYTHING, EVERYTHING._replace(start=NOON), maxNodes=4),
    "pprof": lambda client: client.profile(EVERYTHING).by_locations(),
    "timeline": lambda client: client.timelines(EVERYTHING, 3600, groupBy=["pod"], exemplarType=2),
    "series": lambda client: client.series(EVERYTHING.start, EVERYTHING.end, '{pod=~"p.*"}'),
    "search": lambda client: find(client, EVERYTHING, "shared"),
}


@pytest.mark.parametrize("question", QUESTIONS)
def test_a_query_without_memory(start_faulty, question):
    """Of a block and a head that disagree. tests/unit/store does so with an empty cache too."""
    kiln, faults = start_faulty()
    client = kiln.client()
    ledger = filled(client)
    client.flush()
    for number in 0, 2:
        ledger.send(client, number)
    ledger.check(client)
    right = QUESTIONS[question](client)
    sweep = Sweep(faults, ALLOCATION, least=50)
    for _ in sweep:
        assert sweep.attempt(QUESTIONS[question], client) in ([], [right]), sweep.nth
    assert client.metrics()['kiln_memory_used_bytes{share="queries"}'] == 0


@pytest.mark.parametrize(("kind", "least"), [(ALLOCATION, 50), (CHANGE, 4)])
def test_a_deletion(start_faulty, kind, least):
    kiln, faults = start_faulty(*FLAGS)
    sweep = Sweep(faults, kind, least)
    request = {"labelSelector": '{pod="gone"}', "end": NOON}
    for tenant in sweep:
        client = kiln.client(tenant)
        for pod in "gone", "kept":
            labels = {"__name__": "process_cpu", "service_name": "shop", "pod": pod}
            until_taken(client.push, labels, pprof.cpu({pod: 1}, NOON))
        is_deleted = sweep.attempt(client.call, DELETE, request)
        left = client.stacks(Query(CPU, "{}", NOON, NOON))
        assert left == {"kept": 1} or (not is_deleted and left == {"kept": 1, "gone": 1})
        client.close()
