"""What the kernel says of a process."""

import os
import re
from pathlib import Path


def _status(pid: int, name: str) -> int:
    found = re.search(rf"^{name}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text(), re.MULTILINE)
    assert found, "kiln has ended"
    return int(found[1])


def resident_mib(pid: int) -> float:
    return _status(pid, "VmRSS") / 1024


def peak_mib(pid: int) -> float:
    """The kernel's own high-water mark, which no spike between two looks escapes."""
    return _status(pid, "VmHWM") / 1024


def thread_count(pid: int) -> int:
    return _status(pid, "Threads")


def descriptor_count(pid: int) -> int:
    return len(os.listdir(f"/proc/{pid}/fd"))
