"""A sum past 64 bits is an error wherever it arises, and one just within them is exact."""

import json

import pytest

from harness import pprof
from harness.blocks import EAGER, is_compacted
from harness.client import CPU, ApiError, Query, noon_yesterday_ms
from harness.insight import INSIGHT
from harness.server import wait_until

TIME = noon_yesterday_ms()
HOUR_MS = 3_600_000
MOST = 2**63 - 1
SPAN = "00000000000000a1"
# Sixteen of these are 2^64 + 16, which wraps to a small number that looks sound.
VALUE = 2**60 + 1


def labels(service, **more):
    return {"__name__": "process_cpu", "service_name": service} | more


def query(selector):
    return Query(CPU, selector, TIME - HOUR_MS, TIME + 3 * HOUR_MS)


def questions(of):
    step = {"step": 86_400}
    under_main = {"stackTraceSelector": {"callSite": [{"name": "main"}]}}
    profiles = {"profiles": of.json()}
    return [
        ("SelectMergeStacktraces", of.json()),
        ("SelectMergeStacktraces", of.json(maxNodes=1)),
        ("SelectMergeStacktraces", of.json(format="PROFILE_FORMAT_TREE")),
        ("SelectMergeStacktraces", of.json(format="PROFILE_FORMAT_DOT")),
        ("SelectMergeStacktraces", of.json(**under_main)),
        ("SelectMergeSpanProfile", of.json(spanSelector=[SPAN])),
        ("SelectMergeProfile", of.json()),
        ("SelectSeries", of.json(**step) | {"start": of.end}),
        ("SelectSeries", of.json(**step, **under_main) | {"start": of.end}),
        ("Diff", {"left": of.json(), "right": query('{service_name="none"}').json()}),
        (INSIGHT + "TopFunctions", profiles),
        (INSIGHT + "FunctionLines", profiles | {"function": "main"}),
        (INSIGHT + "Compare", {"baseline": of.json(), "head": of.json()}),
    ]


def expect_overflow(client, method, request):
    with pytest.raises(ApiError, match="64 bits") as refusal:
        client.call(method, request)
    assert (refusal.value.status, refusal.value.code) == (400, "out_of_range")


def test_every_answer_in_heads_the_log_blocks_and_rollups(start_kiln):
    kiln = start_kiln()
    client = kiln.client()

    def push(own, stack, value, time):
        client.push(own, pprof.cpu({stack: value}, time, {"span_id": SPAN}))

    for n in range(16):
        push(labels("one stack"), "main", VALUE, TIME + n)
        push(labels("four stacks"), f"main;f{n % 4}", VALUE, TIME + n)
        push(labels("slices"), "main", VALUE, TIME + n // 4 * HOUR_MS // 2 + n)
        push(labels("series", pod=str(n)), "main", VALUE, TIME)
        push(labels(f"s{n}", kind="services"), "main", VALUE, TIME)
        push(labels("fits"), "main", MOST // 16 + (15 if n == 0 else 0), TIME + n)
    services = [
        f'{{service_name="{name}"}}' for name in ("one stack", "four stacks", "slices", "series")
    ]
    fits = query('{service_name="fits"}')

    def check(client):
        for selector in (*services, '{kind="services"}'):
            for method, request in questions(query(selector)):
                expect_overflow(client, method, request)
        for selector in services:
            find = {"profiles": query(selector).json(), "pattern": "main"}
            expect_overflow(client, INSIGHT + "Find", find)
        *of_one_side, of_both = questions(fits)
        for method, request in of_one_side:
            client.call(method, request)
        expect_overflow(client, *of_both)
        assert client.stacks(fits) == client.profile(fits).stacks() == {"main": MOST}
        assert client.call(INSIGHT + "TopFunctions", {"profiles": fits.json()})["total"] == str(
            MOST
        )
        expect_overflow(client, "Diff", {"left": fits.json(), "right": fits.json()})
        # What overflows together can still be read in parts.
        assert client.stacks(query(services[0])._replace(end=TIME + 6)) == {"main": 7 * VALUE}

    check(client)
    kiln.kill()
    check(kiln.start().client())
    kiln.client().flush()
    kiln.flags += EAGER
    kiln.restart_without_data()
    client = kiln.client()
    check(client)
    push(labels("another block"), "main", 1, TIME + 3 * HOUR_MS // 2)
    client.flush()
    wait_until(lambda: is_compacted(kiln, 1), "the blocks are merged")
    check(client)


def test_across_tenants(shared_kiln):
    tenants = [f"overflow{n}" for n in range(4)]
    for tenant in tenants:
        profile = pprof.cpu({"main": 4 * VALUE}, TIME, {"span_id": SPAN})
        shared_kiln.client(tenant).push(labels("shop"), profile)
    for method, request in questions(query("{}")):
        expect_overflow(shared_kiln.client("|".join(tenants)), method, request)


def speedscope(stacks):
    profile = {"type": "sampled", "unit": "nanoseconds", "samples": stacks, "weights": [VALUE] * 16}
    file = {"shared": {"frames": [{"name": str(n)} for n in range(16)]}, "profiles": [profile]}
    return json.dumps(file | {"$schema": "https://www.speedscope.app/file-format-schema.json"})


def cpuprofile(ids):
    nodes = [{"id": n, "callFrame": {"functionName": str(n)}} for n in range(16)]
    return json.dumps({"nodes": nodes, "samples": ids, "timeDeltas": [VALUE // 1000 + 1] * 16})


@pytest.mark.parametrize("ids", [[0] * 16, list(range(16))], ids=["one stack", "many"])
def test_within_one_upload(api, ids):
    samples = [pprof.Sample(pprof.stack(str(n)), (VALUE,)) for n in ids]
    bodies = {
        "pprof": pprof.encode(pprof.Profile(samples)),
        "folded": "".join(f"f{n} {VALUE // 10**7 + 1}\n" for n in ids).encode(),
        "perf_script": "".join(
            f"a 1 1.0: {VALUE // 2000} cpu-clock:\n\t1 f{n} (a)\n\n" for n in ids * 2000
        ).encode(),
        "speedscope": speedscope([[n] for n in ids]).encode(),
        "cpuprofile": cpuprofile(ids).encode(),
    }
    for form, body in bodies.items():
        reply = api.ingest({"name": "shop", "format": form, "from": TIME}, body)
        assert reply.status in (400, 422) and b"64 bits" in reply.body, form
    assert api.series(TIME, TIME) == []
