"""What a release has stored is opened whole, and what a later one may store is refused by name.

harness/keepsake.py makes the folders of tests/data/stored. tests/unit has the versions of the log's
records, the ring and the internal messages.
"""

import json
import shutil
import struct

import pytest

from harness import answers, insight
from harness.blocks import EAGER, blocks, wait_for_pass
from harness.client import ApiError
from harness.keepsake import ADHOC, FLAGS, SETTINGS, ask
from harness.server import ROOT, Server, wait_until

RELEASES = sorted((ROOT / "tests/data/stored").iterdir())


@pytest.fixture(params=RELEASES, ids=lambda path: path.name)
def kept(request, tmp_path):
    """A Server on a copy, not yet started."""
    server = Server(shutil.copytree(request.param, tmp_path / "kept"), *FLAGS)
    yield server
    server.close()


def check_profiles(server):
    client = server.client()
    for question in json.loads((server.folder / "expected.json").read_text()):
        assert question["answer"]["total"] > 0
        assert ask(client, question) == question["answer"], question


def settings(client):
    return {each["name"]: each["value"] for each in client.call(SETTINGS + "Get")["settings"]}


def uploads(client):
    [listed] = client.call(ADHOC + "List")["profiles"]
    drawn = json.loads(client.call(ADHOC + "Get", {"id": listed["id"]})["flamebearerProfile"])
    return {listed["name"]: answers.flamegraph(drawn["flamebearer"])}


def rules(client):
    return [r["metricName"] for r in client.call(insight.RULES + "ListRecordingRules")["rules"]]


def findings(client):
    return {f["headVersion"]: insight.changed(f["comparison"]) for f in insight.findings(client)}


def test_it_is_opened_whole_and_can_be_merged(kept):
    assert list((kept.data / "spool").rglob("*.kiln"))
    client = kept.start().client()
    assert "replayed" in kept.log()
    check_profiles(kept)
    assert settings(client) == {"theme": "dark"}
    assert uploads(client) == {"kept.txt": {"a;b": 2, "a;c": 3}}
    assert rules(client) == ["profiles_recorded_kept"]
    assert findings(client) == {"v2": ["slower"]}

    client.flush()
    kept.flags += EAGER
    kept.restart_without_data()
    wait_until(lambda: 2 in [block.generation for block in blocks(kept)], "it is merged again")
    wait_for_pass(kept.client(), "compaction")
    kept.restart()  # For a new listing.
    check_profiles(kept)
    assert "level=error" not in kept.log()


def test_a_newer_version_of_each_object_is_refused_by_name_and_left_alone(kept):
    readers = {
        "settings": settings,
        "adhoc": uploads,
        "recording-rules": rules,
        "findings": findings,
        "deletions": lambda _: check_profiles(kept),
        "blocks": lambda _: check_profiles(kept),
    }
    assert {path.name for path in (kept.bucket / "anonymous").iterdir()} == set(readers)
    kept.flags += EAGER
    for folder, read in readers.items():
        path = max((kept.bucket / "anonymous" / folder).iterdir())
        stored = path.read_bytes()
        trailer = struct.pack("<HH", 99, 0xFFFF - 99) + b"KILN"
        newer = stored[:-8] + trailer if folder == "blocks" else b"kiln%c" % 99 + stored[5:]
        path.write_bytes(newer)
        client = kept.start().client()
        with pytest.raises(
            ApiError, match=rf"{path.stem}.* version 99, and this kiln reads .*\d"
        ) as refusal:
            read(client)
        assert refusal.value.code == "failed_precondition"
        wait_for_pass(
            client, "cleanup", "failure" if folder in ("blocks", "deletions") else "success"
        )
        kept.kill()
        assert path.read_bytes() == newer
        path.write_bytes(stored)
