"""The server as its operator sees it: probes, metrics, tenants and the memory ceiling."""

import base64
import itertools
import random
import select
import socket
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from http.client import HTTPConnection

import pytest

from harness import pprof, wire
from harness.blocks import EAGER, is_compacted
from harness.client import CPU, DAY_MS, PUSH, ApiError, Query, noon_yesterday_ms, push_request
from harness.server import wait_until

LABELS = {"__name__": "process_cpu", "service_name": "shop"}


def test_it_is_ready_as_soon_as_it_listens(kiln):
    assert kiln.client().get("/ready").ok().body.strip() == b"ready"


def test_probes_need_no_tenant(shared_kiln):
    for path in "/ready", "/metrics":
        assert shared_kiln.client().get(path).status == 200


def test_metrics_are_typed_and_follow_the_work_done(kiln, now):
    client = kiln.client()
    before = client.metrics()
    client.push(LABELS, pprof.cpu({f"main;f{n}": 1 for n in range(50_000)}, now))
    after = client.metrics()
    assert after["process_cpu_seconds_total"] > before["process_cpu_seconds_total"]

    reply = client.get("/metrics")
    assert reply.headers.get_content_type() == "text/plain"
    lines = reply.body.decode().splitlines()
    families = [line.split()[2] for line in lines if line.startswith("# TYPE ")]
    assert len(families) == len(set(families))
    assert [name for name in after if not name.startswith(tuple(families))] == []


def test_tenants_are_kept_apart_in_the_head_the_log_and_the_bucket(start_kiln, now):
    kiln = start_kiln("-auth.multitenancy-enabled=true")
    tenants = ["a", "a.b", "ab", "A", "it's(1)*!"]  # Some are prefixes of others.
    query = Query(CPU, "{}", now, now)
    for tenant in tenants:
        client = kiln.client(tenant)
        client.push(LABELS, pprof.cpu({"common": 1}, now))  # The same upload, yet no retry.
        client.push(LABELS | {"owner": tenant}, pprof.cpu({tenant: 2}, now))

    def check():
        for tenant in tenants:
            assert kiln.client(tenant).stacks(query) == {"common": 1, tenant: 2}
            assert kiln.client(tenant).label_values("owner", now, now) == [tenant]
        assert kiln.client("a|ab").stacks(query) == {"common": 2, "a": 2, "ab": 2}
        assert kiln.client("ab|ab").stacks(query) == {"common": 1, "ab": 2}
        assert kiln.client("b").stacks(query) == {}
        assert kiln.client("b").series(now, now) == []
        assert kiln.client("b").call("GetProfileStats") == {}

    check()
    kiln.kill()
    kiln.start()
    check()
    kiln.client("a").flush()
    kiln.restart_without_data()
    check()


@pytest.mark.parametrize("tenant", [None, "", "..", "a/b", "a|", "x" * 151])
def test_a_read_needs_a_valid_tenant(shared_kiln, now, tenant):
    with pytest.raises(ApiError) as refusal:
        shared_kiln.client(tenant).label_names(now, now)
    assert (refusal.value.status, refusal.value.code) == (401, "unauthenticated")


def test_no_tenant_name_leaves_its_own_directory(start_kiln, now):
    kiln = start_kiln("-auth.multitenancy-enabled=true", "-admin.enable-api")
    upload = {"name": "../../a", "profile": base64.b64encode(b"a 1").decode()}
    writes = {
        PUSH: {"series": [{"labels": [{"name": "__name__", "value": "../n"}]}]},
        "/settings.v1.SettingsService/Set": {"setting": {"name": "../../s", "value": "v"}},
        "/adhocprofiles.v1.AdHocProfileService/Upload": upload,
        "/settings.v1.RecordingRulesService/UpsertRecordingRule": {
            "metricName": "profiles_recorded_a",
            "matchers": [f'{{__profile_type__="{CPU}"}}'],
        },
    }
    raw = base64.b64encode(pprof.cpu({"a": 1}, now)).decode()
    writes[PUSH]["series"][0]["samples"] = [{"rawProfile": raw}]
    bad = [
        ".",
        "..",
        "../x",
        "/x",
        "a/blocks",
        "a\\..",
        "%2e%2e",
        "~staging",
        "a b",
        "é",
        "x" * 151,
    ]
    for tenant, method in itertools.product([*bad, "a|.."], writes):
        with pytest.raises(ApiError) as refusal:
            kiln.client(tenant).call(method, writes[method])
        assert refusal.value.status == 401

    odd = ["...", "..a", ".a", "-a", "*", "blocks", "x" * 150]
    for tenant, method in itertools.product(odd, writes):
        kiln.client(tenant).call(method, writes[method])
    kiln.client("a").flush()
    assert sorted(path.name for path in kiln.folder.iterdir()) == ["bucket", "data", "kiln.log"]
    owners = Counter(path.relative_to(kiln.bucket).parts[0] for path in kiln.bucket_files())
    assert owners == dict.fromkeys(odd, len(writes))


def test_without_multitenancy_the_header_is_ignored(kiln, now):
    kiln.client("a").push(LABELS, pprof.cpu({"main": 1}, now))
    for tenant in None, "b", "a|b":
        assert kiln.client(tenant).stacks(Query(CPU, "{}", now, now)) == {"main": 1}


def push_until_taken(client, labels, profile):
    """Retries as a client would, but only a refusal that asks for it."""
    for _ in range(3000):
        try:
            return client.push(labels, profile)
        except ApiError as refusal:
            if (refusal.status, refusal.code) not in {
                (429, "resource_exhausted"),
                (503, "unavailable"),
            }:
                raise
        time.sleep(0.01)
    return pytest.fail("the refusals never ended")


def test_at_the_memory_ceiling_heads_flush_early_and_nothing_is_lost(start_kiln, now):
    limit = 64 << 20
    kiln = start_kiln(f"-memory-limit={limit}")
    writer_count, name_size, name_count = 6, 4000, 100
    count = 2 * limit // (name_size * name_count)  # The symbols alone come to twice the limit.

    def stacks(number):
        filler = random.Random(number).randbytes(name_size // 2).hex()
        return {f"main;{n}-{filler}": number + 1 for n in range(name_count)}

    def write(writer):
        client = kiln.client()
        for number in range(writer, count, writer_count):
            push_until_taken(client, LABELS, pprof.cpu(stacks(number), now - number * 1000))

    with ThreadPoolExecutor(writer_count) as pool:
        list(pool.map(write, range(writer_count)))
    assert kiln.bucket_files()

    client = kiln.client()
    whole = Query(CPU, "{}", now - count * 1000, now)
    expected = {now - number * 1000: (number + 1) * name_count for number in range(count)}
    assert client.timelines(whole, 1) == {(): expected}

    # A tree that cannot fit fails alone: smaller queries and writes go on.
    with pytest.raises(ApiError) as refusal:
        client.stacks(whole)
    assert refusal.value.code == "resource_exhausted"
    for number in 0, count // 2, count - 1:
        at = now - number * 1000
        assert client.stacks(Query(CPU, "{}", at, at)) == stacks(number)
    push_until_taken(client, LABELS, pprof.cpu({"main": 1}, now))


def new_names(number, kib):
    """Stacks whose names come to that size, and compress little."""
    chance = random.Random(number)
    return {f"main;{base64.b64encode(chance.randbytes(768)).decode()}": 1 for _ in range(kib)}


@pytest.mark.parametrize("last_kib", [1200, 2000])
def test_a_head_that_filled_its_share_is_queried_and_compacted_under_the_same_ceiling(
    start_kiln, last_kib
):
    """The small profiles stop just short of sealing each head, and the last goes far past that."""
    kiln = start_kiln("-memory-limit=64MiB")
    client, start = kiln.client(), noon_yesterday_ms() - DAY_MS
    sizes = ([100] * 17 + [last_kib]) * 4
    for number, kib in enumerate(sizes):
        push_until_taken(client, LABELS, pprof.cpu(new_names(number, kib), start + number * 1000))
        if kib == last_kib:
            client.flush()

    def check():
        kiln.restart_without_data()
        client = kiln.client()
        for number in 0, 16, 18, len(sizes) - 2:
            at = start + number * 1000
            assert client.stacks(Query(CPU, "{}", at, at)) == new_names(number, sizes[number])
        # This reads the symbols of every partition, on as many cores as there are.
        whole = Query(CPU, "{}", start, start + len(sizes) * 1000)
        under_main = {"callSite": [{"name": "main"}]}
        expected = {start + number * 1000: kib for number, kib in enumerate(sizes)}
        assert client.timelines(whole, 1, stackTraceSelector=under_main) == {(): expected}

    check()
    kiln.flags += EAGER
    kiln.restart()
    wait_until(lambda: is_compacted(kiln, 1) or "compactor:" in kiln.log(), "all is merged")
    assert "compactor:" not in kiln.log()
    check()


def test_uploads_that_together_pass_the_ceiling_are_told_to_come_again(start_kiln, now):
    kiln = start_kiln(f"-memory-limit={64 << 20}")
    address, count = kiln.url.removeprefix("http://"), 80
    padding = wire.field(99, bytes(1 << 20))  # An unknown field.
    profiles = [pprof.cpu({f"f{number}": 1}, now) + padding for number in range(count)]
    with ExitStack() as stack:
        unfinished = []
        for profile in profiles:
            body = push_request(LABELS, profile)
            connection = stack.enter_context(closing(HTTPConnection(address, timeout=60)))
            headers = {"Content-Type": "application/proto", "Content-Length": len(body)}
            connection.request("POST", PUSH, body[:-1], headers)
            unfinished.append((connection, body[-1:]))
        assert kiln.client().get("/ready").status == 200
        statuses = []
        for connection, last_byte in unfinished:
            connection.send(last_byte)
            statuses.append(connection.getresponse().status)
    assert 503 in statuses
    assert set(statuses) <= {200, 503}

    client = kiln.client()
    for profile, status in zip(profiles, statuses, strict=True):
        if status != 200:
            push_until_taken(client, LABELS, profile)
    assert client.stacks(Query(CPU, "{}", now, now)) == {f"f{n}": 1 for n in range(count)}


def test_unfinished_headers_stay_within_their_share_of_the_ceiling(start_kiln):
    kiln = start_kiln("-memory-limit=64MiB")
    host, port = kiln.url.removeprefix("http://").split(":")
    with ExitStack() as stack:
        clients = [stack.enter_context(socket.create_connection((host, port))) for _ in range(60)]
        for client in clients:
            with suppress(ConnectionError):
                client.sendall(b"GET /ready HTTP/1.1\r\nX-Long: " + b"x" * 60_000 + b"\r\nX")
        wait_until(lambda: len(select.select(clients, [], [], 0)[0]) >= 30, "half are turned away")

    def is_given_back():
        with suppress(ConnectionError, ApiError):
            return kiln.client().metrics()['kiln_memory_used_bytes{share="headers"}'] < 60_000

    wait_until(is_given_back, "the memory is free again")
