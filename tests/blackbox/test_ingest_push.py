"""Push: what counts once, what is refused, and what becomes of labels and stacks."""

import base64
import gzip

import pytest

from harness import pprof, wire
from harness.client import CPU, PUSH, ApiError, Query, push_request
from harness.pprof import Line, Location, Mapping, Profile, Sample

SHOP = {"__name__": "process_cpu", "service_name": "shop"}
DAY_MS = 86_400_000


def cpu_at(time, selector="{}"):
    return Query(CPU, selector, time, time)


def test_different_profiles_with_equal_labels_and_time_all_count(api, now):
    for value in (1, 2, 4):
        api.push(SHOP, pprof.cpu({"a;b": value}, now))
    assert api.stacks(cpu_at(now)) == {"a;b": 7}


def test_a_resent_profile_counts_once_however_it_is_packed(api, now):
    profile = pprof.cpu({"a;b": 3}, now)
    api.push(SHOP, profile)
    api.push(SHOP, profile)
    api.push(dict(reversed(SHOP.items())), gzip.compress(profile), profile)
    assert api.stacks(cpu_at(now)) == {"a;b": 3}


def test_equal_profiles_of_two_samples_or_sessions_both_count(api, now):
    profile = pprof.cpu({"a": 1}, now)
    for _ in range(2):
        api.push(SHOP, profile, sample_id="first")
        api.push(SHOP, profile, sample_id="second")
        api.push(SHOP | {"__session_id__": "00000000000000aa"}, profile)
        api.push(SHOP | {"__session_id__": "00000000000000bb"}, profile)
    assert api.stacks(cpu_at(now)) == {"a": 4}
    assert len(api.series(now, now)) == 1


def test_a_profile_without_a_time_gets_the_servers_and_is_never_a_retry(api, now):
    for _ in range(2):
        api.push(SHOP, pprof.cpu({"a": 1}, 0))
    assert api.stacks(Query(CPU, "{}", now, now + DAY_MS)) == {"a": 2}


def test_allocations_are_never_subtracted(api, now):
    for time, value in ((now - 1000, 100), (now, 60)):
        samples = [Sample(pprof.stack("a"), (value,))]
        heap = Profile(samples, time * 10**6, [("alloc_space", "bytes")], ("space", "bytes"))
        api.push(SHOP | {"__name__": "memory"}, pprof.encode(heap))
    query = Query("memory:alloc_space:bytes:space:bytes", "{}", now - 1000, now)
    assert api.stacks(query) == {"a": 160}


def test_a_week_old_profile_can_be_imported(api, now):
    then = now - 7 * DAY_MS
    api.push(SHOP, pprof.cpu({"a": 5}, then))
    assert api.stacks(cpu_at(then)) == {"a": 5}


@pytest.mark.parametrize("key", ["rawProfile", "raw_profile"])
def test_a_push_in_json(api, now, key):
    sample = {key: base64.b64encode(pprof.cpu({"a": 2}, now)).decode(), "ID": "x"}
    labels = [{"name": name, "value": value} for name, value in SHOP.items()]
    series = {"labels": labels, "samples": [sample], "annotations": [{"key": "k", "value": "v"}]}
    assert api.call(PUSH, {"series": [series]}) == {}
    assert api.stacks(cpu_at(now)) == {"a": 2}


def test_many_profiles_in_one_request_stand_alone(api, now):
    good = [
        push_request(SHOP | {"service_name": f"s{n % 7}"}, pprof.cpu({"a": n}, now))
        for n in range(1, 201)
    ]
    bad = push_request(SHOP, b"\xff"), push_request({"a": "b"}, pprof.cpu({"a": 1}, now))
    with pytest.raises(ApiError, match="cannot read the pprof"):
        api.call_proto(PUSH, b"".join([*good[:100], *bad, *good[100:]]))
    assert api.stacks(cpu_at(now)) == {"a": 200 * 201 // 2}


@pytest.mark.parametrize(
    ("request_body", "cause"),
    [
        (b"", "no profiles"),
        (push_request(SHOP), "no profiles"),
        (push_request(SHOP, b""), "empty"),
        (push_request(SHOP, b"main;work 1\n"), "cannot read the pprof"),
        (push_request(SHOP, gzip.compress(pprof.cpu({"a": 1}, 0))[:-3]), "gzip"),
        (push_request(SHOP, pprof.cpu({"a": 1}, 0) + wire.field(6, b"\xff")), "not UTF-8"),
        (push_request({"service_name": "shop"}, pprof.cpu({"a": 1}, 0)), "__name__"),
        (push_request(SHOP | {"a": "\0"}, pprof.cpu({"a": 1}, 0)), "NUL"),
        (push_request(SHOP, pprof.cpu({"a": 2**62, "b": 2**62}, 0)), "64 bits"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_can_never_succeed_is_not_retried(api, now, request_body, cause):
    with pytest.raises(ApiError, match=cause) as refusal:
        api.call_proto(PUSH, request_body)
    assert (refusal.value.status, refusal.value.code) == (400, "invalid_argument")
    assert api.series(now, now + DAY_MS) == []


def test_an_empty_profile_succeeds_and_stores_nothing(api, now):
    api.push({}, pprof.cpu({"a": 0, "b": -1}, now))
    assert api.series(now, now) == []


def test_each_type_and_set_of_sample_labels_is_a_series(api, now):
    samples = [
        Sample(pprof.stack("a"), (1, 10), (("route", "/x"), ("zone", "lost"))),
        Sample(pprof.stack("b"), (2, 20), (("route", "/y"), ("span_id", "00000000000000aa"))),
    ]
    profile = Profile(samples, now * 10**6, [("samples", "count"), ("cpu", "nanoseconds")])
    labels = {"__name__": "godeltaprof_process_cpu", "zone": "eu", "__otel__": "true"}
    api.push(labels, pprof.encode(profile))
    assert len(api.series(now, now)) == 4
    assert api.series(now, now, '{route="/y",__type__="cpu"}') == [
        {
            "__name__": "process_cpu",
            "__name_replaced__": "godeltaprof_process_cpu",
            "__period_type__": "cpu",
            "__period_unit__": "nanoseconds",
            "__profile_type__": CPU,
            "__service_name__": "unknown_service",
            "__type__": "cpu",
            "__unit__": "nanoseconds",
            "route": "/y",
            "service_name": "unknown_service",
            "zone": "eu",
        }
    ]
    assert api.stacks(cpu_at(now, '{route="/x",zone="eu"}')) == {"a": 10}


def test_odd_stacks_keep_their_values(api, now):
    (main,) = pprof.stack("main")
    stacks = [
        (),
        (main, Location(())),
        (main, Location((), 0xBEEF, Mapping("/lib/libc.so"))),
        (main, Location((Line("p.F[go.shape.int]", "p.go"), Line("a\0b")))),
        pprof.stack(";".join(["deep"] * 1000 + ["cut"])),
    ]
    samples = [Sample(stack, (1 << n,)) for n, stack in enumerate(stacks)]
    api.push(SHOP | {"pyroscope_spy": "gospy"}, pprof.encode(Profile(samples, now * 10**6)))
    assert api.stacks(cpu_at(now)) == {
        "unknown": 1,
        "main": 2,
        "main;libc.so!0xbeef": 4,
        "main;p.F;a\ufffdb": 8,
        ";".join(["deep"] * 1000): 16,
    }


@pytest.mark.parametrize("odd", [":", "a:b", ":a::b:", ' "é{,}\\\n'])
@pytest.mark.parametrize("place", range(5))
def test_a_type_is_read_by_the_id_that_is_listed_for_it(api, now, place, odd):
    parts = ["perf", "cycles", "count", "cpu", "nanoseconds"]
    parts[place] = odd
    profile = Profile([Sample(pprof.stack("main"), (3,))], now * 10**6)
    profile.sample_types, profile.period_type = [tuple(parts[1:3])], tuple(parts[3:])
    api.push(SHOP | {"__name__": parts[0]}, pprof.encode(profile))
    listed = ":".join(part.replace(":", "_") for part in parts)
    assert api.profile_types(now, now) == [listed]
    assert api.stacks(Query(listed, "{}", now, now)) == {"main": 3}


def test_types_that_differ_only_in_a_colon_are_added_up(api, now):
    profile = Profile([Sample(pprof.stack("main"), (3, 4))], now * 10**6)
    profile.sample_types = [("cycles:u", "count"), ("cycles_u", "count")]
    api.push(SHOP, pprof.encode(profile))
    query = Query("process_cpu:cycles_u:count:cpu:nanoseconds", "{}", now, now)
    assert api.stacks(query) == {"main": 7}


def test_equal_code_merges_across_processes(api, now):
    binary = Mapping("/bin/shop", "b1d", has_functions=True)
    for address in (0x1000, 0x7000):
        sample = Sample((Location((Line("main", "main.go", 7),), address, binary),), (1,))
        api.push(SHOP | {"service_git_ref": "v1"}, pprof.encode(Profile([sample], now * 10**6)))
    versioned = binary._replace(build_id='{"git_ref":"v1","build_id":"b1d"}')
    merged = Sample((Location((Line("main", "main.go", 7),), 0, versioned),), (2,))
    assert api.profile(cpu_at(now)).samples == [merged]


@pytest.mark.parametrize("tenant", [None, "a|b", "../a"])
def test_a_write_needs_one_valid_tenant(shared_kiln, now, tenant):
    client = shared_kiln.client(tenant)
    with pytest.raises(ApiError) as refusal:
        client.push(SHOP, pprof.cpu({"a": 1}, now))
    assert (refusal.value.status, refusal.value.code) == (401, "unauthenticated")
    assert client.ingest({"name": "shop"}, b"a 1").status == 401
