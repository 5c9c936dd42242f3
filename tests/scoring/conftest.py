import psycopg
import pytest

from support.models import create_orders, orders_database


@pytest.fixture(scope="session")
def shared_orders_dsn(server):
    with orders_database(server) as dsn:
        yield dsn


@pytest.fixture
def orders(shared_orders_dsn):
    """A new connection to a trained `orders` that tests share, and so must not change."""
    with psycopg.connect(shared_orders_dsn, autocommit=True) as connection:
        yield connection


@pytest.fixture
def own_orders(db, dsn):
    """`db`, with a trained `orders` of its own."""
    create_orders(db, dsn)
    return db
