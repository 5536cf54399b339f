"""The pages that show how a process is set up, and its log."""

import base64
import json
import re

import yaml

from harness import pprof
from harness.client import CPU, FLUSH, Query
from harness.credentials import Tokens, replace
from harness.server import ROOT, free_port, wait_until

LABELS = {"__name__": "process_cpu", "service_name": "shop"}
CONFIG = "/api/v1/status/config"


def page(client, path):
    return yaml.safe_load(client.get(path).ok().body)


def test_the_configuration_page_starts_a_kiln_that_shows_the_same(start_kiln, tmp_path):
    rules = [
        {"action": "labeldrop", "regex": 'a"\\.b'},
        {"source_labels": ["a", "b"], "target_label": "c"},
    ]
    retention = [{"selector": '{env=~"dev.*"}', "period": "36h"}]
    first = start_kiln(
        "-memory-limit=1GiB",
        "-distributor.ingestion-rate-limit-mb=0.5",
        f"-distributor.ingestion-relabeling-rules={json.dumps(rules)}",
        f"-retention-rules={json.dumps(retention)}",
    )
    text = first.client().get(CONFIG).ok().body
    changed = page(first.client(), CONFIG + "/diff")
    assert set(changed) - {"self_profiling"} == {
        "limits",
        "memory_limit",
        "pyroscopedb",
        "server",
        "storage",
    }
    assert changed["server"] == {"http_listen_address": "127.0.0.1", "http_listen_port": 0}
    limits = changed["limits"]
    assert (limits["ingestion_rate_mb"], changed["memory_limit"]) == (0.5, "1GiB")
    assert limits["retention_rules"] == retention
    for given, shown in zip(rules, limits["ingestion_relabeling_rules"], strict=True):
        assert given.items() <= shown.items()
    assert page(first.client(), CONFIG + "/default")["server"]["http_listen_port"] == 4040

    (tmp_path / "shown.yaml").write_bytes(text)
    first.flags = [f"-config.file={tmp_path / 'shown.yaml'}"]
    first.restart()
    assert first.client().get(CONFIG).body == text
    assert "level=warn" not in first.log()


def test_no_secret_is_in_any_page_or_in_the_log(start_kiln, tmp_path, now):
    # Taken from the reference, so that a new setting of such a name is tried too.
    reference = (ROOT / "docs/configuration.md").read_text().partition("\n## Refused")[0]
    flags = re.findall(
        r"^\| `(-[\w.-]+(?:password|secret|token|-key|-account|-string))`", reference, re.M
    )
    assert {"-etcd.password", "-storage.s3.secret-access-key", "-agent.token"} <= set(flags)
    tokens = Tokens(tmp_path / "tokens.yaml")
    token = tokens.add("*", "admin", "read", "write")
    nowhere = f"127.0.0.1:{free_port()}"
    login = {"username": "u", "password": "hunter2"}
    job = {
        "job_name": "j",
        "scrape_interval": "2s",
        "basic_auth": login,
        "static_configs": [{"targets": [nowhere]}],
    }
    (tmp_path / "jobs.yaml").write_text(json.dumps({"scrape_configs": [job]}))
    kiln = start_kiln(
        tokens.flag,
        "-log.level=debug",
        f"-config.file={tmp_path / 'jobs.yaml'}",
        f"-watch.alertmanager-url=http://user:hunter2@{nowhere}/?key=hunter2",
        f"-agent.server-address=http://user:hunter2@{nowhere}",
        *(f"{flag}=hunter2" for flag in flags),
    )
    client = kiln.client(token=token)
    client.push(LABELS, pprof.cpu({"f": 1}, now))
    basic = base64.b64encode(b"user:hunter2").decode()
    shown = [
        client.request("GET", "/metrics", headers={"Authorization": value}).body
        for value in ("Bearer hunter2", f"Basic {basic}", "hunter2")
    ]
    wait_until(lambda: b"connect" in client.get("/targets").body, "a scrape has failed")
    routes = client.get("/api/v1/status/routes").json()
    paths = [route["path"] for route in routes if route["method"] == "GET"]
    shown += [client.get(path).body for path in paths if not path.startswith("/debug/")]
    everything = b"".join(shown).decode() + kiln.log()
    assert "the token is not known here" in kiln.log()
    for secret in "hunter2", basic, token:
        assert secret not in everything
    config = page(client, CONFIG)
    assert config["storage"]["s3"]["secret_access_key"] == "********"
    assert config["agent"]["server_address"] == f"http://********@{nowhere}"


def test_overrides_and_a_tenants_limits_are_those_in_force(start_kiln, tmp_path):
    file = tmp_path / "overrides.yaml"
    file.write_text("overrides: {'007': {ingestion_rate_mb: 2, retention_period: 1w}, b: {}}")
    flags = f"-runtime-config.file={file}", "-runtime-config.reload-period=1s"
    kiln = start_kiln("-auth.multitenancy-enabled", "-querier.max-query-length=2d", *flags)
    client = kiln.client("007")
    own = {"007": {"ingestion_rate_mb": 2, "retention_period": "1w"}, "b": {}}
    assert page(client, "/runtime_config?mode=diff") == {"overrides": own}
    whole = page(client, "/runtime_config")["overrides"]["007"]
    assert whole["max_query_length"] == "2d"
    limits = client.get("/api/v1/tenant_limits").ok().json()
    assert (whole.items() <= limits.items(), limits["ingestion_rate"]) == (True, 2 << 20)
    assert kiln.client("c").get("/api/v1/tenant_limits").json()["ingestion_rate"] == 0

    replace(file, b"overrides: [")
    gauge = 'kiln_reload_successful{files="overrides"}'
    wait_until(lambda: client.metrics().get(gauge) == 0, "the fault is noticed")
    assert page(client, "/runtime_config?mode=diff") == {"overrides": own}


def test_the_bucket_can_be_browsed(start_kiln, now):
    kiln = start_kiln("-auth.multitenancy-enabled")
    for number, tenant in enumerate("aab"):
        kiln.client(tenant).push(LABELS, pprof.cpu({"f": 1}, now + number))
        kiln.client().flush()
    client = kiln.client()
    files = {tenant: sorted((kiln.bucket / tenant / "blocks").iterdir()) for tenant in "ab"}
    totals = [
        {"tenant": tenant, "blocks": len(own), "bytes": sum(file.stat().st_size for file in own)}
        for tenant, own in files.items()
    ]
    for path in "/store-gateway/tenants", "/ops/object-store/tenants":
        assert sorted(client.get(path).json(), key=str) == totals
    (file,) = files["b"]
    block = {"name": file.name, "generation": 0, "bytes": file.stat().st_size}
    for path in "/store-gateway/tenant/b/blocks", "/ops/object-store/tenants/b/blocks":
        assert client.get(path).json() == [block | {"start": now + 2, "end": now + 2}]
    for tenant, status in ("..", 400), ("a/b", 404), ("", 404), ("nobody", 200):
        assert client.get(f"/store-gateway/tenant/{tenant}/blocks").status == status
    assert b'<a href="./runtime_config">' in client.get("/admin").ok().body


def test_the_log_can_be_json_whatever_a_client_sends(start_kiln):
    kiln = start_kiln(
        "-auth.multitenancy-enabled", "-log.format=json", "-log.level=debug", "-memberlist.join=a"
    )
    kiln.client().request(
        "GET", "/api/v1/tenant_limits", headers={"X-Scope-OrgID": '\xc3\xa9\xff\t"\\'}
    )
    kiln.stop()
    lines = [json.loads(line) for line in (kiln.folder / "kiln.log").read_bytes().splitlines()]
    assert all(set(line) == {"ts", "level", "msg"} for line in lines)
    assert (lines[0]["level"], "-memberlist.join" in lines[0]["msg"]) == ("warn", True)
    assert any('\xe9\ufffd\t"\\' in line["msg"] for line in lines), lines


def test_gauges_follow_profiles_from_the_head_to_the_bucket(kiln, now):
    client = kiln.client()
    names = (
        "wal_held_bytes",
        "ingester_head_bytes",
        "ingester_spooled_blocks",
        "ingester_spooled_bytes",
    )

    def held():
        metrics = client.metrics()
        return [metrics[f"kiln_{name}"] > 0 for name in names]

    def lookups():
        client.stacks(Query(CPU, "{}", now, now))
        metrics = client.metrics()
        return [
            metrics[f'kiln_cache_lookups_total{{cache="memory",result="{result}"}}']
            for result in ("hit", "miss")
        ]

    assert held() == [False] * 4
    client.push(LABELS, pprof.cpu({"f": 1}, now))
    assert held() == [True, True, False, False]
    (kiln.bucket / "anonymous").write_text("A file, where the tenant's folder should be.")
    assert client.request("POST", FLUSH, b"{}", {"Content-Type": "application/json"}).status == 503
    wait_until(lambda: held() == [False, False, True, True], "the block waits")
    (kiln.bucket / "anonymous").unlink()
    client.flush()
    assert held() == [False] * 4
    (hits, misses), (more_hits, same_misses) = lookups(), lookups()
    assert (more_hits > hits, same_misses == misses > 0) == (True, True)
