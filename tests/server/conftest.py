"""Fixtures for tests that create servers of their own."""

import pytest

from sqldi.server import EmbeddedServer
from support.servers import copy_builds, reachable_directory


@pytest.fixture
def quick_builds(monkeypatch):
    """For tests of building itself, to which the library's speed does not matter."""
    monkeypatch.setenv("PG_CFLAGS", "-O0 -g0")


@pytest.fixture
def scratch():
    with reachable_directory() as directory:
        yield directory


@pytest.fixture
def home(scratch):
    """A SQLDI_HOME whose server is stopped afterwards. It has any build that is already made."""
    home = scratch / "home"
    copy_builds(home)
    yield home
    EmbeddedServer(home).stop()
