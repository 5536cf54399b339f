"""A real Prometheus and a real Alertmanager, on loopback."""

import json
import os
import subprocess
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from harness.answers import Json
from harness.client import Client
from harness.server import wait_until


@contextmanager
def _running(program: str, folder: Path, port: int, config: Json, *flags: str) -> Iterator[Client]:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "config.yml").write_text(json.dumps(config))
    command = [program, "--config.file=config.yml", f"--web.listen-address=127.0.0.1:{port}"]
    with (folder / "log").open("wb") as log:
        process = subprocess.Popen(
            [*command, *flags], cwd=folder, env={"PATH": os.defpath}, stdout=log, stderr=log
        )
    try:
        with closing(Client(f"http://127.0.0.1:{port}")) as client:

            def is_ready() -> bool:
                assert process.poll() is None, (folder / "log").read_text()
                with suppress(ConnectionError):
                    return client.get("/-/ready").status == 200
                return False

            wait_until(is_ready, f"{program} is ready")
            yield client
    finally:
        process.kill()
        process.wait()


@contextmanager
def prometheus(
    program: str, folder: Path, port: int, urls: list[str], more: Json | None = None
) -> Iterator[Client]:
    """It scrapes /metrics of each URL. `more` has further keys of that job."""
    targets = [url.partition("://")[2] for url in urls]
    job = {"job_name": "kiln", "scrape_interval": "500ms", "static_configs": [{"targets": targets}]}
    config = {"scrape_configs": [job | (more or {})]}
    with _running(program, folder, port, config, "--storage.tsdb.path=data") as client:
        yield client


def promql(client: Client, expression: str) -> list[tuple[dict[str, str], float]]:
    answer = client.get("/api/v1/query", {"query": expression}).ok().json()
    return [(row["metric"], float(row["value"][1])) for row in answer["data"]["result"]]


@contextmanager
def alertmanager(program: str, folder: Path, port: int) -> Iterator[Client]:
    """It notifies nobody, and has no peers."""
    config = {"route": {"receiver": "nobody"}, "receivers": [{"name": "nobody"}]}
    # ./dev has made the path to its templates relative.
    folder.mkdir(parents=True)
    (folder / "usr").symlink_to(Path(program).resolve().parents[1])
    flags = "--storage.path=data", "--cluster.listen-address="
    with _running(program, folder, port, config, *flags) as client:
        yield client


def alerts(client: Client) -> list[Json]:
    """Those that have not ended."""
    return list(client.get("/api/v2/alerts").ok().json())
