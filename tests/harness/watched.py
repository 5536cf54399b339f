"""Programs for the eBPF collector to watch, from tests/ebpf/programs."""

import subprocess
from pathlib import Path

from harness.server import ROOT

SOURCES = ROOT / "tests/ebpf/programs"


def build_c(path: Path, *options: str) -> Path:
    subprocess.run(["gcc", "-O2", *options, SOURCES / "work.c", "-o", path, "-ldl"], check=True)
    return path


def build_go(path: Path, *options: str) -> Path:
    subprocess.run(["go", "build", *options, "-o", path, SOURCES / "work.go"], check=True)
    return path


def node(script: Path | str) -> list[str | Path]:
    """Without inlining, each function keeps a frame of its own."""
    options = ["--perf-basic-prof", "--interpreted-frames-native-stack", "--no-turbo-inlining"]
    return ["node", *options, script]


def contained(folder: Path, *command: str | Path) -> list[str | Path]:
    """Runs as PID 1 of a namespace, with a /tmp of its own that holds a copy of `folder`."""
    script = 'cd "$0" && mount -t tmpfs none /tmp && cp -r . /tmp && cd /tmp && exec "$@"'
    return ["unshare", "--mount", "--pid", "--kill-child", "sh", "-c", script, folder, *command]


class Watched:
    """A program that has printed its first line. `pid` is its own, even under `contained`."""

    def __init__(self, *command: str | Path) -> None:
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self._process.stdout
        assert self._process.stdout.readline() == b"running\n"
        pid = self._process.pid
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
        self.pid = int(children[0]) if children else pid

    def cpu_ns(self) -> int:
        """Of its first thread."""
        return int(Path(f"/proc/{self.pid}/schedstat").read_text().split()[0])

    def next_task(self) -> None:
        assert self._process.stdin
        self._process.stdin.write(b"\n")
        self._process.stdin.flush()

    def close(self) -> None:
        with self._process:
            self._process.kill()
