"""Fixtures that give every test a real PostgreSQL."""

import gc
import os
import signal

import psycopg
import pytest

pytest.register_assert_rewrite("support")

from sqldi.options import has_skipgram  # noqa: E402
from support import cli  # noqa: E402
from support.databases import fresh_database  # noqa: E402
from support.editions import EDITIONS, edition_database, trained_database  # noqa: E402
from support.roles import people_in  # noqa: E402
from support.servers import temporary_server  # noqa: E402


def pytest_configure():
    # PGOPTIONS, PGTZ and their like would change what the tests' own connections see.
    for name in [name for name in os.environ if name.startswith("PG")]:
        del os.environ[name]
    # A shell starts a background job with SIGINT ignored, and the commands that the tests interrupt
    # would inherit that. A handler is not inherited, so this one leaves them the default.
    if signal.getsignal(signal.SIGINT) is signal.SIG_IGN:
        signal.signal(signal.SIGINT, lambda *_: None)


def pytest_collection_finish():
    # Each full collection would otherwise go through all the libraries and tests again.
    gc.freeze()


def pytest_runtest_setup(item):
    if item.get_closest_marker("skipgram") and not has_skipgram():
        pytest.skip("gensim is not installed")


@pytest.fixture(scope="session")
def server():
    """A server that preloads the library."""
    with temporary_server() as running:
        yield running


@pytest.fixture(scope="session")
def cold_server():
    """A server where each session loads the library on first use."""
    with temporary_server(preload=False) as running:
        yield running


@pytest.fixture
def dsn(server):
    """A new database with the extension."""
    with fresh_database(server) as created:
        yield created


@pytest.fixture
def db(dsn):
    """An autocommit connection to the `dsn` database."""
    with psycopg.connect(dsn, autocommit=True) as connection:
        yield connection


@pytest.fixture(scope="module", params=EDITIONS)
def edition(request):
    """Runs a test once for "native" and once for "portable"."""
    return request.param


@pytest.fixture(scope="module")
def edition_server(request, edition):
    return request.getfixturevalue("server" if edition == "native" else "cold_server")


@pytest.fixture
def edition_dsn(edition_server, edition):
    """A new database with the edition, as its owner, who is no superuser."""
    with edition_database(edition_server, edition) as created:
        yield created


@pytest.fixture
def edition_db(edition_dsn):
    """An autocommit connection to the `edition_dsn` database."""
    with psycopg.connect(edition_dsn, autocommit=True) as connection:
        yield connection


@pytest.fixture
def people(edition_dsn):
    """Connections to the `edition_dsn` database as `admin`, `owner` and `reader`."""
    with people_in(edition_dsn) as connected:
        yield connected


@pytest.fixture
def trained_dsn(edition_server, edition):
    """Like `edition_dsn`, with a trained `orders`."""
    with trained_database(edition_server, edition) as created:
        yield created


@pytest.fixture
def trained_db(trained_dsn):
    with psycopg.connect(trained_dsn, autocommit=True) as connection:
        yield connection


@pytest.fixture(scope="session")
def run_cli():
    """`support.cli.run_cli`, for tests that would rather not import it."""
    return cli.run_cli
