"""The benchmark's flags, and the order of a run."""

import argparse
import itertools
import json
import math
import os
import platform
import signal
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from harness import corpus
from harness.server import BINARY
from measure import Options
from versus import alone, beside, chart, queries
from versus.loads import Load, Loads
from versus.peer import PyroscopeV1, PyroscopeV2
from versus.servers import Baseline, Contender, Kiln
from versus.table import Table

SERVERS = ("kiln", "v1", "v2", "baseline")
WORKLOADS = ("captures", "generated")
ROWS = ("ingest", "paced", "queries", "busy", "tenfold", "workers")

_MOST_RUNS = 3  # Of all but queries, which are cheap to repeat.
_RATE_ALONE = 200
_LEAST_SCALE = 0.005


def _some_of(known: tuple[str, ...]) -> Callable[[str], list[str]]:
    def parse(text: str) -> list[str]:
        names = [name.strip() for name in text.split(",")]
        if unknown := [name for name in names if name not in known]:
            raise argparse.ArgumentTypeError(f"{unknown[0]!r} is none of {', '.join(known)}")
        return [name for name in known if name in names]

    return parse


def above_zero(text: str) -> float:
    if not 0 < (value := float(text)) < math.inf:
        raise ValueError(text)
    return value


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("versus", "docs/benchmark.md has the method").add_argument
    add("--peer", type=Path, help="a Pyroscope 2 binary to compare with; implies --only versus")
    add(
        "--servers",
        type=_some_of(SERVERS),
        help=f"some of {','.join(SERVERS)}; default: kiln, and both peers or else the baseline",
    )
    for flag, known in ("--workloads", WORKLOADS), ("--rows", ROWS):
        add(flag, type=_some_of(known), default=known, help=f"default: {','.join(known)}")
    add("--scale", type=above_zero, default=1.0, help="of the generated fleet; default: 1")
    add("--steady", action="store_true", help="its rate of unseen stacks does not fall")
    add("--rate", type=above_zero, help="of paced writes; default: half the slower rival's most")
    add("--seconds", type=above_zero, default=8.0, help="of paced writes; default: 8")
    add(
        "--out",
        type=Path,
        default=BINARY.parent / "versus",
        help="the folder for results.json, chart.svg and the loads; default: %(default)s",
    )


def check_arguments(parser: argparse.ArgumentParser, args: argparse.Namespace) -> None:
    if args.peer and not (args.peer.is_file() and os.access(args.peer, os.X_OK)):
        parser.error(f"{args.peer} is not a program")
    if args.scale < _LEAST_SCALE:
        parser.error(f"under a --scale of {_LEAST_SCALE}, some services would send nothing")
    args.servers = args.servers or (["kiln", "v1", "v2"] if args.peer else ["kiln", "baseline"])
    if not args.peer and {"v1", "v2"} & set(args.servers):
        parser.error("v1 and v2 need --peer")


class _Run:
    def __init__(self, args: argparse.Namespace, options: Options) -> None:
        self.args = args
        self.scratch = options.scratch
        self.runs = min(options.runs, _MOST_RUNS)
        self.repeats = 2 * options.runs
        self.loads = Loads(args.out.resolve(), options.corpus)
        self.is_corpus_whole = options.corpus.resolve() != corpus.BUNDLED
        self._folders = (options.scratch / f"server-{number}" for number in itertools.count())
        self.makers: beside.Makers = {name: partial(self._make, name) for name in args.servers}
        cores = len(os.sched_getaffinity(0))
        facts = {name: self._make(name).version() for name in args.servers}
        facts["machine"] = f"{cores} cores, {platform.machine()}, Linux {platform.release()}"
        self.table = Table(args.out / "results.json", facts)

    def _make(self, name: str) -> Contender:
        if name == "kiln":
            return Kiln(next(self._folders))
        if name == "baseline":
            return Baseline(self.loads.tool, next(self._folders))
        mode = PyroscopeV1 if name == "v1" else PyroscopeV2
        return mode(self.args.peer.resolve(), next(self._folders))

    def _fill(self, writes: beside.Writes, stack: ExitStack) -> list[Contender]:
        """Gives each server the load, and returns those that then answer rightly."""
        filled: list[Contender] = []
        for name, make in self.makers.items():
            with self.table.attempt(f"ingest by {name}"), ExitStack() as own:
                server = own.enter_context(make())
                writes.measure(server)
                server.serve()
                filled.append(server)
                stack.push(own.pop_all())
        agreed: list[Contender] = []
        for server in filled:
            with self.table.attempt(f"the check of {server.name}'s answers"):
                server.wait_until_idle()
                queries.require_agreement(writes.load, [*agreed[:1], server])
                agreed.append(server)
        return agreed

    def _workload(self, name: str, load: Load) -> None:
        args, table = self.args, self.table
        table.begin(name, str(load))
        print(Path(f"{load.path}.txt").read_text(), end="", flush=True)
        writes = beside.Writes(table, load, self.scratch)
        # The generated fleet takes the peer many minutes, and is long enough to be its own average.
        extra_runs = self.runs - 1 if name == "captures" and "ingest" in args.rows else 0
        for each in list(self.makers) * extra_runs:
            with table.attempt(f"ingest by {each}"), self.makers[each]() as server:
                writes.measure(server)
        with ExitStack() as stack:
            needs_servers = {"ingest", "queries", "busy"} & set(args.rows)
            servers = self._fill(writes, stack) if needs_servers else []
            if "ingest" in args.rows:
                writes.report(is_real=name == "captures" and self.is_corpus_whole)
            if "queries" in args.rows:
                beside.measure_queries(table, load, servers, self.repeats)
            pace = args.rate or writes.half_the_top_rate() or _RATE_ALONE, args.seconds, self.runs
            if "busy" in args.rows and servers and servers[0].name == "kiln":
                with table.attempt("writes under heavy queries"):
                    alone.measure_busy(table, load, servers[0], *pace)
        if "paced" in args.rows:
            beside.measure_paced(table, load, self.makers, *pace)

    def measure(self) -> None:
        args, table, loads = self.args, self.table, self.loads
        if {"ingest", "paced", "queries", "busy"} & set(args.rows):
            if "generated" in args.workloads:
                flags = f"-scale={args.scale}", f"-steady={args.steady}"
                with table.attempt("the generated fleet"):
                    self._workload("generated", loads.generated(*flags))
            if "captures" in args.workloads:
                with table.attempt("the captures"):
                    self._workload("captures", loads.captures())
        if "tenfold" in args.rows and "kiln" in args.servers:
            with table.attempt("ten times as much"):
                alone.measure_tenfold(table, loads, args.scale, self.scratch, 2 * self.repeats)
        if "workers" in args.rows and "kiln" in args.servers:
            with table.attempt("workers"):
                alone.measure_workers(table, loads, args.scale, self.scratch, self.runs)


def run(args: argparse.Namespace, options: Options) -> bool:
    start = time.monotonic()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that it stops its servers.
    this = _Run(args, options)
    try:
        this.measure()
    finally:
        if this.table.rows:
            results = json.loads(this.table.path.read_text())
            (args.out / "chart.svg").write_text(chart.draw(results))
    for failure in this.table.failures:
        print(f"{'FAILED':8}{failure}")
    print(f"\n{(time.monotonic() - start) / 60:.1f} minutes; results and chart are in {args.out}")
    return this.table.are_all_met()
