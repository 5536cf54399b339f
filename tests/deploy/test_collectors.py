"""The chart's scraper and eBPF agent, and the secrets by which they and the servers talk."""

import ssl
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from harness.client import CPU, Client, Query, now_ms
from harness.ledger import Ledger
from harness.server import BINARY, wait_until


def services(client):
    return set(client.label_values("service_name", now_ms() - 600_000, now_ms() + 60_000))


def test_a_guarded_cluster_stores_what_its_scraper_finds(release, node, kube, tmp_path):
    """etcd's members are the targets: one by its address, and one by a pod's annotations."""
    host = f"kiln.{release.namespace}.svc"
    subprocess.run(
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=k"
        f" -addext subjectAltName=DNS:{host},IP:127.0.0.1 -keyout tls.key -out tls.crt".split(),
        cwd=tmp_path,
        check=True,
        capture_output=True,
    )
    pair = {name: (tmp_path / name).read_text() for name in ("tls.crt", "tls.key")}
    release.add_secret("public", pair | {"ca.crt": pair["tls.crt"]})
    tokens = tmp_path / "tokens.yaml"
    create = [BINARY, "token", "create", f"--file={tokens}", "--tenant"]
    collector = subprocess.check_output([*create, "*", "--scopes=write"], text=True)
    person = subprocess.check_output([*create, "shop", "--scopes=read,write"], text=True).strip()
    release.add_secret("tokens", {"tokens.yaml": tokens.read_text()})
    release.add_secret("collector", {"token": collector})
    release.add_secret("minio", {"rootUser": "shop", "rootPassword": "a \"$pass': #word"})
    job = {
        "jobName": "listed",
        "scrapeInterval": "1s",
        "staticConfigs": [
            {"targets": [f"kiln-etcd.{release.namespace}.svc:2379"], "labels": {"keptAsIs": "y"}}
        ],
        "profilingConfig": {"pprof": {"enabled": True, "path": "/debug/pprof"}},
    }
    values = {
        "pyroscope": {"replicaCount": 3},
        "minio": {"enabled": True, "existingSecret": "minio"},
        "etcd": {"extraArgs": {"enable-pprof": True}},
        "auth": {"existingSecret": "tokens"},
        "tls": {"existingSecret": "public"},
        "collectors": {"tokenSecret": "collector", "caSecret": "public", "tenantId": "shop"},
        "scrapeConfigs": [job],
    }
    release.apply(values)
    internal = release.objects("secrets")["kiln-internal"]["data"]
    release.apply(values)
    assert release.objects("secrets")["kiln-internal"]["data"] == internal
    node.sync()
    assert [
        path.name for path in node.pods["kiln-scraper-0"].container.folder.rglob("tls.key")
    ] == []
    assert node.client("kiln-scraper").get("/targets").status == 401

    notes = {"goroutine.scrape": "true", "goroutine.port": "2379", "service_name": "annotated"}
    pods = f"/api/v1/namespaces/{release.namespace}/pods"
    metadata = {
        "name": "app",
        "annotations": {f"profiles.grafana.com/{k}": v for k, v in notes.items()},
    }
    container = {"name": "app", "image": "app", "ports": [{"containerPort": 2379}]}
    kube.call("POST", pods, {"metadata": metadata, "spec": {"containers": [container]}})
    try:
        status = {"phase": "Running", "podIP": node.pods["kiln-etcd-1"].address}
        kube.call("PATCH", f"{pods}/app/status", {"status": status})
        url = f"https://127.0.0.1:{node.forward('kiln')}"
        tls = ssl.create_default_context(cafile=tmp_path / "tls.crt")
        with closing(Client(url, tls=tls)) as stranger:
            assert stranger.ingest({"name": "x"}, b"a 1").status == 401
        with closing(Client(url, token=person, tls=tls)) as client:
            wait_until(lambda: services(client) == {"listed", "annotated"}, "both are scraped")
            assert client.label_values("keptAsIs", now_ms() - 600_000, now_ms()) == ["y"]
    finally:
        kube.call("DELETE", f"{pods}/app")


def test_a_secret_of_any_characters_reaches_the_configuration(release, node, program):
    shared = {"storage": {"filesystem": {"existingClaim": "nfs"}}, "alloy": {"enabled": False}}
    release.apply(shared | {"pyroscope": {"replicaCount": 2}})
    node.sync()
    node.stop("kiln-0", "kiln-1")
    password = ' it\'s "${odd}": #$$ \\n'
    with node.pods["kiln-etcd-0"].network.entered():
        for command in (
            ["user", "add", "root", f"--new-user-password={password}"],
            ["auth", "enable"],
        ):
            subprocess.run([program("etcdctl"), *command], check=True, capture_output=True)

    release.add_secret("etcd", {"password": password})
    endpoints = [f"kiln-etcd.{release.namespace}.svc:2379"]
    rule = {
        "source_labels": ["pod"],
        "regex": "p(?P<n>.*)",
        "replacement": "${n}",
        "target_label": "n",
    }
    release.name = "guest"
    release.apply(
        shared
        | {
            "etcd": {
                "external": {"endpoints": endpoints, "username": "root", "existingSecret": "etcd"}
            },
            "pyroscope": {"structuredConfig": {"limits": {"ingestion_relabeling_rules": [rule]}}},
        }
    )
    node.sync(only="guest")
    ledger, client = Ledger(), node.client("guest-kiln")
    ledger.send(client)
    assert client.label_values("n", 1, now_ms()) == ["0"]


@pytest.mark.skipif(not Path("/sys/kernel/btf/vmlinux").exists(), reason="the kernel has no BTF")
def test_the_ebpf_agent_profiles_with_the_capabilities_that_it_is_given(release, node):
    loop = "import time\nwhile time.process_time() < 60: sum(range(10**5)); time.sleep(0.01)"
    with subprocess.Popen([sys.executable, "-c", loop], user=12345) as busy:
        try:
            flags = {
                "agent.ebpf.pids": busy.pid,
                "agent.ebpf.collect-interval": "500ms",
                "agent.ebpf.host-root": "/",
            }
            values = {"ebpf": {"enabled": True, "extraArgs": flags}, "alloy": {"enabled": False}}
            release.apply(values, warns=True)  # It is the one pod that is not `restricted`.
            node.sync()
            client = node.client("kiln")
            query = Query(CPU, '{node="node-1"}', now_ms() - 60_000, now_ms() + 600_000)
            wait_until(
                lambda: any("PyEval_EvalCode" in stack for stack in client.stacks(query)),
                "another user's program has been profiled, with names",
            )
        finally:
            busy.kill()
