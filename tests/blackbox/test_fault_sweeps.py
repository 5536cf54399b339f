"""Each allocation, write and sync of a real kiln fails in turn, until a run meets no fault."""

import base64
import itertools
import shutil

import pytest

from harness import pprof, shapes
from harness.client import CPU, Query, multipart
from harness.faults import ALLOCATION, CHANGE
from harness.insight import RULES, compare, find
from harness.ledger import EVERYTHING, NOON, Ledger
from harness.scraping import ALLOC_OBJECTS, flag, heap, job, lately
from harness.server import wait_until
from harness.sweep import Sweep, until_taken

FLAGS = ("-auth.multitenancy-enabled=true", "-admin.enable-api")
DELETE = "/kiln.v1.AdminService/DeleteProfiles"


def filled(client, count=2):
    ledger = Ledger(service_count=1)
    for _ in range(count):
        ledger.send(client)
    return ledger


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


UPLOADS = {
    "pprof": shapes.label_values(2),
    "folded": shapes.folded(2),
    "lines": shapes.folded(2),
    "trie": shapes.nodes(2),
    "tree": shapes.nodes(2),
    "jfr": shapes.jfr(2),
    "speedscope": shapes.speedscope(2),
    "perf_script": shapes.perf_script(2),
    "cpuprofile": shapes.cpuprofile(2),
    "otlp": shapes.otlp(NOON, stacks=2),
}


@pytest.mark.parametrize("form", UPLOADS)
def test_an_upload_without_memory_is_whole_when_sent_again(start_faulty, form):
    """As far as the ingester: from there on, every format goes the way of a Push."""

    def send(client):
        if form == "otlp":
            headers = {"Content-Type": "application/protobuf"}
            return client.request("POST", shapes.OTLP, UPLOADS[form], headers).ok()
        params = {"name": "shop{pod=a}", "format": form, "from": NOON, "until": NOON + 10_000}
        body = multipart({form: UPLOADS[form]}) if form == "jfr" else [UPLOADS[form]]
        return client.ingest(params, *body).ok()

    def held(client):
        types = client.profile_types(EVERYTHING.start, EVERYTHING.end)
        return {name: client.stacks(EVERYTHING._replace(profile_type=name)) for name in types}

    kiln, faults = start_faulty(*FLAGS)
    send(kiln.client("spared"))
    right = held(kiln.client("spared"))
    assert right and all(right.values())
    sweep = Sweep(faults, ALLOCATION, least=50)
    for tenant in sweep:
        client = kiln.client(tenant)
        is_taken = sweep.attempt(send, client)
        if "storage is unavailable" in sweep.last_refusal:
            break
        if not is_taken:
            send(client)
        assert held(client) == right, sweep.nth
        client.close()
    assert sweep.failure_count >= sweep.least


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


@pytest.mark.parametrize(("kind", "least", "step"), [(ALLOCATION, 20, 7), (CHANGE, 5, 1)])
def test_a_start_after_a_crash(start_faulty, tmp_path, kind, least, step):
    """A start makes too many allocations to wait for each."""
    kiln, faults = start_faulty()
    ledger = filled(kiln.client())
    kiln.kill()
    crashed = shutil.copytree(kiln.data, tmp_path / "crashed")
    sweep = Sweep(faults, kind, least, step)
    for _ in sweep:
        shutil.rmtree(kiln.bucket)
        shutil.rmtree(kiln.data)
        shutil.copytree(crashed, kiln.data)
        if not sweep.attempt(kiln.start):
            kiln.start()
        ledger.check(kiln.client())
        kiln.kill()


RENDER = {"query": CPU + "{}", "from": EVERYTHING.start, "until": EVERYTHING.end}
QUESTIONS = {
    "flame graph": lambda client: client.stacks(EVERYTHING),
    "diff": lambda client: client.diff(EVERYTHING, EVERYTHING._replace(start=NOON), maxNodes=4),
    "pprof": lambda client: client.profile(EVERYTHING).by_locations(),
    "timeline": lambda client: client.timelines(EVERYTHING, 3600, groupBy=["pod"], exemplarType=2),
    "series": lambda client: client.series(EVERYTHING.start, EVERYTHING.end, '{pod=~"p.*"}'),
    "search": lambda client: find(client, EVERYTHING, "shared"),
    "comparison": lambda client: compare(client, EVERYTHING, EVERYTHING._replace(start=NOON)),
    "render": lambda client: client.get("/pyroscope/render", RENDER).ok().body,
    "dot": lambda client: client.get("/pyroscope/render", RENDER | {"format": "dot"}).ok().body,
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


SETTING = {"setting": {"name": "theme", "value": "dark", "modifiedAt": 1}}
FILE = {"name": "file", "profile": base64.b64encode(shapes.functions(2)).decode()}
RULE = {"metricName": "profiles_recorded_cpu", "matchers": [f'{{__profile_type__="{CPU}"}}']}
DOCUMENTS = {
    "setting": ("/settings.v1.SettingsService/", "Set", SETTING, "Get"),
    "ad hoc profile": ("/adhocprofiles.v1.AdHocProfileService/", "Upload", FILE, "List"),
    "rule": (RULES, "UpsertRecordingRule", RULE, "ListRecordingRules"),
}


@pytest.mark.parametrize("document", DOCUMENTS)
@pytest.mark.parametrize(("kind", "least"), [(ALLOCATION, 20), (CHANGE, 2)])
def test_a_document_is_kept_whole_or_not_at_all(start_faulty, document, kind, least):
    def count(client):
        return sum(map(len, client.call(service + listing).values()))

    service, method, request, listing = DOCUMENTS[document]
    kiln, faults = start_faulty(*FLAGS)
    sweep = Sweep(faults, kind, least)
    for tenant in sweep:
        client = kiln.client(tenant)
        is_kept = sweep.attempt(client.call, service + method, request)
        assert count(client) in ([1] if is_kept else [0, 1]), sweep.nth
        client.close()
    sweep = Sweep(faults, ALLOCATION, least=10)
    for _ in sweep:
        assert sweep.attempt(count, client) in ([], [1]), sweep.nth


def test_an_agent_without_memory_goes_on_and_counts_nothing_twice(start_target, api, start_faulty):
    """Scrapes overlap and never end, so the faults fall at each distance from the one before."""

    def counting(name):
        counts = itertools.count(1)
        return lambda _: heap([(name, next(counts))])

    targets = {f"f{number}": start_target(counting(f"f{number}")) for number in range(50)}
    agent, faults = start_faulty(
        "-target=agent",
        f"-agent.server-address={api.url}",
        f"-agent.tenant-id={api.tenant}",
        flag(job(*(target.address for target in targets.values()))),
    )
    # The first discovery is tried once a second, and would take every fault.
    wait_until(lambda: all(target.requests for target in targets.values()), "all are scraped")
    for nth in range(1, 300):
        faults.arm(ALLOCATION, nth)
        wait_until(lambda: faults.has_fired(ALLOCATION), "an allocation fails")
    before = api.stacks(lately(ALLOC_OBJECTS))

    def have_all_grown():
        totals = api.stacks(lately(ALLOC_OBJECTS))
        assert all(total < len(targets[name].requests) for name, total in totals.items())
        return all(totals.get(name, 0) > before.get(name, 0) for name in targets)

    wait_until(have_all_grown, "every target is scraped again")
    assert "the system refused" in agent.log()
