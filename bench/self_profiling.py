"""What it costs kiln to profile itself, at the default settings.

Three servers, one with it and two without, get the same writes and queries, request by request and
in every order, so that whatever else slows the machine slows them all. The two without should cost
the same. What they differ by is the noise, which must be too small to hide the mark.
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
NOISE = "difference between the two without it, %"
MARKS = [Mark(COST, "under", 1), Mark(NOISE, "under", 1)]


def measure(load: fleet.Load, options: Options, on: Server, off: Server, twin: Server) -> Figures:
    uploads = [
        (capture.labels, file.read_bytes())
        for capture, file in zip(corpus.fleet(options.corpus), load.files, strict=True)
    ]
    servers = on, off, twin
    orders = itertools.cycle(itertools.permutations([server.client() for server in servers]))
    # Each kind of call has a cycle of its own, or one server might always be the first to get it.
    write_orders, query_orders = itertools.tee(orders)
    starts = {server: cpu_ns(server) for server in servers}
    end = time.monotonic() + RUN_S
    for number, upload in enumerate(itertools.cycle(uploads)):
        request = push_request(*upload, sample_id=str(number))
        for client in next(write_orders):
            client.call_proto(PUSH, request)
        if number % 100 == 99:
            for call, client in itertools.product(fleet.queries().values(), next(query_orders)):
                client.call_proto(*call)
        if time.monotonic() > end:
            break
    on_ns, off_ns, twin_ns = (cpu_ns(server) - starts[server] for server in servers)
    plain_ns = (off_ns + twin_ns) / 2
    stored_ns = sum(on.client().stacks(lately(CPU, '{service_name="kiln"}')).values())
    if stored_ns < on_ns / 2:
        sys.exit(f"kiln used {on_ns} ns, and its profiles show {stored_ns}")
    return {
        "CPU without it, s": plain_ns / 1e9,
        COST: 100 * (on_ns / plain_ns - 1),
        NOISE: 100 * abs(off_ns - twin_ns) / plain_ns,
        "added peak memory, MiB": peak_mib(on) - peak_mib(off),
    }


def run(options: Options) -> bool:
    load = fleet.Load(options.corpus, options.scratch)
    runs = []
    for number in range(options.runs):
        with (
            Server(options.scratch / f"on-{number}", ON) as on,
            Server(options.scratch / f"off-{number}", OFF) as off,
            Server(options.scratch / f"twin-{number}", OFF) as twin,
        ):
            runs.append(measure(load, options, on, off, twin))
    return report(runs, MARKS)
