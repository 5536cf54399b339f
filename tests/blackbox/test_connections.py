"""Clients that are slow, idle, flooding or gone hold bounded memory, and keep no other out.

The server's own timeouts are off here, so that no test can pass by waiting for them.
"""

import json
import random
import socket
import struct
from contextlib import ExitStack, closing, suppress
from urllib.parse import urlsplit

import pytest

from harness import pprof
from harness.client import CPU, QUERIER, ApiError, Client, Query
from harness.credentials import Authority
from harness.footprint import expect_peak_below, peak_bytes, socket_count
from harness.server import Server, wait_until

KIB, MIB = 1 << 10, 1 << 20
LABELS = {"__name__": "process_cpu", "service_name": "shop"}
PATIENT = ("-server.http-read-timeout=0", "-server.http-write-timeout=0")

DATA, HEADERS, PRIORITY, RESET, SETTINGS, _, PING, _, WINDOW_UPDATE, CONTINUATION = range(10)
END_STREAM, END_HEADERS = 1, 4


def frame(kind, flags=0, stream=0, payload=b""):
    return len(payload).to_bytes(3, "big") + struct.pack(">BBI", kind, flags, stream) + payload


PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + frame(SETTINGS)
# In HPACK: the method, http, the host k, and the path.
GET_READY = b"\x82\x86\x01\x01k\x04\x06/ready"
GET_METRICS = b"\x82\x86\x01\x01k\x04\x08/metrics"
POST_INGEST = b"\x83\x86\x01\x01k\x04\x0e/ingest?name=a"
# A header of 3,967 bytes that joins HPACK's table, and the byte that stands for it from then on.
LONG_HEADER, ITS_INDEX = b"\x40\x01x\x7f\x80\x1e" + b"v" * 3967, b"\xbe"


@pytest.fixture
def sockets():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def small(start_kiln):
    return start_kiln("-memory-limit=64MiB", *PATIENT)


def connect(kiln, sockets, first=b""):
    """A connection that sends `first`, as far as kiln lets it, and takes in little."""
    sock = sockets.enter_context(socket.socket())
    sock.settimeout(60)
    sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4 * KIB)
    with suppress(ConnectionError):
        sock.connect(("127.0.0.1", urlsplit(kiln.url).port))
        sock.sendall(first)
    return sock


def post(path, body, size=None):
    head = f"POST {path} HTTP/1.1\r\nContent-Type: application/json\r\n"
    return f"{head}Content-Length: {size or len(body)}\r\n\r\n".encode() + body


def patiently(kiln, ask):
    """Asks on new connections until there is an answer. A refusal must be one that is retried."""
    answers = []

    def is_answered():
        try:
            with suppress(OSError), closing(Client(kiln.url, tls=kiln.tls)) as client:
                answers.append(ask(client))
        except ApiError as refusal:
            assert refusal.status == 503
        return answers

    wait_until(is_answered, "a client that is not slow gets its answer")
    return answers[0]


def expect_service(kiln, now, padding=0):
    profile = pprof.cpu({"a;b": 1, "x" * padding: 0}, now)
    patiently(kiln, lambda client: client.push(LABELS, profile))
    query = Query(CPU, '{service_name="shop"}', now, now)
    assert patiently(kiln, lambda client: client.stacks(query)) == {"a;b": 1}


def held(kiln, share):
    return patiently(kiln, Client.metrics)[f'kiln_memory_used_bytes{{share="{share}"}}']


def expect_all_given_back(kiln, sockets):
    sockets.close()
    wait_until(lambda: socket_count(kiln) == 1, "the sockets are closed")

    def is_free():
        metrics = patiently(kiln, Client.metrics)
        used = {
            share: metrics[f'kiln_memory_used_bytes{{share="{share}"}}']
            for share in ("uploads", "queries", "headers")
        }
        used["connections"] = metrics["kiln_http_connection_memory_bytes"]
        return max(used.values()) < 100 * KIB

    wait_until(is_free, "the memory is free")


@pytest.mark.parametrize(
    "first",
    [
        b"",
        b"GET /ready HTTP/1.1\r\nX",
        post("/ingest?name=a", b"a", 1000),
        PREFACE + frame(HEADERS, 0, 1, GET_READY),
    ],
    ids=["nothing", "headers", "body", "http2"],
)
def test_slow_clients_do_not_keep_every_place(tmp_path, sockets, now, first):
    kiln = Server(tmp_path, *PATIENT)
    kiln.wrapper = ["prlimit", "--nofile=128"]
    with kiln:
        for _ in range(100):
            connect(kiln, sockets, first)
        expect_service(kiln, now)
        assert socket_count(kiln) <= 64 + 2  # The listener, and one that waits.
        expect_all_given_back(kiln, sockets)


def test_slow_headers_do_not_keep_their_share_of_memory(small, sockets, now):
    for _ in range(400):
        connect(small, sockets, b"GET /ready HTTP/1.1\r\nX")
    expect_service(small, now)
    expect_all_given_back(small, sockets)


def test_slow_bodies_do_not_keep_their_share_of_memory(small, sockets, now):
    slow = [connect(small, sockets, post("/ingest?name=a", bytes(MIB - 1), MIB)) for _ in range(7)]
    expect_service(small, now, padding=2 * MIB)
    reply = slow[-1].recv(4 * KIB)
    assert reply.startswith(b"HTTP/1.1 408 ") and b"-memory-limit" in reply
    slow[0].sendall(b"\0")  # Those within their part may still finish.
    assert slow[0].recv(4 * KIB).startswith(b"HTTP/1.1 422 ")
    expect_all_given_back(small, sockets)


@pytest.mark.parametrize("protocol", ["http1", "http2"])
def test_unread_replies_do_not_keep_their_share_of_memory(start_kiln, sockets, now, protocol):
    kiln = start_kiln("-memory-limit=400MiB", *PATIENT)
    chance = random.Random(1)
    names = {chance.randbytes(30_000).hex(): 1 for _ in range(100)}  # More than sockets buffer.
    large = pprof.cpu(names, now)
    patiently(kiln, lambda client: client.push(LABELS | {"service_name": "large"}, large))
    query, path = Query(CPU, '{service_name="large"}', now, now), QUERIER + "SelectMergeStacktraces"
    body = json.dumps(query.json()).encode()
    request = post(path, body)
    if protocol == "http2":
        head = b"\x83\x86\x01\x01k\x04%c%s\x0f\x10\x10application/json" % (len(path), path.encode())
        request = PREFACE + frame(HEADERS, END_HEADERS, 1, head) + frame(DATA, END_STREAM, 1, body)
    for _ in range(8):
        sock = connect(kiln, sockets, request)
        wait_until(lambda sock=sock: len(sock.recv(100, socket.MSG_PEEK)) == 100, "a reply begins")
    assert patiently(kiln, lambda client: client.stacks(query)) == names
    wait_until(lambda: held(kiln, "queries") < 21 * MIB, "they hold a quarter at most")
    expect_all_given_back(kiln, sockets)


def streams(make, count=3000):
    return b"".join(make(stream) for stream in range(1, 2 * count, 2))


def request(stream, block=GET_READY):
    return frame(HEADERS, END_HEADERS | END_STREAM, stream, block)


FLOODS = {
    "idle": lambda: b"",
    "rapid reset": lambda: streams(lambda n: request(n) + frame(RESET, 0, n, bytes(4))),
    "unread replies": lambda: streams(lambda n: request(n, GET_METRICS)),
    "open streams": lambda: streams(lambda n: frame(HEADERS, END_HEADERS, n, POST_INGEST)),
    "continuation": lambda: (
        frame(HEADERS, 0, 1, GET_READY) + frame(CONTINUATION, 0, 1, b"\x00\x01x\x01v") * 5000
    ),
    "pings": lambda: frame(PING, 0, 0, bytes(8)) * 5000,
    "settings": lambda: frame(SETTINGS) * 5000,
    "priorities": lambda: streams(lambda n: frame(PRIORITY, 0, n, struct.pack(">IB", n + 2, 1))),
    "empty data": lambda: frame(HEADERS, END_HEADERS, 1, POST_INGEST) + frame(DATA, 0, 1) * 5000,
    "window updates": lambda: frame(WINDOW_UPDATE, 0, 0, struct.pack(">I", 1)) * 5000,
}


@pytest.mark.parametrize("flood", FLOODS)
def test_http2_floods_stay_within_the_ceiling(small, sockets, now, flood):
    frames = PREFACE + FLOODS[flood]()
    before = peak_bytes(small)
    for _ in range(900 if flood == "idle" else 50):
        connect(small, sockets, frames)
    expect_service(small, now)
    assert patiently(small, Client.metrics)["kiln_http_connection_memory_bytes"] <= 4 * MIB
    expect_peak_below(small, before + 16 * MIB)
    expect_all_given_back(small, sockets)


def test_headers_that_unpack_to_gigabytes_end_the_connection(kiln, sockets):
    block = GET_READY + LONG_HEADER + ITS_INDEX * 12_000
    sock = connect(kiln, sockets, PREFACE + request(1, block) + frame(PING, 0, 0, b"answered"))
    received = b""
    with suppress(ConnectionError):
        while b"answered" not in received and (more := sock.recv(4 * KIB)):
            received += more
    assert b"answered" not in received


def test_pipelined_requests_whose_replies_are_not_read_are_bounded(small, sockets, now):
    before = peak_bytes(small)
    for _ in range(30):
        connect(small, sockets, b"GET /metrics HTTP/1.1\r\n\r\n" * 4000)
    expect_service(small, now)
    expect_peak_below(small, before + 16 * MIB)
    expect_all_given_back(small, sockets)


@pytest.mark.parametrize("finishes", [False, True], ids=["handshaking", "idle"])
def test_tls_connections_stay_within_the_ceiling(
    start_kiln, sockets, program, tmp_path, now, finishes
):
    authority = Authority(program("openssl"), tmp_path / "authority")
    kiln = start_kiln("-memory-limit=64MiB", *authority.issue("server").flags("http"), *PATIENT)
    kiln.tls = authority.trust()
    before = peak_bytes(kiln)
    for _ in range(300):
        # The start of a record, and in it that of the longest ClientHello.
        sock = connect(kiln, sockets, b"" if finishes else b"\x16\x03\x01\x00\x04\x01\x02\x00\x00")
        with suppress(OSError):
            if finishes:
                sockets.enter_context(kiln.tls.wrap_socket(sock, server_hostname="127.0.0.1"))
    expect_service(kiln, now)
    expect_peak_below(kiln, before + 20 * MIB)
    expect_all_given_back(kiln, sockets)


def test_clients_that_vanish_at_any_byte_leave_nothing_behind(small, sockets, now):
    upload = frame(HEADERS, END_HEADERS, 1, POST_INGEST) + frame(DATA, END_STREAM, 1, b"a 1")
    query = json.dumps(Query(CPU, "{}", now, now).json()).encode()
    for whole in (
        post("/ingest?name=a", b"a 1"),
        post(QUERIER + "SelectMergeProfile", query),
        PREFACE + upload,
    ):
        for size in range(len(whole) + 1):
            for resets in (False, True):
                with connect(small, sockets, whole[:size]) as sock:
                    linger = struct.pack("ii", resets, 0)
                    sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, linger)
    expect_service(small, now)
    expect_all_given_back(small, sockets)
