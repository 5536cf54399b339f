"""A client of kiln's HTTP API, on one keep-alive connection."""

import json
import select
import time
from email.message import Message
from http.client import HTTPConnection, HTTPSConnection
from ssl import SSLContext
from typing import Any, NamedTuple
from urllib.parse import urlencode, urlsplit

from harness import answers, pprof, wire
from harness.answers import Json

CPU = "process_cpu:cpu:nanoseconds:cpu:nanoseconds"
PUSH = "/push.v1.PusherService/Push"
QUERIER = "/querier.v1.QuerierService/"
FLUSH = "/ingester.v1.IngesterService/Flush"

DAY_MS = 86_400_000

# The default maximum of `max_nodes`. No test builds a larger tree, so this cuts nothing.
ALL_NODES = 1 << 20


def now_ms() -> int:
    return time.time_ns() // 10**6


def noon_yesterday_ms() -> int:
    """A time inside retention that falls alike on days, hours and minutes whenever a test runs.

    The compactor takes a day for over only two hours after it, so here a day begins at three.
    """
    return (now_ms() - DAY_MS // 8) // DAY_MS * DAY_MS - DAY_MS // 2


class Query(NamedTuple):
    """The four fields with which most read requests begin."""

    profile_type: str
    selector: str
    start: int
    end: int

    def json(self, **more: Any) -> Json:
        fields = ("profileTypeID", "labelSelector", "start", "end")
        return dict(zip(fields, self, strict=True)) | more

    def proto(self) -> bytes:
        return wire.message(*self)


class Reply(NamedTuple):
    status: int
    headers: Message
    body: bytes

    def json(self) -> Any:
        return json.loads(self.body)

    def ok(self) -> "Reply":
        """Returns itself, or raises ApiError unless the status is 200."""
        if self.status != 200:
            raise ApiError(self)
        return self


class ApiError(Exception):
    """A refusal. `code` and `message` are empty unless the body is Connect's JSON."""

    def __init__(self, reply: Reply) -> None:
        super().__init__(f"{reply.status} {reply.body.decode(errors='replace')}")
        body = reply.json() if reply.headers.get_content_type() == "application/json" else {}
        self.status = reply.status
        self.code: str = body.get("code", "")
        self.message: str = body.get("message", "")


def push_request(labels: dict[str, str], *profiles: bytes, sample_id: str = "") -> bytes:
    """Encodes a PushRequest of one series. Requests joined end to end are one request."""
    pairs = [wire.field(1, wire.message(*pair)) for pair in labels.items()]
    samples = [wire.field(2, wire.message(profile, sample_id)) for profile in profiles]
    return wire.field(1, b"".join(pairs + samples))


def multipart(parts: dict[str, bytes]) -> tuple[bytes, dict[str, str]]:
    """Encodes a form of files, and returns its body and headers."""
    boundary = "5f1d0c7e9a3b4862b7c1"
    body = b""
    for name, content in parts.items():
        disposition = f'Content-Disposition: form-data; name="{name}"; filename="{name}"'
        body += f"--{boundary}\r\n{disposition}\r\n\r\n".encode() + content + b"\r\n"
    headers = {"Content-Type": f"multipart/form-data; boundary={boundary}"}
    return body + f"--{boundary}--\r\n".encode(), headers


class Client:
    """For one thread at a time. It never sends a request twice.

    `request`, `get` and `ingest` return whatever the server replied; the other methods raise
    ApiError for a refusal. Keyword arguments of the read methods are fields of the JSON request.
    """

    def __init__(
        self,
        url: str,
        tenant: str | None = None,
        timeout_s: float = 60,
        *,
        token: str | None = None,
        tls: SSLContext | None = None,
    ) -> None:
        self.url = url
        self.tenant = tenant
        self.headers = {} if tenant is None else {"X-Scope-OrgID": tenant}  # Sent every time.
        if token:
            self.headers["Authorization"] = f"Bearer {token}"
        host = urlsplit(url).netloc
        self._connection = (
            HTTPSConnection(host, timeout=timeout_s, context=tls)
            if tls
            else HTTPConnection(host, timeout=timeout_s)
        )

    def close(self) -> None:
        self._connection.close()

    def request(
        self,
        method: str,
        path: str,
        body: bytes | None = None,
        headers: dict[str, str] | None = None,
    ) -> Reply:
        idle = self._connection.sock
        if idle and select.select([idle], [], [], 0)[0]:  # The server has hung up meanwhile.
            self.close()
        try:
            self._connection.request(method, path, body, self.headers | (headers or {}))
            response = self._connection.getresponse()
            return Reply(response.status, response.headers, response.read())
        except BaseException:
            self.close()
            raise

    def get(self, path: str, params: Json | None = None) -> Reply:
        return self.request("GET", f"{path}?{urlencode(params, doseq=True)}" if params else path)

    def call(self, method: str, request: Json | None = None) -> Json:
        """Calls a Connect method in JSON: a path, or the bare name of a querier method."""
        body = json.dumps(request or {}).encode()
        answer: Json = json.loads(self._connect(method, body, "application/json"))
        return answer

    def call_proto(self, method: str, request: bytes) -> bytes:
        """Like `call`, in protobuf."""
        return self._connect(method, request, "application/proto")

    def _connect(self, method: str, body: bytes, content_type: str) -> bytes:
        path = method if method.startswith("/") else QUERIER + method
        return self.request("POST", path, body, {"Content-Type": content_type}).ok().body

    def push(self, labels: dict[str, str], *profiles: bytes, sample_id: str = "") -> None:
        self.call_proto(PUSH, push_request(labels, *profiles, sample_id=sample_id))

    def ingest(self, params: Json, body: bytes, headers: dict[str, str] | None = None) -> Reply:
        return self.request("POST", f"/ingest?{urlencode(params)}", body, headers)

    def flush(self) -> None:
        """Returns once the heads are in the bucket."""
        self.call(FLUSH)

    def stacks(self, query: Query, **more: Any) -> dict[str, int]:
        """The merged flame graph, whole unless `maxNodes` is given."""
        answer = self.call("SelectMergeStacktraces", query.json(maxNodes=ALL_NODES) | more)
        return answers.flamegraph(answer["flamegraph"])

    def diff(self, left: Query, right: Query, **more: Any) -> tuple[dict[str, int], dict[str, int]]:
        """Both sides of a diff, whole unless `maxNodes` is given."""
        more = {"maxNodes": ALL_NODES} | more
        answer = self.call("Diff", {"left": left.json(**more), "right": right.json(**more)})
        return answers.diff(answer["flamegraph"])

    def profile(self, query: Query) -> pprof.Profile:
        """The merged pprof, asked for in protobuf."""
        return pprof.decode(self.call_proto("SelectMergeProfile", query.proto()))

    def timelines(
        self, query: Query, step: float, **more: Any
    ) -> dict[answers.Labels, dict[int, float]]:
        return answers.timelines(self.call("SelectSeries", query.json(step=step, **more)))

    def profile_types(self, start: int, end: int) -> list[str]:
        answer = self.call("ProfileTypes", {"start": start, "end": end})
        return [profile_type["ID"] for profile_type in answer.get("profileTypes", [])]

    def label_names(self, start: int, end: int, *matchers: str) -> list[str]:
        request = {"start": start, "end": end, "matchers": matchers}
        return list(self.call("LabelNames", request).get("names", []))

    def label_values(self, name: str, start: int, end: int, *matchers: str) -> list[str]:
        request = {"name": name, "start": start, "end": end, "matchers": matchers}
        return list(self.call("LabelValues", request).get("names", []))

    def series(self, start: int, end: int, *matchers: str, **more: Any) -> list[dict[str, str]]:
        answer = self.call("Series", {"start": start, "end": end, "matchers": matchers} | more)
        return [dict(answers.labels(label_set)) for label_set in answer.get("labelsSet", [])]

    def metrics(self) -> dict[str, float]:
        """The samples of /metrics, keyed as they are written: `name` or `name{a="b"}`."""
        lines = self.get("/metrics").ok().body.decode().splitlines()
        samples = (line.rsplit(" ", 1) for line in lines if line and not line.startswith("#"))
        return {name: float(value) for name, value in samples}
