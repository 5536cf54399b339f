"""The read methods at their edges: worked examples, empty answers and refusals."""

import json

import pytest

from harness import pprof, wire
from harness.client import CPU, DAY_MS, QUERIER, ApiError, Query, noon_yesterday_ms

TIME = noon_yesterday_ms()
ALL = Query(CPU, "{}", TIME, TIME + 1000)
LABELS = {"__name__": "process_cpu", "service_name": "shop"}
STACKS = {"a": 1, "a;b": 2, "a;b;d": 3, "a;c": 4, "e;b": 5}


def levels(graph):
    return [[int(value) for value in level["values"]] for level in graph["levels"]]


def test_a_flame_graph_is_laid_out_as_grafana_expects(api):
    api.push(LABELS, pprof.cpu(STACKS, TIME))
    upper = [[0, 15, 0, 0], [0, 10, 1, 3, 0, 5, 0, 1], [1, 5, 2, 2, 0, 4, 4, 4, 0, 5, 5, 2]]
    whole = api.call("SelectMergeStacktraces", ALL.json())["flamegraph"]
    assert whole["names"] == ["total", "e", "b", "a", "c", "d"]
    assert levels(whole) == [*upper, [3, 3, 3, 5]]
    cut = api.call("SelectMergeStacktraces", ALL.json(maxNodes=4))["flamegraph"]
    assert cut["names"] == ["total", "e", "b", "a", "other"]
    assert levels(cut) == [*upper, [3, 3, 3, 4]]


def test_both_ends_of_a_range_count_to_the_nanosecond(api):
    times = {"early": -1, "first": 0, "last": 10**9, "late": 10**9 + 1}
    for frame, offset_ns in times.items():
        samples = [pprof.Sample(pprof.stack(frame), (1,))]
        api.push(LABELS, pprof.encode(pprof.Profile(samples, TIME * 10**6 + offset_ns)))
    assert api.stacks(ALL) == {"first": 1, "last": 1}


def test_a_point_holds_the_step_that_ends_at_it(api):
    for offset_ms, value in (-15_001, 16), (-15_000, 1), (0, 2), (1, 4), (31_000, 8):
        api.push(LABELS, pprof.cpu({"main": value}, TIME + offset_ms))
    assert api.timelines(ALL._replace(end=TIME + 35_000), 15) == {(): {TIME: 3, TIME + 15_000: 4}}


def test_a_pprof_has_its_header_with_or_without_data(api):
    empty = api.profile(ALL)
    assert empty == pprof.Profile([], ALL.end * 10**6, (("cpu", "nanoseconds"),), period=10**9)
    api.push(LABELS, pprof.cpu(STACKS, TIME))
    merged = api.profile(ALL)
    assert merged.stacks() == STACKS
    merged.samples = []
    assert merged == empty


def test_no_data_is_an_empty_answer(api):
    assert api.call("SelectMergeStacktraces", ALL.json()) == {
        "flamegraph": {"names": ["total"], "levels": [{"values": ["0"] * 4}]}
    }
    assert levels(api.call("Diff", {"left": ALL.json(), "right": ALL.json()})["flamegraph"]) == [
        [0] * 7
    ]
    assert api.call("SelectSeries", ALL.json(step=1)) == {}
    assert api.call("SelectHeatmap", ALL.json(step=1, queryType=1)) == {}
    assert api.call("GetProfileStats") == {}


def test_a_month_and_the_far_future_can_be_asked_for(api):
    days = range(29)
    for day in days:
        api.push(LABELS, pprof.cpu({"main": 1}, TIME - day * DAY_MS))
    month = Query(CPU, "{}", TIME - 30 * DAY_MS, TIME)
    assert api.timelines(month, 15) == {(): {TIME - day * DAY_MS: 1 for day in days}}
    assert api.stacks(Query(CPU, "{}", 1, 2**63 - 1)) == {"main": len(days)}


def test_a_sum_beyond_64_bits_is_an_error_and_not_a_wrapped_number(api):
    for offset_ms in range(2):
        api.push(LABELS, pprof.cpu({"main": 2**62}, TIME + offset_ms))
    with pytest.raises(ApiError, match="64 bits"):
        api.stacks(ALL)
    assert api.stacks(ALL._replace(end=TIME)) == {"main": 2**62}


MERGE = "SelectMergeStacktraces"
SPAN, TRACE = "0123456789abcdef", "0123456789abcdef" * 2


@pytest.mark.parametrize(
    ("method", "body", "named"),
    [
        (MERGE, ALL.json(start=0), "range"),
        (MERGE, ALL.json(end=0), "range"),
        (MERGE, ALL.json(start=ALL.end + 1), "start"),
        ("LabelNames", {"start": 2, "end": 1}, "start"),
        (MERGE, ALL.json(profileTypeID="process_cpu:cpu"), "process_cpu:cpu"),
        (MERGE, ALL.json(profileTypeID=""), "type"),
        (MERGE, ALL.json(maxNodes=1048577), "1048576"),
        (MERGE, ALL.json(maxNodes=-1), "1048576"),
        (MERGE, ALL.json(spanSelector=["xyz"]), "xyz"),
        (MERGE, ALL.json(traceIdSelector=[SPAN]), SPAN),
        (MERGE, ALL.json(profileIdSelector=["not-a-uuid"]), "not-a-uuid"),
        (MERGE, ALL.json(spanSelector=[SPAN], traceIdSelector=[TRACE]), "trace"),
        ("SelectMergeProfile", ALL.json(labelSelector="{oops"), "{oops"),
        ("Diff", {"left": ALL.json()}, "right"),
        ("SelectSeries", ALL.json(), "step"),
        ("SelectSeries", ALL.json(step=0.0009), "step"),
        ("SelectSeries", ALL.json(step=-15), "step"),
        ("SelectSeries", ALL.json(step="NaN"), "step"),
        ("SelectHeatmap", ALL.json(step=1), "query_type"),
        ("SelectHeatmap", ALL.json(step=1, queryType=1, exemplarType=3), "exemplar_type"),
        ("SelectHeatmap", ALL.json(step=1, queryType=1, limit=-1), "limit"),
        ("SelectHeatmap", ALL.json(step=1, queryType=1, end=TIME), "start"),
        ("LabelValues", {"start": TIME, "end": TIME}, "name"),
    ],
)
def test_a_bad_request_is_refused_with_or_without_data_and_harms_nothing(api, method, body, named):
    for _ in range(2):
        with pytest.raises(ApiError) as refusal:
            api.call(method, body)
        assert (refusal.value.status, refusal.value.code) == (400, "invalid_argument")
        assert named in refusal.value.message
        api.push(LABELS, pprof.cpu(STACKS, TIME))
    assert api.stacks(ALL) == STACKS


@pytest.mark.parametrize(
    ("content_type", "body"),
    [("application/proto", ALL.proto()), ("application/json", json.dumps(ALL.json()).encode())],
    ids=["proto", "json"],
)
def test_a_request_cut_at_any_byte_is_refused(api, content_type, body):
    api.push(LABELS, pprof.cpu(STACKS, TIME))
    for size in range(len(body)):
        reply = api.request("POST", QUERIER + MERGE, body[:size], {"Content-Type": content_type})
        assert (reply.status, reply.json()["code"]) == (400, "invalid_argument"), size
    assert api.stacks(ALL) == STACKS


@pytest.mark.parametrize("step", [0.001, 1e9, 1e18, 1e300, "Infinity"])
@pytest.mark.parametrize(
    ("start", "end"),
    [(1, 2**63 - 1), (-(2**63), TIME), (2**62, 2**63 - 1)],
    ids=["all", "past", "future"],
)
def test_extreme_ranges_and_steps_are_answered(api, start, end, step):
    api.push(LABELS, pprof.cpu(STACKS, TIME))
    query = Query(CPU, "{}", start, end)
    heatmap = api.call("SelectHeatmap", query.json(step=step, queryType=1)).get("series", [])
    is_read = start - float(step) * 1000 <= TIME
    assert sum(sum(slot["counts"]) for series in heatmap for slot in series["slots"]) == is_read
    points = api.timelines(query, step).get((), {})
    if step == 0.001:
        assert points == ({TIME: 15} if is_read else {})
    assert list(points.values()) in ([], [15] * is_read)


def test_the_range_limits_refuse_and_trim(start_kiln, now):
    client = start_kiln("-querier.max-query-length=3d", "-querier.max-query-lookback=2d").client()
    for frame, days in ("old", 3), ("new", 1):
        client.push(LABELS, pprof.cpu({frame: 1}, now - days * DAY_MS))
    assert client.stacks(Query(CPU, "{}", now - 9 * DAY_MS, now)) == {"new": 1}
    assert client.stacks(Query(CPU, "{}", now - 9 * DAY_MS, now - 3 * DAY_MS)) == {}
    with pytest.raises(ApiError, match="max_query_length") as refusal:
        client.stacks(Query(CPU, "{}", now - DAY_MS, now + 3 * DAY_MS))
    assert refusal.value.code == "invalid_argument"


def test_pprof_output_is_cut_by_functions_as_a_flame_graph_is(api, now):
    def sample(line, callee, value):
        caller = pprof.Location((pprof.Line("main", "main.c", line),))
        return pprof.Sample((caller, *pprof.stack(callee)), (value,))

    # From each line `often` is lighter than `once`, and from both together heavier.
    samples = [sample(1, "often", 3), sample(2, "often", 3), sample(3, "once", 5)]
    api.push({"__name__": "process_cpu"}, pprof.encode(pprof.Profile(samples, now * 10**6)))
    query = Query(CPU, "{}", now, now)
    cut = pprof.decode(api.call_proto("SelectMergeProfile", query.proto() + wire.field(5, 2)))
    assert cut.stacks() == api.stacks(query, maxNodes=2) == {"main;often": 6, "main;other": 5}
