"""Pull mode, against targets whose answers are known. tests/collecting has the real ones."""

import base64
import gzip
import itertools
import json
import random
import ssl
import subprocess
import threading
from collections import Counter

import pytest

from harness import pprof
from harness.client import CPU
from harness.scraping import (
    ALLOC_OBJECTS,
    ALLOC_SPACE,
    INUSE_SPACE,
    KINDS,
    endpoints,
    flag,
    heap,
    in_turn,
    job,
    jobs_of,
    lately,
)
from harness.server import StartError, free_port, wait_until

ONE = heap([("main", 1)], in_use=1)
SELDOM = {"kinds": ["goroutine"], "scrape_interval": "1h"}


def scraped(kiln):
    """The endpoints, once each has been tried."""
    wait_until(
        lambda: (found := endpoints(kiln)) and all(e["health"] != "unknown" for e in found),
        "every endpoint has been tried",
    )
    return endpoints(kiln)


def wait_for_all(kiln, targets, count):
    """Stops kiln once it has had `count` answers of each, so that all are stored, and starts it."""
    wait_until(lambda: all(len(t.requests) > count for t in targets), "the targets have no more")
    kiln.flags = []
    kiln.restart()


def test_counters_become_what_was_added_across_restarts(start_kiln, start_target):
    """Each target lives several lives. Its stacks come in any order, and some of them twice."""
    chance = random.Random(7)
    targets, expected = [], []
    for _ in range(30):
        counts, added, bodies = Counter(), Counter(), []
        for turn in range(5):
            if turn and chance.random() < 0.3:
                counts.clear()
            # No other life has this stack, so a restart shows even where all else has grown.
            step = Counter({f"start;life{turn}": 1} if not counts else {})
            step.update({f"main;f{chance.randrange(6)}": chance.randrange(1, 10**9) for _ in "abc"})
            counts += step
            added += step if turn else Counter()
            parts = [(name, chance.randrange(count + 1)) for name, count in counts.items()]
            parts += [(name, counts[name] - part) for name, part in parts]
            chance.shuffle(parts)
            bodies.append(chance.choice([bytes, gzip.compress])(heap(parts)))
        targets.append(start_target(in_turn(*bodies)))
        expected.append(added)
    kiln = start_kiln(flag(job(*(target.address for target in targets))))
    wait_for_all(kiln, targets, 5)
    for target, added in zip(targets, expected, strict=True):
        selector = f'{{instance="{target.address}"}}'
        assert kiln.client().stacks(lately(ALLOC_OBJECTS, selector)) == added
        assert (
            sum(kiln.client().stacks(lately(ALLOC_SPACE, selector)).values()) == 8 * added.total()
        )


def test_what_is_in_use_is_kept_and_a_failed_scrape_loses_nothing(start_kiln, start_target):
    bodies = heap([("main", 100)], in_use=3), b"<html>", heap([("main", 130)], in_use=5)
    target = start_target(in_turn(*bodies))
    kiln = start_kiln(flag(job(target.address)))
    wait_for_all(kiln, [target], 3)
    assert kiln.client().stacks(lately(ALLOC_OBJECTS)) == {"main": 30}
    (timeline,) = kiln.client().timelines(lately(INUSE_SPACE), 0.5).values()
    assert list(timeline.values()) == [24, 40]


def test_a_scrape_that_runs_out_of_memory_loses_nothing(start_kiln, start_target):
    """The second answer fits in memory once, to be read, but not twice, to be written again."""
    comment = b"\x32\x80\x80\xc0\x01" + bytes(3 << 20)  # A string that nothing refers to.
    large = gzip.compress(heap([("main", 110)]) + comment)
    target = start_target(in_turn(heap([("main", 100)]), large, heap([("main", 111)])))
    kiln = start_kiln("-memory-limit=64MiB", flag(job(target.address)))
    wait_until(lambda: "leaves for collecting" in kiln.log(), "the large one fails")
    wait_for_all(kiln, [target], 3)
    assert kiln.client().stacks(lately(ALLOC_OBJECTS)) == {"main": 11}


@pytest.mark.parametrize(
    ("params", "cpu", "memory"),
    [
        ({"wait_seconds": "5"}, "?wait_seconds=5&seconds=1", "?wait_seconds=5"),
        ({"seconds": "5"}, "?seconds=5", ""),
    ],
)
def test_no_parameter_stops_the_subtraction(start_kiln, start_target, params, cpu, memory):
    allocs = in_turn(heap([("main", 100)]), heap([("main", 103)]))
    target = start_target(lambda path: allocs(path) if "allocs" in path else (503, []))
    kiln = start_kiln(flag(job(target.address, kinds=KINDS[:2], params=params)))
    wait_for_all(kiln, [target], 6)
    paths = {path.removeprefix("/debug/pprof/") for path, _ in target.requests}
    assert paths == {f"profile{cpu}", f"allocs{memory}"}
    assert kiln.client().stacks(lately(ALLOC_OBJECTS)) == {"main": 3}


def test_a_file_sets_paths_parameters_and_labels(start_kiln, start_target, tmp_path):
    target = start_target(lambda _: pprof.cpu({"main;work": 7}, 0))
    (tmp_path / "kiln.yaml").write_text(f"""
scrape_configs:
  - job_name: shop
    scrape_interval: 1s
    params: {{note: ["a&b c"]}}
    profiling_config:
      path_prefix: /app
      pprof_config:
        process_cpu: {{path: cpu}}
        block: {{enabled: false}}
        godeltaprof_memory: {{enabled: true}}
    static_configs:
      - targets: [{target.address}, "http://{target.address}/"]
        labels: {{env: prod, team: 7}}
      - targets: ["127.0.0.1:1"]
        labels: {{env: dev}}
    relabel_configs:
      - {{source_labels: [env], regex: dev, action: drop}}
      - {{source_labels: [job, env], separator: "-", target_label: service_name}}
""")
    kiln = start_kiln(f"-config.file={tmp_path / 'kiln.yaml'}")
    assert [endpoint["health"] for endpoint in scraped(kiln)] == ["up"] * 4
    assert {path for path, _ in target.requests} == {
        "/app/cpu?note=a%26b%20c&seconds=1",
        *(f"/app/debug/pprof/{n}?note=a%26b%20c" for n in ("delta_heap", "goroutine", "mutex")),
    }
    wait_until(lambda: kiln.client().stacks(lately(CPU)), "a profile is stored")
    (series,) = kiln.client().series(*lately("")[2:], '{__name__="process_cpu"}')
    assert {name: value for name, value in series.items() if not name.startswith("__")} == {
        "service_name": "shop-prod",
        "job": "shop",
        "instance": target.address,
        "env": "prod",
        "team": "7",
    }


def test_slow_huge_and_dead_targets_do_not_hurt_a_good_one(start_kiln, start_target):
    over = threading.Event()

    def stall_after(size):
        yield bytes(size)
        over.wait(60)

    bad = {
        "timed out": start_target(lambda _: (200, stall_after(1))).address,
        "not a pprof profile": start_target(lambda _: b"<html>hello</html>").address,
        "cut short": start_target(lambda _: ONE[:-3]).address,
        "HTTP 500 <b>broken": start_target(lambda _: (500, [b"<b>broken\xff"])).address,
        "HTTP 302": start_target(lambda _: (302, [])).address,
        "connect": f"127.0.0.1:{free_port()}",
        "must be host:port": "@127.0.0.1:1",
        "must be http or https": "ftp://127.0.0.1:1",
    }
    # Together they would hold all the memory that answers have, and never give it back.
    hogs = [start_target(lambda _: (200, stall_after(1 << 20))).address for _ in range(12)]
    endless = start_target(lambda _: (200, itertools.repeat(bytes(1 << 16), 1 << 12))).address
    counts = itertools.count()
    good = start_target(lambda _: heap([("main", next(counts))]))
    try:
        kiln = start_kiln(
            "-memory-limit=128MiB",
            flag(
                job(*bad.values(), job_name="bad", scrape_timeout="3s"),
                job(*hogs, endless, job_name="hogs", scrape_timeout="1h"),
                job(good.address),
            ),
        )

        def errors(name):
            return {
                e["labels"]["instance"]: e["lastError"] for e in jobs_of(kiln)[name]["endpoints"]
            }

        def is_told(message, address):
            return message in errors("bad").get(address.removeprefix("ftp://"), "")

        wait_until(lambda: all(itertools.starmap(is_told, bad.items())), "each fault is named")
        assert "the largest" in errors("hogs")[endless]
        assert len(good.requests) >= 2
        metrics = kiln.client().metrics()
        assert metrics['kiln_agent_scrapes_total{scrape_job="shop",outcome="failure"}'] == 0
        assert kiln.client().stacks(lately(ALLOC_OBJECTS))["main"] >= 1
        page = kiln.client().get("/targets").ok().body.decode()
        assert "&#60;b&#62;broken" in page
        assert "<b>" not in page
        kiln.stop()
    finally:
        over.set()


def test_a_body_past_its_limit_is_refused_by_name(start_kiln, start_target):
    plain = start_target(lambda _: bytes(3 << 20))
    packed = start_target(lambda _: gzip.compress(bytes(3 << 20)))
    kiln = start_kiln(flag(job(plain.address, packed.address, body_size_limit="2MiB")))
    for endpoint in scraped(kiln):
        assert "over the body_size_limit of 2097152 bytes" in endpoint["lastError"]


@pytest.mark.threads
def test_files_add_and_remove_targets_and_a_bad_one_changes_nothing(start_kiln, tmp_path):
    folder = tmp_path / "targets"
    files = [{"files": [f"{folder}/*.json", f"{folder}/*.yaml"]}]
    kiln = start_kiln(flag(job(file_sd_configs=files, **SELDOM)))

    def known():
        return {e["labels"]["instance"]: e["labels"].get("team") for e in endpoints(kiln)}

    def faults():
        return " ".join(fault["error"] for fault in jobs_of(kiln)["shop"]["discoveryErrors"])

    wait_until(lambda: "no file matches" in faults(), "the absence is reported")
    folder.mkdir()
    groups = [{"targets": ["127.0.0.1:1"], "labels": {"team": "caf\xe9 \U0001f525"}}]
    (folder / "a.json").write_text(json.dumps(groups, indent="\t"), "utf-8-sig", newline="\r\n")
    (folder / "b.yaml").write_text("- targets:\n  - 127.0.0.1:2\n  -\n", "utf-16")
    both = {"127.0.0.1:1": "caf\xe9 \U0001f525", "127.0.0.1:2": None}
    wait_until(lambda: known() == both, "both files are read")
    assert faults() == ""

    (folder / "a.json").write_text('[{"targets": ["127.0.0.1:3"')
    wait_until(lambda: "a.json: bad JSON at line 1" in faults(), "the fault is reported")
    assert known() == both
    (folder / "a.json").write_text('[{"targets": ["127.0.0.1:3"]}]')
    (folder / "b.yaml").write_text("")
    wait_until(lambda: "b.yaml is empty" in faults(), "the empty file is reported")
    assert "127.0.0.1:2" in known()
    (folder / "b.yaml").unlink()
    wait_until(lambda: known() == {"127.0.0.1:3": None}, "the changes are seen")


def test_tls_and_authentication(start_kiln, start_target, program, tmp_path):
    for name in "server", "client":
        command = (
            "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj"
            f" /CN={name} -addext subjectAltName=DNS:localhost -keyout {name}.key -out {name}.crt"
        )
        subprocess.run([program("openssl"), *command.split()], cwd=tmp_path, check=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "server.crt", tmp_path / "server.key")
    context.load_verify_locations(tmp_path / "client.crt")
    context.verify_mode = ssl.CERT_REQUIRED
    target = start_target(lambda _: ONE, context)
    own = {"cert_file": f"{tmp_path}/client.crt", "key_file": f"{tmp_path}/client.key"}
    trust = {"ca_file": f"{tmp_path}/server.crt"}
    named = {"server_name": "localhost"}
    token = tmp_path / "token"
    token.write_text("first\r\n")
    cases = {
        "basic": (own | trust | named, {"basic_auth": {"username": "ann", "password": "a:b"}}),
        "bearer": (own | {"insecure_skip_verify": True}, {"bearer_token_file": str(token)}),
        "other_name": (own | trust, {}),
        "untrusted": (own | named, {}),
        "anonymous": (trust | named, {}),
    }
    jobs = (
        job(target.address, job_name=name, scheme="https", tls_config=tls, **more)
        for name, (tls, more) in cases.items()
    )
    kiln = start_kiln(flag(*jobs))
    assert {e["labels"]["job"] for e in scraped(kiln) if e["health"] == "up"} == {"basic", "bearer"}

    def seen():
        return {headers["Authorization"] for _, headers in target.requests}

    assert seen() == {"Basic " + base64.b64encode(b"ann:a:b").decode(), "Bearer first"}
    assert b"a:b" not in kiln.client().get("/api/v1/status/config").ok().body
    token.write_text("second")
    wait_until(lambda: "Bearer second" in seen(), "the new token is used")


def test_shards_scrape_each_target_once(start_kiln, start_target):
    targets = [start_target(lambda _: ONE) for _ in range(40)]
    addresses = [target.address for target in targets]
    replicas = [
        start_kiln(
            "-agent.shard-count=3",
            f"-agent.shard={shard}",
            flag(job(*addresses, kinds=KINDS[1:3], params={"shard": shard})),
        )
        for shard in ("0", "kiln-agent-1", "2")
    ]
    shares = [[e["url"] for e in scraped(kiln) if e["health"] == "up"] for kiln in replicas]
    assert all(shares)
    assert sum(map(len, shares)) == 2 * len(targets)
    for target in targets:
        assert len({path.partition("?")[2] for path, _ in target.requests}) == 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("- scrape_interval: 5s", "job 1: it needs a job_name"),
        ("- job_name: a\n- job_name: a", "job 2: job 1 is called a too"),
        ("- job_name: a\n  scrape_intervall: 5s", r"intervall \(line 3\): unknown key; there are"),
        ("- {job_name: a, scrape_interval: 15}", "scrape_interval"),
        ("- {job_name: a, scrape_interval: 10ms}", "from 1s to 1h"),
        ("- {job_name: a, scheme: ftp}", "http or https"),
        (
            "- {job_name: a, static_configs: [{targets: 'a:1'}]}",
            "group 1: targets: expected a list",
        ),
        ("- {job_name: a, profiling_config: {heap: {}}}", "heap .*unknown key; .* memory"),
        ("- {job_name: a, tls_config: {ca_file: absent}}", "absent: No such file"),
        ("- {job_name: a, bearer_token: x, basic_auth: {username: y}}", "only one password"),
        ('- {job_name: a, bearer_token: "x\\ny"}', "on one line"),
        ("- {job_name: a, kubernetes_sd_configs: [{role: node}]}", "can only be pod"),
        ("- {job_name: a, kubernetes_sd_configs: [{role: pod}]}", "api_server must be set"),
        ("- {job_name: a, relabel_configs: [{regex: (}]}", "relabel_configs .*rule 1"),
        ("- {job_name: a}\nagent: {shard_count: 2, shard: web-2}", "a number from 0 to 1"),
    ],
)
def test_a_bad_job_stops_the_start(start_kiln, tmp_path, monkeypatch, text, message):
    monkeypatch.delenv("KUBERNETES_SERVICE_HOST", raising=False)
    (tmp_path / "kiln.yaml").write_text(f"scrape_configs:\n{text}\n")
    with pytest.raises(StartError, match=message):
        start_kiln(f"-config.file={tmp_path / 'kiln.yaml'}")
