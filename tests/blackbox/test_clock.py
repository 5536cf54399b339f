"""The clock of a running kiln is stepped forward and back."""

import socket
from urllib.parse import urlsplit

import pytest

from harness import pprof
from harness.blocks import EAGER, blocks, wait_for_pass
from harness.client import CPU, ApiError, Query
from harness.ledger import NOON, Ledger
from harness.server import wait_until

HOUR_S = 3600
YEAR_S = 365 * 24 * HOUR_S
LABELS = {"__name__": "process_cpu", "service_name": "shop"}
AT_NOON = Query(CPU, "{}", NOON, NOON)


def delete_all(client):
    client.call("/kiln.v1.AdminService/DeleteProfiles", {"labelSelector": "{}", "end": NOON})


def test_after_a_step_back_a_deletion_takes_what_came_before_and_spares_what_comes_after(
    start_faulty,
):
    kiln, faults = start_faulty("-admin.enable-api")
    client = kiln.client()
    client.push(LABELS, pprof.cpu({"before": 1}, NOON))
    faults.set_clock(-HOUR_S)
    delete_all(client)
    assert client.stacks(AT_NOON) == {}
    faults.set_clock(-2 * HOUR_S)
    client.push(LABELS, pprof.cpu({"after": 1}, NOON))
    assert client.stacks(AT_NOON) == {"after": 1}


def test_a_clock_that_was_years_ahead_puts_no_later_profile_beyond_deletion(start_faulty):
    kiln, faults = start_faulty("-admin.enable-api", "-retention-period=0")
    for ahead_s, name in (YEAR_S, "other"), (0, "shop"):
        faults.set_clock(ahead_s)
        kiln.client().push(LABELS | {"service_name": name}, pprof.cpu({"a": 1}, NOON))
    kiln.restart()
    delete_all(kiln.client())
    assert kiln.client().stacks(AT_NOON._replace(selector='{service_name="shop"}')) == {}


def test_a_step_past_retention_destroys_nothing_unless_it_outlasts_the_delay(start_faulty):
    kiln, faults = start_faulty(*EAGER, "-compactor.deletion-delay=1h")
    client = kiln.client()
    ledger = Ledger()
    for _ in range(4):
        ledger.send(client)
        client.flush()
    for ahead_s in YEAR_S, -YEAR_S:
        faults.set_clock(ahead_s)
        wait_for_pass(client, "compaction")
        wait_for_pass(client, "cleanup")
        faults.set_clock(0)
        wait_for_pass(client, "cleanup")
        assert [block.generation for block in blocks(kiln)].count(0) == 4
        ledger.check(client)
    assert "the clock has stepped" in kiln.log()

    kiln.flags.append("-compactor.deletion-delay=1s")
    kiln.restart()
    faults.set_clock(YEAR_S)
    wait_until(lambda: not blocks(kiln), "the blocks have expired")


def test_no_step_refills_a_rate_limit_or_cuts_a_head(start_faulty):
    limits = "-distributor.ingestion-rate-limit-mb=0.0001", "-distributor.ingestion-burst-size-mb=1"
    kiln, faults = start_faulty(*limits, *EAGER)
    client = kiln.client()
    large = pprof.cpu({f"f{n}" + "x" * 1000: 1 for n in range(700)}, NOON)
    client.push(LABELS, large)
    for ahead_s in 5 * HOUR_S, -5 * HOUR_S:
        faults.set_clock(ahead_s)
        wait_for_pass(client, "cleanup")  # Ticks have passed.
        with pytest.raises(ApiError, match="rate"):
            client.push(LABELS, large)
        client.push(LABELS, pprof.cpu({"small": 1}, NOON))
        assert kiln.bucket_files() == []


def test_after_a_step_back_heads_are_still_cut_and_timeouts_still_end(start_faulty):
    kiln, faults = start_faulty(
        "-pyroscopedb.max-block-duration=1s", "-server.http-read-timeout=1s"
    )
    with socket.create_connection(("127.0.0.1", urlsplit(kiln.url).port), timeout=60) as slow:
        slow.sendall(b"POST /ingest?name=a HTTP/1.1\r\nHost: a\r\nContent-Length: 9\r\n\r\n")
        Ledger().send(kiln.client())
        faults.set_clock(-HOUR_S)
        assert slow.recv(12) == b"HTTP/1.1 408"
    wait_until(kiln.bucket_files, "the head has been cut")
