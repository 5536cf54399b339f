"""Every protocol of the public port carries the same calls, and fails in its own form."""

import base64
import gzip
import json
import socket
import struct
from email.message import Message
from urllib.parse import unquote, urlencode, urlsplit

import pytest
from h2 import events
from h2.config import H2Configuration
from h2.connection import H2Connection

from harness import answers, pprof, wire
from harness.client import CPU, PUSH, QUERIER, Query, Reply, push_request

LABELS = {"__name__": "process_cpu", "service_name": "shop"}
# Enough that replies are compressed, and uploads span several HTTP/2 frames.
STACKS = {f"main;work_{number}": number + 1 for number in range(1500)}
MERGE = QUERIER + "SelectMergeStacktraces"
GRPC_CODES = {
    "3": "invalid_argument",
    "7": "permission_denied",
    "12": "unimplemented",
    "16": "unauthenticated",
}

# A content type without its codec, and an HTTP version.
PROTOCOLS = [("", 1), ("", 2), ("grpc+", 2), ("grpc-web+", 1), ("grpc-web+", 2)]
every_protocol = pytest.mark.parametrize(("prefix", "version"), PROTOCOLS)


class RpcError(Exception):
    def __init__(self, code, message):
        super().__init__(f"{code}: {message}")


def shop(now):
    return Query(CPU, '{service_name="shop"}', now, now)


def connect(api):
    url = urlsplit(api.url)
    return socket.create_connection((url.hostname, url.port), timeout=60)


def post_http2(api, path, body, headers):
    """The reply's trailers join its headers."""
    h2 = H2Connection(H2Configuration(header_encoding="ascii"))
    h2.initiate_connection()
    start = {":method": "POST", ":scheme": "http", ":authority": "kiln", ":path": path}
    h2.send_headers(1, list((start | api.headers | headers).items()), end_stream=not body)
    fields, content = Message(), b""
    with connect(api) as sock:
        while True:
            while size := body and min(len(body), 16384, h2.local_flow_control_window(1)):
                h2.send_data(1, body[:size], end_stream=size == len(body))
                body = body[size:]
            sock.sendall(h2.data_to_send())
            data = sock.recv(65536)
            assert data, "the connection ended before the stream"
            for event in h2.receive_data(data):
                if isinstance(event, (events.ResponseReceived, events.TrailersReceived)):
                    for name, value in event.headers:
                        fields[name] = value
                elif isinstance(event, events.DataReceived):
                    content += event.data
                    h2.acknowledge_received_data(event.flow_controlled_length, 1)
                elif isinstance(event, events.StreamEnded):
                    return Reply(int(fields[":status"]), fields, content)


def post(api, version, path, body, headers):
    if version == 2:
        return post_http2(api, path, body, headers)
    return api.request("POST", path, body, headers)


def read_connect(reply):
    if reply.status != 200:
        raise RpcError(**reply.json())
    packed = reply.headers["content-encoding"] == "gzip"
    return (gzip.decompress(reply.body) if packed else reply.body), packed


def read_grpc(reply):
    assert reply.status == 200
    outcome, messages, rest = {k.lower(): v for k, v in reply.headers.items()}, [], reply.body
    while rest:
        flags, size = struct.unpack(">BI", rest[:5])
        frame, rest = rest[5 : 5 + size], rest[5 + size :]
        if flags == 0x80:
            outcome |= dict(line.split(": ") for line in frame.decode().splitlines())
        else:
            messages.append((gzip.decompress(frame) if flags else frame, bool(flags)))
    if outcome["grpc-status"] != "0":
        raise RpcError(GRPC_CODES[outcome["grpc-status"]], unquote(outcome["grpc-message"]))
    [message] = messages
    return message


def call(api, prefix, version, path, message, codec="proto", coding=None):
    """Returns the reply's message, and whether it came compressed."""
    content_type = f"application/{prefix}{codec}"
    headers = {"content-type": content_type}
    if coding:
        message = gzip.compress(message)
        headers["grpc-encoding" if prefix else "content-encoding"] = coding
        headers["grpc-accept-encoding" if prefix else "accept-encoding"] = coding
    if prefix:
        message = struct.pack(">BI", bool(coding), len(message)) + message
    reply = post(api, version, path, message, headers)
    if reply.status == 200:
        assert reply.headers["content-type"] == content_type
    return read_grpc(reply) if prefix else read_connect(reply)


@every_protocol
@pytest.mark.parametrize("coding", [None, "gzip"])
def test_protobuf_goes_in_and_comes_back(api, now, prefix, version, coding):
    request = push_request(LABELS, pprof.cpu(STACKS, now))
    assert call(api, prefix, version, PUSH, request, coding=coding) == (b"", False)
    path = QUERIER + "SelectMergeProfile"
    profile, packed = call(api, prefix, version, path, shop(now).proto(), coding=coding)
    assert pprof.decode(profile).stacks() == STACKS
    assert packed == bool(coding)


@every_protocol
def test_json_goes_in_and_comes_back(api, now, prefix, version):
    encoded = base64.urlsafe_b64encode(pprof.cpu(STACKS, now)).decode().rstrip("=")
    labels = [{"name": name, "value": value} for name, value in LABELS.items()]
    push = {"series": [{"labels": labels, "samples": [{"raw_profile": encoded, "new": [1]}]}]}
    assert call(api, prefix, version, PUSH, json.dumps(push).encode(), "json")[0] == b"{}"
    query = json.dumps(shop(now).json(max_nodes="5000")).encode()
    graph = json.loads(call(api, prefix, version, MERGE, query, "json")[0])["flamegraph"]
    assert answers.flamegraph(graph) == STACKS
    assert graph["total"] == str(sum(STACKS.values()))


@every_protocol
def test_errors_carry_their_code_and_cause(api, now, prefix, version):
    with pytest.raises(RpcError, match=r"^invalid_argument: .*PushRequest"):
        call(api, prefix, version, PUSH, b"\x0a\x05cut")
    with pytest.raises(RpcError, match=r"^invalid_argument: .*100% é"):
        call(api, prefix, version, MERGE, wire.message("100% é", "{}", now, now))
    with pytest.raises(RpcError, match=r"^unimplemented: .*snappy.*gzip"):
        call(api, prefix, version, PUSH, b"", coding="snappy")
    api.headers.clear()
    with pytest.raises(RpcError, match=r"^unauthenticated: "):
        call(api, prefix, version, MERGE, shop(now).proto())


def test_a_request_over_the_limit_is_refused_for_good(start_kiln):
    api = start_kiln("-distributor.ingestion-body-limit-mb=1").client()
    for prefix, version in PROTOCOLS:
        for coding in (None, "gzip"):
            with pytest.raises(RpcError, match=r"^invalid_argument: .*1048576 bytes"):
                call(api, prefix, version, PUSH, bytes(8 << 20), coding=coding)


@pytest.mark.parametrize("version", [1, 2])
def test_unknown_content_types_and_methods_are_refused(api, version):
    reply = post(api, version, PUSH, b"{}", {"content-type": "text/plain"})
    assert (reply.status, reply.body) == (415, b"")
    assert "application/proto" in reply.headers["accept-post"].split(", ")
    reply = post(api, version, QUERIER + "Nothing", b"{}", {"content-type": "application/json"})
    assert (reply.status, reply.json()["code"]) == (404, "unimplemented")


def test_a_call_must_be_a_post(api):
    reply = api.get(PUSH)
    assert (reply.status, reply.headers["allow"]) == (405, "POST")


def test_a_gzipped_upload_may_come_in_chunks(api, now):
    body = gzip.compress(push_request(LABELS, pprof.cpu(STACKS, now)))
    chunks = (body[at : at + 777] for at in range(0, len(body), 777))
    headers = {"Content-Type": "application/proto", "Content-Encoding": "gzip"}
    api.request("POST", PUSH, chunks, headers).ok()
    assert api.stacks(shop(now)) == STACKS


def test_an_upload_is_told_to_continue_and_may_half_close(api, now):
    body = pprof.cpu(STACKS, now)
    head = (
        f"POST /ingest?{urlencode({'name': 'shop', 'format': 'pprof'})} HTTP/1.1\r\n"
        f"X-Scope-OrgID: {api.tenant}\r\nExpect: 100-continue\r\n"
        f"Content-Length: {len(body)}\r\n\r\n"
    )
    with connect(api) as sock, sock.makefile("rb") as replies:
        sock.sendall(head.encode())
        assert replies.readline() + replies.readline() == b"HTTP/1.1 100 Continue\r\n\r\n"
        sock.sendall(body)
        sock.shutdown(socket.SHUT_WR)
        assert replies.read().startswith(b"HTTP/1.1 200 OK\r\n")
    assert api.stacks(shop(now)) == STACKS


def test_grpc_over_http1_ends_with_chunked_trailers(kiln):
    head = f"POST {QUERIER}GetProfileStats HTTP/1.1\r\nContent-Type: application/grpc\r\n"
    request = f"{head}Content-Length: 5\r\nConnection: close\r\n\r\n".encode() + bytes(5)
    url = urlsplit(kiln.url)
    with socket.create_connection((url.hostname, url.port), timeout=10) as connection:
        connection.sendall(request)
        headers, _, body = connection.makefile("rb").read().partition(b"\r\n\r\n")
    assert b"Transfer-Encoding: chunked" in headers and b"Content-Length" not in headers
    assert body == b"5\r\n" + bytes(5) + b"\r\n0\r\ngrpc-status: 0\r\n\r\n"
