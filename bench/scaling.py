"""Whether ten times the input costs about ten times the CPU, for every upload format and query.

Each figure is the server's CPU time for an input ten times as large, over that for the smaller.
A quadratic path gives about 100. The mark allows for sorting and for the processor's caches.
"""

import base64
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

from harness import pprof, shapes
from harness.answers import Json
from harness.blocks import EAGER, is_compacted
from harness.client import CPU, DAY_MS, Client, Query, noon_yesterday_ms, push_request
from harness.insight import INSIGHT
from harness.server import Server
from measure import Figures, Mark, Options, cpu_ns, push_patiently, report, wait_for_compactor

_MOST = 30
_TIME = noon_yesterday_ms()
_ALL = Query(CPU, "{}", _TIME - 29 * DAY_MS, _TIME + 3_600_000)
_FLAGS = ("-memory-limit=4GiB", "-auth.multitenancy-enabled", "-watch.interval=0")

# A format, the smaller size, an upload of any size, and the status that it gets.
_UPLOADS: dict[str, tuple[str, int, Callable[[int], bytes], int]] = {
    "functions": ("pprof", 5000, shapes.functions, 200),
    "scattered IDs": ("pprof", 5000, partial(shapes.functions, id_step=1 << 40), 200),
    "equal samples": ("pprof", 50_000, shapes.repeats, 200),
    "depth": ("pprof", 1_000_000, shapes.deep, 200),
    "label values": ("pprof", 2000, shapes.label_values, 200),
    "spans": ("pprof", 5000, partial(shapes.label_values, name="span_id"), 200),
    "inlining": ("pprof", 2000, lambda n: shapes.inlined(n, n // 100), 200),
    "types of one name": ("pprof", 2000, lambda n: shapes.sample_types(n, 10 * n), 422),
    "lines": ("folded", 5000, shapes.folded, 200),
    "one line": ("folded", 10_000, shapes.folded_deep, 200),
    "stacks": ("lines", 5000, shapes.folded, 200),
    "siblings": ("trie", 5000, shapes.nodes, 200),
    "a chain": ("trie", 50_000, partial(shapes.nodes_deep, name=b"f;"), 200),
    "children": ("tree", 5000, shapes.nodes, 200),
    "descendants": ("tree", 50_000, shapes.nodes_deep, 200),
    "methods": ("jfr", 5000, shapes.jfr, 200),
    "chunks": ("jfr", 1000, lambda n: shapes.jfr(1) * n, 200),
    "frames": ("jfr", 100_000, partial(shapes.jfr, 1), 200),
    "sampled": ("speedscope", 3000, shapes.speedscope, 200),
    "evented": ("speedscope", 2000, shapes.speedscope_events, 200),
    "samples": ("perf_script", 3000, shapes.perf_script, 200),
    "a call graph": ("perf_script", 10_000, partial(shapes.perf_script, 1), 200),
    "words": ("perf_script", 20_000, lambda n: b"1 +0x (" * n + b"\n" + shapes.perf_script(1), 200),
    "nodes": ("cpuprofile", 3000, shapes.cpuprofile, 200),
    "a deep leaf": (
        "cpuprofile",
        3000,
        lambda n: shapes.cpuprofile(n, is_chain=True, samples=[n - 1] * n),
        200,
    ),
    "locations": ("otlp", 3000, lambda n: shapes.otlp(_TIME, stacks=n), 200),
    "profiles": ("otlp", 500, lambda n: shapes.otlp(_TIME, profiles=n), 200),
    "a shared name": (
        "otlp",
        2000,
        lambda n: shapes.otlp(_TIME, profiles=n, name="n" * 99 * n),
        400,
    ),
}


def _push(profile: bytes, time_ms: int = _TIME, **labels: str) -> bytes:
    own = {"__name__": "process_cpu", "service_name": "shop"} | labels
    return push_request(own, pprof.restamp(profile, time_ms))


def _deep_stacks(depth: int) -> list[bytes]:
    """A hundred of them, in which one function calls itself from a new line each time."""
    calls = tuple(pprof.Location((pprof.Line("cpu", "", line),)) for line in range(depth - 1))
    samples = [pprof.Sample(pprof.stack(f"f{root}") + calls, (1,)) for root in range(100)]
    return [_push(pprof.encode(pprof.Profile(samples)))]


def _each(make: Callable[[int], bytes], count: int) -> list[bytes]:
    pushes = [make(number) for number in range(count)]
    return [b"".join(pushes[first : first + 100]) for first in range(0, count, 100)]


_ONE = shapes.repeats(1)

# The smaller size, and the requests that fill a store of any size.
_STORES: dict[str, tuple[int, Callable[[int], list[bytes]]]] = {
    "functions": (3000, lambda n: [_push(shapes.functions(n))]),
    "depth": (100, _deep_stacks),
    "series": (2000, lambda n: [_push(shapes.label_values(n))]),
    "spans": (3000, lambda n: [_push(shapes.label_values(n, "span_id"))]),
    "services": (100, partial(_each, lambda i: _push(_ONE, service_name=f"s{i}"))),
    "profiles": (1000, partial(_each, lambda i: _push(_ONE, _TIME + i))),
    "times": (1000, partial(_each, lambda i: _push(_ONE, _TIME - i * 10**8 // 3 % (28 * DAY_MS)))),
}


def _questions() -> dict[str, tuple[str, Json]]:
    listing = {"start": _ALL.start, "end": _ALL.end}
    profiles = {"profiles": _ALL.json()}
    whole = _ALL.json(maxNodes=1 << 20)
    steps = _ALL.json(step=0.001, groupBy=["pod", "service_name"])
    merge = "SelectMergeStacktraces"
    return {
        "flame graph": (merge, whole),
        "cut flame graph": (merge, _ALL.json(maxNodes=100)),
        "matchers": (merge, whole | {"labelSelector": '{pod!~".*7",service_name=~"s.*"}'}),
        "call site": (merge, whole | {"stackTraceSelector": {"callSite": [{"name": "cpu"}]}}),
        "span": ("SelectMergeSpanProfile", whole | {"spanSelector": [f"{1:016x}"]}),
        "tree": (merge, whole | {"format": "PROFILE_FORMAT_TREE"}),
        "dot": (merge, whole | {"format": "PROFILE_FORMAT_DOT"}),
        "pprof": ("SelectMergeProfile", whole),
        "diff": ("Diff", {"left": whole, "right": whole}),
        "timeline": ("SelectSeries", steps),
        "exemplars": ("SelectSeries", _ALL.json(step=1, exemplarType="EXEMPLAR_TYPE_INDIVIDUAL")),
        "heatmap": ("SelectHeatmap", steps | {"step": 60, "queryType": 1}),
        "span heatmap": ("SelectHeatmap", steps | {"queryType": 2}),
        "series": ("Series", listing),
        "label names": ("LabelNames", listing),
        "label values": ("LabelValues", listing | {"name": "pod"}),
        "top": (INSIGHT + "TopFunctions", profiles | {"limit": -1}),
        "lines": (INSIGHT + "FunctionLines", profiles | {"function": "cpu"}),
        "find": (INSIGHT + "Find", profiles | {"pattern": "f[0-9]|cpu"}),
        "compare": (INSIGHT + "Compare", {"baseline": _ALL.json(), "head": _ALL.json()}),
    }


def _cost(server: Server, work: Callable[[], object], runs: int = 1) -> int:
    """The least, since other work on the machine can only add."""

    def once() -> int:
        before = cpu_ns(server)
        work()
        return cpu_ns(server) - before

    return min(once() for _ in range(runs))


def _upload(server: Server, form: str, body: bytes, status: int) -> None:
    """To a new tenant, and on into the bucket."""
    client = server.client(f"t{cpu_ns(server)}")
    if form == "otlp":
        reply = client.request("POST", shapes.OTLP, body, {"Content-Type": "application/protobuf"})
    else:
        reply = client.ingest({"name": "shop", "format": form, "from": _TIME}, body)
    if reply.status != status or (
        status == 200 and not client.series(_TIME, _TIME, labelNames=["__name__"])
    ):
        sys.exit(f"an upload as {form} got {reply.status}, or stored nothing: {reply.body!r}")
    client.flush()


def _upload_adhoc(client: Client, size: int) -> Callable[[], object]:
    request = {"name": "a", "profile": base64.b64encode(shapes.functions(size)).decode()}
    return partial(client.call, "/adhocprofiles.v1.AdHocProfileService/Upload", request)


def _uploads(options: Options) -> Figures:
    figures = {}
    # What OTLP's profiles share counts against this limit, and the default would hide what follows.
    body_limit = "-distributor.ingestion-body-limit-mb=16"
    with Server(options.scratch / "uploads", *_FLAGS, body_limit) as server:
        for name, (form, size, make, status) in _UPLOADS.items():
            works = (partial(_upload, server, form, make(n), status) for n in (size, 10 * size))
            small, large = (_cost(server, work, options.runs) for work in works)
            figures[f"{form}: {name}"] = large / small
        client = server.client("adhoc")
        small, large = (
            _cost(server, _upload_adhoc(client, n), options.runs) for n in (3000, 30000)
        )
        figures["ad hoc upload: functions"] = large / small
    return figures


def _store_costs(folder: Path, requests: list[bytes], runs: int) -> dict[str, int]:
    costs = {}

    def ask(place: str) -> int:
        for name, question in _questions().items():
            costs[f"{name} of {place}"] = _cost(server, partial(client.call, *question), runs)
        return int(client.call(*_questions()["cut flame graph"])["flamegraph"]["total"])

    def fill() -> None:
        for request in requests:
            push_patiently(client, request)

    with Server(folder, *_FLAGS) as server:
        client = server.client("t")
        costs["writing"] = _cost(server, fill)
        total = ask("a head")
        costs["flushing"] = _cost(server, client.flush)
        fill()  # A retry: the second copy is the compactor's to drop.
        client.flush()
        day_count = len(server.bucket_files()) // 2
        server.flags += EAGER
        server.restart_without_data()
        before = cpu_ns(server)
        wait_for_compactor(server, lambda _: is_compacted(server, day_count, "t"))
        costs["compacting"] = cpu_ns(server) - before
        server.flags = list(_FLAGS)
        server.restart()
        client = server.client("t")
        if ask("merged blocks") != total:
            sys.exit("the merged blocks do not hold what the head did")
    return costs


def run(options: Options) -> bool:
    figures = _uploads(options)
    for name, (size, make) in _STORES.items():
        small, large = (
            _store_costs(options.scratch / f"{name}-{n}", make(n), options.runs)
            for n in (size, 10 * size)
        )
        ratios = {step: large[step] / small[step] for step in small}
        worst = max(ratios, key=ratios.__getitem__)
        for step, ratio in ratios.items():
            if step == worst or ratio > _MOST:
                figures[f"{name}, at worst: {step}"] = ratio
    return report([figures], [Mark(name, "at most", _MOST) for name in figures])
