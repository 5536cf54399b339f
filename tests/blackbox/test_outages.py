"""A bucket that is away and a disk that is full lose nothing, and kiln recovers by itself."""

import errno
import itertools
import os
import random
import signal
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from harness import pprof
from harness.blocks import EAGER, blocks, is_compacted, wait_for_pass
from harness.client import CPU, ApiError, Query
from harness.history import HOUR_MS, MIDNIGHT, History
from harness.server import Server, wait_until

DISK_BYTES = 12 << 20
SHORT_HEADS = "-pyroscopedb.max-block-duration=200ms"


@contextmanager
def bucket_away(server):
    away = server.bucket.rename(server.folder / "away")
    try:
        yield
    finally:
        away.rename(server.bucket)


def steps(client, step, result):
    return client.metrics().get(f'kiln_ingester_steps_total{{step="{step}",result="{result}"}}', 0)


def spooled(data):
    return list(data.glob("spool/*/blocks/*"))


def test_a_stop_waits_for_the_bucket_as_long_as_it_is_told_to(start_kiln):
    kiln = start_kiln("-ingester.shutdown-retry-timeout=1ms")
    history = History()
    history.send(kiln.client(), MIDNIGHT, MIDNIGHT + HOUR_MS)
    with bucket_away(kiln), pytest.raises(AssertionError, match=r"(?s)status 1:.*remain in"):
        kiln.stop()

    kiln.flags = ["-ingester.shutdown-retry-timeout=1m"]
    history.send(kiln.start().client(), MIDNIGHT + HOUR_MS, MIDNIGHT + 2 * HOUR_MS)
    with bucket_away(kiln):
        os.kill(kiln.pid, signal.SIGTERM)
        wait_until(lambda: "trying again to stop" in kiln.log(), "the upload has failed")
    kiln.stop()
    kiln.restart_without_data()
    history.check(kiln.client())


def test_writes_go_on_while_the_bucket_is_away_and_follow_when_it_is_back(start_kiln):
    kiln = start_kiln(SHORT_HEADS, *EAGER)
    history, client = History(), kiln.client()
    history.fill(client, 0, 2)
    with bucket_away(kiln):
        for hour in range(2, 5):
            cuts = steps(client, "cut", "success")
            history.send(client, MIDNIGHT + hour * HOUR_MS, MIDNIGHT + (hour + 1) * HOUR_MS)
            wait_until(lambda cuts=cuts: steps(client, "cut", "success") > cuts, "the head is cut")
        wait_for_pass(client, "compaction", "failure")
        wait_for_pass(client, "cleanup", "failure")
        assert steps(client, "upload", "failure") > 0
        with pytest.raises(ApiError, match="503.*unavailable"):
            history.check(client)

    wait_until(lambda: not spooled(kiln.data) and is_compacted(kiln, 1), "all is in one block")
    history.check(client)
    kiln.restart_without_data()
    history.check(kiln.client())


@pytest.mark.parametrize("flags", [[], [SHORT_HEADS]], ids=["log", "spool"])
def test_what_was_written_while_the_bucket_was_away_outlives_kill_9(start_kiln, flags):
    kiln = start_kiln(*flags)
    history, client = History(), kiln.client()
    with bucket_away(kiln):
        history.send(client, MIDNIGHT - HOUR_MS, MIDNIGHT + HOUR_MS)
        if flags:
            wait_until(lambda: steps(client, "upload", "failure"), "an upload fails")
        kiln.kill()
    assert not kiln.bucket_files()

    kiln.flags = [SHORT_HEADS]
    history.check(kiln.start().client())
    wait_until(lambda: len(blocks(kiln)) >= 2, "a block for each day has been uploaded")
    kiln.client().flush()
    kiln.restart_without_data()
    history.check(kiln.client())


class SmallDisk:
    """A tmpfs over a server's data directory, which only that server and `path` can see."""

    def __init__(self, holder, server):
        self.path = Path(f"/proc/{holder}/root{server.data}")
        self._filler = self.path / "filler"

    def fill(self):
        with self._filler.open("ab", buffering=0) as file, pytest.raises(OSError) as full:
            for _ in range(DISK_BYTES // 4096 + 1):
                file.write(bytes(4096))
        assert full.value.errno == errno.ENOSPC

    def free(self):
        self._filler.unlink()


@pytest.fixture
def cramped(tmp_path, program):
    """A Server that has yet to start, and its SmallDisk. The bucket is on the usual disk."""
    server = Server(tmp_path / "kiln")
    server.data.mkdir(parents=True)
    script = f'mount -t tmpfs -o size={DISK_BYTES} tmpfs "$0" && echo mounted && exec cat'
    command = [program("unshare"), "--map-root-user", "--mount", "sh", "-c", script, server.data]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        if not holder.stdout.readline():
            assert os.environ.get("KILN_REQUIRE_ALL") != "1", "cannot mount in a namespace"
            pytest.skip("this system lets no user mount in a namespace")
        enter = [f"--target={holder.pid}", "--user", "--mount", "--preserve-credentials"]
        server.wrapper = [program("nsenter"), *enter]
        try:
            yield server, SmallDisk(holder.pid, server)
        finally:
            server.close()


class Writer:
    """Sends profiles of 64 KiB that do not compress, and sends each again until it is taken."""

    def __init__(self):
        self.acknowledged = 0

    @staticmethod
    def stacks(number):
        chance = random.Random(number)
        return {f"p{number};{chance.randbytes(256).hex()}": 1 for _ in range(128)}

    def send(self, client):
        """False for a refusal, which must be one that clients retry."""
        labels = {"__name__": "process_cpu", "service_name": f"s{self.acknowledged % 2}"}
        try:
            client.push(labels, pprof.cpu(self.stacks(self.acknowledged), MIDNIGHT))
        except ApiError as refusal:
            assert (refusal.status, refusal.code) == (503, "unavailable"), refusal
            return False
        self.acknowledged += 1
        return True

    def send_until_refused(self, client):
        assert not all(self.send(client) for _ in range(2 * DISK_BYTES >> 15)), "it never filled"

    def send_more(self, client, count):
        goal = self.acknowledged + count
        while self.acknowledged < goal:
            wait_until(lambda: self.send(client), "a write is taken")

    def check(self, client):
        """The one that was last refused may count too."""
        held = client.stacks(Query(CPU, "{}", MIDNIGHT, MIDNIGHT))
        owed = set(itertools.chain.from_iterable(map(self.stacks, range(self.acknowledged))))
        assert set(held.values()) == {1}
        assert held.keys() - owed in (set(), set(self.stacks(self.acknowledged)))
        assert owed <= held.keys()


def check_the_bucket_alone(server, writer):
    server.client().flush()
    server.kill()
    server.wrapper = []
    writer.check(server.start().client())


@pytest.mark.parametrize("crashes", [False, True])
def test_a_disk_that_something_else_has_filled(cramped, crashes):
    kiln, disk = cramped
    writer, client = Writer(), kiln.start().client()
    for _ in range(2):
        writer.send_more(client, 10)
        for _ in range(2):
            disk.fill()
            writer.send_until_refused(client)
            writer.check(client)
        if crashes:
            kiln.kill()
        disk.free()
        if crashes:
            client = kiln.start().client()
        writer.send_more(client, 10)
        writer.check(client)
    check_the_bucket_alone(kiln, writer)


def test_a_disk_that_the_log_itself_has_filled(cramped):
    kiln, _ = cramped
    writer, client = Writer(), kiln.start().client()
    for _ in range(3):
        writer.send_until_refused(client)
        writer.check(client)
        writer.send_more(client, 3)
    check_the_bucket_alone(kiln, writer)


@pytest.mark.parametrize("flags", [[], [SHORT_HEADS]], ids=["log", "spool"])
def test_a_disk_that_has_filled_while_the_bucket_was_away(cramped, flags):
    kiln, _ = cramped
    kiln.flags = flags
    writer, client = Writer(), kiln.start().client()
    with bucket_away(kiln):
        writer.send_until_refused(client)
        wait_until(lambda: writer.send(client) or steps(client, "cut", "failure"), "a cut fails")
    writer.send_more(client, 10)
    writer.check(client)
    check_the_bucket_alone(kiln, writer)


def test_a_start_on_a_disk_that_the_log_has_filled(cramped):
    kiln, _ = cramped
    writer, client = Writer(), kiln.start().client()
    with bucket_away(kiln):
        writer.send_until_refused(client)
        kiln.kill()
    client = kiln.start().client()
    writer.send_more(client, 10)
    writer.check(client)
    check_the_bucket_alone(kiln, writer)
