"""A stand-in for a container runtime, in which an image is this machine's /usr and one program."""

import shlex
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

from network import Network


@dataclass
class Container:
    """Runs `command` on a read-only root, with the given user, capabilities and network.

    `mounts` maps a path inside to one outside, and whether it may be written.
    """

    folder: Path
    network: Network
    hostname: str
    program: Path
    command: list[str]
    environment: dict[str, str]
    mounts: dict[str, tuple[Path, bool]]
    user: int
    capabilities: list[str] = field(default_factory=list)
    process: subprocess.Popen[bytes] | None = None

    def start(self) -> None:
        root = self.folder / "root"
        shared = ["/usr", "/etc/ssl", "/sys", "/proc", "/dev/null", "/dev/urandom"]
        mounts = {path: (Path(path), path.startswith("/dev")) for path in shared}
        mounts |= {f"/image/{self.program.name}": (self.program, False)} | self.mounts
        steps = [["hostname", self.hostname], ["mount", "-o", "bind,ro", str(root), str(root)]]
        for inside, (outside, is_writable) in mounts.items():
            point = root / inside.lstrip("/")
            point.parent.mkdir(parents=True, exist_ok=True)
            if outside.is_dir():
                point.mkdir(exist_ok=True)
            else:
                point.touch()
            options = "bind" if is_writable else "bind,ro"
            steps.append(["mount", "-o", options, str(outside), str(point)])
        for name in "bin", "lib", "lib64":
            if not (root / name).is_symlink():
                (root / name).symlink_to(f"usr/{name}")
        kept = "".join(f",+{name.lower()}" for name in self.capabilities)
        variables = {"PATH": "/image:/usr/bin"} | self.environment
        steps.append(
            ["exec", "chroot", str(root), "setpriv", f"--reuid={self.user}", f"--regid={self.user}"]
            + ["--clear-groups", "--no-new-privs", f"--bounding-set=-all{kept}", "env", "-i"]
            + [f"{name}={value}" for name, value in variables.items()]
            + self.command
        )
        script = " && ".join(shlex.join(step) for step in steps)
        with self.network.entered(), (self.folder / "log").open("ab") as log:
            self.process = subprocess.Popen(
                ["unshare", "--mount", "--uts", "sh", "-c", script], stdout=log, stderr=log
            )

    def kill(self) -> None:
        if self.process:
            self.process.kill()
            self.process.wait()

    def log(self) -> str:
        return (self.folder / "log").read_text(errors="replace")
