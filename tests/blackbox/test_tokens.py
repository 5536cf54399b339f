"""Tokens: every route's guard, what one tenant can reach of another, and the file."""

import base64
import hashlib
import json
import socket
from urllib.parse import urlencode, urlsplit

import pytest
from test_otlp import simple, to_json
from test_protocols import RpcError, call, every_protocol

from harness import access, pprof
from harness.access import ADHOC, DELETE, OTLP, OTLP_GRPC, SETTINGS, Keyring
from harness.client import CPU, PUSH, QUERIER, Query, push_request
from harness.command import Command
from harness.credentials import Authority, Tokens, replace
from harness.insight import INSIGHT, RULES, WATCHFUL, findings
from harness.server import StartError, wait_until

LABELS = {"__name__": "process_cpu", "service_name": "shop"}
JSON = {"Content-Type": "application/json"}
RELOADED = 'kiln_reload_successful{files="tokens"}'
SPAN_ID = "00000000000000aa"
RULE = {"metricName": "profiles_recorded_cpu", "matchers": [f'{{__profile_type__="{CPU}"}}']}
DIGEST = "ab" * 32


@pytest.fixture
def tokens(tmp_path):
    return Tokens(tmp_path / "tokens.yaml")


def status(client, **headers):
    return client.request("GET", "/api/v1/tenant_limits", headers=headers).status


def test_every_route_wants_its_own_scope(start_kiln, tokens):
    keyring = Keyring(tokens)
    kiln = start_kiln(tokens.flag)
    kiln.token = keyring.operator
    paths = keyring.walk(kiln)
    assert {PUSH, DELETE, QUERIER + "Diff", "/metrics", "/api/v1/status/config", "/"} <= paths
    kiln = start_kiln(tokens.flag, "-server.path-prefix=/profiles")
    for path in "/profiles/metrics", "/profiles/pyroscope/render":
        assert kiln.client().get(path).status == 401
    reply = kiln.client().request("HEAD", "/metrics")
    assert (reply.status, reply.headers["WWW-Authenticate"]) == (401, "Bearer")


def fill(client, word, weight, now):
    """Both tenants get the same series at the same times, for a cache to confuse."""
    for version, start in ("1", now - 400_000), ("2", now - 200_000):
        stacks = {f"main;{word}": 10 * weight * int(version), "main;other": 90 * weight}
        times = range(start, start + 100_000, 5000)
        profiles = [pprof.cpu(stacks, time, {"span_id": SPAN_ID}) for time in times]
        client.push(LABELS | {"version": version}, *profiles)
    client.push({"__name__": word, word: word}, pprof.cpu({word: 1}, now - weight))
    client.call(SETTINGS + "Set", {"setting": {"name": "colour", "value": word}})
    client.call(RULES + "UpsertRecordingRule", RULE | {"id": "rule", "groupBy": [word]})
    file = base64.b64encode(pprof.cpu({word: 1}, now)).decode()
    upload = client.call(ADHOC + "Upload", {"name": "file", "profile": file})
    wait_until(lambda: findings(client), "the watcher has compared the versions")
    assert word in upload["flamebearerProfile"]
    return upload["id"]


def questions(now, upload):
    span = {"start": now - 500_000, "end": now}
    query = Query(CPU, '{service_name="shop"}', **span).json()
    render = {"Query": CPU + "{}", "From": span["start"], "Until": now}
    calls = {QUERIER + name: span for name in ("ProfileTypes", "LabelNames", "Series")} | {
        QUERIER + "LabelValues": span | {"name": "__name__"},
        QUERIER + "GetProfileStats": {},
        QUERIER + "SelectMergeStacktraces": query,
        QUERIER + "SelectMergeSpanProfile": query | {"spanSelector": [SPAN_ID]},
        QUERIER + "SelectMergeProfile": query,
        QUERIER + "SelectSeries": query | {"step": 10},
        QUERIER + "SelectHeatmap": query | {"step": 10, "queryType": 1},
        QUERIER + "Diff": {"left": query, "right": query},
        INSIGHT + "TopFunctions": {"profiles": query},
        INSIGHT + "FunctionLines": {"profiles": query, "function": "main"},
        INSIGHT + "Find": {"profiles": query, "pattern": "."},
        INSIGHT + "Compare": {
            "baseline": query | {"labelSelector": '{version="1"}'},
            "head": query | {"labelSelector": '{version="2"}'},
        },
        INSIGHT + "ListFindings": {},
        SETTINGS + "Get": {},
        RULES + "ListRecordingRules": {},
        RULES + "GetRecordingRule": {"id": "rule"},
        ADHOC + "List": {},
        ADHOC + "Get": {"id": upload},
        ADHOC + "Diff": {"leftId": upload, "rightId": upload},
    }
    pages = {
        "/pyroscope/render": {name.lower(): value for name, value in render.items()},
        "/pyroscope/render-diff": {
            side + name: value for side in ("left", "right") for name, value in render.items()
        },
        "/pyroscope/label-values": {"label": "__name__"},
        "/api/v1/tenant_limits": {},
    }
    return calls, pages


def ask_all(client, calls, pages):
    replies = {
        path: client.request("POST", path, json.dumps(body).encode(), JSON)
        for path, body in calls.items()
    } | {path: client.get(path, params) for path, params in pages.items()}
    return {path: (reply.status, reply.body) for path, reply in replies.items()}


def changes(now):
    folded = "?" + urlencode({"name": "planted", "from": now // 1000}), b"planted 1", {}
    export = "", to_json(simple(now)), JSON
    push = push_request(LABELS, pprof.cpu({"planted": 1}, now))
    calls = {
        ADHOC + "Upload": {"name": "x", "profile": base64.b64encode(b"planted 1").decode()},
        SETTINGS + "Set": {"setting": {"name": "colour", "value": "planted"}},
        SETTINGS + "Delete": {"name": "colour"},
        RULES + "UpsertRecordingRule": RULE | {"id": "rule", "generation": 1},
        RULES + "DeleteRecordingRule": {"id": "rule"},
        DELETE: {"labelSelector": "{}", "start": 0, "end": now},
    }
    return {
        PUSH: ("", push, {"Content-Type": "application/proto"}),
        "/ingest": folded,
        "/pyroscope/ingest": folded,
        OTLP: export,
        OTLP_GRPC: export,
    } | {path: ("", json.dumps(body).encode(), JSON) for path, body in calls.items()}


def test_one_tenants_token_reaches_nothing_of_anothers(start_kiln, tokens, tmp_path, now):
    own, other = (tokens.add(tenant, "read", "write", "admin") for tenant in "ab")
    operator = tokens.add("*", "admin")
    limits = tmp_path / "limits.yaml"
    limits.write_text("overrides: {b: {max_label_name_length: 77}}")
    kiln = start_kiln(tokens.flag, "-admin.enable-api", f"-runtime-config.file={limits}", *WATCHFUL)
    kiln.token = operator
    a, b = kiln.client(token=own), kiln.client(token=other)
    fill(a, "apple", 1, now)
    upload = fill(b, "banana", 7, now)
    asked = questions(now, upload)
    sent = changes(now)

    # These answer every tenant alike. Any other route that a tenant can use must be tried here.
    constant = ("/vcs.v1.", "/capabilities.v1.", "/api/v1/status/buildinfo", QUERIER + "Analyze")
    assert {*asked[0], *asked[1], *sent} == {
        path
        for _, path in access.routes(kiln)
        if access.need(path) in ("read", "write", "admin") and not path.startswith(constant)
    }

    for _ in "in the head", "in blocks, with caches that b has just filled":
        theirs = ask_all(b, *asked)
        ours = ask_all(a, *asked)
        for path, (code, body) in theirs.items():
            assert code == 200, (path, body)
            assert ours[path] != theirs[path], path
            assert b"banana" not in ours[path][1], path
        for claim in "b", "a|b", "*":
            assert ask_all(kiln.client(claim, own), *asked) == ours
        kiln.client().flush()
        kiln.restart()
        a, b = kiln.client(token=own), kiln.client(token=other)

    for name in f"../../b/adhoc/{upload}", f"../b/{upload}":
        assert (
            a.request("POST", ADHOC + "Get", json.dumps({"id": name}).encode(), JSON).status > 200
        )
    before = ask_all(b, *asked)
    for path, (query, body, headers) in sent.items():
        kiln.client("b", own).request("POST", path + query, body, headers).ok()
        assert ask_all(b, *asked) == before, path
    assert a.stacks(Query(CPU, "{}", now - 500_000, now)) == {}


def test_a_second_tenant_header_is_dropped_too(start_kiln, tokens, now):
    token = tokens.add("a", "write", "read")
    kiln = start_kiln(tokens.flag)
    with socket.create_connection(("127.0.0.1", urlsplit(kiln.url).port), timeout=60) as sock:
        head = f"POST /ingest?name=x&from={now // 1000} HTTP/1.1\r\nX-Scope-OrgID: b\r\n"
        head += f"Authorization: Bearer {token}\r\nx-scope-orgid: c\r\nContent-Length: 3\r\n\r\n"
        sock.sendall(head.encode() + b"f 1")
        assert sock.recv(100).startswith(b"HTTP/1.1 200")
    assert list(kiln.client(token=token).stacks(Query(CPU, "{}", now, now))) == ["f"]


def test_a_token_of_every_tenant_chooses_by_the_header(start_kiln, tokens, now):
    wide = tokens.add("*", "read", "write")
    kiln = start_kiln(tokens.flag)
    query = Query(CPU, "{}", now, now)
    for tenant in "a", "b", None:
        kiln.client(tenant, wide).push(LABELS, pprof.cpu({str(tenant): 1}, now))
    assert kiln.client("a|b", wide).stacks(query) == {"a": 1, "b": 1}
    assert kiln.client("anonymous", wide).stacks(query) == {"None": 1}
    strict = start_kiln(tokens.flag, "-auth.multitenancy-enabled")
    assert [status(strict.client(tenant, wide)) for tenant in (None, "a")] == [401, 200]


def test_a_token_comes_as_bearer_or_as_the_password_of_basic(start_kiln, tokens):
    token = tokens.add("a", "read")
    digest = hashlib.sha256(token.encode()).hexdigest()
    client = start_kiln(tokens.flag).client()

    def basic(login):
        return "Basic " + base64.b64encode(login.encode()).decode()

    good = f"Bearer {token}", f"bearer  {token}", basic(f"any:{token}"), basic(f":{token}\n")
    bad = token, f"Bearer {token[:-1]}", f"Bearer {digest}", "Bearer", f"Digest {token}"
    bad += basic(f"{token}:"), basic(token), "Basic %%%", f"Basic {token}"
    for value in good + bad:
        assert status(client, Authorization=value) == (200 if value in good else 401), value


@every_protocol
def test_each_protocol_is_refused_in_its_own_form(start_kiln, tokens, prefix, version, now):
    writer, watcher = tokens.add("a", "write"), tokens.add("*", "metrics")
    kiln = start_kiln(tokens.flag)
    push = push_request(LABELS, pprof.cpu({"f": 1}, now))
    with pytest.raises(RpcError, match=r"^unauthenticated: this needs a token"):
        call(kiln.client(), prefix, version, PUSH, push)
    call(kiln.client(token=writer), prefix, version, PUSH, push)
    with pytest.raises(RpcError, match=r"^permission_denied: .* the scope read"):
        call(kiln.client(token=writer), prefix, version, QUERIER + "Series", b"")
    metrics = kiln.client(token=watcher).metrics()
    for route, code in (PUSH, 401), (PUSH, 200), (QUERIER + "Series", 403):
        assert metrics[f'kiln_http_requests_total{{route="{route}",status="{code}"}}'] == 1


def test_the_refusal_comes_before_the_body(start_kiln, tokens):
    tokens.save()
    kiln = start_kiln(tokens.flag)
    with socket.create_connection(("127.0.0.1", urlsplit(kiln.url).port), timeout=60) as sock:
        sock.sendall(b"POST /ingest HTTP/1.1\r\nContent-Length: 99\r\nExpect: 100-continue\r\n\r\n")
        assert sock.recv(100).startswith(b"HTTP/1.1 401")


def test_the_file_is_followed_and_a_bad_one_changes_nothing(start_kiln, tokens):
    watcher, first = tokens.add("*", "metrics"), tokens.add("a", "read")
    kiln = start_kiln(tokens.flag)
    metrics, old = kiln.client(token=watcher).metrics, kiln.client(token=first)
    assert status(old) == 200
    del tokens.grants[first]
    new = kiln.client(token=tokens.add("a", "read"))
    wait_until(lambda: status(old) == 401, "the token is revoked")
    assert status(new) == 200

    replace(tokens.path, b"- [")
    wait_until(lambda: metrics()[RELOADED] == 0, "the fault is noticed")
    assert (status(old), status(new)) == (401, 200)
    assert metrics()['kiln_auth_denials_total{reason="unknown_token"}'] == 2
    tokens.save()
    wait_until(lambda: metrics()[RELOADED] == 1, "the file is good again")
    assert kiln.log().count("the last good tokens stay in force") == 1

    replace(tokens.path, b"# All revoked.\n")
    wait_until(lambda: status(new) == 401, "nobody is let in")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("- {sha256: kiln_s3cret, tenant: a, scopes: [read]}", ":1: sha256 must be 64 hex"),
        (f"- sha256: {DIGEST}\n  kiln_s3cret: a", ":2: unknown key"),
        (f"- {{sha256: {DIGEST}, scopes: [read]}}", ":1: the tenant is missing"),
        (f"- {{sha256: {DIGEST}, tenant: a|b, scopes: [read]}}", "must be one ID"),
        (f"- {{sha256: {DIGEST}, tenant: [a], scopes: [read]}}", "takes one value"),
        (f"- sha256: {DIGEST}\n  tenant: *\n  scopes: [admin]", ":2: bad YAML: put quotes"),
        (f"- {{sha256: {DIGEST}, tenant: a}}", "the scopes are missing"),
        (f"- {{sha256: {DIGEST}, tenant: a, scopes: [kiln_s3cret]}}", "a scope is one of"),
        (f"- {{sha256: {DIGEST}, tenant: a, scopes: [metrics]}}", "needs the tenant"),
        ("- {tenant: a, scopes: [read]}", "sha256 is missing"),
        (f"- {{sha256: {DIGEST}, tenant: a, scopes: read}}\n" * 2, ":2: line 1 has the same"),
        ("kiln_s3cret", "must be a list"),
        ("- kiln_s3cret", "an entry must have the keys"),
    ],
)
def test_a_bad_file_stops_start_up_and_is_not_quoted(start_kiln, tokens, text, cause):
    tokens.path.write_text(text)
    with pytest.raises(StartError, match=cause) as failure:
        start_kiln(tokens.flag)
    assert "kiln_s3cret" not in str(failure.value).replace(str(tokens.path), "")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_from_windows_is_read_alike(start_kiln, tokens, encoding):
    digest = hashlib.sha256(b"typed").hexdigest().upper()
    text = f"# Zoë's\r\n- sha256: {digest} \r\n  tenant: 007\r\n  scopes: Read, write\r\n\r\n"
    tokens.path.write_bytes(text.encode(encoding))
    assert status(start_kiln(tokens.flag).client(token="typed")) == 200


def test_created_tokens_serve_the_commands_over_tls(start_kiln, tokens, program, tmp_path):
    create = Command(tmp_path, "", "not-this-tenant")
    tokens.path.write_text("# No line break after this.")
    options = "token", "create", "--tenant", "shop", "--scopes"
    writer = create(*options, "write", "--name", 'a "b": #c', "--file", tokens.path).ok().text
    printed = create(*options, "read").ok()
    reader = printed.error.split()[-1]
    assert hashlib.sha256(reader.encode()).hexdigest() in printed.text
    tokens.path.write_text(tokens.path.read_text() + printed.text)
    assert reader not in tokens.path.read_text()
    assert writer.strip() not in tokens.path.read_text()
    assert '"anonymous"' in create("token", "create", "--scopes", "read").ok().text

    authority = Authority(program("openssl"), tmp_path / "authority")
    kiln = start_kiln(tokens.flag, *authority.issue("server").flags("http"))
    cli = Command(tmp_path, kiln.url)
    cli.environment["KILN_CA_FILE"] = str(authority.path)
    (tmp_path / "cpu.folded").write_text("main;work 5\n")
    upload = "upload", "--service", "app", "cpu.folded"
    assert "--token" in cli(*upload).failure()
    assert "the scope write" in cli(*upload, KILN_TOKEN=reader).failure()
    cli(*upload, KILN_TOKEN=writer).ok()
    assert "main;work" in cli("query", "app", "--format", "folded", "--token", reader).ok().text


def test_creating_never_spoils_the_file(tokens, tmp_path):
    create = Command(tmp_path, "")
    for text, cause in ("[]\n", "paste the entry in"), ("- a\n", "an entry must have"):
        tokens.path.write_text(text)
        assert cause in create("token", "create", "--scopes=read", "--file", tokens.path).failure()
        assert tokens.path.read_text() == text
    assert "a scope is one of" in create("token", "create", "--scopes", "all").failure()
    assert "--scopes is missing" in create("token", "create").failure()
