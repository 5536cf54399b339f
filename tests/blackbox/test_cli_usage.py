"""What all commands share: help, options, selectors, times, types, and reaching a server."""

import re
import shlex
import socket
import threading
from datetime import datetime, timedelta, timezone

import pytest

from harness import pprof
from harness.client import CPU, noon_yesterday_ms
from harness.server import ROOT

COMMANDS = [
    "upload",
    "query",
    "diff",
    "check",
    "find",
    "services",
    "delete",
    "import",
    "blocks",
    "token",
]
FOLDED = ("query", "--format", "folded")


def push(api, time_ms, function, **labels):
    labels = {"__name__": "process_cpu", "service_name": "shop"} | labels
    api.push(labels, pprof.cpu({function: 1}, time_ms))


def test_help_and_manual_cover_every_command_and_option(cli):
    assert re.findall(r"^  (\w+) ", cli("help").ok().text, re.M) == COMMANDS
    assert "`kiln help`" in cli("-help").ok().text
    manual = (ROOT / "docs/command-line.md").read_text()
    for name in COMMANDS:
        text = cli(name, "--help").ok().text
        assert text == cli("help", name).ok().text == cli(name, "-h").ok().text
        assert max(map(len, text.splitlines())) <= 100
        for option in re.findall(r"^ +(?:-\w, )?(--[\w-]+)", text, re.M):
            assert re.search(f"`{option}[` ]", manual), option
        for example in re.findall(rf"\bkiln ({name} [^|\n]*)", text.split("Examples:")[1]):
            assert cli(*shlex.split(example), "--help").ok().text == text


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("qeury", "unknown command 'qeury'"),
        ("query --colour=red", "unknown option --colour"),
        ("query --from", "--from needs a value"),
        ("query a b", "unexpected argument 'b'"),
        ("query -q a -q b", "--query is given twice"),
        ("delete --yes --query ''", "--query is empty"),
        ("delete --yes '#{service}'", "starts with a comment"),
        ("delete --yes", "--query is missing"),
        ("delete a --yes=no", "--yes takes no value"),
        ("query --format png", "top, folded, pprof, svg or json"),
        ("query --format svg --limit 3", "--limit is for --format top"),
        ("query --limit many", "whole number"),
        ("query '{env=prod}'", "values need quotes"),
        ("query --from yesterday", "now-1h"),
        ("query --from 2024-05-01T12:00:00", "with its zone"),
        ("query --from 2023-02-29", "no time"),
        ("query --from now --until now-1h", "is after --until"),
        ("query --timeout soon", "--timeout"),
        ("query --url ftp://127.0.0.1", "--url must be like"),
        ("query --ca-file none.pem", "--ca-file none.pem"),
        (f"query {CPU} --type heap", "two types"),
        ("diff --base a", "--head is missing"),
        ("diff --base a --head a", "the same profiles"),
        ("check --base a --head b --min-change 10", "like 5% or 0.05"),
        ("check --base a --head b -o report.svg", "cannot write svg"),
        ("find", "regular expression"),
        ("upload -", "--service is missing"),
        ("upload --service a", "- for standard input"),
        ("upload - --service a --label version", "name=value"),
        ("upload - --service a --label service_name=b", "given twice"),
        ("import", "--from-url is missing"),
        ("blocks", "kiln blocks list"),
    ],
)
def test_a_mistake_is_named(cli, arguments, cause):
    assert cause in cli(*shlex.split(arguments)).failure()


def test_every_spelling_of_a_selector_means_the_same(api, cli, now):
    push(api, now, "wanted", service_name="my-shop.v2", note='say "\\hi"\n')
    push(api, now, "other")
    for selector in (
        " my-shop.v2 ",
        '{service_name="my-shop.v2"}',
        "service_name=~'my.*', env!='x'",
        r'{note="say \"\\hi\"\n"}',
        CPU + '{service_name!="shop"}',
    ):
        assert cli(*FOLDED, selector).ok().text == "wanted 1\n"
    assert sorted(cli(*FOLDED).ok().text.splitlines()) == ["other 1", "wanted 1"]


def test_every_spelling_of_a_time_means_the_same(api, cli):
    noon = noon_yesterday_ms()
    for offset in (-1, 0, 1, 250):
        push(api, noon + offset, f"at{offset}")
    utc = datetime.fromtimestamp(noon // 1000, timezone.utc)
    for text in (
        noon // 1000,
        noon,
        noon * 10**6,
        utc.strftime("%Y-%m-%dT%H:%M:%SZ"),
        utc.strftime("%Y-%m-%dt%H:%Mz"),
        utc.astimezone(timezone(timedelta(hours=5, minutes=30))).isoformat(),
        utc.astimezone(timezone(timedelta(hours=-8))).strftime("%Y-%m-%d %H:%M:%S %z"),
    ):
        assert cli(*FOLDED, "--from", text, "--until", text, TZ="EST5").ok().text == "at0 1\n"
    text = utc.strftime("%Y-%m-%dT%H:%M:%S.250000001Z")
    assert cli(*FOLDED, "--from", text, "--until", text).ok().text == "at250 1\n"
    for start in (utc.date(), "now-2d", "-2d", 0):
        assert len(cli(*FOLDED, "--from", start).ok().text.splitlines()) == 4


def test_the_range_is_the_hour_before_its_end(api, cli, now):
    push(api, now - 55 * 60_000, "recent")
    push(api, now - 65 * 60_000, "older")
    assert cli(*FOLDED).ok().text == "recent 1\n"
    assert cli(*FOLDED, "--until", "now-1h").ok().text == "older 1\n"


def test_a_short_type_is_looked_up_among_those_that_match(api, cli, now):
    for service, name, sample, period in (
        ("go", "memory", ("inuse_space", "bytes"), ("space", "bytes")),
        ("go", "goroutine", ("goroutine", "count"), ("goroutine", "count")),
        ("sdk", "goroutines", ("goroutine", "count"), ("goroutine", "count")),
        ("sdk", "memory", ("inuse_space", "bytes"), ("", "")),
        ("c", "perf_cycles", ("events", "count"), ("", "")),
    ):
        samples = [pprof.Sample(pprof.stack(service), (1,))]
        data = pprof.encode(pprof.Profile(samples, now * 10**6, [sample], period))
        api.push({"__name__": name, "service_name": service}, data)
    assert cli("services").ok().rows("SERVICE") == [
        ["c", "perf_cycles:events"],
        ["go", "goroutines heap"],
        ["sdk", "goroutines heap"],
    ]
    assert cli("services", "--type", "events", "--format", "json").ok().text == (
        '{"c":["perf_cycles:events:count::"]}\n'
    )
    for service in ("go", "sdk"):
        for name in ("heap", "inuse_space", "goroutines"):
            assert cli(*FOLDED, service, "--type", name).ok().text == f"{service} 1\n"
    for name in ("perf_cycles", "perf_cycles:events", "events", "perf_cycles:events:count::"):
        assert cli(*FOLDED, "--type", name).ok().text == "c 1\n"
    assert "memory:inuse_space:bytes:space:bytes" in cli(*FOLDED, "--type", "heap").failure()
    assert "--type may be goroutines, heap" in cli(*FOLDED, "go").failure()
    assert "--type may be goroutines, heap" in cli(*FOLDED, "go", "--type", "haep").failure()
    assert "service_name may be c, go, sdk" in cli(*FOLDED, "og").failure()
    selector = 'service_name="c", __name__=~"mem.*"'
    assert "__name__ may be perf_cycles\n" in cli(*FOLDED, selector).failure()
    assert "--from" in cli(*FOLDED, "go", "--until", "now-3d").failure()


def test_options_come_before_variables(cli, go_between):
    server = go_between(lambda request, forward: (200, b""))
    cli("services", KILN_URL=server.url + "/under/", KILN_TOKEN="one\n").ok()
    address = server.url.removeprefix("http://")
    cli("services", "--url", address, "--tenant", "b", "--token=two", KILN_TOKEN="one").ok()
    cli("services", "--url", f"http://me:p%40ss@{address}", "--tenant=").ok()
    seen = [
        (r.path.split("/")[1], r.headers.get("x-scope-orgid"), r.headers["authorization"])
        for r in server.requests
    ]
    assert seen == [
        ("under", cli.environment["KILN_TENANT"], "Bearer one"),
        ("querier.v1.QuerierService", "b", "Bearer two"),
        ("querier.v1.QuerierService", None, "Basic bWU6cEBzcw=="),
    ]
    assert "line break" in cli("services", "--tenant", "a\r\nX-Evil: 1").failure()


def test_a_failure_to_reach_kiln_says_what_to_check(cli, go_between):
    assert "--tenant" in cli("services", KILN_TENANT="").failure()
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unheard.getsockname()[1]}"
        message = cli("services", "--url", f"http://me:secret@{address}").failure()
    assert f"no answer from http://{address}" in message and "secret" not in message
    for answer, cause in (
        ((404, b"<html>"), "must name a kiln"),
        ((200, b"<html>Please log in</html>"), "does not answer as kiln does"),
        ((403, b"Forbidden"), "--token"),
        ((302, b""), "redirects"),
    ):
        url = go_between(lambda request, forward, answer=answer: answer).url
        assert cause in cli("services", "--url", url).failure()
        assert cause in cli("upload", "-", "--service=a", "--url", url, stdin=b"f 1").failure()
        assert cause in cli(*FOLDED, "--url", url).failure()
    given_up = threading.Event()
    slow = go_between(lambda request, forward: (given_up.wait(60), (200, b""))[1])
    result = cli("services", "--url", slow.url, "--timeout", "10ms")
    given_up.set()
    assert "raise --timeout" in result.failure()
