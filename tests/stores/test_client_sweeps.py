"""Each allocation on the way to a store, and back, fails in turn."""

import pytest

from harness.faults import ALLOCATION
from harness.sweep import Sweep

SETTINGS = "/settings.v1.SettingsService/"


@pytest.mark.parametrize("kind", ["s3", "gcs", "azure"])
def test_a_stores_client_without_memory(store, relay, start_faulty):
    """A setting is read, written and listed, and passes no cache."""

    def change(value):
        client.call(SETTINGS + "Set", {"setting": {"name": "theme", "value": value}})
        return [each["value"] for each in client.call(SETTINGS + "Get")["settings"]]

    kiln, faults = start_faulty(*store.flags(relay.url, store.create_bucket()))
    client = kiln.client()
    assert change("first") == ["first"]
    sweep = Sweep(faults, ALLOCATION, least=50)
    for value in sweep:
        assert sweep.attempt(change, value) in ([], [[value]]), sweep.nth
