"""TLS on the public port, against Python's ssl and curl."""

import random
import shutil
import socket
import ssl
import subprocess
import time
from contextlib import closing
from urllib.parse import urlsplit

import pytest

from harness import pprof
from harness.client import CPU, QUERIER, Client, Query
from harness.credentials import Authority, Certificate, replace
from harness.server import StartError, wait_until

LABELS = {"__name__": "process_cpu", "service_name": "shop"}
RELOADED = 'kiln_reload_successful{files="public_tls"}'


@pytest.fixture
def authority(program, tmp_path):
    return Authority(program("openssl"), tmp_path / "authority")


@pytest.fixture
def start_tls(start_kiln, authority):
    def start(*flags, certificate=None):
        server = start_kiln(*(certificate or authority.issue("server")).flags("http"), *flags)
        server.tls = authority.trust()
        return server

    return start


def connect(server, context=None):
    plain = socket.socket()
    plain.settimeout(60)
    plain.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 16384)
    plain.connect(("127.0.0.1", urlsplit(server.url).port))
    return (context or server.tls).wrap_socket(
        plain, server_hostname="127.0.0.1", suppress_ragged_eofs=False
    )


def read_all(sock):
    return b"".join(iter(lambda: sock.recv(1 << 16), b""))


def shown_name(server):
    with connect(server) as sock:
        return sock.getpeercert()["subject"][0][0][1]


def test_megabytes_go_both_ways_over_both_protocols(start_tls, authority, program, now):
    server = start_tls()
    assert server.url.startswith("https://")
    chance = random.Random(1)
    stacks = {f"main;{chance.randbytes(200).hex()}": value + 1 for value in range(20_000)}
    api = server.client()
    api.push(LABELS, pprof.cpu(stacks, now))
    query = Query(CPU, "{}", now, now)
    assert api.stacks(query) == stacks

    expected = api.call_proto("SelectMergeProfile", query.proto())
    assert len(expected) > 8_000_000  # More than a socket takes at once.
    for version in "1.1", "2":
        command = [program("curl"), "-sS", "--noproxy", "*", "--cacert", authority.path]
        command += [f"--http{version}", "-w", "%{stderr}%{http_version}", "--data-binary", "@-"]
        command += ["-H", "Content-Type: application/proto", "-H", "Expect: 100-continue"]
        url = f"{server.url}{QUERIER}SelectMergeProfile"
        done = subprocess.run([*command, url], input=query.proto(), capture_output=True, check=True)
        assert (done.stderr.decode(), done.stdout == expected) == (version, True)

    with connect(server) as slow:
        head = f"POST {QUERIER}SelectMergeProfile HTTP/1.1\r\nContent-Type: application/proto\r\n"
        head += f"Connection: close\r\nContent-Length: {len(query.proto())}\r\n\r\n"
        slow.sendall(head.encode() + query.proto())
        first = slow.recv(1)
        assert api.get("/ready").status == 200
        assert (first + read_all(slow)).partition(b"\r\n\r\n")[2] == expected


def test_pipelined_requests_are_all_answered_and_the_end_is_announced(start_tls):
    with connect(start_tls()) as sock:
        request = b"GET /ready HTTP/1.1\r\nPadding: " + b"x" * 5000 + b"\r\n"
        sock.sendall((request + b"\r\n") * 99 + request + b"Connection: close\r\n\r\n")
        assert read_all(sock).count(b"\r\n\r\nready\n") == 100


def test_records_may_arrive_a_byte_at_a_time(start_tls):
    server = start_tls()
    incoming, outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
    session = server.tls.wrap_bio(incoming, outgoing, server_hostname="127.0.0.1")
    with socket.create_connection(("127.0.0.1", urlsplit(server.url).port), timeout=60) as sock:
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

        def finish(step):
            while True:
                try:
                    return step()
                except ssl.SSLWantReadError:
                    for byte in outgoing.read():
                        sock.sendall(bytes([byte]))
                        time.sleep(0.0002)
                    assert incoming.write(sock.recv(65536))

        finish(session.do_handshake)
        session.write(b"GET /ready HTTP/1.1\r\n\r\n")
        assert finish(session.read).startswith(b"HTTP/1.1 200 OK")


def test_a_client_without_tls_is_told_so(start_tls):
    with closing(Client(start_tls().url.replace("https", "http"))) as plain:
        reply = plain.get("/ready")
    assert (reply.status, reply.body) == (400, b"this port takes only TLS: use https://\n")


def test_a_renewed_certificate_is_used_without_a_restart(start_tls, authority, tmp_path):
    old, new = authority.issue("old", days=1), authority.issue("new", days=50)
    live = Certificate(tmp_path / "tls.crt", tmp_path / "tls.key")
    shutil.copy(old.path, live.path)
    shutil.copy(old.key, live.key)
    server = start_tls(certificate=live)
    api = server.client()
    with connect(server) as kept:
        replace(live.path, new.path.read_bytes())
        wait_until(lambda: api.metrics()[RELOADED] == 0, "the half-made change is noticed")
        assert shown_name(server) == "old"
        replace(live.key, new.key.read_bytes())
        wait_until(lambda: api.metrics()[RELOADED] == 1, "the pair is loaded")
        assert shown_name(server) == "new"
        kept.sendall(b"GET /ready HTTP/1.0\r\n\r\n")
        assert read_all(kept).endswith(b"ready\n")
    assert server.log().count("the key does not belong to the certificate") == 1
    expiry = api.metrics()['kiln_tls_certificate_expiry_timestamp_seconds{files="public_tls"}']
    assert round((expiry - time.time()) / 86400) == 50


def test_clients_can_be_made_to_show_certificates(start_tls, authority, program, tmp_path):
    server = start_tls(
        f"-server.http-tls-ca-path={authority.path}",
        "-server.http-tls-client-auth=RequireAndVerifyClientCert",
    )
    stranger = Authority(program("openssl"), tmp_path / "other").issue("client")
    for own in None, stranger:
        server.tls = authority.trust(own)
        with pytest.raises(ssl.SSLError):
            server.client().get("/ready")
    server.tls = authority.trust(authority.issue("client"))
    assert server.client().get("/ready").status == 200


def test_the_oldest_version_can_be_set(start_tls, authority):
    old = authority.trust()
    old.maximum_version = ssl.TLSVersion.TLSv1_2
    with connect(start_tls(), old) as sock:
        assert sock.version() == "TLSv1.2"
    with pytest.raises(ssl.SSLError, match="PROTOCOL_VERSION"):
        connect(start_tls("-server.tls-min-version=VersionTLS13"), old)


def test_files_that_will_not_do_stop_start_up_and_are_not_quoted(start_tls, authority, tmp_path):
    good, other = authority.issue("good"), authority.issue("other")
    cut = tmp_path / "cut.crt"
    cut.write_bytes(good.path.read_bytes() + authority.path.read_bytes()[:200])
    for certificate, cause in [
        (Certificate(good.key, good.path), "the certificate is not a usable one"),
        (Certificate(cut, good.key), "the certificate is not a usable one"),
        (Certificate(good.path, good.path), "the key is not a private key"),
        (Certificate(good.path, other.key), "the key does not belong"),
        (Certificate(good.path, tmp_path / "absent"), "absent: No such file"),
    ]:
        with pytest.raises(StartError, match=cause) as failure:
            start_tls(certificate=certificate)
        assert good.key.read_text().splitlines()[1] not in str(failure.value)
