"""Fixtures for tests/blackbox and tests/clients; harness/__init__.py has an example.

KILN_BINARY       the program under test (default: build/kiln)
KILN_CORPUS       the full corpus; without it, tests use the few files in tests/data
KILN_REQUIRE_ALL  if 1, a missing program fails the test that needs it instead of skipping it
KILN_SEEDS        run each random test with seeds 1 to this, instead of its usual one or two
"""

import itertools
import os
import shutil
from contextlib import ExitStack, closing

import pytest

from harness import corpus
from harness.client import Client, now_ms
from harness.command import Command
from harness.faults import Faults, build_library
from harness.go_between import GoBetween
from harness.scraping import Target
from harness.server import ROOT, Server

_tenants = (f"tenant-{number}" for number in itertools.count())


@pytest.fixture
def now():
    """A whole second, a minute ago, in milliseconds."""
    return now_ms() // 1000 * 1000 - 60_000


@pytest.fixture
def start_kiln(tmp_path):
    """start_kiln(*flags) starts a Server on empty folders. It must stop cleanly after the test."""
    folders = (tmp_path / f"kiln-{number}" for number in itertools.count())
    with ExitStack() as servers:
        yield lambda *flags: servers.enter_context(Server(next(folders), *flags))


@pytest.fixture(scope="session")
def fault_library(tmp_path_factory):
    return build_library(tmp_path_factory.mktemp("faults"))


@pytest.fixture
def start_faulty(tmp_path, fault_library):
    """start_faulty(*flags) starts one Server, and gives it and the Faults that steer it."""
    with ExitStack() as servers:

        def start(*flags):
            server = Server(tmp_path / "faulty", *flags)
            faults = Faults(server, fault_library)
            return servers.enter_context(server), faults

        yield start


@pytest.fixture
def kiln(start_kiln):
    """A Server of the test's own, with default flags."""
    return start_kiln()


@pytest.fixture(scope="session")
def shared_kiln(tmp_path_factory):
    """One multi-tenant Server for all the tests that neither stop nor configure it."""
    with Server(tmp_path_factory.mktemp("shared"), "-auth.multitenancy-enabled=true") as server:
        yield server


@pytest.fixture
def api(shared_kiln):
    """A Client of a new, empty tenant on the shared server: the cheapest way to a blank kiln."""
    with closing(Client(shared_kiln.url, next(_tenants))) as client:
        yield client


@pytest.fixture
def cli(api, tmp_path):
    """cli(*arguments) runs a command against the server and tenant of `api`."""
    return Command(tmp_path, api.url, api.tenant)


@pytest.fixture
def go_between(shared_kiln):
    """go_between(meddle) starts a GoBetween in front of the shared server."""
    with ExitStack() as servers:
        yield lambda meddle: servers.enter_context(closing(GoBetween(shared_kiln.url, meddle)))


@pytest.fixture
def start_target():
    """start_target(answer) starts a Target for kiln to scrape."""
    with ExitStack() as servers:
        yield lambda *arguments: servers.enter_context(closing(Target(*arguments)))


@pytest.fixture(scope="session")
def program():
    """program(name) gives the path of a program, and skips the test if there is none."""

    def find(name):
        if path := shutil.which(name, path=ROOT / "build/stores/bin") or shutil.which(name):
            return path
        if os.environ.get("KILN_REQUIRE_ALL") == "1":
            pytest.fail(f"{name} is not installed")
        pytest.skip(f"{name} is not installed")

    return find


@pytest.fixture(scope="session")
def full_corpus():
    """The folder of the full corpus, for a test that cannot do with tests/data."""
    if not corpus.FULL:
        pytest.skip("KILN_CORPUS is not set")
    return corpus.FULL
