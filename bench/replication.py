"""What replication costs: real processes on a real etcd, beside one process in the same run."""

import shutil
import statistics
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import fleet
from harness.blocks import EAGER, is_compacted
from harness.client import CPU, Query
from harness.cluster import Cluster
from harness.etcd import Etcd
from harness.server import BINARY, ROOT, Server, wait_until
from measure import Figures, Mark, Options, bucket_size, cpu_ns, report, wait_for_compactor

PLACEMENT = BINARY.parent / "bench" / "placement_bench"
INGESTERS = ["ingester-1", "ingester-2", "ingester-3"]
QUERIES = [
    Query(CPU, "{}", fleet.START, fleet.END),
    Query("memory:alloc_space:bytes:space:bytes", "{}", fleet.START, fleet.END),
]
QUERY_REPEATS = 20
WRITE_REPEATS = 3  # A load lasts half a second, so a moment of noise can spoil one.
# Replicas share a message and a sync among the writes that are under way at once.
MANY_CONNECTIONS = 64
# The marks of reading and compaction are for a bucket that has all three copies.
EVERY_COPY = "-ingester.upload-every-copy"
COPIES = "kiln_distributor_replica_writes_total"

WRITE_RATIO = "CPU to ingest and flush: replication 3 / one process"
BUSY_RATIO = f"the same over {MANY_CONNECTIONS} connections"
HEAD_RATIO = "CPU to merge heads: replication 3 / 1"
BLOCK_RATIO = "CPU to merge unmerged blocks: replication 3 / 1"
COPY_RATIO = "compacted bucket: replication 3 / one process"
MARKS = [
    Mark(WRITE_RATIO, "at most", 2.5),
    Mark(BUSY_RATIO, "at most", 2.5),
    Mark(HEAD_RATIO, "at most", 1.3),
    Mark(BLOCK_RATIO, "at most", 1.3),
    Mark(COPY_RATIO, "at most", 1.05),
]


@contextmanager
def start_cluster(folder: Path, factor: int, *more: str) -> Iterator[Cluster]:
    program = shutil.which("etcd", path=ROOT / "build/stores/bin") or "etcd"
    flags = f"-distributor.replication-factor={factor}", f"-storage.filesystem.dir={folder}/bucket"
    with Etcd(program, folder / "etcd") as etcd, Cluster(folder, etcd, *flags, *more) as cluster:
        for name in *INGESTERS, "distributor-1", "querier-1", "store-gateway-1":
            cluster.add(name)
        cluster.settle()
        yield cluster


def total_ns(cluster: Cluster) -> int:
    return sum(cpu_ns(node) for node in cluster.nodes.values())


def ingest_ns(load: fleet.Load, cluster: Cluster, factor: int, connections: int) -> int:
    """Until the slowest replica has each profile too."""
    client = cluster["distributor-1"].client()
    start_ns = total_ns(cluster)
    load.send(cluster["distributor-1"], connections)

    def are_level() -> bool:
        counts = {
            name: count for name, count in client.metrics().items() if name.startswith(COPIES)
        }
        if any("failure" in name for name in counts):
            sys.exit("a replica has missed profiles")
        return factor == 1 or len(set(counts.values())) == 1

    wait_until(are_level, "every replica has answered")
    return total_ns(cluster) - start_ns


def flush_ns(cluster: Cluster) -> int:
    """One after another, as replicas take turns."""
    start_ns = total_ns(cluster)
    for name in INGESTERS:
        cluster[name].client().flush()
    return total_ns(cluster) - start_ns


def alone_ns(load: fleet.Load, server: Server, connections: int) -> int:
    start_ns = cpu_ns(server)
    load.send(server, connections)
    server.client().flush()
    return cpu_ns(server) - start_ns


def write_costs_ns(load: fleet.Load, scratch: Path, connections: int) -> tuple[float, float]:
    """Of one process, and of replication 3: the medians of loads that go to each in turn."""
    ones_ns, threes_ns = [], []
    for _ in range(WRITE_REPEATS):
        shutil.rmtree(scratch, ignore_errors=True)
        with Server(scratch / "alone") as alone:
            ones_ns.append(alone_ns(load, alone, connections))
        with start_cluster(scratch / "3", 3) as cluster:
            threes_ns.append(ingest_ns(load, cluster, 3, connections) + flush_ns(cluster))
            load.check(cluster["querier-1"].client(), "bucket")
    return statistics.median(ones_ns), statistics.median(threes_ns)


def merge_ns(load: fleet.Load, cluster: Cluster, where: str) -> float:
    client = cluster["querier-1"].client()
    load.check(client, where)

    def once() -> int:
        start_ns = total_ns(cluster)
        for query in QUERIES:
            client.call_proto("SelectMergeStacktraces", query.proto())
        return total_ns(cluster) - start_ns

    return statistics.median(once() for _ in range(QUERY_REPEATS)) / len(QUERIES)


def compacted_size(load: fleet.Load, server: Server) -> int:
    """Has one process compact a bucket."""
    server.flags += EAGER
    with server:
        wait_for_compactor(server, lambda _: is_compacted(server, 1))
        load.check(server.client(), "compacted bucket")
    return bucket_size(server)


def run_once(load: fleet.Load, scratch: Path, connections: int) -> Figures:
    count = len(load.requests)
    one_ns, three_ns = write_costs_ns(load, scratch, connections)
    busy_one_ns, busy_three_ns = write_costs_ns(load, scratch / "busy", MANY_CONNECTIONS)
    write_ns, head_ns, block_ns = {}, {}, {}
    for factor in 1, 3:
        with start_cluster(scratch / f"every-{factor}", factor, EVERY_COPY) as cluster:
            write_ns[factor] = ingest_ns(load, cluster, factor, connections)
            head_ns[factor] = merge_ns(load, cluster, "heads")
            write_ns[factor] += flush_ns(cluster)
            block_ns[factor] = merge_ns(load, cluster, "bucket")
    every = Server(scratch / "every-3")
    copies_size = bucket_size(every)
    one_size = compacted_size(load, Server(scratch / "alone"))
    return {
        "CPU per profile: one process, µs": one_ns / count / 1000,
        "CPU per profile: cluster, replication 1, µs": write_ns[1] / count / 1000,
        "CPU per profile: cluster, replication 3, µs": three_ns / count / 1000,
        WRITE_RATIO: three_ns / one_ns,
        BUSY_RATIO: busy_three_ns / busy_one_ns,
        "the first, if every copy is uploaded": write_ns[3] / one_ns,
        "CPU per query of heads: replication 3, ms": head_ns[3] / 10**6,
        HEAD_RATIO: head_ns[3] / head_ns[1],
        "CPU per query of blocks: replication 3, ms": block_ns[3] / 10**6,
        BLOCK_RATIO: block_ns[3] / block_ns[1],
        "bucket before: replication 3 / one process, compacted": (
            bucket_size(Server(scratch / "3")) / one_size
        ),
        "the same, if every copy is uploaded": copies_size / one_size,
        COPY_RATIO: compacted_size(load, every) / one_size,
    }


def run(options: Options) -> bool:
    load = fleet.Load(options.corpus, options.scratch)
    folders = (options.scratch / f"run-{number}" for number in range(options.runs))
    return report([run_once(load, folder, options.connections) for folder in folders], MARKS)


def run_placement(options: Options) -> bool:
    """Each run has other names, and so other places on the ring."""
    runs: list[Figures] = [{} for _ in range(options.runs)]
    marks = []
    for factor in 1, 3:
        busiest = f"replication {factor}: busiest ingester / mean"
        moved = f"replication {factor}: moved by a 51st / (1/51)"
        marks += [Mark(busiest, "at most", 1.5), Mark(moved, "at most", 1.25)]
        for seed, figures in enumerate(runs):
            printed = subprocess.check_output([PLACEMENT, str(seed), str(factor)]).split()
            figures |= {busiest: float(printed[0]), moved: float(printed[1]) * 51}
    return report(runs, marks)
