"""Fixtures for all tests. As root, each test process gets a network with only loopback."""

import pytest
from hypothesis import settings

from tests.support import machine
from tests.support.site import Site

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def _private_network():
    machine.isolate_network()


@pytest.fixture
def site(tmp_path):
    site = Site(tmp_path)
    yield site
    site.stop()
