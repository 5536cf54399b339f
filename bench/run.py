"""Measures a real kiln. docs/performance.md has the method. Exits with 1 if a mark is missed."""

import argparse
import os
import sys
import tempfile
from functools import partial
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

import cold_query
import compaction
import ebpf
import find
import fleet
import replication
import scaling
import self_profiling
import zoom
from harness import corpus
from harness.server import BINARY
from measure import Options
from versus import command as versus

# Each prints its figures, and returns whether its marks are met.
BENCHMARKS = {
    "fleet": fleet.run,
    "compaction-memory": compaction.run_memory,
    "compaction-time": compaction.run_time,
    "cold-query": cold_query.run,
    "ebpf": ebpf.run,
    "find": find.run,
    "replication": replication.run,
    "placement": replication.run_placement,
    "scaling": scaling.run,
    "self-profiling": self_profiling.run,
    "zoom": zoom.run,
}


def positive(text: str) -> int:
    if (value := int(text)) < 1:
        raise ValueError(text)
    return value


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    names = [*BENCHMARKS, "versus"]
    add("--only", action="append", choices=names, help="may be repeated; default: all")
    add("--corpus", type=Path, default=corpus.FOLDER, help="default: $KILN_CORPUS, or tests/data")
    add("--runs", type=positive, default=5, help="of what is timed; default: %(default)s")
    add("--connections", type=positive, default=4, help="default: %(default)s")
    versus.add_arguments(parser)
    args = parser.parse_args()
    versus.check_arguments(parser, args)
    benchmarks = BENCHMARKS | {"versus": partial(versus.run, args)}
    for needed in BINARY, fleet.GUNZIP, args.corpus / "index.tsv":
        if not needed.exists():
            parser.error(f"{needed} does not exist")

    print(f"{BINARY}, on {len(os.sched_getaffinity(0))} cores shared with the load")
    are_met = []
    for name in args.only or (["versus"] if args.peer else names):
        print(f"\n== {name}", flush=True)
        # Beside the binary, since the usual temporary folder may be memory, where syncs are free.
        with tempfile.TemporaryDirectory(prefix="bench-", dir=BINARY.parent) as folder:
            options = Options(args.corpus, args.runs, args.connections, Path(folder))
            are_met.append(benchmarks[name](options))
    sys.exit(not all(are_met))


if __name__ == "__main__":
    main()
