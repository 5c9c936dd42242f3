"""Fixtures for tests that create servers of their own."""

import shutil

import pytest

from sqldi.server import EmbeddedServer
from support.servers import BUILD_CACHE, reachable_directory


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
    builds = home / "pg18" / "builds"
    builds.mkdir(parents=True)
    for directory in (home, builds.parent):
        directory.chmod(0o755)
    for build in BUILD_CACHE.glob("*-*"):
        shutil.copytree(build, builds / build.name)
    yield home
    EmbeddedServer(home).stop()
