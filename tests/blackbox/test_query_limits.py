"""A query's cost is bounded: by its deadline, by its client's patience, and by its memory budget.

The endless queries here would each run for many minutes, far longer than a client waits.
"""

import base64
import json
import os
import socket
import struct
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from h2.connection import H2Connection

from harness import answers, pprof, shapes, wire
from harness.blocks import EAGER, is_compacted
from harness.client import (
    CPU,
    DAY_MS,
    PUSH,
    QUERIER,
    ApiError,
    Client,
    Query,
    noon_yesterday_ms,
    push_request,
)
from harness.insight import INSIGHT
from harness.server import Server, wait_until

TIME = noon_yesterday_ms()
MERGE = "SelectMergeStacktraces"
STACKS = {"a": 1, "a;b": 2, "e;b": 5}
SMALL = Query(CPU, '{service_name="small"}', TIME, TIME)
INLINED = SMALL._replace(selector='{service_name="inlined"}')
# Too many states for RE2's automaton, so each of a value's bytes costs thousands of steps.
SLOW_MATCHERS = SMALL._replace(selector='{service_name="wide"' + ',text=~"(.*a){900}.*"' * 8 + "}")

SLOW_MISS = "(.*a){900}.*b"
NO_SIZE_LIMIT = "-validation.max-profile-size-bytes=0"


def labels(service):
    return {"__name__": "process_cpu", "service_name": service}


@pytest.fixture(scope="module")
def inlined():
    """A location of half a million inlined calls, called from 100,000 lines of one function."""
    return pprof.restamp(shapes.inlined(500_000, 100_000), TIME)


@pytest.fixture(scope="module")
def bucket(tmp_path_factory, inlined):
    """A bucket with the services that the queries above select."""
    with Server(tmp_path_factory.mktemp("endless"), NO_SIZE_LIMIT) as server:
        client = server.client()
        client.push(labels("small"), pprof.cpu(STACKS, TIME))
        client.push(labels("inlined"), inlined)
        texts = ((("text", "a" * 2000 + str(number)),) for number in range(1000))
        samples = [pprof.Sample(pprof.stack("main"), (1,), text) for text in texts]
        client.push(labels("wide"), pprof.encode(pprof.Profile(samples, TIME * 10**6)))
    return f"-storage.filesystem.dir={server.bucket}"


def finished(client, code):
    """How many queries have ended with `code`."""
    return sum(
        count
        for name, count in client.metrics().items()
        if name.startswith("kiln_query_duration_seconds_count") and f'code="{code}"' in name
    )


def query_memory(client):
    [used] = (
        size
        for name, size in client.metrics().items()
        if name.startswith("kiln_memory_used_bytes") and '"queries"' in name
    )
    return used


def expect_deadline(client, method, request):
    with pytest.raises(ApiError, match="narrow") as caught:
        client.call(method, request)
    assert (caught.value.status, caught.value.code) == (504, "deadline_exceeded")


def test_an_endless_query_ends_at_its_deadline(start_kiln, bucket, inlined):
    client = start_kiln(bucket, "-querier.timeout=500ms").client()
    listing = {"start": TIME, "end": TIME, "matchers": [SLOW_MATCHERS.selector]}
    long_call_site = {"callSite": [{"name": "cpu"}] * 200_000}
    upload = {"name": "a", "profile": base64.b64encode(inlined).decode()}
    for method, request in (
        (MERGE, INLINED.json()),
        (MERGE, INLINED.json(format="PROFILE_FORMAT_DOT")),
        ("SelectMergeProfile", INLINED.json(maxNodes=10)),
        ("/adhocprofiles.v1.AdHocProfileService/Upload", upload),
        (MERGE, SLOW_MATCHERS.json()),
        ("SelectSeries", SLOW_MATCHERS.json(step=1)),
        ("LabelNames", listing),
        (INSIGHT + "TopFunctions", {"profiles": INLINED.json()}),
        (INSIGHT + "FunctionLines", {"profiles": INLINED.json(), "function": "absent"}),
        (INSIGHT + "Compare", {"baseline": INLINED.json(), "head": INLINED.json()}),
        ("SelectSeries", INLINED.json(step=1, stackTraceSelector=long_call_site)),
    ):
        expect_deadline(client, method, request)
    wait_until(lambda: query_memory(client) == 0, "the queries' memory is free")


@pytest.mark.parametrize("place", ["head", "merged block"])
def test_a_costly_expression_ends_at_the_deadline_whatever_it_is_tried_on(start_kiln, place):
    kiln = start_kiln(*EAGER)
    client, long = kiln.client(), [f"{number}{'a' * 2000}" for number in range(2000)]
    small = pprof.cpu(STACKS, TIME)
    client.call_proto(PUSH, b"".join(push_request(labels(name), small) for name in long[:300]))
    client.push(labels("names"), pprof.cpu(dict.fromkeys(long, 1), TIME))
    types = [("cpu", "nanoseconds"), *((name, "count") for name in long[:63])]
    typed = pprof.Profile([pprof.Sample(pprof.stack("a"), (1,) * 64)], TIME * 10**6, types)
    client.push(labels("types"), pprof.encode(typed))
    if place != "head":
        client.flush()
        client.push(labels("names"), small)
        client.flush()
        wait_until(lambda: is_compacted(kiln, 1), "the blocks are merged")

    client.headers["Connect-Timeout-Ms"] = "200"
    of_services = "{" + f'service_name!~"{SLOW_MISS}",' * 50 + 'service_name="none"}'
    of_types = '{service_name="types"' + f',__type__!~"{SLOW_MISS}"' * 250 + "}"
    names = SMALL._replace(selector='{service_name="names"}').json()
    for method, request in (
        (MERGE, SMALL._replace(selector=of_services).json()),
        ("LabelNames", {"start": TIME, "end": TIME, "matchers": [of_types]}),
        (INSIGHT + "Find", {"profiles": names, "pattern": "|".join([SLOW_MISS] * 2 + [".{999}c"])}),
    ):
        expect_deadline(client, method, request)


def test_a_clients_own_timeout_is_a_deadline_too(start_kiln, bucket):
    client = start_kiln(bucket, "-querier.timeout=1h").client()
    client.headers["Connect-Timeout-Ms"] = "300"
    expect_deadline(client, MERGE, INLINED.json())


def test_time_in_the_queue_counts(start_kiln, bucket):
    kiln = start_kiln(bucket, "-querier.timeout=1s")
    clients = [kiln.client() for _ in range(10 * os.cpu_count())]
    with ThreadPoolExecutor(len(clients)) as pool:
        list(pool.map(lambda client: expect_deadline(client, MERGE, INLINED.json()), clients))
    metrics = clients[0].metrics().items()
    worked = sum(v for name, v in metrics if name.startswith("kiln_query_duration_seconds_sum"))
    assert worked < len(clients) / 2  # With a second each, it could not be.


def cpu_ticks(kiln):
    fields = Path(f"/proc/{kiln.pid}/stat").read_text().rpartition(")")[2].split()
    return int(fields[11]) + int(fields[12])


@pytest.mark.parametrize("query", [INLINED, SLOW_MATCHERS], ids=["merging", "matching"])
@pytest.mark.parametrize("how", ["close", "reset", "cancel the stream"])
def test_a_query_stops_when_its_client_leaves(start_kiln, bucket, query, how):
    kiln = start_kiln(bucket, "-querier.timeout=1h")
    client, url, idle_ticks = kiln.client(), urlsplit(kiln.url), cpu_ticks(kiln)
    body = json.dumps(query.json()).encode()
    h2 = H2Connection()
    with socket.create_connection((url.hostname, url.port)) as sock:
        if how == "cancel the stream":
            h2.initiate_connection()
            start = {":method": "POST", ":scheme": "http", ":authority": "kiln"}
            headers = start | {":path": QUERIER + MERGE, "content-type": "application/json"}
            h2.send_headers(1, list(headers.items()))
            h2.send_data(1, body, end_stream=True)
            sock.sendall(h2.data_to_send())
        else:
            head = f"POST {QUERIER + MERGE} HTTP/1.1\r\nHost: kiln\r\nContent-Length: {len(body)}"
            sock.sendall(f"{head}\r\nContent-Type: application/json\r\n\r\n".encode() + body)
        wait_until(lambda: cpu_ticks(kiln) > idle_ticks + 30, "the query is well under way")

        if how == "cancel the stream":
            h2.reset_stream(1)
            sock.sendall(h2.data_to_send())
        else:
            sock.setsockopt(
                socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", how == "reset", 0)
            )
            sock.close()
        wait_until(lambda: finished(client, "canceled") == 1, "the query has stopped")
    wait_until(lambda: query_memory(client) == 0, "its memory is free")
    assert client.stacks(SMALL) == STACKS


def test_a_selector_has_at_most_256_matchers(api):
    api.push(labels("small"), pprof.cpu(STACKS, TIME))
    half = "{" + 'pod!="a",' * 128 + "}"
    assert api.label_values("service_name", TIME, TIME, half, half) == ["small"]
    with pytest.raises(ApiError, match="the limit is 256 matchers") as caught:
        api.label_values("service_name", TIME, TIME, half, half, '{pod!="a"}')
    assert caught.value.status == 400


@pytest.mark.parametrize("huge", [2**31, 2**32, 2**63 - 1])
def test_a_huge_max_nodes_on_a_small_profile_fits_the_least_memory(start_kiln, huge):
    client = start_kiln("-memory-limit=64MiB", "-querier.max-flamegraph-nodes-max=0").client()
    client.push(labels("small"), pprof.cpu(STACKS, TIME))
    assert client.stacks(SMALL, maxNodes=huge) == STACKS
    assert client.diff(SMALL, SMALL, maxNodes=huge) == (STACKS, STACKS)
    assert client.timelines(SMALL, 1, limit=huge) == {(): {TIME: 8}}
    for form in ("json", "pprof", "collapsed", "dot"):
        params = {"query": CPU, "from": TIME, "until": TIME, "format": form}
        whole = client.get("/pyroscope/render", params).ok().body
        assert client.get("/pyroscope/render", params | {"maxNodes": huge}).ok().body == whole
    tree = client.call(MERGE, SMALL.json(maxNodes=huge, format="PROFILE_FORMAT_TREE"))["tree"]
    assert answers.tree(base64.b64decode(tree)) == STACKS
    pgo = SMALL.proto() + wire.field(6, wire.field(2, wire.message(2**32 - 1)))
    assert pprof.decode(client.call_proto("SelectMergeProfile", pgo)).stacks() == STACKS


def test_heavy_queries_at_once_are_exact_or_refused_and_give_their_memory_back(start_kiln):
    kiln = start_kiln("-memory-limit=64MiB")
    client, count = kiln.client(), 40
    for number in range(count):
        stacks = {f"f{number};g{leaf}" + ";f" * 100: 1 for leaf in range(100)}
        client.push(labels("deep"), pprof.cpu(stacks, TIME + number))
    client.flush()

    def ask(profile_count):
        request = Query(CPU, "{}", TIME, TIME + profile_count - 1).json()
        with closing(Client(kiln.url)) as own:
            try:
                return int(own.call(MERGE, request)["flamegraph"]["total"]) // 100
            except ApiError as refusal:
                assert "-memory-limit" in refusal.message
                return refusal.status

    sizes = [1, 2, 3, count] * 8
    with ThreadPoolExecutor(16) as pool:
        outcomes = list(pool.map(ask, sizes))
    assert all(got in (size, 429, 503) for size, got in zip(sizes, outcomes, strict=True))
    for size, expected in ((count, 429), (2, 2)):
        wait_until(lambda: query_memory(client) == 0, "the queries' memory is free")
        assert ask(size) == expected


def test_thirty_days_of_blocks_get_every_kind_of_answer(kiln):
    times = [TIME - day * DAY_MS for day in reversed(range(30))]
    for time in times:
        kiln.client().push(labels("small"), pprof.cpu(STACKS, time))
    kiln.client().flush()
    kiln.restart_without_data()
    client = kiln.client()
    month = SMALL._replace(start=TIME - 30 * DAY_MS)
    total = {stack: 30 * value for stack, value in STACKS.items()}
    assert client.stacks(month) == client.profile(month).stacks() == total
    assert client.timelines(month, 15) == {(): dict.fromkeys(times, 8)}
    [heatmap] = client.call("SelectHeatmap", month.json(step=15, queryType=1))["series"]
    assert [int(slot["timestamp"]) for slot in heatmap["slots"]] == times
    assert client.label_values("service_name", month.start, month.end) == ["small"]
    page = client.get("/pyroscope/render", {"query": CPU, "from": month.start}).ok().json()
    assert answers.flamegraph(page["flamebearer"]) == total
    assert sum(page["timeline"]["samples"]) == 30 * 8


def test_a_picture_of_many_tenants_needs_memory_only_for_their_variety(start_kiln, now):
    kiln = start_kiln("-memory-limit=64MiB", "-auth.multitenancy-enabled=true")
    stacks = {";".join([f"root{i}", *(f"f{j}" for j in range(99))]): 1 for i in range(40)}
    profile = pprof.cpu(stacks, now)
    tenants, services = [f"team{i}" for i in range(12)], 16
    for client in map(kiln.client, tenants):
        for service in range(services):
            client.push({"__name__": "process_cpu", "service_name": f"s{service}"}, profile)
        client.flush()
    client, query = kiln.client("|".join(tenants)), Query(CPU, "{}", now - 1, now)
    expected = dict.fromkeys(stacks, len(tenants) * services)
    assert client.stacks(query, maxNodes=8192) == expected
    assert client.diff(query, query, maxNodes=8192) == (expected, expected)
