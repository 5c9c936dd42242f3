"""The companion views read server-wide counters, so their tests have a server to themselves."""

import pytest

from support.editions import connect, owned_database
from support.perf import SETTINGS, install_template, perf_database
from support.servers import temporary_server


@pytest.fixture(scope="session")
def perf_server():
    with temporary_server(settings=SETTINGS) as running:
        install_template(running)
        yield running


@pytest.fixture
def perf_dsn(perf_server):
    """A new database with both extensions and every optional one, for a superuser."""
    with perf_database(perf_server) as created:
        yield created


@pytest.fixture
def perf(perf_dsn):
    """An autocommit connection to `perf_dsn`, with sqldi_perf on its search path."""
    with connect(perf_dsn) as connection:
        yield connection


@pytest.fixture
def bare_dsn(cold_server):
    """An empty database for an owner who is no superuser, on a server that preloads nothing."""
    with owned_database(cold_server) as created:
        yield created
