import psycopg
import pytest

from support.models import orders_database, train_quickly

# The same column names and values as `orders`, but another model: the wrong one gives other scores.
REFUNDS = """
    CREATE TABLE refunds AS
    SELECT 'c' || i AS id, 'v' || i % 20 AS vendor, 'v' || i % 7 AS broker,
           CASE WHEN i % 3 = 0 THEN 'fuel' ELSE 'food' END AS kind,
           DATE '2023-11-20' + i AS paid
    FROM generate_series(1, 120) AS i;
    CREATE TABLE wanted AS SELECT 'v' || i AS name FROM generate_series(1, 3) AS i;
    CREATE VIEW swapped AS SELECT kind, vendor AS broker, broker AS vendor FROM orders
"""


# Not for the whole run, because other tests restart the server.
@pytest.fixture(scope="module")
def shop(server):
    """A connection to trained `orders` and `refunds`, and `wanted` and `swapped` with no model."""
    with orders_database(server) as dsn, psycopg.connect(dsn, autocommit=True) as connection:
        connection.execute(REFUNDS)
        train_quickly(dsn, "refunds", key="id", categorical=("vendor", "broker", "kind"))
        yield connection
