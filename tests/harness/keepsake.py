"""Makes a data directory and a bucket that every later release must open whole.

    PYTHONPATH=tests /usr/bin/python3 -m harness.keepsake tests/data/stored/<release>

Beside them it writes expected.json: questions, and their answers as the oracle gives them.
"""

import base64
import hashlib
import itertools
import json
import random
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

from harness import insight, oracle, pprof
from harness.answers import Json
from harness.blocks import EAGER, blocks, stored_text, wait_for_pass
from harness.client import CPU, DAY_MS, ApiError, Client, Query, now_ms
from harness.random_store import COUNT
from harness.server import Server, wait_until

SETTINGS = "/settings.v1.SettingsService/"
ADHOC = "/adhocprofiles.v1.AdHocProfileService/"

# With these, nothing expires and nothing is merged.
FLAGS = ("-retention-period=0", "-compactor.compaction-interval=1h", "-admin.enable-api")

_START = 1_704_067_200_000
_END = _START + 3 * DAY_MS
_SPAN_ID = "00000000000000aa"
_TYPES = [("cpu", "nanoseconds"), ("samples", "count")]


def summary(answer: dict[Any, Any]) -> Json:
    """The digest stands for every stack or point of an answer, and the figures show how far off."""
    text = json.dumps(sorted(answer.items()))
    return {
        "count": len(answer),
        "total": int(sum(answer.values())),
        "sha256": hashlib.sha256(text.encode()).hexdigest(),
    }


def _lines(stacks: dict[tuple[pprof.Location, ...], int]) -> dict[str, int]:
    return {json.dumps(stack): value for stack, value in stacks.items()}


def _points(timelines: dict[Any, dict[int, float]]) -> dict[str, int]:
    return {
        json.dumps([labels, time]): int(value)
        for labels, points in timelines.items()
        for time, value in points.items()
    }


def ask(client: Client, question: Json) -> Json:
    query = Query(*question["query"])
    if question["kind"] == "pprof":
        return summary(_lines(client.profile(query).by_locations()))
    if question["kind"] == "timeline":
        return summary(_points(client.timelines(query, 600, groupBy=["pod"])))
    return summary(client.stacks(query, spanSelector=question["spans"]))


class _Maker:
    def __init__(self, server: Server) -> None:
        self.server = server
        self.oracle = oracle.Oracle()
        self._chance = random.Random(1)
        self._uploads = itertools.count()

    def send(self, service: str, pod: str, time: int, samples: list[pprof.Sample]) -> None:
        labels = {"__name__": "process_cpu", "service_name": service, "pod": pod}
        profile = pprof.Profile(samples, time * 10**6, _TYPES)
        self.oracle.add(labels, profile, next(self._uploads))
        self.server.client().push(labels, pprof.encode(profile))

    def send_small(self, start: int, count: int) -> None:
        """With inlined and unnamed frames, mappings, spans and labels of samples."""
        named, bare = (
            pprof.Mapping("/bin/shop", "f00d", True),
            pprof.Mapping("/lib/libc.so", "c0de"),
        )
        for number, service in itertools.product(range(count), ("shop", "gone")):
            samples = []
            for n in self._chance.sample(range(8), 7):
                lines = pprof.Line(f"f{n % 3}", "f.go", 10 + n), pprof.Line("inlined", "i.go", 3)
                leaf = pprof.Location((), 4096 + n, bare), pprof.Location((pprof.Line(f"λ{n}"),))
                stack = (*pprof.stack("main"), pprof.Location(lines, 0, named), leaf[n % 2])
                labels = [(), (("span_id", _SPAN_ID),), (("route", "/cart"),)][n % 3]
                ticks = self._chance.randint(1, 9)
                samples.append(pprof.Sample(stack, (ticks * 10**7, ticks), labels))
            self.send(service, f"pod-{number % 2}", start + number * 100_000, samples)

    def send_large(self) -> None:
        """A trie of over 65,536 nodes, which gets a name tree, and is too regular to take room."""
        tail = pprof.stack(";".join(f"deep{n}" for n in range(70)))
        samples = [
            pprof.Sample(
                (pprof.Location((pprof.Line(f"root{n % 50}", "r.go", n),)), *tail), (n + 1, 1)
            )
            for n in range(1000)
        ]
        for number in range(6):
            self.send("large", "pod-0", _START + number * 1000, samples)

    def fill(self) -> None:
        server = self.server
        self.send_large()
        for half in range(2):
            self.send_small(_START + half * 1_800_000, 18)
            server.client().flush()
        _restart(server, *EAGER, "-compactor.deletion-delay=1h", *insight.WATCHFUL)
        wait_for_pass(server.client(), "compaction")
        assert [block.generation for block in blocks(server)] == [0, 0, 1]
        # In the dictionaries of one input and of the output, and in the name tree.
        assert stored_text(server).count(b"deep69") == 3
        _add_finding(server.client())
        _restart(server)

        self.send_small(_START + DAY_MS, 6)
        request = {"labelSelector": '{service_name="gone"}', "end": _END}
        server.client().call("/kiln.v1.AdminService/DeleteProfiles", request)
        self.oracle.rows = [r for r in self.oracle.rows if r.labels["service_name"] != "gone"]
        server.client().flush()

        # A block that cannot be uploaded stays in the spool.
        away = server.bucket.rename(server.folder / "away")
        self.send_small(_START + 2 * DAY_MS, 3)
        try:
            server.client().flush()
        except ApiError:
            wait_until(lambda: not server.client().metrics()["kiln_wal_held_bytes"], "it is cut")
        self.send_small(_START + 2 * DAY_MS + 1_000_000, 3)
        server.kill()
        away.rename(server.bucket)
        assert list((server.data / "spool").rglob("*.kiln"))

    def questions(self) -> list[Json]:
        asked = []
        for kind, profile_type, service, start, spans in [
            *itertools.product(["stacks"], [CPU, COUNT], ["shop", "gone", "large"], [_START], [()]),
            *itertools.product(["pprof", "timeline"], [CPU], ["shop", "large"], [_START], [()]),
            *itertools.product(["stacks"], [CPU], ["shop", "large"], [_START + 1500], [()]),
            ("stacks", CPU, "shop", _START, (_SPAN_ID,)),
        ]:
            rows = oracle.Oracle()
            vars(rows).update(vars(self.oracle))
            rows.rows = [row for row in rows.rows if row.labels["service_name"] == service]
            selection = oracle.Selection(profile_type, bool, start, _END, span_ids=spans)
            if kind == "pprof":
                answer = _lines(rows.by_locations(selection))
            elif kind == "timeline":
                answer = _points(rows.timelines(selection, 600_000, ["pod"]))
            else:
                answer = oracle.joined(rows.by_names(selection))
            query = profile_type, f'{{service_name="{service}"}}', start, _END
            asked.append({"kind": kind, "query": query, "spans": spans, "answer": summary(answer)})
        return asked


def _restart(server: Server, *flags: str) -> None:
    server.flags = [*FLAGS, *flags]
    server.restart()


def _add_finding(client: Client) -> None:
    """The watcher looks only at what is recent."""
    for version, slow in (1, 1), (2, 3):
        start = now_ms() - (15 - 5 * version) * 60_000
        labels = {"__name__": "process_cpu", "service_name": "watched", "version": f"v{version}"}
        stacks = {"main;same": 90, "main;slower": 10 * slow}
        client.push(labels, *(pprof.cpu(stacks, start + 5000 * n) for n in range(30)))
    wait_until(lambda: insight.findings(client), "the slower version is found")


def _add_small_objects(client: Client) -> None:
    client.call(SETTINGS + "Set", {"setting": {"name": "theme", "value": "dark"}})
    file = base64.b64encode(b"a;b 2\na;c 3\n").decode()
    client.call(ADHOC + "Upload", {"name": "kept.txt", "profile": file})
    rule = {"metricName": "profiles_recorded_kept", "matchers": [f'{{__profile_type__="{CPU}"}}']}
    client.call(insight.RULES + "UpsertRecordingRule", rule)


def make(folder: Path) -> None:
    folder.mkdir(parents=True)  # One that exists is a release's, and never changes.
    with tempfile.TemporaryDirectory() as scratch, Server(Path(scratch), *FLAGS) as server:
        _add_small_objects(server.client())
        maker = _Maker(server)
        maker.fill()
        for part in server.data, server.bucket:
            shutil.copytree(part, folder / part.name, ignore=shutil.ignore_patterns("~staging"))
    lines = ",\n".join(map(json.dumps, maker.questions()))
    (folder / "expected.json").write_text(f"[\n{lines}\n]\n")


if __name__ == "__main__":
    make(Path(sys.argv[1]))
