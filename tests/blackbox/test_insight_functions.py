"""TopFunctions, FunctionLines and Find, against sums that are worked out here."""

import random
import re
from collections import Counter

import pytest

from harness import corpus, insight, oracle, pprof
from harness.blocks import EAGER, is_compacted
from harness.client import CPU, PUSH, ApiError, Query, push_request
from harness.history import HOUR_MS, MIDNIGHT, SERVICES, History
from harness.insight import INSIGHT, cost, costs, expected_costs, find
from harness.pprof import Line, Location, Mapping, Profile, Sample
from harness.server import wait_until


def labels(service):
    return {"__name__": "process_cpu", "service_name": service}


def top(client, query, **more):
    return client.call(INSIGHT + "TopFunctions", {"profiles": query.json()} | more)


def found_costs(answer):
    return {s["serviceName"]: costs(s["functions"]) for s in answer.get("services", [])}


def test_top_functions_of_real_profiles_are_whole_and_in_order(api, now):
    stacks = Counter()
    for number, path in enumerate(sorted(corpus.BUNDLED.glob("fleet/*/cpu-*"))):
        api.push(labels(path.parent.name), pprof.restamp(path.read_bytes(), now - number))
        stacks.update(pprof.decode(path.read_bytes()).stacks(1))
    query = Query(CPU, "{}", now - 1000, now)
    # Ingest may rename a frame, so the names are those of the flame graph.
    drawn = api.stacks(query)
    expected = expected_costs(drawn)
    everything = top(api, query, limit=-1)
    assert costs(everything["functions"]) == expected
    assert int(everything["total"]) == stacks.total()
    assert int(everything["functionCount"]) == len(expected) > 1000

    by_self = sorted(expected, key=lambda name: (-expected[name][0], -expected[name][1], name))
    assert list(costs(top(api, query)["functions"])) == by_self[:100]
    by_total = sorted(expected, key=lambda name: (-expected[name][1], -expected[name][0], name))
    cut = top(api, query, order="FUNCTION_ORDER_TOTAL", limit=7)
    assert list(costs(cut["functions"])) == by_total[:7]
    assert top(api, query._replace(selector='{a="b"}')) == {}


@pytest.mark.parametrize("seed", [1, 2])
def test_lines_callers_and_callees_count_a_sample_once(api, now, seed):
    chance = random.Random(seed)

    def location():
        names = chance.choices("fgh", k=chance.choice([0, 1, 1, 1, 2, 3]))
        lines = (Line(name, chance.choice(["a.c", "b.c"]), chance.randrange(3)) for name in names)
        return Location(tuple(lines), 0 if names else 0x10, Mapping("/lib/x.so"))

    samples = [
        Sample(tuple(location() for _ in range(chance.randint(1, 6))), (chance.randint(1, 99),))
        for _ in range(300)
    ]
    api.push(labels("s"), pprof.encode(Profile(samples, now * 10**6)))
    query = Query(CPU, "{}", now, now)
    functions = expected_costs(Profile(samples).stacks())
    assert costs(top(api, query)["functions"]) == functions
    for name in "f", "x.so!0x10", "absent":
        selves, totals, callers, callees = Counter(), Counter(), Counter(), Counter()
        for stack, (value,), _ in samples:
            frames = [line for at in stack for line in at.lines or [Line(at.names()[0])]]
            calls = {(a.function, b.function) for a, b in zip(frames, frames[1:], strict=False)}
            selves[frames[-1]] += value
            totals.update({line: value for line in frames if line.function == name})
            callers.update({caller: value for caller, callee in calls if callee == name})
            callees.update({callee: value for caller, callee in calls if caller == name})
        answer = api.call(INSIGHT + "FunctionLines", {"profiles": query.json(), "function": name})
        assert cost(answer["function"]) == functions.get(name, (0, 0))
        assert [
            (line.get("file", ""), int(line.get("line", 0)), *cost(line))
            for line in answer.get("lines", [])
        ] == [(line.file, line.line, selves[line], totals[line]) for line in sorted(totals)]
        for field, sums in ("callers", callers), ("callees", callees):
            got = [(call["name"], int(call["total"])) for call in answer.get(field, [])]
            assert got == sorted(sums.items(), key=lambda pair: (-pair[1], pair[0]))


def test_a_function_of_3_services_in_50_is_found_with_exact_totals(kiln, now):
    usual = {f"main;package{n}.function{n * n}": 1000 + n for n in range(100)}
    special = {
        "s7": {"main;needle": 5000, "main;needle;callee": 300},
        "s.2(0)": {"main;needle;needle;a;needle": 700, "main;needle;a;needle;b": 20},
        "s41": {f"main;a{n % 70};b{n // 70};needle": 1 for n in range(4900)},
    }
    client = kiln.client()
    for service in [*special, *(f"other{n}" for n in range(47))]:
        stacks = usual | special.get(service, {})
        client.push(labels(service), pprof.cpu(stacks, now - 90_000), pprof.cpu(stacks, now))
    for _ in "in heads", "in a block":
        answer = find(client, Query(CPU, "{}", now - 600_000, now), "needle", step=60)
        assert [(s["serviceName"], *cost(s)) for s in answer["services"]] == [
            ("s7", 10_000, 10_600),
            ("s41", 9800, 9800),
            ("s.2(0)", 1400, 1440),
        ]
        first = (now - 600_000) // 60_000 * 60_000
        assert (int(answer["timelineStart"]), answer["stepMs"]) == (first, "60000")
        for service in answer["services"]:
            each = sum(special[service["serviceName"]].values())
            steps = [(time - first) // 60_000 for time in (now - 90_000, now)]
            assert list(map(int, service["timeline"])) == [each * steps.count(n) for n in range(11)]
            assert int(service["serviceTotal"]) == 2 * (each + sum(usual.values()))
        client.flush()


NAMES = ["net/http.(*conn).serve", "a.b", "axb", "Ab", "two\nlines", "lines", "größe", "f[0]"]


def test_a_pattern_is_text_or_an_expression_in_heads_and_in_blocks(kiln, now):
    client = kiln.client()
    padding = {f"padding{n * n}": 1 for n in range(100)}
    for number, name in enumerate(NAMES):
        client.push(labels(f"s{number}"), pprof.cpu(padding | {name: 5}, now))
    native = Sample((Location((), 0xBEEF, Mapping("/lib/libz.so")),), (5,))
    padded = [Sample(pprof.stack(name), (1,)) for name in padding]
    client.push(labels("native"), pprof.encode(Profile([native, *padded], now * 10**6)))
    query = Query(CPU, "{}", now, now)
    for _ in "in heads", "in a block":
        for pattern, exact, names in [
            ("(*conn).serve", False, NAMES[:1]),
            ("a.b", False, ["a.b", "axb"]),
            ("a.b", True, ["a.b"]),
            ("a.", True, []),
            ("^lines$", False, ["lines"]),
            (r"\Alines\z", False, ["lines"]),
            ("(?-m)^axb$", False, ["axb"]),
            ("(?i)^ab|GRÖ", False, ["Ab", "größe"]),
            ("two\nlines", True, ["two\nlines"]),
            (r"o\sl", False, ["two\nlines"]),
            ("f[0]", False, ["f[0]"]),
            ("^libz.*beef$", False, ["libz.so!0xbeef"]),
            ("nowhere", False, []),
        ]:
            found = found_costs(find(client, query, pattern, exact=exact)).values()
            assert sorted(name for each in found for name in each) == sorted(names), pattern
        client.flush()


def test_random_expressions_match_what_pythons_do(kiln, now):
    client, chance = kiln.client(), random.Random(1)
    names = {"".join(chance.choices("ab.B|", k=chance.randint(1, 7))) for _ in range(150)}
    client.push(labels("s"), pprof.cpu(dict.fromkeys(names, 1), now))
    client.flush()
    parts = [*"aaabbb.|^$", r"\.", r"\b", r"\B", "a?", "b*", "a+", "[ab]", "(ab|aB)", "(?i:b)"]
    for _ in range(500):
        pattern = "".join(chance.choices(parts, k=chance.randint(1, 6)))
        found = found_costs(find(client, Query(CPU, "{}", now, now), pattern, limit=-1))
        expected = {name for name in names if pattern in name or re.search(pattern, name)}
        assert set(found.get("s", {})) == expected, pattern


def test_sums_are_exact_from_rows_rollups_and_copies(start_kiln):
    kiln, history = start_kiln(), History()
    history.fill(kiln.client(), 0, 5)

    def check(client):
        for number in range(12):
            start, end = sorted(MIDNIGHT + history.chance.randrange(5 * HOUR_MS) for _ in "ab")
            query = Query(CPU, "{}", *((start, end) if number else (MIDNIGHT, MIDNIGHT + 10**8)))
            pattern = history.chance.choice(["^f[01]$", "_[1-4]$|f1", "only", "main"])
            answer = find(client, query, pattern, limit=-1, step=(0, 900, 7200, 1000)[number % 4])
            first, step = int(answer["timelineStart"]), int(answer["stepMs"])
            found = {service["serviceName"]: service for service in answer["services"]}
            for service in SERVICES:

                def stacks(low, high, service=service, query=query):
                    selection = oracle.Selection(
                        CPU,
                        lambda held: held["service_name"] == service,
                        max(low, query.start),
                        min(high, query.end),
                    )
                    return oracle.joined(history.oracle.by_names(selection))

                matches = re.compile(pattern).search
                whole = stacks(query.start, query.end)
                assert costs(found[service]["functions"]) == expected_costs(whole, matches)
                assert int(found[service]["serviceTotal"]) == sum(whole.values())
                assert list(map(int, found[service]["timeline"])) == [
                    sum(
                        value
                        for stack, value in stacks(time, time + step - 1).items()
                        if any(map(matches, stack.split(";")))
                    )
                    for time in range(first, query.end + 1, step)
                ]
                one = query._replace(selector=f'{{service_name="{service}"}}')
                assert costs(top(client, one)["functions"]) == expected_costs(whole)
                compared = insight.compare(client, one, one)
                assert int(compared["head"]["total"]) == sum(whole.values())
                assert insight.changed(compared) == []

    check(kiln.client())
    kiln.flags = list(EAGER)
    kiln.restart()
    wait_until(lambda: is_compacted(kiln, 1), "the day is one block")
    check(kiln.client())


def test_a_search_reads_only_the_names_of_services_without_a_match(kiln, now):
    client = kiln.client()
    for number, path in enumerate(sorted(corpus.BUNDLED.glob("fleet/*/cpu-*"))):
        client.push(labels(path.parent.name), pprof.restamp(path.read_bytes(), now + number))
    client.flush()
    query = Query(CPU, "{}", now, now + 1000)

    def bytes_read(pattern):
        kiln.restart_without_data()
        found = found_costs(find(kiln.client(), query, pattern))
        return list(found), kiln.client().metrics()['kiln_bucket_bytes_total{direction="read"}']

    (none, least), (one, more), (every, most) = map(
        bytes_read, ["x{9}", "^main.compute", "runtime"]
    )
    assert (none, one, len(every)) == ([], ["shop"], 4)
    assert least < more < most
    assert least < most / 2

    (block,) = kiln.bucket_files()
    damaged = bytearray(block.read_bytes())
    damaged[100] ^= 1
    block.write_bytes(damaged)
    with pytest.raises(ApiError, match="fails its checksum"):
        bytes_read("x{9}")


def test_the_last_of_a_megabyte_of_names_is_found(kiln, now):
    client, chance = kiln.client(), random.Random(1)
    stacks = {chance.randbytes(100).hex(): 1 for _ in range(5000)} | {"zz": 2}
    client.push(labels("s"), pprof.cpu(stacks, now))
    client.flush()
    assert found_costs(find(client, Query(CPU, "{}", now, now), "^zz$")) == {"s": {"zz": (2, 2)}}


def test_a_service_total_takes_in_the_blocks_that_have_no_match(kiln, now):
    client = kiln.client()
    client.push(labels("s"), pprof.cpu({f"hay{n * n}": 1 for n in range(100)}, now - 1))
    client.flush()
    client.call_proto(PUSH, push_request(labels("s"), pprof.cpu({"needle": 7}, now)))
    (service,) = find(client, Query(CPU, "{}", now - 1, now), "needle")["services"]
    assert (service["total"], service["serviceTotal"]) == ("7", "107")


def test_a_bad_search_is_refused_with_its_cause(api, now):
    query = Query(CPU, "{}", now - HOUR_MS, now)
    for pattern, more, cause in [
        ("", {}, "pattern has 0 bytes"),
        ("x" * 20_000, {}, "pattern has 20000 bytes"),
        ("open(", {}, "bad regular expression: missing )"),
        ("a", {"step": 0.01}, "the limit is 11000"),
        ("a", {"step": -1}, "step must be"),
        ("a", {"limit": -2}, "limit is -2"),
        ("a", {"profiles": {"profileTypeID": CPU}}, "missing time range"),
    ]:
        with pytest.raises(ApiError) as refusal:
            find(api, query, pattern, **more)
        assert refusal.value.code == "invalid_argument"
        assert cause in refusal.value.message
    assert int(find(api, query._replace(start=-(2**63), end=2**63 - 1), "a")["stepMs"]) > 0
