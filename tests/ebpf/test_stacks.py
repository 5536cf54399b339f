"""Stacks and their shares, against perf and against what the programs are known to do."""

import bisect
import os
import re
import shutil
import signal
import subprocess
import time
from collections import Counter
from contextlib import contextmanager

import pytest

from harness import watched
from harness.client import now_ms
from harness.etcd import Etcd
from harness.server import wait_until

OFF_CPU = "offcpu:offcpu:nanoseconds::"
HOT = ["heavy", "medium", "light"]


def share(stacks, pattern):
    """The percentage of the time whose stacks match."""
    matching = sum(value for stack, value in stacks.items() if re.search(pattern, stack))
    return 100 * matching / sum(stacks.values())


@contextmanager
def perf_record(pid, folder):
    """Gives a list, and fills it with the leaves (address, name) that perf saw meanwhile."""
    data = folder / "perf.data"
    command = ["perf", "record", "-qNB", "-e", "cpu-clock", "-F", "997", "-p", str(pid), "-o", data]
    leaves = []
    with subprocess.Popen([*command, "--no-bpf-event"]) as perf:
        try:
            yield leaves
        finally:
            perf.send_signal(signal.SIGINT)
    script = subprocess.check_output(["perf", "script", "-F", "ip,sym", "-i", data], text=True)
    for line in script.splitlines():
        address, name = line.split(None, 1)
        leaves.append((int(address, 16), name))
    assert len(leaves) > 1000


def expect_shares_of_perf(stacks, names, leaf):
    theirs = Counter(names)
    for function in HOT:
        ours, perfs = share(stacks, leaf.format(function)), share(theirs, leaf.format(function))
        print(f"{function}: {ours:.1f}% here, {perfs:.1f}% by perf")
        assert perfs > 3, theirs
        assert ours == pytest.approx(perfs, abs=5)


@pytest.mark.parametrize("frames", ["-fomit-frame-pointer", "-fno-omit-frame-pointer"])
def test_c_agrees_with_perf(frames, tmp_path, program, run, watch):
    program("perf")
    process = run(watched.build_c(tmp_path / "work", frames))
    store = watch(process)
    with perf_record(process.pid, tmp_path) as leaves:
        stacks = store.steady_stacks(2)
    expect_shares_of_perf(stacks, (name for _, name in leaves), r"\b{}$")
    assert share(stacks, r"^_start;.*;main(;|$)") == 100, stacks
    assert share(stacks, r";main;work;(heavy|medium|light)(;|$)") > 99, stacks


def test_stripped_go_agrees_with_perf(tmp_path, program, run, watch):
    program("perf")
    program("go")
    whole, stripped = watched.build_go(tmp_path / "whole"), tmp_path / "stripped"
    subprocess.run(["strip", whole, "-o", stripped], check=True)
    process = run(stripped)
    store = watch(process)
    with perf_record(process.pid, tmp_path) as leaves:
        stacks = store.steady_stacks(2)
    # perf has no names for it, so its addresses are looked up in the copy that has symbols.
    symbols = subprocess.check_output(["nm", "-n", "--defined-only", whole], text=True).splitlines()
    starts = [int(symbol[:16], 16) for symbol in symbols]
    names = (symbols[bisect.bisect(starts, address) - 1][19:] for address, _ in leaves)
    expect_shares_of_perf(stacks, names, r"\bmain\.{}$")
    hot = {stack for stack in stacks if re.search(r"main\.(heavy|medium|light)$", stack)}
    assert hot == {f"runtime.goexit;runtime.main;main.main;main.work;main.{name}" for name in HOT}


def test_node_in_its_own_namespaces_agrees_with_perf(tmp_path, program, run, watch):
    program("perf")
    program("node")
    process = run(*watched.contained(watched.SOURCES, *watched.node("work.js")))
    store = watch(process)
    with perf_record(process.pid, tmp_path) as leaves:
        stacks = store.steady_stacks(2)
    expect_shares_of_perf(stacks, (name for _, name in leaves), r"\b{} [^;]*work\.js[^;]*$")
    frames = r"^_start;.*;node::Start;.*\bmain [^;]*;[^;]*\bwork [^;]*;[^;]*\b(heavy|medium|light) "
    assert share(stacks, frames) > 95, stacks


@pytest.mark.parametrize(
    ("task", "frames"),
    [
        ("sort", r"sort;.*qsort.*;compare"),
        ("signal", r"raise;.*;on_signal;light"),
        ("kernel", r"read_zeros;\w*read;entry_SYSCALL_64\w*;.*;vfs_read"),
        ("clock", r"tell_time;\w*clock_gettime"),
        ("assembly", r"move_stack"),
        ("deep", r"(descend[^;]*;){201}light"),
    ],
)
def test_stacks_lead_through(task, frames, work, run, watch):
    stacks = watch(run(work, task)).steady_stacks(0.3)
    # Inside sigreturn the saved registers are half the handler's and half the interrupted code's.
    whole = {stack: ns for stack, ns in stacks.items() if "__restore_rt;entry_SYS" not in stack}
    whole = {stack: ns for stack, ns in whole.items() if "rt_sigreturn" not in stack}
    assert share(whole, r"^_start;.*;main(;|$)") == 100, stacks
    assert share(stacks, f";main;{frames}") > 70, stacks


def test_the_total_is_the_cpu_time(work, run, watch):
    process = run(work)
    os.kill(process.pid, signal.SIGSTOP)
    store = watch(process)
    before = process.cpu_ns()
    os.kill(process.pid, signal.SIGCONT)
    wait_until(lambda: process.cpu_ns() - before > 1.5e9, "it has run")
    os.kill(process.pid, signal.SIGSTOP)
    used = process.cpu_ns() - before
    # Stopping sends the last round.
    store.server.flags = []
    store.server.restart()
    store.api = store.server.client()
    assert sum(store.stacks().values()) == pytest.approx(used, rel=0.1)


@pytest.mark.parametrize("place", ["beside", "build-id"])
def test_a_debug_file_is_found_in_the_processes_mounts(place, tmp_path, run, watch):
    folder = tmp_path / "files"
    (folder / "lib/debug/.build-id/ab").mkdir(parents=True)
    binary = watched.build_c(folder / "work", "-Wl,--build-id=0xabcdef0123456789")
    debug = folder / (
        "work.debug" if place == "beside" else "lib/debug/.build-id/ab/cdef0123456789.debug"
    )
    subprocess.run(["objcopy", "--only-keep-debug", binary, debug], check=True)
    link = [f"--add-gnu-debuglink={debug}"] * (place == "beside")
    subprocess.run(["objcopy", "--strip-all", *link, binary], check=True)
    script = "mount -t overlay -o lowerdir=lib:/usr/lib none /usr/lib && exec ./work"
    stacks = watch(run(*watched.contained(folder, "sh", "-c", script))).steady_stacks(0.3)
    assert share(stacks, r";main;work;(heavy|medium|light)") > 95, stacks


def test_the_debug_file_of_another_build_gives_no_names(tmp_path, run, watch):
    binary = watched.build_c(tmp_path / "work", "-Wl,--build-id=0x01020304")
    other = watched.build_c(tmp_path / "other", "-Wl,--build-id=0x01020305")
    subprocess.run(["objcopy", "--strip-all", f"--add-gnu-debuglink={other}", binary], check=True)
    stacks = watch(run(binary)).steady_stacks(0.3)
    assert share(stacks, r"heavy") == 0
    assert share(stacks, r"__libc_start_main;.*work.*;.*work.*;.*work") > 95, stacks


def test_a_deleted_program_keeps_its_names(tmp_path, work, run, watch):
    process = run(shutil.copy(work, tmp_path / "old"))
    (tmp_path / "old").unlink()
    store = watch(process)
    assert share(store.steady_stacks(0.3), r";main;work;") > 95
    assert [series["executable"] for series in store.series()] == ["old"]


def test_a_library_that_is_loaded_later_is_unwound(work, run, watch):
    process = run(work, "work", "library")
    store = watch(process)
    store.steady_stacks(0.1)
    process.next_task()
    stacks = store.steady_stacks(0.3)
    assert share(stacks, r"^_start;.*;main;use_library;\w*gamma") > 80, stacks


def test_an_exec_starts_another_service(tmp_path, work, run, watch):
    second = watched.build_c(tmp_path / "second", "-no-pie")
    process = run(work, "work", second, "sort")
    store = watch(process)
    store.steady_stacks(0.1)
    process.next_task()
    assert share(store.steady_stacks(0.3), r"^_start;.*;main;sort;") > 95
    assert share(store.stacks('{executable="work"}'), r"compare") == 0
    assert share(store.stacks('{executable="second"}'), r"heavy") == 0


@pytest.mark.parametrize("mangling", [[], ["-Csymbol-mangling-version=v0"]])
def test_rust_is_demangled(mangling, tmp_path, program, run, watch):
    source = watched.SOURCES / "work.rs"
    subprocess.run([program("rustc"), "-O", *mangling, source, "-o", tmp_path / "work"], check=True)
    stacks = watch(run(tmp_path / "work")).steady_stacks(0.3)
    assert share(stacks, r"^_start;.*;main;.*;work::main;work::shop::total") > 95, stacks


@pytest.mark.parametrize("mode", ["exe", "pie"])
def test_stripped_go_from_the_systems_linker_has_names(mode, tmp_path, program, run, watch):
    program("go")
    options = f"-buildmode={mode}", "-ldflags=-s -w -linkmode=external"
    stacks = watch(run(watched.build_go(tmp_path / "work", *options))).steady_stacks(0.3)
    assert share(stacks, r";main\.main;main\.work;main\.(heavy|medium|light)") > 90, stacks


def test_the_stacks_of_gos_own_threads_end_where_they_start(tmp_path, program, watch):
    """Debian's etcd is of an older Go, which leaves anything in a new thread's frame pointer."""
    with Etcd(program("etcd"), tmp_path / "etcd") as etcd:
        store = watch(etcd, "-agent.ebpf.off-cpu")
        store.steady_stacks(0.1, OFF_CPU)
        since = now_ms()

        def roots():
            stacks = store.stacks("{}", OFF_CPU, since)
            return {stack.partition(";")[0] for stack in stacks if ";runtime.sysmon;" in stack}

        wait_until(roots, "the monitor has slept")
        assert roots() == {"runtime.mstart"}


def test_time_off_the_cpu_falls_on_the_stack_that_slept(work, run, watch):
    stacks = watch(run(work, "nap"), "-agent.ebpf.off-cpu").steady_stacks(2, OFF_CPU)
    assert share(stacks, r"^_start;.*;main;.*;__schedule$") == 100, stacks
    assert share(stacks, r";long_nap;.*nanosleep") == pytest.approx(75, abs=10)
    assert share(stacks, r";short_nap;.*nanosleep") == pytest.approx(25, abs=10)


def test_a_thread_that_hangs_shows_in_every_round(work, run, watch):
    process = run(work, "nap", "hang")
    store = watch(process, "-agent.ebpf.off-cpu")
    store.steady_stacks(0.1, OFF_CPU)
    process.next_task()
    store.steady_stacks(0.1, OFF_CPU)
    since, start = now_ms(), time.monotonic()
    wait_until(lambda: sum(store.stacks("{}", OFF_CPU, since).values()) > 2e9, "2 s are counted")
    stacks = store.stacks("{}", OFF_CPU, since)
    assert share(stacks, r";main;hang;") == 100
    assert sum(stacks.values()) / 1e9 <= time.monotonic() - start
