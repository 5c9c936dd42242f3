"""A source is read whole, although one of its tables is emptied and filled again meanwhile."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from support.editions import connect
from support.models import train_quickly
from support.training import CREATE_PURCHASES
from support.waiting import wait_for

SETUP = f"""
{CREATE_PURCHASES};
CREATE TABLE parent (LIKE purchases) PARTITION BY LIST (kind);
CREATE TABLE b PARTITION OF parent DEFAULT;
INSERT INTO b TABLE purchases;
CREATE VIEW inner_one AS TABLE b;
CREATE MATERIALIZED VIEW stored AS TABLE purchases WITH NO DATA;
CREATE FUNCTION rows_of_b() RETURNS SETOF b LANGUAGE plpgsql STABLE
    AS 'BEGIN RETURN QUERY TABLE b; END'
"""
REFILL = "TRUNCATE b; INSERT INTO b TABLE purchases"


@pytest.mark.parametrize(
    ("second_half", "rewrite"),
    [
        ("inner_one", REFILL),
        ("parent", REFILL),
        ("rows_of_b()", REFILL),
        ("stored", "REFRESH MATERIALIZED VIEW stored"),
    ],
)
def test_a_view_is_not_trained_half_empty(edition_db, edition_dsn, second_half, rewrite):
    edition_db.execute(SETUP)
    edition_db.execute(
        f"CREATE VIEW whole AS TABLE purchases UNION ALL SELECT * FROM {second_half}"
    )
    with ThreadPoolExecutor() as pool, connect(edition_dsn) as writer:
        with writer.transaction():
            writer.execute(rewrite)
            run = pool.submit(train_quickly, edition_dsn, "whole", ignore=["id"], dimensions=4)
            wait_for(edition_db, "EXISTS (SELECT FROM pg_locks WHERE NOT granted)")
        assert run.result().rows == 4000
