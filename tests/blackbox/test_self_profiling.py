"""kiln's own profiles. tests/collecting opens them with `go tool pprof`."""

import os
import resource
import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness import pprof
from harness.client import CPU, now_ms
from harness.scraping import ALLOC_SPACE, INUSE_SPACE, lately
from harness.server import wait_until

ON = "-self-profiling.disable-push=false", "-self-profiling.interval=200ms"
OWN = '{service_name="kiln",target="all"}'
LOAD = pprof.cpu({f"main;f{i % 99};g{i % 997};h{i}": 1 for i in range(20_000)}, 0)


def write(client):
    client.push({"__name__": "process_cpu", "service_name": "shop"}, LOAD)


def used_ns(kiln):
    fields = Path(f"/proc/{kiln.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) * 10**7


def share(stacks, function):
    return sum(v for stack, v in stacks.items() if function in stack.split(";")) / sum(
        stacks.values()
    )


@pytest.mark.threads
def test_kiln_stores_where_its_time_and_memory_go(start_kiln):
    kiln = start_kiln(*ON)
    client = kiln.client()
    start_ns = used_ns(kiln)
    while used_ns(kiln) - start_ns < 15 * 10**8:
        write(client)
    end_ns = used_ns(kiln)
    kiln.flags = []
    kiln.restart()

    client = kiln.client()
    cpu = client.stacks(lately(CPU, OWN))
    assert sum(cpu.values()) == pytest.approx(end_ns - start_ns, rel=0.1)
    assert share(cpu, "pprof_decode") > 0
    # Libraries without frame pointers lead to their callers too.
    assert len({stack.partition(";")[0] for stack in cpu}) <= 4
    assert share(client.stacks(lately(ALLOC_SPACE, OWN)), "pprof_decode") > 0.05
    assert any("chunk_allocate" in stack for stack in client.stacks(lately(INUSE_SPACE, OWN)))
    assert client.label_values("instance", *lately("")[2:], OWN) == [socket.gethostname()]


def test_an_agent_sends_its_own_profiles_to_its_server(start_kiln, api):
    flags = f"-agent.server-address={api.url}", f"-agent.tenant-id={api.tenant}"
    start_kiln("-target=agent", *ON, *flags)
    wait_until(lambda: api.stacks(lately(INUSE_SPACE, '{target="agent"}')), "a profile arrives")


def test_profiles_are_served_but_not_stored_with_pushing_off(kiln):
    client = kiln.client()
    with ThreadPoolExecutor() as pool:
        replies = [pool.submit(kiln.client().get, "/debug/pprof/profile?seconds=4") for _ in "ab"]
        while not all(reply.done() for reply in replies):
            write(client)
    for reply in replies:
        profile = pprof.decode(reply.result().ok().body)
        assert profile.duration_ns >= 4 * 10**9
        assert abs(profile.time_ns / 10**6 - now_ms()) < 60_000
        assert any("batch_submit" in stack for stack in profile.stacks(1))
    heap = pprof.decode(client.get("/debug/pprof/heap").ok().body)
    assert sum(heap.stacks(1).values()) > len(LOAD)
    assert b"allocs" in client.get("/debug/pprof/").ok().body
    for query in "profile?seconds=0", "profile?seconds=x", "profile?seconds=9999", "heap?seconds=1":
        assert client.get(f"/debug/pprof/{query}").status == 400
    kiln.restart()
    assert kiln.client().label_values("service_name", *lately("")[2:]) == ["shop"]


def test_recordings_are_limited_and_a_stop_ends_them_early(kiln):
    with ThreadPoolExecutor(17) as pool:
        path = "/debug/pprof/profile?seconds=3600"
        replies = [pool.submit(kiln.client().get, path) for _ in range(17)]
        wait_until(lambda: any(reply.done() for reply in replies), "one is refused")
        kiln.stop()
    assert sorted(reply.result().status for reply in replies) == [200] * 16 + [429]


def test_a_crash_is_still_a_crash(start_kiln):
    kiln = start_kiln(*ON)
    kiln.client().get("/debug/pprof/heap").ok()
    resource.prlimit(kiln.pid, resource.RLIMIT_CORE, (0, 0))
    os.kill(kiln.pid, signal.SIGSEGV)
    wait_until(
        lambda: os.waitid(os.P_PID, kiln.pid, os.WEXITED | os.WNOWAIT | os.WNOHANG), "it ends"
    )
    assert kiln.kill() == -signal.SIGSEGV or "Sanitizer" in kiln.log()
