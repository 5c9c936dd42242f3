import pytest

from support.databases import fresh_database
from support.web import serving


@pytest.fixture(scope="module")
def address(server):
    with fresh_database(server) as dsn:
        yield dsn


@pytest.fixture(scope="module")
def site(address, admin):
    """Each module's own `admin` makes its tables."""
    with serving(address) as running:
        yield running
