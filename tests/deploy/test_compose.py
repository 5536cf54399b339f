"""The Compose file is valid, and its kiln and MinIO work together as local processes."""

import json
import re
import shutil
import subprocess
from contextlib import ExitStack, closing
from pathlib import Path

import pytest
import yaml
from container import Container
from network import Network

from harness.client import Client
from harness.ledger import Ledger
from harness.server import BINARY, ROOT, wait_until


@pytest.fixture
def services(program, tmp_path):
    command = [program("docker-compose"), "config", "--format=json"]
    text = subprocess.check_output(
        command, cwd=ROOT / "deploy/compose", env={"HOME": str(tmp_path)}
    )
    return json.loads(text)["services"]


def test_grafana_is_pointed_at_kiln_and_no_port_leaves_loopback(services):
    [mount] = services["grafana"]["volumes"]
    [source] = yaml.safe_load(Path(mount["source"]).read_text())["datasources"]
    assert source["url"] == f"http://kiln:{services['kiln']['ports'][0]['target']}"
    ports = [port for service in services.values() for port in service.get("ports", [])]
    assert {port["host_ip"] for port in ports} == {"127.0.0.1"}


def test_kiln_writes_to_minio(as_root, services, program, tmp_path):
    build = services["kiln"]["build"]
    dockerfile = (Path(build["context"]) / build["dockerfile"]).read_text()
    user = int(re.findall(r"^USER (\d+)", dockerfile, re.MULTILINE)[0])
    (tmp_path / "hosts").write_text("127.0.0.1 minio\n")
    with ExitStack() as stack:
        network = stack.enter_context(closing(Network()))
        stack.enter_context(network.entered())

        def start(name, path, command, port, probe):
            data = tmp_path / name / "data"
            data.mkdir(parents=True)
            shutil.chown(data, user)
            mounts = {"/data": (data, True), "/etc/hosts": (tmp_path / "hosts", False)}
            environment = services[name]["environment"]
            one = Container(data.parent, network, name, path, command, environment, mounts, user)
            stack.callback(one.kill)
            one.start()
            client = stack.enter_context(closing(Client(f"http://127.0.0.1:{port}")))

            def is_ready():
                assert one.process.poll() is None, one.log()
                try:
                    return client.get(probe).status == 200
                except ConnectionError:
                    return False

            wait_until(is_ready, f"{name} is ready")
            return client

        minio = services["minio"]["entrypoint"]
        start("minio", Path(program("minio")), minio, 9000, "/minio/health/cluster")
        client = start("kiln", BINARY, [BINARY.name, *services["kiln"]["command"]], 4040, "/ready")
        ledger = Ledger()
        ledger.send(client)
        client.flush()
        assert ledger.check(client) == {0}
    assert list(tmp_path.glob("minio/data/profiles/anonymous/blocks/*"))
