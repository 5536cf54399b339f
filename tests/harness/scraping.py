"""Scrape jobs, the /targets page, and a target on loopback whose answers a test chooses."""

import json
import ssl
import threading
from collections.abc import Callable, Iterable
from contextlib import closing, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from harness import pprof
from harness.answers import Json
from harness.client import Client, Query, now_ms
from harness.server import Server

KINDS = ("process_cpu", "memory", "goroutine", "mutex", "block")
ALLOC_OBJECTS = "memory:alloc_objects:count:space:bytes"
ALLOC_SPACE = "memory:alloc_space:bytes:space:bytes"
INUSE_SPACE = "memory:inuse_space:bytes:space:bytes"

# A body, or a status and the parts of one. It is given the path, with its query.
Answer = Callable[[str], bytes | tuple[int, Iterable[bytes]]]


def job(*targets: str, kinds: Iterable[str] = ("memory",), **more: Any) -> Json:
    """A job that scrapes each second. `more` adds keys, or replaces them."""
    return {
        "job_name": "shop",
        "scrape_interval": "1s",
        "static_configs": [{"targets": targets}],
        "profiling_config": {kind: {"enabled": kind in kinds} for kind in KINDS},
    } | more


def flag(*jobs: Json) -> str:
    return f"-scrape-configs={json.dumps(jobs)}"


def jobs_of(server: Server) -> dict[str, Json]:
    with closing(Client(server.url)) as client:
        reply = client.request("GET", "/targets", headers={"Accept": "application/json"})
    return {entry["name"]: entry for entry in reply.ok().json()["jobs"]}


def endpoints(server: Server) -> list[Json]:
    return [endpoint for entry in jobs_of(server).values() for endpoint in entry["endpoints"]]


def lately(profile_type: str, selector: str = "{}") -> Query:
    return Query(profile_type, selector, now_ms() - 3_600_000, now_ms() + 60_000)


def heap(allocated: Iterable[tuple[str, int]], in_use: int = 0) -> bytes:
    """A heap profile with no time, in which each object has 8 bytes."""
    samples = [
        pprof.Sample(pprof.stack(names), (count, 8 * count, in_use, 8 * in_use))
        for names, count in allocated
    ]
    types = [
        (f"{what}_{name}", unit)
        for what in ("alloc", "inuse")
        for name, unit in (("objects", "count"), ("space", "bytes"))
    ]
    return pprof.encode(pprof.Profile(samples, 0, types, ("space", "bytes")))


class Target:
    """`requests` holds the path and the headers of each request so far."""

    def __init__(self, answer: Answer, tls: ssl.SSLContext | None = None) -> None:
        requests: list[tuple[str, dict[str, str]]] = []

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self) -> None:
                requests.append((self.path, dict(self.headers)))
                reply = answer(self.path)
                status, parts = (200, [reply]) if isinstance(reply, bytes) else reply
                with suppress(OSError):
                    self.send_response(status)
                    if isinstance(reply, bytes):
                        self.send_header("Content-Length", str(len(reply)))
                    self.end_headers()
                    for part in parts:
                        self.wfile.write(part)

            def log_message(self, *arguments: object) -> None:
                pass

        self.requests = requests
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler, bind_and_activate=False)
        self._server.request_queue_size = 512
        self._server.server_bind()
        self._server.server_activate()
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.port = self._server.server_port
        self.address = f"127.0.0.1:{self.port}"
        threading.Thread(target=self._server.serve_forever, args=(0.02,)).start()

    def close(self) -> None:
        self._server.shutdown()
        self._server.server_close()


def in_turn(*bodies: bytes) -> Answer:
    """Gives each body once, and then 503."""
    rest = iter(bodies)
    return lambda _: next(rest, None) or (503, [b"no more"])
