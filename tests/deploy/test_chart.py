"""What the API server holds after an install, and what the chart refuses."""

import base64
import re

import pytest
import yaml

from harness.server import ROOT

MINIO = {"minio": {"enabled": True}}
MICROSERVICES = {"architecture": {"microservices": {"enabled": True}}}
EVERYTHING = (
    MICROSERVICES
    | MINIO
    | {
        "ingress": {"enabled": True, "hosts": ["profiles.example"], "className": "nginx"},
        "httpRoute": {"enabled": True, "gateway": {"name": "edge"}},
        "serviceMonitor": {"enabled": True, "interval": "30s", "tokenSecret": "prometheus"},
        "auth": {"existingSecret": "tokens"},
        "tls": {"existingSecret": "public"},
        "collectors": {"tokenSecret": "collectors", "caSecret": "public"},
        "networkPolicy": {"from": [{"namespaceSelector": {"matchLabels": {"team": "shop"}}}]},
        "extraObjects": [
            {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "{{ .Release.Name }}-x"}}
        ],
        "pyroscope": {
            "serviceAccount": {
                "annotations": {"eks.amazonaws.com/role-arn": "arn:aws:iam::1:role/a"}
            },
            "readinessProbe": {"tcpSocket": {"port": "http2"}},
            "components": {
                "querier": {"autoscaling": {"enabled": True, "maxReplicas": 9}},
                "store-gateway": {"persistence": {"enabled": True, "size": "3Gi"}},
                "query-scheduler": {"kind": "Deployment", "replicaCount": 2},
            },
        },
    }
)
STAYS = {"extraArgs": {"ingester.unregister-on-shutdown": False}}
NO_VOLUME = {"persistence": {"enabled": False}}


def ingester(**values):
    return MINIO | {"pyroscope": {"components": {"ingester": values}}}


def configuration(release, name="kiln-config"):
    return yaml.safe_load(base64.b64decode(release.objects("secrets")[name]["data"]["kiln.yaml"]))


@pytest.mark.parametrize(
    "values",
    [{}, MINIO | {"pyroscope": {"replicaCount": 3}}, EVERYTHING | {"ebpf": {"enabled": True}}],
)
def test_lint_passes(release, values):
    result = release.helm("lint", "--strict", values=values)
    # Helm only mentions a template's `fail` when it lints.
    assert result.returncode == 0 and "ail:" not in result.stderr, result.stdout + result.stderr


def test_the_chart_has_the_version_of_the_program():
    [version] = re.findall(r"project\(kiln VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())
    chart = yaml.safe_load((ROOT / "deploy/helm/kiln/Chart.yaml").read_text())
    assert chart["version"] == chart["appVersion"] == version


def test_every_option_makes_objects_that_fit_together(release):
    assert "components.query-scheduler has no effect" in release.apply(EVERYTHING)
    workloads = release.objects("deployments") | release.objects("statefulsets")
    services = release.objects("services")

    def selected(selector):
        return {
            name.removeprefix("kiln-")
            for name, workload in workloads.items()
            if selector.items() <= workload["spec"]["template"]["metadata"]["labels"].items()
        }

    servers = {"distributor", "ingester", "querier", "store-gateway", "compactor"}
    assert selected({}) == servers | {"etcd", "minio", "scraper"}
    for workload in workloads.values():
        [container] = workload["spec"]["template"]["spec"]["containers"]
        assert container["securityContext"]["readOnlyRootFilesystem"]
    claims = {
        name: claim["spec"]["resources"]["requests"]["storage"]
        for name, workload in workloads.items()
        for claim in workload["spec"].get("volumeClaimTemplates", [])
    }
    assert claims == {
        "kiln-ingester": "10Gi",
        "kiln-store-gateway": "3Gi",
        "kiln-etcd": "2Gi",
        "kiln-minio": "20Gi",
    }

    budgets = release.objects("poddisruptionbudgets").values()
    covered = [one for pdb in budgets for one in selected(pdb["spec"]["selector"]["matchLabels"])]
    assert sorted(covered) == sorted(servers | {"etcd"})
    [scaler] = release.objects("horizontalpodautoscalers").values()
    assert (scaler["spec"]["scaleTargetRef"]["name"], scaler["spec"]["maxReplicas"]) == (
        "kiln-querier",
        9,
    )

    [monitor] = release.objects("servicemonitors").values()
    watched = [
        one
        for service in services.values()
        if monitor["spec"]["selector"]["matchLabels"].items()
        <= service["metadata"]["labels"].items()
        for one in selected(service["spec"]["selector"])
    ]
    assert sorted(watched) == sorted(servers | {"scraper"})
    [endpoint] = monitor["spec"]["endpoints"]  # None for the scraper, which has no TLS.
    assert (endpoint["port"], endpoint["scheme"]) == ("http2", "https")
    assert endpoint["tlsConfig"] == {
        "serverName": f"kiln-distributor.{release.namespace}.svc",
        "ca": {"secret": {"name": "public", "key": "ca.crt"}},
    }

    [rule] = release.objects("ingresses")["kiln"]["spec"]["rules"]
    routes = {path["path"]: path["backend"]["service"]["name"] for path in rule["http"]["paths"]}
    assert routes == {
        one["matches"][0]["path"]["value"]: one["backendRefs"][0]["name"]
        for one in release.objects("httproutes")["kiln"]["spec"]["rules"]
    }
    assert routes.pop("/") == "kiln-querier"
    assert set(routes.values()) == {"kiln-distributor"} and "/ingest" in routes

    account = release.objects("serviceaccounts")["kiln"]
    assert "eks.amazonaws.com/role-arn" in account["metadata"]["annotations"]
    assert "kiln-x" in release.objects("configmaps")


def test_prometheus_finds_the_servers_and_the_collectors_as_one_job(release):
    own = {"action": "labeldrop", "regex": "pod"}
    values = {"serviceMonitor": {"enabled": True, "relabelings": [own]}, "ebpf": {"enabled": True}}
    release.apply(values, warns=True)
    spec = release.objects("servicemonitors")["kiln"]["spec"]
    job = {"action": "replace", "targetLabel": "job", "replacement": f"{release.namespace}/kiln"}
    assert [endpoint["relabelings"] for endpoint in spec["endpoints"]] == [[job, own]] * 2
    assert [
        name
        for name, service in release.objects("services").items()
        for endpoint in spec["endpoints"]
        if spec["selector"]["matchLabels"].items() <= service["metadata"]["labels"].items()
        and endpoint["port"] == service["spec"]["ports"][0]["name"]
    ] == ["kiln-ebpf", "kiln-headless", "kiln-scraper"]


def test_only_the_servers_are_let_in_to_the_private_ports(release):
    release.apply(MICROSERVICES | MINIO)
    rules = {
        (name, port["port"]): rule.get("from")
        for name, policy in release.objects("networkpolicies").items()
        for rule in policy["spec"]["ingress"]
        for port in rule["ports"]
    }
    assert rules["kiln-distributor", 4040] is None
    for place in ("kiln-ingester", 9095), ("kiln-etcd", 2379), ("kiln-minio", 9000):
        [peer] = rules[place]
        assert list(peer) == ["podSelector"]
        assert peer["podSelector"]["matchLabels"]["app.kubernetes.io/instance"] == "kiln"
        [components] = peer["podSelector"]["matchExpressions"]
        # "all" is what an earlier shape's pods are, which upload after this policy is in force.
        assert {"querier", "all", "scraper"} & set(components["values"]) == {"querier", "all"}


@pytest.mark.parametrize(
    ("values", "reason"),
    [
        ({"pyroscope": {"replicaCount": 3}}, "cannot share a local directory"),
        (MICROSERVICES, "cannot share a local directory"),
        (
            MINIO
            | {
                "pyroscope": {
                    "replicaCount": 2,
                    "extraArgs": {
                        "storage.backend": "filesystem",
                        "storage.filesystem.dir": "/data/b",
                    },
                }
            },
            "cannot share a local directory",
        ),
        ({"pyroscope": NO_VOLUME}, "every profile is lost with the pod"),
        (
            {"pyroscope": {"config": "storage: {filesystem: {dir: /data/../tmp}}"}},
            "not on the volume",
        ),
        ({"minio": {"enabled": True} | NO_VOLUME}, "lost with MinIO's pod"),
        (MINIO | {"pyroscope": NO_VOLUME | STAYS}, "does not upload when it stops"),
        (ingester(**NO_VOLUME, **STAYS), "does not upload when it stops"),
        (ingester(kind="Deployment"), "must be StatefulSet"),
        (ingester(autoscaling={"enabled": True}), "not autoscaled"),
        (ingester(extraArgs={"storage.prefix": "own"}), "all components must agree"),
        (ingester(extraArgs={"ring.prefix": "own"}), "all components must agree"),
        (ingester(**NO_VOLUME, terminationGracePeriodSeconds=5), "killed before it has uploaded"),
        ({"pyroscope": {"replicationFactor": 3}}, "needs as many ingesters, and there are 1"),
        ({"pyroscope": {"extraArgs": {"pyroscopedb.data-path": "/x"}}}, "The chart sets it"),
        (ingester(extraArgs={"ring.store": "memberlist"}), "would answer alone"),
        ({"storage": {"s3": {"bucketName": "b"}}}, "Set storage.backend=s3"),
        ({"storage": {"backend": "gcs"}}, "Set storage.gcs.bucket_name"),
        ({"storage": {"backend": "s3", "s3": {"bucket": "b"}}}, "Set storage.s3.endpoint"),
        (MINIO | {"storage": {"backend": "azure"}}, "Choose one"),
        ({"auth": {"existingSecret": "tokens"}}, "Set collectors.tokenSecret"),
        ({"pyroscope": {"config": "a: ["}}, "pyroscope.config is not YAML"),
        ({"pyroscope": {"persistance": {"enabled": True}}}, "persistance"),
    ],
)
def test_values_that_would_lose_profiles_or_not_start_are_refused(release, values, reason):
    assert reason in release.refusal(values)
    assert not release.objects("statefulsets")


def test_an_upgrade_does_not_leave_the_bucket_behind_unasked(release):
    release.apply({})
    assert "are in filesystem:///data/bucket/" in release.refusal(MINIO)
    release.apply(MINIO | {"storage": {"allowChange": True}})
    release.apply(MINIO | MICROSERVICES)
    s3 = {"bucketName": "grafana-pyroscope-data", "endpoint": "s3.example"}
    older_key = {"structuredConfig": {"storage": {"storage_prefix": "p"}}}
    for values, reason in [
        (
            {"storage": {"backend": "s3", "s3": s3}},
            "became s3://s3.example/grafana-pyroscope-data/",
        ),
        (MINIO | {"pyroscope": older_key}, "/grafana-pyroscope-data/p."),
        (MINIO | {"pyroscope": {"fullnameOverride": "other"}}, "would start on new volumes"),
        (MINIO | {"etcd": {"external": {"endpoints": ["e:2379"]}}}, "remove the chart's etcd"),
    ]:
        assert reason in release.refusal(values | MICROSERVICES)


def test_ingesters_that_do_not_upload_are_not_scaled_down(release):
    release.apply(ingester(replicaCount=4, **STAYS))
    release.apply(ingester(replicaCount=5, **STAYS))
    for smaller in ingester(replicaCount=4, **STAYS), ingester(replicaCount=4), MINIO:
        assert "would strand its recent profiles" in release.refusal(smaller)
    release.apply(ingester(replicaCount=5))
    release.apply(ingester(replicaCount=4))


def test_new_overrides_restart_nothing_and_a_new_configuration_does(release):
    def generation(**values):
        release.apply({"pyroscope": values})
        return release.objects("statefulsets")["kiln"]["metadata"]["generation"]

    assert generation() == generation(tenantOverrides={"a": {"ingestion_rate_mb": 8}}) == 1
    assert generation(structuredConfig={"limits": {"retention_period": "7d"}}) == 2


@pytest.mark.parametrize(
    ("backend", "given", "expected"),
    [
        (
            "s3",
            {
                "bucketName": "b",
                "endpoint": "s3.example",
                "accessKeyID": "k",
                "sse": {"kmsKeyId": "i"},
            },
            {
                "bucket_name": "b",
                "endpoint": "s3.example",
                "access_key_id": "k",
                "sse": {"kms_key_id": "i"},
            },
        ),
        ("gcs", {"bucket": "b", "existingSecret": "key"}, {"bucket_name": "b"}),
        (
            "azure",
            {"container_name": "c", "accountName": "a", "existingSecret": "key"},
            {
                "container_name": "c",
                "account_name": "a",
                "account_key": "${KILN_AZURE_ACCOUNT_KEY}",
            },
        ),
    ],
)
def test_the_storage_keys_of_published_guides_become_kilns(release, backend, given, expected):
    release.apply({"storage": {"backend": backend, backend: given}})
    assert configuration(release)["storage"] == {"backend": backend, backend: expected}


def test_a_guides_one_path_is_a_folder_or_the_cpu_profile(release):
    jobs = [
        {"jobName": "folder", "profilingConfig": {"pprof": {"path": "/x/pprof"}}},
        {"jobName": "cpu", "profilingConfig": {"pprof": {"path": "/x/pprof/profile"}}},
    ]
    release.apply({"scrapeConfigs": jobs})
    folder, cpu, _ = configuration(release, "kiln-scraper")["scrape_configs"]
    assert folder["profiling_config"]["memory"] == {"path": "/x/pprof/allocs"}
    assert cpu["profiling_config"] == {"process_cpu": {"path": "/x/pprof/profile"}}
