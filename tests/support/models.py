"""Small trained tables for the scoring tests."""

import uuid
from contextlib import contextmanager

import psycopg
import pytest
from psycopg import sql

from sqldi.engines.run import train
from sqldi.options import TrainOptions
from support.databases import fresh_database

# v0 to v9 sell fuel and v10 to v19 food. The noise makes every score a different number.
ORDERS = """
    SELECT setseed(0.5);
    CREATE TABLE orders AS
    SELECT 'c' || i AS id,
           'v' || i % 20 AS vendor,
           'v' || (random() * 19)::int AS broker,
           CASE WHEN i % 20 < 10 THEN 'fuel' ELSE 'food' END AS kind,
           100 + (i % 20) / 2 + (random() * 3)::int AS code,
           (CASE WHEN i % 20 < 10 THEN 50 ELSE 5000 END + random() * 7)::numeric(8, 2) AS amount,
           'note ' || i AS note
    FROM generate_series(1, 400) AS i
"""
ORDERS_KINDS = {
    "key": "id",
    "categorical": ("vendor", "broker", "kind", "code"),
    "numeric": ("amount",),
    "ignore": ("note",),
}


def train_quickly(dsn, table, **options):
    return train(
        dsn, table, TrainOptions(**{"epochs": 0, "dimensions": 33, "threads": 1} | options)
    )


def create_orders(db, dsn, **options):
    db.execute(ORDERS)
    train_quickly(dsn, "orders", **ORDERS_KINDS | options)


@contextmanager
def orders_database(server):
    """Yield the DSN of a new database with a trained table `orders`."""
    with fresh_database(server) as dsn:
        with psycopg.connect(dsn, autocommit=True) as db:
            create_orders(db, dsn)
        yield dsn


@contextmanager
def temporary_role(db):
    """Yield the name of a new role that can log in."""
    name = f"role_{uuid.uuid4().hex[:8]}"
    db.execute(sql.SQL("CREATE ROLE {} LOGIN").format(sql.Identifier(name)))
    try:
        yield name
    finally:
        db.execute("RESET ROLE")
        db.execute(sql.SQL("DROP OWNED BY {0} CASCADE; DROP ROLE {0}").format(sql.Identifier(name)))


def value_of(db, query, parameters=None):
    return db.execute(query, parameters).fetchone()[0]


def column_of(db, query, parameters=None):
    return [row[0] for row in db.execute(query, parameters)]


def plan_of(db, query, options="COSTS OFF"):
    return "\n".join(column_of(db, f"EXPLAIN ({options}) {query}"))


def refusal_of(db, query, parameters=None):
    """The diagnostics of the error that the query must raise."""
    with pytest.raises(psycopg.Error) as raised:
        db.execute(query, parameters)
    return raised.value.diag


def assert_same_scores(found, expected):
    """Compare two lists of scores in any order, to the tolerance that the editions promise."""

    def ordered(scores):
        return sorted(-9 if score is None else score for score in scores)

    assert any(score is not None for score in expected)
    assert ordered(found) == pytest.approx(ordered(expected), abs=1e-5)
