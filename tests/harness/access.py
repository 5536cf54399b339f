"""Who may use which route, as docs/security.md says, and a walk over all routes of a process.

The process gives only the methods and paths. A route that is not named here must be closed to all
but operators.
"""

from harness.client import PUSH, QUERIER, Reply
from harness.credentials import Tokens
from harness.insight import INSIGHT, RULES
from harness.server import Server

SETTINGS = "/settings.v1.SettingsService/"
ADHOC = "/adhocprofiles.v1.AdHocProfileService/"
DELETE = "/kiln.v1.AdminService/DeleteProfiles"
OTLP = "/v1development/profiles"
OTLP_GRPC = "/opentelemetry.proto.collector.profiles.v1development.ProfilesService/Export"

_SCOPES = "write", "read", "admin"
_WRITES = {PUSH, "/ingest", "/pyroscope/ingest", OTLP, OTLP_GRPC, ADHOC + "Upload"}
_WRITES |= {SETTINGS + "Set", SETTINGS + "Delete"}
_ADMIN = {DELETE, RULES + "UpsertRecordingRule", RULES + "DeleteRecordingRule"}
_READS = (QUERIER, INSIGHT, ADHOC, "/pyroscope/", SETTINGS + "Get", RULES + "Get", RULES + "List")
_READS_TOO = ("/vcs.v1.", "/capabilities.v1.", "/api/v1/status/buildinfo", "/api/v1/tenant_limits")


def need(path: str) -> str:
    if path in {"/ready", "/", "/app.js", "/app.css", "/icon.svg"}:
        return "open"
    if path in _WRITES:
        return "write"
    if path in _ADMIN:
        return "admin"
    if path.startswith(_READS + _READS_TOO):
        return "read"
    return "metrics" if path.startswith(("/metrics", "/debug/pprof")) else "operator"


def routes(server: Server) -> list[tuple[str, str]]:
    listed = server.client().get("/api/v1/status/routes").ok().json()
    return [(route["method"] or "GET", route["path"].replace("*", "a")) for route in listed]


class Keyring:
    """One token for each scope, of the tenant `a` and of every tenant."""

    def __init__(self, tokens: Tokens) -> None:
        grants = [(who, scope) for who in ("a", "*") for scope in _SCOPES] + [("*", "metrics")]
        self.tokens = {grant: tokens.add(*grant) for grant in grants}
        self.operator = self.tokens["*", "admin"]

    def walk(self, server: Server) -> set[str]:
        """Tries each route with each token, and with none. Gives the paths."""
        client = server.client()
        client.headers = {"X-Scope-OrgID": "a", "Content-Type": "application/json"}
        found = routes(server)
        for method, path in found:

            def ask(token: str | None, method: str = method, path: str = path) -> Reply:
                # The operator's routes refuse another site's page, and so change nothing.
                headers = {"Sec-Fetch-Site": "cross-site"}
                headers |= {"Authorization": f"Bearer {token}"} if token else {}
                return client.request(method, f"{path}?seconds=none", None, headers)

            needed = need(path)
            for token in None, "not-a-token":
                assert ask(token).status == (200 if needed == "open" else 401), path
            allowed = {
                "open": set(self.tokens),
                "metrics": {("*", "metrics"), ("*", "admin")},
                "operator": {("*", "admin")},
            }.get(needed, {("a", needed), ("*", needed)})
            for grant, token in self.tokens.items():
                reply = ask(token)
                is_refused = reply.status == 403 and b"needs a token with the scope" in reply.body
                assert reply.status != 401, (path, grant)
                assert is_refused == (grant not in allowed), (path, grant, reply)
        return {path for _, path in found}
