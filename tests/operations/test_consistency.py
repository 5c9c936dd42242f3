"""What connections that stay open see of deploys and drops."""

import psycopg
import pytest

from support.answers import retrain, scores_of, scoring_queries
from support.editions import connect
from support.models import refusal_of


def outcomes(db, queries, **options):
    found = []
    for query in queries:
        try:
            found.append(db.execute(query, **options).fetchall())
        except psycopg.Error as error:
            found.append(error.sqlstate)
    return found


def test_prepared_statements_agree_with_a_new_connection(trained_db, trained_dsn):
    db, queries = trained_db, scoring_queries(trained_db)
    changes = [
        lambda: retrain(trained_dsn, 8),
        lambda: db.execute("SELECT sqldi.deploy('orders', 1)"),
        lambda: db.execute("SELECT sqldi.disable_ai_query('orders')"),
        lambda: retrain(trained_dsn, 9),
        lambda: db.execute("CREATE TABLE t AS TABLE orders; DROP TABLE orders"),
        lambda: (db.execute("ALTER TABLE t RENAME TO orders"), retrain(trained_dsn, 10)),
    ]
    with connect(trained_dsn) as old:
        old.execute("SET plan_cache_mode = force_generic_plan")
        last = outcomes(old, queries, prepare=True)
        for change in changes:
            change()
            with connect(trained_dsn) as new:
                expected = outcomes(new, queries)
            assert outcomes(old, queries, prepare=True) == expected != last
            last = expected


@pytest.mark.parametrize("isolation", ["REPEATABLE READ", "SERIALIZABLE"])
def test_a_reader_keeps_its_version_or_can_retry(trained_db, trained_dsn, isolation):
    first = scores_of(trained_db)
    with connect(trained_dsn) as idle:
        idle.execute(f"BEGIN ISOLATION LEVEL {isolation}; SELECT 1")
        with connect(trained_dsn) as reader:
            reader.execute(f"BEGIN ISOLATION LEVEL {isolation}; SELECT 1")
            for dimensions in (8, 9):
                retrain(trained_dsn, dimensions)
                assert scores_of(reader) == first
            reader.execute("COMMIT")
        retrain(trained_dsn, 10)

        for query in scoring_queries(trained_db):
            idle.execute("SAVEPOINT attempt")
            assert refusal_of(idle, query).sqlstate == "40001"
            idle.execute("ROLLBACK TO attempt")
        idle.execute("ROLLBACK")
        assert scores_of(idle) == scores_of(trained_db) != first
