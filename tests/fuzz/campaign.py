"""Fuzzes targets for a stretch of CPU time each, and prints how much of their parsers that ran.

What libFuzzer learns stays in build/fuzz/corpus, so each run goes on from the last.
"""

import argparse
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
KEPT = ROOT / "tests/fuzz/corpus"
MAX_INPUT_BYTES = 8192
MAX_KEPT_BYTES = 24 * 1024
# The ends of the ranges of integers, as text and as varints, which mutation alone seldom spells.
EXTREMES = [
    *map(str, [2**31, 2**32 - 1, 2**63 - 1, -(2**63), 2**64 - 1, 1e308]),
    *(r"\xff" * count + end for count, end in [(4, r"\x0f"), (8, r"\x7f"), (9, r"\x01")]),
    r"\x80" * 9 + r"\x01",
]

# The sources of each target's parsers: their lines are its coverage, their strings its dictionary.
PARSERS = {
    "pprof": "common/formats/pprof*.c distributor/ingest_pprof.c agent/scrape/outline.c",
    "jfr": "common/formats/jfr/*.c",
    "stacks": "common/formats/collapsed.c common/formats/perf/*.c",
    "json": "common/formats/speedscope.c common/formats/cpuprofile.c"
    " querier/api/flamebearer_file.c",
    "otlp": "common/formats/otlp/*.c",
    "http": "common/http/http[12].c common/http/request.c common/multipart/*.c common/rpc/dialect.c"
    " distributor/ingest.c distributor/push.c",
    "query": "querier/api/request.c querier/api/selection.c querier/api/legacy.c"
    " querier/api/merge.c querier/api/timeline.c querier/api/listing.c querier/api/adhoc_id.c",
    "syntax": "common/selector/*.c common/rpc/codec.c common/rpc/mapping_*.c common/timespec/*.c"
    " common/source/pattern.c common/multipart/*.c common/document/document.c"
    " distributor/app_name.c cmd/config/quantity.c agent/scrape/pod.c",
    "peers": "common/network/wire*.c common/membership/stored.c",
    "wal": "ingester/head/log.c common/symbols/codec.c",
    "block": "common/block/*page*.c common/block/footer.c common/block/partition.c"
    " common/block/samples.c common/block/reader.c common/bucket/envelope.c",
    "native": "agent/symbols/elf.c agent/symbols/go.c agent/symbols/listing.c"
    " agent/symbols/ranges.c agent/ebpf/eh_frame.c agent/ebpf/unwind.c agent/ebpf/service.c",
}


@dataclass
class Run:
    cpu_seconds: float
    executions: int
    has_finding: bool


@dataclass
class Target:
    name: str
    folder: Path  # The build.

    @property
    def program(self) -> Path:
        return self.folder / "tests/fuzz/fuzz_test"

    @property
    def log(self) -> Path:
        return self.folder / f"{self.name}.log"

    def sources(self) -> list[Path]:
        return [path for pattern in PARSERS[self.name].split() for path in ROOT.glob(pattern)]

    def corpora(self) -> list[Path]:
        """The first is where libFuzzer writes."""
        grown = self.folder / "corpus" / self.name
        grown.mkdir(parents=True, exist_ok=True)
        return [grown, KEPT / self.name]

    def start(self, *arguments: object, profile: str = os.devnull) -> "subprocess.Popen[bytes]":
        command = [
            self.program,
            f"-max_len={MAX_INPUT_BYTES}",
            "-len_control=20",
            "-entropic=0",  # With this many edges, its bookkeeping takes half of the time.
            f"-artifact_prefix={self.folder}/{self.name}-",
            *arguments,
        ]
        settings = {
            "KILN_FUZZ_TARGET": self.name,
            "LLVM_PROFILE_FILE": profile,
            "CMOCKA_TEST_ABORT": "1",
            "UBSAN_OPTIONS": "print_stacktrace=1",
            "ASAN_OPTIONS": "quarantine_size_mb=32:malloc_context_size=8",
        }
        with self.log.open("ab") as log:
            return subprocess.Popen(list(map(str, command)), env=os.environ | settings, stderr=log)

    def fuzz(self, cpu_seconds: float, flags: list[str]) -> Run:
        text = "".join(path.read_text() for path in self.sources())
        words = {
            *re.findall(r'(?<!include )"([!#-\[\]-~]{2,48})"', text),
            *EXTREMES,
            r"\x0a---\x0a",
        }
        dictionary = self.folder / f"{self.name}.dict"
        dictionary.write_text("".join(f'"{word}"\n' for word in sorted(words)))
        self.log.write_text("")
        process = self.start(
            f"-dict={dictionary}", "-timeout=30", "-print_final_stats=1", *flags, *self.corpora()
        )
        used = 0.0
        # libFuzzer's own limit is of wall time, which says little on a busy machine.
        while process.poll() is None:
            fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
            used = (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
            if used >= cpu_seconds:
                process.send_signal(signal.SIGUSR1)
            time.sleep(1)
        counts = re.findall(rb"stat::number_of_executed_units: (\d+)", self.log.read_bytes())
        return Run(used, int(counts[-1]) if counts else 0, process.returncode != 0)

    def coverage(self) -> dict[str, tuple[int, int]]:
        """Of each source, the lines that the corpora reach and all lines."""
        raw, merged = (self.folder / f"{self.name}.{kind}" for kind in ("profraw", "profdata"))
        if self.start("-runs=0", *self.corpora(), profile=str(raw)).wait():
            sys.exit(f"{self.name}: an input of its corpus fails; see {self.log}")
        subprocess.run([llvm("profdata"), "merge", "-sparse", raw, "-o", merged], check=True)
        export = [llvm("cov"), "export", "-summary-only", f"-instr-profile={merged}"]
        wanted = {str(path.relative_to(ROOT)) for path in self.sources()}
        return {
            name: (file["summary"]["lines"]["covered"], file["summary"]["lines"]["count"])
            for file in json.loads(subprocess.check_output([*export, self.program]))["data"][0][
                "files"
            ]
            for name in wanted
            if ("/" + file["filename"]).endswith("/" + name)
        }

    def keep(self) -> None:
        """Renews the inputs that are named by their hash: the smallest that each reach new code."""
        grown, kept = self.corpora()
        with tempfile.TemporaryDirectory() as scratch:
            for path in kept.glob("*-*"):
                shutil.copy(path, scratch)
            if self.start("-merge=1", "-use_counters=0", scratch, grown, kept).wait():
                sys.exit(f"{self.name}: the merge failed; see {self.log}")
            for path in kept.iterdir():
                if "-" not in path.name:
                    shutil.move(path, grown / path.name)
            size = 0
            for path in sorted(Path(scratch).iterdir(), key=lambda path: path.stat().st_size):
                size += path.stat().st_size
                if "-" not in path.name and size <= MAX_KEPT_BYTES:
                    shutil.copy(path, kept / path.name[:10])


def llvm(tool: str) -> str:
    found = subprocess.check_output(["clang", f"-print-prog-name=llvm-{tool}"], text=True)
    return found.strip()


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev fuzz", description=__doc__)
    parser.add_argument(
        "words",
        nargs="*",
        metavar="target | seconds",
        help=f"of {', '.join(PARSERS)}: all by default, for 600 seconds each",
    )
    parser.add_argument("--keep", action="store_true", help="then renew tests/fuzz/corpus")
    options = parser.parse_args()
    names = [word for word in options.words if not word.isdigit()] or list(PARSERS)
    seconds = next((int(word) for word in options.words if word.isdigit()), 600)
    for name in set(names) - set(PARSERS):
        parser.error(f"there is no target {name}; there are {', '.join(PARSERS)}")

    def passes(name: str) -> bool:
        target = Target(name, ROOT / "build/fuzz")
        run = target.fuzz(seconds, [])
        line = f"{name:8}{run.cpu_seconds:6.0f} s{run.executions:12,} executions  "
        if run.has_finding:
            print(f"{line}FAILED: {target.log} names the fault and its input", flush=True)
            return False
        reached, lines = map(sum, zip(*target.coverage().values(), strict=True))
        print(f"{line}{reached / lines:.0%} of {lines:,} lines", flush=True)
        if options.keep:
            target.keep()
        return True

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return 0 if all(list(pool.map(passes, dict.fromkeys(names)))) else 1


if __name__ == "__main__":
    sys.exit(main())
