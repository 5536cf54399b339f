"""What it costs kiln to profile itself, at the default settings.

Two servers, one with it and one without, get the same writes and queries, request by request and
in alternating order, so that whatever else slows the machine slows both.
"""

import itertools
import sys
import time

import fleet
from harness import corpus
from harness.client import CPU, PUSH, push_request
from harness.scraping import lately
from harness.server import Server
from measure import Figures, Mark, Options, cpu_ns, peak_mib, report

ON = "-self-profiling.disable-push=false"
OFF = "-self-profiling.memory-sample-size=0"
RUN_S = 31  # Two profiles of each kind are stored.

COST = "added CPU, %"
MARKS = [Mark(COST, "under", 1)]


def measure(load: fleet.Load, options: Options, on: Server, off: Server) -> Figures:
    uploads = [
        (capture.labels, file.read_bytes())
        for capture, file in zip(corpus.fleet(options.corpus), load.files, strict=True)
    ]
    clients = [on.client(), off.client()]
    starts = cpu_ns(on), cpu_ns(off)
    end = time.monotonic() + RUN_S
    for number, upload in enumerate(itertools.cycle(uploads)):
        calls = [(PUSH, push_request(*upload, sample_id=str(number)))]
        if number % 100 == 99:
            calls += fleet.queries().values()
        clients.reverse()
        for call, client in itertools.product(calls, clients):
            client.call_proto(*call)
        if time.monotonic() > end:
            break
    on_ns, off_ns = cpu_ns(on) - starts[0], cpu_ns(off) - starts[1]
    stored_ns = sum(on.client().stacks(lately(CPU, '{service_name="kiln"}')).values())
    if stored_ns < on_ns / 2:
        sys.exit(f"kiln used {on_ns} ns, and its profiles show {stored_ns}")
    return {
        "CPU without it, s": off_ns / 1e9,
        COST: 100 * (on_ns / off_ns - 1),
        "added peak memory, MiB": peak_mib(on) - peak_mib(off),
    }


def run(options: Options) -> bool:
    load = fleet.Load(options.corpus, options.scratch)
    runs = []
    for number in range(options.runs):
        with (
            Server(options.scratch / f"on-{number}", ON) as on,
            Server(options.scratch / f"off-{number}", OFF) as off,
        ):
            runs.append(measure(load, options, on, off))
    return report(runs, MARKS)
