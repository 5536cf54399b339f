"""python3 -m soak [minutes]: prints its figures, and exits with 1 if a promise was broken."""

import argparse
import random
import shutil
import signal
import statistics
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from harness.client import Client
from harness.server import Server
from soak import gauge
from soak.load import SHARES, Load, Tenant

LIMIT_MIB = 512
LEVEL_MIB = LIMIT_MIB // 20  # How far the last third of a run may lie above the middle one.
FLAGS = (
    f"-memory-limit={LIMIT_MIB}MiB",
    "-auth.multitenancy-enabled=true",
    "-retention-period=0",
    "-compactor.compaction-interval=10s",
    "-compactor.cleanup-interval=10s",
    "-compactor.deletion-delay=10s",
)


class Verdict:
    def __init__(self) -> None:
        self.holds = True

    def add(self, holds: object, what: str, figures: str) -> None:
        self.holds &= bool(holds)
        print(f"{'ok  ' if holds else 'FAIL'}  {what:<24}{figures}", flush=True)


def watch(kiln: Server, load: Load, flood: Tenant, seconds: float) -> list[float]:
    """Returns resident memory, four times a second, and prints a line ten times in the run."""
    resident: list[float] = []
    began = time.monotonic()
    print("second  resident MiB  peak MiB  descriptors  flood taken  refused  answers")
    for tenth in range(1, 11):
        first = len(resident)
        while time.monotonic() < began + seconds * tenth / 10:
            resident.append(gauge.resident_mib(kiln.pid))
            if load.ended.wait(0.25):
                return resident
        print(
            f"{time.monotonic() - began:6.0f}{statistics.median(resident[first - 1 :]):14.0f}"
            f"{gauge.peak_mib(kiln.pid):10.0f}{gauge.descriptor_count(kiln.pid):13}"
            f"{len(flood.acknowledged):13}{flood.refusals.total():9}{len(load.answered):9}",
            flush=True,
        )
    return resident


def check_all(kiln: Server, tenant: Tenant) -> None:
    """Every profile's total, and the samples of 200."""
    count = len(tenant.sent)
    with closing(Client(kiln.url, tenant.name)) as client:
        for first in range(0, count, 500):
            tenant.check_series(client, range(first, first + 500))
        for first in [max(count - 20, 0), *random.choices(range(count), k=9)]:
            tenant.check_stacks(client, range(first, first + 20))


def judge_memory(verdict: Verdict, kiln: Server, resident: list[float]) -> None:
    peak = gauge.peak_mib(kiln.pid)
    verdict.add(peak < LIMIT_MIB, "under the limit", f"peak {peak:.0f} of {LIMIT_MIB} MiB")
    third = len(resident) // 3
    thirds = [statistics.median(resident[i * third : (i + 1) * third]) for i in range(3)]
    figures = "medians of the thirds: {:.0f}, {:.0f}, {:.0f} MiB".format(*thirds)
    verdict.add(thirds[2] <= thirds[1] + LEVEL_MIB, "level", figures)


def judge_load(verdict: Verdict, kiln: Server, load: Load, flood: Tenant, calm: Tenant) -> None:
    refusals = flood.refusals + load.query_refusals
    verdict.add(
        all(any(cause.endswith(share) for cause in refusals) for share in SHARES),
        "at the ceiling",
        ", ".join(f"{n} × {c}" for c, n in sorted(refusals.items())),
    )
    figures = ", ".join(f"{share} {part:.0%}" for share, part in load.fullest.items())
    print(f"      {'shares at their fullest':<24}{figures}")
    taken = len(flood.acknowledged)
    figures = f"{taken} profiles with {taken * flood.series_count} series"
    verdict.add(taken > flood.refusals.total() / 100, "the flood is served", figures)
    waits = sorted(calm.waits_s) or [0]
    verdict.add(
        calm.acknowledged and not calm.refusals,
        "the other tenant writes",
        f"{len(calm.acknowledged)} taken, {calm.refusals.total()} refused; "
        f"median {statistics.median(waits):.2f} s, longest {waits[-1]:.2f} s",
    )
    figures = f"{len(load.answered)}, of up to {max(load.answered, default=0)} profiles"
    verdict.add(load.answered, "exact answers", figures)
    with closing(Client(kiln.url)) as client:
        metrics = client.metrics()

    def steps(part: str, step: str, result: str = "success") -> int:
        return int(metrics.get(f'kiln_{part}_steps_total{{step="{step}",result="{result}"}}', 0))

    done = steps("ingester", "cut"), steps("compactor", "merge"), steps("compactor", "delete")
    failed = sum(n for name, n in metrics.items() if "_steps_total" in name and "failure" in name)
    figures = "{} cuts, {} merges, {} blocks deleted".format(*done) + f", {failed:.0f} failures"
    verdict.add(all(done) and not failed, "compaction", figures)


def judge_descriptors(verdict: Verdict, kiln: Server, at_start: int) -> None:
    """A thread opens an io_uring when it first reads, and work under way holds a few files."""
    counts = []
    for _ in range(20):
        counts.append(gauge.descriptor_count(kiln.pid))
        time.sleep(0.1)
    allowed = at_start + gauge.thread_count(kiln.pid)
    figures = f"{at_start} at the start, {min(counts)} at the end, {allowed} allowed"
    verdict.add(min(counts) <= allowed, "descriptors", figures)


def soak(kiln: Server, seconds: float) -> bool:
    flood = Tenant("flood", stack_count=4000, series_count=20, padding=1 << 20)
    calm = Tenant("calm", stack_count=500, series_count=1)
    descriptors = gauge.descriptor_count(kiln.pid)
    load = Load(kiln.url)
    load.start(load.flood, flood, 128)
    load.start(load.trickle, calm, 1)
    load.start(load.ask, flood, 3)
    load.start(load.ask, calm, 1)
    load.start(load.observe, calm, 1)
    try:
        resident = watch(kiln, load, flood, seconds)
    finally:
        load.stop()
    verdict = Verdict()
    for fault in load.faults[:5]:
        verdict.add(False, "a client", fault[:500])
    if load.faults:
        return False
    judge_load(verdict, kiln, load, flood, calm)
    check_all(kiln, flood)
    check_all(kiln, calm)
    judge_memory(verdict, kiln, resident)
    judge_descriptors(verdict, kiln, descriptors)

    assert kiln.kill() == -signal.SIGKILL
    shutil.copy(kiln.folder / "kiln.log", kiln.folder / "before-kill.log")
    kiln.start()
    check_all(kiln, flood)
    check_all(kiln, calm)
    peak = gauge.peak_mib(kiln.pid)
    count = len(flood.acknowledged) + len(calm.acknowledged)
    figures = f"all {count} profiles, also after kill -9; peak then {peak:.0f} MiB"
    verdict.add(peak < LIMIT_MIB, "counted once", figures)
    return verdict.holds


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev soak", description=__doc__)
    parser.add_argument("minutes", type=float, nargs="?", default=30)
    minutes = parser.parse_args().minutes
    if not minutes >= 1:
        parser.error("a soak takes at least 1 minute")
    folder = Path(tempfile.mkdtemp(prefix="kiln-soak-"))
    print(f"{minutes:g} minutes in {folder}, which is kept if a check fails", flush=True)
    with Server(folder, *FLAGS) as kiln:
        if not soak(kiln, minutes * 60):
            return 1
    shutil.rmtree(folder)
    return 0


if __name__ == "__main__":
    sys.exit(main())
