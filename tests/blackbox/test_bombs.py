"""Input that is small to send and huge to take: a refusal that names the limit, under the ceiling.

Were one of these taken at its word, it would run far longer than a client waits.
"""

import base64
import gzip
import json
import random
from collections import Counter

import pytest

from harness import pprof, shapes, wire
from harness.blocks import EAGER, blocks, is_compacted, pass_count
from harness.client import (
    CPU,
    DAY_MS,
    PUSH,
    QUERIER,
    ApiError,
    Query,
    multipart,
    noon_yesterday_ms,
    push_request,
)
from harness.footprint import expect_peak_below
from harness.insight import INSIGHT
from harness.server import Server, wait_until

MIB = 1 << 20
CEILING = 512 * MIB
TIME = noon_yesterday_ms()
SHOP = {"__name__": "process_cpu", "service_name": "shop"}
ALL = Query(CPU, "{}", TIME, TIME)
PROTO, JSON = {"Content-Type": "application/proto"}, {"Content-Type": "application/json"}
OTLP_PROTO = {"Content-Type": "application/x-protobuf"}
GZIP = {"Content-Encoding": "gzip"}
MERGE, ADHOC = QUERIER + "SelectMergeStacktraces", "/adhocprofiles.v1.AdHocProfileService/Upload"
SIZE, BODY = "-validation.max-profile-size-bytes", "-distributor.ingestion-body-limit-mb"
MEMORY = "-memory-limit"
FORMATS = [
    "pprof",
    "folded",
    "lines",
    "trie",
    "tree",
    "jfr",
    "speedscope",
    "perf_script",
    "cpuprofile",
]


@pytest.fixture(scope="module")
def capped(tmp_path_factory):
    flags = (f"{MEMORY}={CEILING}", f"{SIZE}={8 * MIB}", f"{BODY}=16", "-auth.multitenancy-enabled")
    with Server(tmp_path_factory.mktemp("capped"), *flags) as server:
        yield server


@pytest.fixture
def client(capped, request):
    yield capped.client(f"t{abs(hash(request.node.name))}")
    expect_peak_below(capped, CEILING)


def send(client, form, body):
    if form == "otlp":
        return client.request("POST", shapes.OTLP, body, OTLP_PROTO)
    return client.ingest({"name": "shop", "format": form, "from": TIME}, body)


def expect_refusal(reply, limit):
    assert reply.status in (400, 413, 422), reply.body[:300]
    assert limit.encode() in reply.body


def adhoc(file):
    return json.dumps({"name": "a", "profile": base64.b64encode(file).decode()}).encode()


def test_a_gigabyte_of_gzip_is_refused_at_every_door(client):
    bomb = gzip.compress(bytes(4 * MIB)) * 256
    for form in FORMATS:
        expect_refusal(send(client, form, bomb), SIZE)
    expect_refusal(send(client, "pprof", gzip.compress(bomb)), SIZE)
    form, form_type = multipart({"profile": bomb})
    for path, body, headers, limit in (
        ("/ingest?name=a", form, form_type, SIZE),
        ("/ingest?name=a", bomb, form_type, BODY),
        ("/ingest?name=a&format=jfr", *multipart({"jfr": shapes.jfr(1), "labels": bomb}), SIZE),
        (PUSH, push_request(SHOP, bomb), PROTO, SIZE),
        (PUSH, push_request(SHOP, *[gzip.compress(bytes(4 * MIB))] * 2000), PROTO, BODY),
        (PUSH, bomb, PROTO | GZIP, BODY),
        (shapes.OTLP, bomb, OTLP_PROTO | GZIP, BODY),
        (MERGE, bomb, JSON | GZIP, str(4 * MIB)),
        (ADHOC, adhoc(bomb), JSON, "max_profile_size_bytes"),
    ):
        expect_refusal(client.request("POST", path, body, headers), limit)


EXPANSIONS = {
    "empty samples": ("pprof", lambda: shapes.repeats(1) + wire.field(2, b"") * 4_000_000, MEMORY),
    "inlined calls": ("pprof", lambda: shapes.inlined(100_000, 10_000), SIZE),
    "types of one long name": ("pprof", lambda: shapes.sample_types(300_000, 6 * MIB), "is 64"),
    "a long type": ("pprof", lambda: shapes.sample_types(1, 3000), "max-length-label-value"),
    "a trie's prefixes": ("trie", lambda: shapes.nodes_deep(100_000, 1, b"f" * 10), SIZE),
    "a tree's prefixes": ("tree", lambda: shapes.nodes_deep(100_000, 1), SIZE),
    "V8's prefixes": ("cpuprofile", lambda: shapes.cpuprofile(10_000, is_chain=True), SIZE),
    "open frames": ("speedscope", lambda: shapes.speedscope_events(5000, 1), SIZE),
    "a shared stack": ("otlp", lambda: shapes.otlp(TIME, profiles=10_000, depth=500_000), BODY),
    "a shared name": ("otlp", lambda: shapes.otlp(TIME, profiles=30_000, name="n" * 9 * MIB), SIZE),
}


@pytest.mark.parametrize("shape", EXPANSIONS)
def test_a_small_upload_that_spells_out_a_huge_one_is_refused(client, shape):
    form, make, limit = EXPANSIONS[shape]
    expect_refusal(send(client, form, make()), limit)
    assert client.stacks(ALL) == {}


def test_the_most_inlining_that_is_taken_does_not_stop_compaction(start_kiln):
    kiln = start_kiln(f"{MEMORY}=128MiB", *EAGER)
    client = kiln.client()
    for offset in range(2):
        client.push(SHOP, pprof.restamp(shapes.inlined(30_000, 1000), TIME + offset))
        client.flush()
    wait_until(
        lambda: is_compacted(kiln, 1) or pass_count(client, "compaction", "failure"), "a merge"
    )
    assert is_compacted(kiln, 1), kiln.log()
    expect_peak_below(kiln, 128 * MIB)


DEPTH = 100_000
DEEP = {
    "pprof": lambda: shapes.deep(DEPTH),
    "folded": lambda: shapes.folded_deep(DEPTH),
    "trie": lambda: shapes.nodes_deep(DEPTH, name=b"f;"),
    "tree": lambda: shapes.nodes_deep(DEPTH),
    "jfr": lambda: shapes.jfr(1, DEPTH),
    "speedscope": lambda: shapes.speedscope(1, DEPTH),
    "perf_script": lambda: shapes.perf_script(1, DEPTH),
    "cpuprofile": lambda: shapes.cpuprofile(DEPTH // 5, is_chain=True, samples=[DEPTH // 5 - 1]),
    "otlp": lambda: shapes.otlp(TIME, depth=DEPTH),
}


@pytest.mark.parametrize("form", DEEP)
def test_a_stack_of_100_000_frames_is_cut_to_the_limit(client, form):
    send(client, form, DEEP[form]()).ok()
    [stack] = client.stacks(ALL._replace(profile_type=client.profile_types(TIME, TIME)[0]))
    assert stack.count(";") + 1 == 1000


def test_without_that_limit_such_a_stack_gets_every_kind_of_answer(start_kiln):
    kiln = start_kiln(f"{MEMORY}=512MiB", "-validation.max-profile-stacktrace-depth=0", *EAGER)
    client, stack = kiln.client(), ";".join(["cpu"] * DEPTH)
    for offset in range(2):
        client.push(SHOP, pprof.restamp(shapes.deep(DEPTH), TIME + offset))
        client.flush()
    wait_until(lambda: is_compacted(kiln, 1), "the blocks are merged")
    assert client.profile(ALL).stacks() == {stack: 1}
    assert len(client.call(MERGE, ALL.json(maxNodes=2 * DEPTH))["flamegraph"]["levels"]) > DEPTH
    params = {"query": CPU, "from": TIME, "until": TIME, "maxNodes": 2 * DEPTH}
    render = "/pyroscope/render"
    assert client.get(render, params | {"format": "collapsed"}).ok().body == f"{stack} 1\n".encode()
    assert b"cpu" in client.get(render, params | {"format": "dot"}).ok().body
    assert (
        client.call("Diff", {"left": ALL.json(), "right": ALL.json()})["flamegraph"]["total"] == "2"
    )
    for method, more in (("TopFunctions", {}), ("FunctionLines", {"function": "cpu"})):
        assert client.call(INSIGHT + method, {"profiles": ALL.json()} | more)["total"] == "1"
    assert client.request("POST", ADHOC, adhoc(shapes.deep(DEPTH)), JSON).status == 200
    expect_peak_below(kiln, 512 * MIB)


@pytest.mark.parametrize("opening", [b"[", b'{"a":'])
def test_deep_json_is_refused_at_every_door(client, opening):
    deep = b'{"a":' + opening * 50_000
    config = multipart({"profile": shapes.repeats(1), "sample_type_config": deep})
    for path, body, headers in (
        ("/ingest?name=a&format=speedscope", deep, {}),
        ("/ingest?name=a&format=cpuprofile", deep, {}),
        ("/ingest?name=a", *config),
        (PUSH, deep, JSON),
        (shapes.OTLP, deep, JSON),
        (MERGE, deep, JSON),
        (ADHOC, adhoc(deep), JSON),
    ):
        expect_refusal(client.request("POST", path, body, headers), "nests more than 2048 deep")


def test_deep_protobuf_is_refused(client):
    value = b""
    for _ in range(2000):
        value = wire.field(5, wire.field(1, value))
    request = wire.field(2, wire.field(6, wire.field(2, value)))
    expect_refusal(send(client, "otlp", request), "more than 64 deep")


@pytest.mark.parametrize(
    ("pattern", "limit"),
    [
        ("a" * 200_000, "limit of 131072"),
        (r"\\pL" * 30_000, "limit of 64"),
        ("((a{1000}){1000}){1000}", "repetition"),
        ("[a-z]{1000}" * 10_000, "too large"),
    ],
    ids=["long", "classes", "nested", "repeated"],
)
def test_an_expression_that_compiles_huge_is_refused(client, pattern, limit):
    body = json.dumps(ALL._replace(selector=f'{{a=~"{pattern}"}}').json()).encode()
    expect_refusal(client.request("POST", MERGE, body, JSON), limit)


def test_a_million_label_values_come_in_parts_or_not_at_all(start_kiln):
    kiln = start_kiln(f"{MEMORY}={CEILING}")
    client, part = kiln.client(), pprof.restamp(shapes.label_values(10_000), TIME)
    expect_refusal(client.request("POST", PUSH, push_request(SHOP, part * 100), PROTO), MEMORY)

    def is_taken(number):
        request = push_request(SHOP | {"part": str(number)}, part)
        reply = client.request("POST", PUSH, request, PROTO)
        assert reply.status in (200, 503)
        return reply.status == 200

    for number in range(100):
        wait_until(lambda number=number: is_taken(number), "the head has room")
    assert client.stacks(ALL._replace(selector='{part="7"}')) == {"cpu": 10_000}
    assert len(client.label_values("pod", TIME, TIME, '{part="7"}')) == 10_000
    with pytest.raises(ApiError, match=MEMORY) as refusal:
        client.series(TIME, TIME)
    assert refusal.value.status == 429
    expect_peak_below(kiln, CEILING)


def test_times_all_over_the_retention_cost_a_block_a_day(start_kiln):
    kiln = start_kiln(f"{MEMORY}=128MiB")
    client, chance, profile = kiln.client(), random.Random(1), shapes.repeats(1)
    times = [TIME - chance.randrange(29 * DAY_MS) for _ in range(10_000)]
    for first in range(0, len(times), 200):
        pushes = (
            push_request(SHOP | {"pod": str(time % 500)}, pprof.restamp(profile, time))
            for time in times[first : first + 200]
        )
        client.call_proto(PUSH, b"".join(pushes))
    month = ALL._replace(start=TIME - 29 * DAY_MS)
    assert client.timelines(month, 0.001) == {(): Counter(times)}
    client.flush()
    assert len(blocks(kiln)) == 30
    assert client.timelines(month, 0.001) == {(): Counter(times)}
    expect_peak_below(kiln, 128 * MIB)
