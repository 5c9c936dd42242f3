"""Embedded servers that are private to one test run."""

import os
import shutil
import tempfile
from contextlib import contextmanager
from pathlib import Path

from sqldi.server import EmbeddedServer

REPOSITORY = Path(__file__).resolve().parents[2]
POSTGRES_MAJOR = int(os.environ.get("SQLDI_TEST_POSTGRES", "18"))

# Keyed on the sources' digest and locked, so concurrent runs can share it.
BUILD_CACHE = REPOSITORY / "build" / "extension-cache"

_TEST_SETTINGS = {"fsync": "off", "full_page_writes": "off", "shared_buffers": "64MB"}


@contextmanager
def reachable_directory():
    """A temporary directory that the server's user can enter, which pytest's own are not."""
    directory = Path(tempfile.mkdtemp(prefix="sqldi-test-"))
    directory.chmod(0o755)
    try:
        yield directory
    finally:
        shutil.rmtree(directory)


def copy_builds(home):
    """Spare a new SQLDI_HOME the compilation, if a build is already made."""
    builds = home / "pg18" / "builds"
    builds.mkdir(parents=True)
    for directory in (home, builds.parent):
        directory.chmod(0o755)
    for build in BUILD_CACHE.glob("*-*"):
        shutil.copytree(build, builds / build.name)


@contextmanager
def temporary_server(major=POSTGRES_MAJOR, preload=True, settings=None):
    with reachable_directory() as home:
        server = EmbeddedServer(
            home,
            major,
            preload,
            settings=_TEST_SETTINGS | (settings or {}),
            build_cache=BUILD_CACHE,
        )
        try:
            server.start()
            yield server
        finally:
            server.stop()
