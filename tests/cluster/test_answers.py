"""Every kind of question gets the oracle's answer through the network too."""

import pytest

from blackbox.test_properties import *  # noqa: F403
from harness.cluster import Cluster
from harness.etcd import Etcd
from harness.random_store import RandomStore


@pytest.fixture(scope="module", params=[1, 2])
def filled(request, program, minio, tmp_path_factory):
    """One of four kilns is flushed now and then, so blocks and heads overlap in every way."""
    folder = tmp_path_factory.mktemp("random")
    flags = [*minio.flags(minio.create_bucket()), "-distributor.replication-factor=3"]
    flags += ["-ingester.upload-every-copy"] if request.param == 2 else []
    with Etcd(program("etcd"), folder / "etcd") as etcd, Cluster(folder, etcd, *flags) as cluster:
        for number in 1, 2, 3, 4:
            cluster.add(f"all-{number}")
        cluster.settle()
        yield RandomStore(cluster["all-1"], request.param, ["flush"])
