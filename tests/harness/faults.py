"""Makes one call of a real kiln fail, or steps its clock, through the library of faults.c."""

import mmap
import os
import subprocess
from pathlib import Path

from harness.server import Server

ALLOCATION = 0  # From an arena, or by kiln's own call of malloc.
CHANGE = 1  # A write, sync, rename or unlink, RocksDB's too.
_CLOCK_STEP = 2


def build_library(folder: Path) -> Path:
    library = folder / "faults.so"
    source = Path(__file__).with_suffix(".c")
    subprocess.run(
        ["cc", "-D_GNU_SOURCE", "-O1", "-shared", "-fPIC", "-o", library, source], check=True
    )
    return library


class Faults:
    """Takes effect at the server's next start."""

    def __init__(self, server: Server, library: Path) -> None:
        server.folder.mkdir(parents=True, exist_ok=True)
        path = server.folder / "faults"
        path.write_bytes(bytes(24))
        with path.open("r+b") as file:
            self._slots = memoryview(mmap.mmap(file.fileno(), 0)).cast("q")
        sanitizer = f"ASAN_OPTIONS={os.environ.get('ASAN_OPTIONS', '')}:verify_asan_link_order=0"
        server.wrapper = ["env", f"LD_PRELOAD={library}", f"KILN_FAULTS={path}", sanitizer]

    def arm(self, kind: int, nth: int) -> None:
        self._slots[kind] = nth

    def has_fired(self, kind: int) -> bool:
        """Whether the call that was to fail has been made."""
        return self._slots[kind] <= 0

    def disarm(self, kind: int) -> bool:
        has_fired = self.has_fired(kind)
        self._slots[kind] = 0
        return has_fired

    def set_clock(self, ahead_s: int) -> None:
        self._slots[_CLOCK_STEP] = ahead_s
