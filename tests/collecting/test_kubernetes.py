"""Discovery against a real kube-apiserver. No kubelet runs, so a test sets each pod's status, and
gives it an address on loopback."""

import itertools
import json
import os
import signal
import subprocess

import pytest

from harness.kube import Kube
from harness.scraping import INUSE_SPACE, endpoints, flag, heap, job, jobs_of, lately
from harness.server import wait_until

_spaces = (f"space-{number}" for number in itertools.count())


@pytest.fixture(scope="module")
def kube(program, tmp_path_factory):
    """Ends every watch within two seconds, and has no history but etcd's."""
    flags = "--min-request-timeout=1", "--watch-cache=false"
    with Kube(program, tmp_path_factory.mktemp("kube"), *flags) as server:
        yield server


class Space:
    """A new namespace."""

    def __init__(self, kube):
        self.kube = kube
        self.name = next(_spaces)
        self.pods = f"/api/v1/namespaces/{self.name}/pods"
        kube.call("POST", "/api/v1/namespaces", {"metadata": {"name": self.name}})

    def add(self, name, annotations, containers, labels=None, phase="Running"):
        """`containers` maps names to ports, which map names to numbers."""
        metadata = {
            "name": name,
            "labels": labels,
            "annotations": {f"profiles.grafana.com/{k}": v for k, v in annotations.items()},
        }
        specs = [
            {
                "name": container,
                "image": "none",
                "ports": [{"name": k, "containerPort": v} for k, v in ports.items()],
            }
            for container, ports in containers.items()
        ]
        self.kube.call("POST", self.pods, {"metadata": metadata, "spec": {"containers": specs}})
        self.set_status(name, phase=phase, podIP="127.0.0.1")

    def set_status(self, name, **status):
        self.kube.call("PATCH", f"{self.pods}/{name}/status", {"status": status})

    def remove(self, name):
        self.kube.call("DELETE", f"{self.pods}/{name}?gracePeriodSeconds=0")

    def job(self, token=None, interval="1s", **more):
        discovery = {
            "role": "pod",
            "api_server": self.kube.url,
            "tls_config": {"ca_file": str(self.kube.ca_file)},
            "authorization": {"credentials": token or self.kube.token},
            "namespaces": {"names": [self.name]},
        }
        return {
            "job_name": "pods",
            "scrape_interval": interval,
            "kubernetes_sd_configs": [discovery | more],
        }


@pytest.fixture
def space(kube):
    return Space(kube)


@pytest.fixture
def target(start_target):
    return start_target(lambda _: heap([("main", 1)], in_use=1))


def add_plain(space, target, name, **more):
    """All pods are the one target, each under a path of its own."""
    annotations = {"memory.scrape": "true", "memory.path": f"/{name}"}
    space.add(name, annotations, {"app": {"web": target.port}}, **more)


def wait_for_pods(kiln, *names):
    wait_until(
        lambda: sorted(e["labels"]["pod"] for e in endpoints(kiln)) == sorted(names),
        f"the pods are {names}",
    )


def test_annotations_choose_kinds_ports_and_names(start_kiln, space, target, start_target):
    other = start_target(lambda _: (500, []))
    two = {"proxy": {"admin": other.port}, "app": {"http-metrics": target.port}}
    space.add("silent", {"memory.scrape": "false"}, two)
    space.add("pending", {"memory.scrape": "true"}, two, phase="Pending")
    space.add("usual", {"memory.scrape": "true", "note": "a\0b"}, two, {"app.kubernetes.io/n": "x"})
    named = {
        "service_name": "checkout",
        "service_git_ref": "v2",
        "cpu.scrape": "true",
        "cpu.port_name": "admin",
        "cpu.port": str(target.port),
        "goroutine.scrape": "true",
        "goroutine.port": str(target.port),
        "goroutine.path": "@host/x y",
        "mutex.scrape": "true",
        "mutex.port_name": "absent",
        "block.scrape": "true",
        "block.scheme": "https",
    }
    space.add("named", named, two)
    kiln = start_kiln(flag(space.job()))
    wait_until(lambda: kiln.client().stacks(lately(INUSE_SPACE, '{pod="usual"}')), "it is stored")
    found = {
        (e["url"], *map(e["labels"].get, ("pod", "container", "service_name")))
        for e in endpoints(kiln)
    }
    assert found == {
        (f"http://{target.address}/debug/pprof/allocs", "usual", "app", f"{space.name}/app"),
        (f"http://{other.address}/debug/pprof/profile?seconds=1", "named", "proxy", "checkout"),
        (f"http://{target.address}/@host/x%20y", "named", "app", "checkout"),
        ("http://127.0.0.1:absent/debug/pprof/mutex", "named", "proxy", "checkout"),
        (f"https://{target.address}/debug/pprof/block", "named", "app", "checkout"),
    }
    client, times = kiln.client(), lately("")[2:]
    series = client.series(*times, '{pod="usual"}')[0]
    assert {name: value for name, value in series.items() if not name.startswith("__")} == {
        "namespace": space.name,
        "pod": "usual",
        "container": "app",
        "service_name": f"{space.name}/app",
        "job": "pods",
        "instance": target.address,
        "app_kubernetes_io_n": "x",
    }
    assert {e["labels"].get("service_git_ref") for e in endpoints(kiln)} == {None, "v2"}


def test_relabelling_can_take_the_place_of_annotations(start_kiln, space, target):
    space.add("web", {}, {"app": {"web": 1, "debug": target.port}}, {"tier": "front"})
    space.add("db", {}, {"app": {"debug": 2}}, {"tier": "back"})
    selectors = [{"role": "pod", "label": "tier in (front,side)", "field": "status.phase=Running"}]
    meta = "__meta_kubernetes_pod_"
    rules = [
        {"source_labels": [f"{meta}container_port_name"], "regex": "debug", "action": "keep"},
        {"source_labels": [f"{meta}label_tier"], "target_label": "service_name"},
    ]
    pods = space.job(ignore_annotations=True, selectors=selectors)
    kiln = start_kiln(flag(job(relabel_configs=rules) | pods))
    wait_for_pods(kiln, "web")
    (endpoint,) = endpoints(kiln)
    assert endpoint["url"] == f"http://{target.address}/debug/pprof/allocs"
    assert endpoint["labels"]["service_name"] == "front"


def calls(kube, verb, metric="request_total"):
    """How many requests of that verb for the pods of a namespace have ended, or are under way."""
    lines = kube.request("GET", "/metrics")[1].decode().splitlines()
    marks = (f"apiserver_{metric}{{", 'resource="pods"', 'scope="namespace"', f'verb="{verb}"')
    return sum(int(line.split()[-1]) for line in lines if all(mark in line for mark in marks))


def test_pods_come_and_go_while_watches_end_and_expire(start_kiln, kube, space, target, program):
    many = [f"old-{number}" for number in range(105)]  # More than a page.
    for name in many:
        add_plain(space, target, name)
    kiln = start_kiln(flag(space.job(interval="1h")))
    wait_for_pods(kiln, *many)
    lists, watches = calls(kube, "LIST"), calls(kube, "WATCH")

    add_plain(space, target, "late", phase="Pending")
    space.remove(many.pop())
    wait_for_pods(kiln, *many)
    wait_until(lambda: calls(kube, "WATCH") >= watches + 2, "watches have ended")
    space.set_status("late", phase="Running")
    space.set_status(many.pop(), phase="Succeeded")
    wait_for_pods(kiln, "late", *many)
    assert calls(kube, "LIST") == lists

    # Its watch ends while it sleeps, and what happens next is dropped from the history.
    os.kill(kiln.pid, signal.SIGSTOP)
    try:
        wait_until(lambda: not calls(kube, "WATCH", "longrunning_requests"), "the watch has ended")
        space.remove(many.pop())
        add_plain(space, target, "unseen")
        revision = kube.call("GET", "/api/v1/namespaces")["metadata"]["resourceVersion"]
        compact = [program("etcdctl"), f"--endpoints={kube.etcd.url}", "compact", revision]
        subprocess.run(compact, env={"ETCDCTL_API": "3"}, check=True)
    finally:
        os.kill(kiln.pid, signal.SIGCONT)
    wait_for_pods(kiln, "late", "unseen", *many)
    assert calls(kube, "LIST") == lists + 2
    assert kube.url not in kiln.log()


def test_a_refusal_is_shown_and_targets_outlast_the_server(start_kiln, kube, space, target):
    add_plain(space, target, "web")
    kiln = start_kiln(flag(space.job(kube.user_token)))

    def faults():
        return json.dumps(jobs_of(kiln)["pods"]["discoveryErrors"])

    wait_until(lambda: "HTTP 403" in faults() and "cannot list" in faults(), "it is refused")
    for command in (
        "create role reader --verb=list,watch --resource=pods",
        "create rolebinding reader --role=reader --user=kiln",
    ):
        assert kube.kubectl(f"--namespace={space.name}", *command.split()).returncode == 0
    wait_for_pods(kiln, "web")
    assert faults() == "[]"

    kube.kill()
    wait_until(lambda: faults() != "[]", "the absence is reported")
    count = len(target.requests)
    wait_until(lambda: len(target.requests) > count + 1, "scraping goes on")
    kube.start()
    add_plain(space, target, "next")
    wait_for_pods(kiln, "web", "next")


def test_a_fault_of_the_token_file_is_shown_until_it_is_mended(
    start_kiln, kube, space, target, tmp_path
):
    add_plain(space, target, "web")
    token = tmp_path / "token"
    token.write_text(kube.token)
    kiln = start_kiln(flag(space.job(authorization={"credentials_file": str(token)})))
    wait_for_pods(kiln, "web")

    def faults():
        return json.dumps(jobs_of(kiln)["pods"]["discoveryErrors"])

    token.write_text("")
    wait_until(lambda: "token is empty" in faults(), "the next watch fails")
    token.write_text(kube.token)
    wait_until(lambda: faults() == "[]", "the fault is gone")
