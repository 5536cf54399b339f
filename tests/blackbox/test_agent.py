"""-target=agent as a process: what it needs to start, and how its profiles reach the server."""

import base64
import itertools
import os
import threading

import pytest

from harness.scraping import ALLOC_OBJECTS, flag, heap, in_turn, job, lately
from harness.server import StartError, free_port, wait_until


@pytest.fixture(autouse=True)
def no_ambient_server(monkeypatch):
    for name in "PYROSCOPE_SERVER_ADDRESS", "PYROSCOPE_TENANT_ID", "KILN_TOKEN":
        monkeypatch.delenv(name, raising=False)


def test_an_agent_keeps_nothing_on_disk(start_kiln, monkeypatch):
    monkeypatch.setenv("PYROSCOPE_SERVER_ADDRESS", f"http://127.0.0.1:{free_port()}")
    agent = start_kiln("-target=agent")
    assert agent.client().request("GET", "/ready").status == 200
    assert agent.client().request("POST", "/ingest").status == 404
    assert [path.name for path in agent.folder.iterdir()] == ["kiln.log"]
    assert "there is nothing to collect" in agent.log()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("", "needs a server to send to"),
        ("-agent.server-address=ftp://127.0.0.1:1", "must be like http://host:4040"),
        ("-agent.server-address=127.0.0.1:1 -agent.token-file=absent", "absent: No such file"),
        ("-agent.server-address=127.0.0.1:1 -agent.ca-file=absent", "-agent.ca-file: absent"),
        ("-agent.server-address=127.0.0.1:1 -agent.tenant-id=a/b", "-agent.tenant-id"),
    ],
)
def test_an_agent_that_could_not_send_does_not_start(start_kiln, flags, message):
    with pytest.raises(StartError, match=message):
        start_kiln("-target=agent", *flags.split())


def sent(agent):
    return agent.client().metrics()["kiln_agent_sent_profiles_total"]


@pytest.mark.threads
def test_profiles_wait_while_the_server_is_away_and_count_once(
    start_kiln, start_target, go_between, api, tmp_path
):
    target = start_target(in_turn(*(heap([("main", count)]) for count in (1, 11, 111, 1111))))

    def lose_the_answers_at_first(request, forward):
        answer = forward()
        return answer if len(target.requests) > 4 else (502, b"")

    server = go_between(lose_the_answers_at_first)
    (tmp_path / "token").write_bytes(b"\xef\xbb\xbfsesame\r\n")
    agent = start_kiln(
        "-target=agent",
        f"-agent.server-address={server.url}/",
        f"-agent.tenant-id={api.tenant}",
        f"-agent.token-file={tmp_path / 'token'}",
        flag(job(target.address)),
    )
    wait_until(lambda: sent(agent) == 3, "all are acknowledged")
    assert api.stacks(lately(ALLOC_OBJECTS)) == {"main": 1110}
    assert agent.client().metrics()["kiln_agent_failed_pushes_total"] >= 2
    assert {request.headers["authorization"] for request in server.requests} == {"Bearer sesame"}


@pytest.mark.parametrize("scheme", ["http://", ""])
def test_a_password_in_an_address_is_sent_and_never_shown(
    start_kiln, start_target, go_between, scheme
):
    server = go_between(lambda request, forward: (401, b""))
    target = start_target(lambda _: heap([("main", 1)], in_use=1))
    host = server.url.removeprefix("http://")
    agent = start_kiln(
        "-target=agent",
        f"-agent.server-address={scheme}ann:sesame@{host}",
        flag(job(target.address, f"{scheme}b:sesame@{host}")),
    )
    wait_until(lambda: "HTTP 401" in agent.log() and "no user" in agent.log(), "both are logged")
    assert server.requests[0].headers["authorization"].split() == [
        "Basic",
        base64.b64encode(b"ann:sesame").decode(),
    ]
    pages = [agent.client().get(path).ok().body for path in ("/api/v1/status/config", "/targets")]
    assert all(host.encode() in page and b"sesame" not in page for page in pages)
    assert "sesame" not in agent.log()


def test_a_full_buffer_drops_its_oldest(start_kiln, start_target):
    names = [f"f{number}_{os.urandom(400).hex()}" for number in range(4)]
    bodies = [heap([(name, 1)]) for name in ["first", *names]]
    next_body = in_turn(*bodies)
    may_end = threading.Event()

    def answer(path):
        body = next_body(path)
        if body is bodies[-1]:
            may_end.wait(60)
        return body

    target = start_target(answer)
    port = free_port()
    agent = start_kiln(
        "-target=agent",
        f"-agent.server-address=127.0.0.1:{port}",
        "-agent.buffer-size=1800",
        flag(job(target.address, scrape_timeout="1m")),
    )
    wait_until(lambda: len(target.requests) == len(bodies), "the last is asked for")
    # A profile that is being sent is never dropped, so the last comes in a pause between tries.
    client, failures = agent.client(), "kiln_agent_failed_pushes_total"
    before = client.metrics()[failures]
    wait_until(lambda: client.metrics()[failures] > before, "a try has just failed")
    may_end.set()
    wait_until(lambda: len(target.requests) > 5, "the target has no more")
    store = start_kiln(f"-server.http-listen-port={port}")
    dropped = client.metrics()['kiln_agent_dropped_profiles_total{reason="buffer_full"}']
    agent.stop()
    assert dropped == 2
    assert store.client().stacks(lately(ALLOC_OBJECTS)) == dict.fromkeys(names[2:], 1)


def test_a_profile_that_is_refused_does_not_hold_up_the_others(start_kiln, start_target):
    counts = itertools.count()
    target = start_target(lambda _: heap([("main", next(counts))]))
    bad = job(
        job_name="bad", static_configs=[{"targets": [target.address], "labels": {"a": "b" * 5000}}]
    )
    kiln = start_kiln(flag(bad, job(target.address)))
    wait_until(lambda: sent(kiln) >= 2, "the good ones are stored")
    assert kiln.client().label_values("job", *lately("")[2:]) == ["shop"]
    assert kiln.client().metrics()['kiln_agent_dropped_profiles_total{reason="refused"}'] >= 1
    assert "a profile was refused" in kiln.log()
