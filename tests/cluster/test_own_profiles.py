"""Each process of a cluster profiles itself, whether or not it takes writes."""

from harness.scraping import INUSE_SPACE, lately
from harness.server import wait_until


def test_every_component_stores_its_own_profiles(start_cluster):
    cluster = start_cluster("-self-profiling.disable-push=false", "-self-profiling.interval=1s")
    client = cluster["querier-1"].client()
    expected = {(name, name.rpartition("-")[0]) for name in cluster.nodes}

    def profiled():
        query = lately(INUSE_SPACE, '{service_name="kiln"}')
        series = client.series(query.start, query.end, query.selector)
        return {(labels["instance"], labels["target"]) for labels in series}

    wait_until(lambda: profiled() == expected, "each has a profile")
