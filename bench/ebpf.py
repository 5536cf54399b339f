"""What the eBPF agent costs, as a share of the CPU time of the programs that it watches."""

import ctypes
import os
import platform
import re
import shutil
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from harness import watched
from harness.client import CPU, Query, now_ms
from harness.server import Server, wait_until
from measure import Figures, Mark, Options, cpu_ns, peak_mib, report

INTERVAL_S = 15
ROUNDS = 2

COST = "agent and kernel programs, % of the CPU watched"
MEMORY = "agent's peak memory and its maps, MiB"
MARKS = [Mark(COST, "under", 1), Mark(MEMORY, "under", 100)]


@contextmanager
def kernel_timing() -> Iterator[None]:
    """Has the kernel time its BPF programs meanwhile."""
    sys_bpf, enable_stats, run_time = 321, 32, ctypes.c_uint32(0)
    libc = ctypes.CDLL(None, use_errno=True)
    if (descriptor := libc.syscall(sys_bpf, enable_stats, ctypes.byref(run_time), 4)) < 0:
        raise OSError(ctypes.get_errno(), "time BPF programs")
    try:
        yield
    finally:
        os.close(descriptor)


def held(agent: Server, kind: str, field: str) -> int:
    """Sums a field over the BPF programs or maps that the agent has open."""
    total = 0
    for path in Path(f"/proc/{agent.pid}/fdinfo").iterdir():
        try:
            text = path.read_text()
        except FileNotFoundError:
            continue
        if f"{kind}_type:" in text:
            total += int(re.findall(rf"{field}:\s*(\d+)", text)[0])
    return total


def measure(folder: Path, programs: list[watched.Watched]) -> Figures:
    with Server(folder / "store") as store:
        flags = [f"-agent.server-address={store.url}", "-agent.ebpf.enabled"]
        flags.append("-agent.ebpf.pids=" + ",".join(str(program.pid) for program in programs))
        with Server(folder / "agent", "-target=agent", *flags) as agent:

            def read() -> tuple[int, int, int, int]:
                kernel = held(agent, "prog", "run_time_ns")
                samples = int(agent.client().metrics()["kiln_ebpf_samples_total"])
                return cpu_ns(agent), kernel, sum(map(cpu_ns, programs)), samples

            # The first round reads the symbols.
            time.sleep(INTERVAL_S + 3)
            wait_until(lambda: "kiln_ebpf_processes" in agent.client().metrics(), "it has ended")
            before = read()
            time.sleep(ROUNDS * INTERVAL_S)
            own, kernel, work, samples = (b - a for a, b in zip(before, read(), strict=True))
            tables = agent.client().metrics()["kiln_ebpf_unwind_table_bytes"]
            memory = peak_mib(agent) + (held(agent, "map", "memlock") + tables) / 2**20
        stacks = store.client().stacks(Query(CPU, "{}", now_ms() - 600_000, now_ms()))
    whole = sum(ns for stack, ns in stacks.items() if re.search(r"(^|[;.])(main|_start);", stack))
    assert kernel > 0 and whole > 0.9 * sum(stacks.values()), "the agent did not do its work"
    return {
        COST: 100 * (own + kernel) / work,
        "the kernel programs' part, % of the CPU watched": 100 * kernel / work,
        "kernel programs, microseconds a sample": kernel / samples / 1e3,
        "cores watched": work / 1e9 / (ROUNDS * INTERVAL_S),
        "start and first round, ms of CPU": before[0] / 1e6,
        MEMORY: memory,
    }


def run(options: Options) -> bool:
    if os.geteuid() or platform.machine() != "x86_64" or not shutil.which("node"):
        print("skipped: it needs root, x86-64 and Node.js")
        return True
    c = watched.build_c(options.scratch / "c", "-fomit-frame-pointer")
    go = watched.build_go(options.scratch / "go", "-ldflags=-s -w")
    node = watched.contained(watched.SOURCES, *watched.node("work.js"))
    commands: list[list[str | Path]] = [[c, "sort"], [c, "kernel"], [go], node]
    runs = []
    for number in range(options.runs):
        with kernel_timing(), ExitStack() as stack:
            programs = [stack.enter_context(closing(watched.Watched(*line))) for line in commands]
            runs.append(measure(options.scratch / str(number), programs))
    return report(runs, MARKS)
