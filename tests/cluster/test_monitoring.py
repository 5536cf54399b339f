"""deploy/monitoring against promtool, and against a real Prometheus that scrapes a busy cluster."""

import json
import re
import subprocess

import pytest
import yaml

from harness import monitoring, pprof
from harness.client import CPU, Query
from harness.credentials import Authority, Tokens
from harness.monitoring import promql
from harness.server import ROOT, free_port, wait_until

FOLDER = ROOT / "deploy/monitoring"
ALERTS = yaml.safe_load((FOLDER / "alerts.yaml").read_text())["groups"][0]["rules"]
DASHBOARD = json.loads((FOLDER / "dashboard.json").read_text())
TARGETS = [target for panel in DASHBOARD["panels"] for target in panel.get("targets", [])]
MANUAL = (ROOT / "docs/monitoring.md").read_text()
LABELS = {"__name__": "process_cpu", "service_name": "shop"}
METRIC = r"\b(?:kiln|pyroscope|process)_\w+"


@pytest.fixture
def promtool(program):
    def run(*arguments, text=None):
        command = [program("promtool"), *arguments]
        done = subprocess.run(command, input=text, capture_output=True, cwd=FOLDER, check=False)
        assert done.returncode == 0, (done.stdout + done.stderr).decode()

    return run


def test_every_alert_is_valid_fires_when_it_should_and_has_a_runbook(promtool):
    promtool("check", "rules", "alerts.yaml")
    promtool("test", "rules", "alerts_test.yaml")
    names = [alert["alert"] for alert in ALERTS]
    assert re.findall(r'alertname="(\w+)"', (FOLDER / "alerts_test.yaml").read_text()) == names
    assert re.findall(r"^### (Kiln\w+)\n\n\w", MANUAL, re.M) == names
    for name, alert in zip(names, ALERTS, strict=True):
        assert alert["annotations"]["runbook"] == f"docs/monitoring.md#{name.lower()}"


def labels_used(expression, text):
    """By the expression's matchers and groupings, and by the text that goes with it."""
    grouped = ",".join(re.findall(r"\b(?:by|on) \(([^)]*)\)", expression))
    matched = re.findall(r'(\w+)(?:=~?|![=~])"', expression)
    shown = re.findall(r"(?:\$labels\.|\{\{)(\w+)", text)
    return {*re.findall(r"\w+", grouped), *matched, *shown}


def test_every_metric_and_label_that_is_used_exists(
    etcd, new_cluster, program, promtool, tmp_path, now
):
    authority = Authority(program("openssl"), tmp_path / "authority")
    tokens = Tokens(tmp_path / "tokens.yaml")
    scraper, everything = tokens.add("*", "metrics"), tokens.add("*", "admin", "read", "write")
    peer = authority.issue("peer")
    flags = *peer.flags("grpc"), *peer.flags("http"), f"-server.grpc-tls-ca-path={authority.path}"
    cluster = new_cluster(etcd, tokens.flag, "-distributor.replication-factor=1", *flags)
    node = cluster.add("all-1", "-compactor.block-ranges=1d")
    node.token, node.tls = everything, authority.trust()
    cluster.settle()
    client = node.client()

    def work():
        assert client.ingest({"name": "shop", "format": "pprof"}, b"none").status == 422
        client.push(
            LABELS, pprof.cpu({"main": 1}, now - 2 * 86_400_000), sample_id=str(free_port())
        )
        client.flush()
        client.stacks(Query(CPU, "{}", 1, now))

    def filled(expression):
        expression = expression.replace("$__rate_interval", "1m")
        return expression.replace("$job", "kiln").replace("$instance", ".*")

    job = {
        "scheme": "https",
        "tls_config": {"ca_file": str(authority.path)},
        "authorization": {"credentials": scraper},
    }
    folder = tmp_path / "prometheus"
    with monitoring.prometheus(program("prometheus"), folder, free_port(), [node.url], job) as db:
        empty = [target["expr"] for target in TARGETS]

        def every_panel_has_data():
            work()
            empty[:] = [expression for expression in empty if not promql(db, filled(expression))]
            return not empty

        try:
            wait_until(every_panel_has_data, "every panel has data")
        finally:
            assert not empty
        used = [(target["expr"], target["legendFormat"]) for target in TARGETS]
        used += [(alert["expr"], alert["annotations"]["summary"]) for alert in ALERTS]
        for expression, text in used:
            names = re.findall(METRIC, expression)
            assert names, expression
            for name in names:
                series = promql(db, name)
                assert series, name
                assert labels_used(expression, text) <= set(series[0][0]), (name, expression)
        for alert in ALERTS:
            if alert["alert"] in (
                "KilnDown",
                "KilnNotReady",
                "KilnWalFailing",
                "KilnReloadFailing",
            ):
                assert promql(db, alert["expr"]) == []

    page = client.get("/metrics").ok().body
    promtool("check", "metrics", text=page)
    metrics = client.metrics()
    assert metrics['kiln_cache_lookups_total{cache="disk",result="miss"}'] > 0
