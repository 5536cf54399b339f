"""What a running kiln holds, as the kernel sees it."""

import re
from contextlib import suppress
from pathlib import Path

from harness.server import Server


def socket_count(server: Server) -> int:
    """Its listener is one of them."""
    count = 0
    for descriptor in Path(f"/proc/{server.pid}/fd").iterdir():
        with suppress(FileNotFoundError):
            count += int(descriptor.name) > 2 and str(descriptor.readlink()).startswith("socket:")
    return count


def peak_bytes(server: Server) -> int:
    status = Path(f"/proc/{server.pid}/status").read_text()
    return int(re.findall(r"VmHWM:\s*(\d+) kB", status)[0]) * 1024


def expect_peak_below(server: Server, size: int) -> None:
    """Under a sanitizer most of the memory is the sanitizer's, and this says nothing."""
    if not re.search("lib[at]san", Path(f"/proc/{server.pid}/maps").read_text()):
        peak = peak_bytes(server)
        assert peak < size, f"resident memory reached {peak >> 20} MiB, not below {size >> 20}"
