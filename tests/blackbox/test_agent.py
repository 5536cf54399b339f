"""-target=agent as a process: what it needs to start, and what it leaves alone."""

import pytest

from harness.server import StartError, free_port


@pytest.fixture(autouse=True)
def no_ambient_server(monkeypatch):
    for name in "PYROSCOPE_SERVER_ADDRESS", "PYROSCOPE_TENANT_ID", "KILN_TOKEN":
        monkeypatch.delenv(name, raising=False)


def test_an_agent_keeps_nothing_on_disk(start_kiln, monkeypatch):
    monkeypatch.setenv("PYROSCOPE_SERVER_ADDRESS", f"http://127.0.0.1:{free_port()}")
    agent = start_kiln("-target=agent")
    assert agent.client().request("GET", "/ready").status == 200
    assert agent.client().request("POST", "/ingest").status == 404
    assert [path.name for path in agent.folder.iterdir()] == ["kiln.log"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("", "needs a server to send to"),
        ("-agent.server-address=ftp://127.0.0.1:1", "must be like http://host:4040"),
        ("-agent.server-address=127.0.0.1:1 -agent.token-file=absent", "absent: No such file"),
        ("-agent.server-address=127.0.0.1:1 -agent.ca-file=absent", "-agent.ca-file: absent"),
        ("-agent.server-address=127.0.0.1:1 -agent.tenant-id=a/b", "-agent.tenant-id"),
    ],
)
def test_an_agent_that_could_not_send_does_not_start(start_kiln, flags, message):
    with pytest.raises(StartError, match=message):
        start_kiln("-target=agent", *flags.split())
