"""The Helm chart on a real API server, and a stand-in node that runs its pods."""

import base64
import itertools
import json
import os
import subprocess

import pytest
from node import Node

from harness.kube import Kube
from harness.server import ROOT

CHART = ROOT / "deploy/helm/kiln"
_namespaces = (f"space-{number}" for number in itertools.count())


@pytest.fixture(scope="session")
def as_root():
    if os.geteuid():
        pytest.skip("namespaces and chroot need root")


@pytest.fixture(scope="session")
def kube(program, tmp_path_factory):
    """It knows the kinds of other projects that the chart makes, but not their schemas."""
    with Kube(program, tmp_path_factory.mktemp("kube"), "--allow-privileged") as server:
        for group, kind in (
            ("monitoring.coreos.com", "ServiceMonitor"),
            ("gateway.networking.k8s.io", "HTTPRoute"),
        ):
            plural = f"{kind.lower()}s"
            schema = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
            version = {"name": "v1", "served": True, "storage": True}
            definition = {
                "metadata": {
                    "name": f"{plural}.{group}",
                    "annotations": {"api-approved.kubernetes.io": "unapproved, for a test"},
                },
                "spec": {
                    "group": group,
                    "scope": "Namespaced",
                    "names": {"kind": kind, "plural": plural},
                    "versions": [version | {"schema": {"openAPIV3Schema": schema}}],
                },
            }
            server.call(
                "POST", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", definition
            )
        yield server


class Release:
    """One release, in a namespace of its own that warns of pods which are not `restricted`."""

    def __init__(self, helm, kube, folder):
        self.name = "kiln"
        self.namespace = next(_namespaces)
        self._helm = helm
        self._kube = kube
        self._folder = folder
        labels = {"pod-security.kubernetes.io/warn": "restricted"}
        kube.call(
            "POST", "/api/v1/namespaces", {"metadata": {"name": self.namespace, "labels": labels}}
        )

    def helm(self, *arguments, values=None):
        file = self._folder / "values.json"
        file.write_text(json.dumps(values or {}))
        return subprocess.run(
            [self._helm, *arguments, CHART, "--namespace", self.namespace, "--values", file],
            env={"HOME": str(self._folder), "KUBECONFIG": str(self._kube.kubeconfig)},
            capture_output=True,
            text=True,
        )

    def apply(self, values, warns=False):
        """Installs or upgrades, and returns the notes."""
        result = self.helm("upgrade", "--install", self.name, values=values)
        assert result.returncode == 0 and bool(result.stderr) == warns, result.stderr
        return result.stdout

    def refusal(self, values):
        result = self.helm("upgrade", "--install", self.name, values=values)
        assert result.returncode == 1, result.stdout
        return result.stderr

    def objects(self, kind):
        listing = self._kube.kubectl("get", kind, "--namespace", self.namespace, "--output=json")
        return {item["metadata"]["name"]: item for item in json.loads(listing.stdout)["items"]}

    def add_secret(self, name, files):
        data = {key: base64.b64encode(text.encode()).decode() for key, text in files.items()}
        secret = {"metadata": {"name": name}, "data": data}
        self._kube.call("POST", f"/api/v1/namespaces/{self.namespace}/secrets", secret)


@pytest.fixture
def release(program, kube, tmp_path):
    return Release(program("helm"), kube, tmp_path)


@pytest.fixture
def node(as_root, kube, release, program, tmp_path):
    with Node(kube, release.namespace, program, tmp_path / "node") as one:
        yield one
