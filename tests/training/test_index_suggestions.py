"""The indexes that `sqldi train` suggests for the ranked scan."""

import json

import psycopg
import pytest

from sqldi.query.indexes import suggest_indexes

CREATE_SALES = """
CREATE TABLE sales AS
SELECT 's' || i AS id, 'v' || i % 1200 AS "Vendor", 'k' || i % 5 AS kind, i % 1500 * 1.5 AS amount
FROM generate_series(1, 3000) AS i
"""
KINDS = {"id": "key", "Vendor": "categorical", "kind": "categorical"}
TOKENS = {"id": 3000, "Vendor": 1200, "kind": 5}


@pytest.fixture(autouse=True)
def sales(db):
    db.execute(CREATE_SALES)


def suggested(db, table="sales", kinds=KINDS, tokens=TOKENS):
    return [index.column for index in suggest_indexes(db, table, kinds, tokens)]


def train(run_cli, dsn, table):
    result = run_cli("train", table, "--epochs", 0, "--dimensions", 8, "--json", "--dsn", dsn)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)["suggested_indexes"], result.stderr


def test_the_printed_statements_run_and_settle_it(db, dsn, run_cli):
    indexes, notices = train(run_cli, dsn, "sales")

    assert indexes == [
        {"column": "id", "values": 3000, "statement": "CREATE INDEX ON sales (id);"},
        {"column": "Vendor", "values": 1200, "statement": 'CREATE INDEX ON sales ("Vendor");'},
    ]
    for line in notices.splitlines():
        if "CREATE INDEX" in line:
            db.execute(line)
    assert suggested(db) == []


def test_a_view_points_to_its_base_table(db, dsn, run_cli):
    db.execute("CREATE VIEW recent AS SELECT * FROM sales")
    indexes, notices = train(run_cli, dsn, "recent")

    assert [(index["column"], index["statement"]) for index in indexes] == [
        ("id", None),
        ("Vendor", None),
    ]
    assert "base table's column needs the index" in notices
    assert "CREATE INDEX" not in notices


@pytest.mark.parametrize(
    ("definition", "serves"),
    [
        ('("Vendor", kind)', True),
        ('(kind, "Vendor")', False),
        ('USING hash ("Vendor")', False),
        ('(lower("Vendor"))', False),
        ('("Vendor") WHERE amount > 0', False),
    ],
)
def test_only_a_whole_btree_that_starts_with_the_column_serves(db, definition, serves):
    db.execute(f"CREATE INDEX ON sales {definition}")
    assert suggested(db) == (["id"] if serves else ["id", "Vendor"])


def test_an_invalid_index_does_not_serve(db):
    with pytest.raises(psycopg.errors.UniqueViolation):
        db.execute('CREATE UNIQUE INDEX CONCURRENTLY ON sales ("Vendor")')
    assert suggested(db) == ["id", "Vendor"]


@pytest.mark.parametrize(
    "create",
    [
        "CREATE MATERIALIZED VIEW other AS SELECT * FROM sales",
        """CREATE TABLE other (LIKE sales) PARTITION BY LIST (kind);
           CREATE TABLE rest PARTITION OF other DEFAULT""",
    ],
)
def test_materialized_views_and_partitioned_tables(db, create):
    db.execute(create)
    indexes = suggest_indexes(db, "other", KINDS, TOKENS)

    assert len(indexes) == 2
    for index in indexes:
        db.execute(index.statement)
    assert suggested(db, "other") == []


def test_only_the_three_largest_categorical_columns(db):
    db.execute("CREATE TABLE wide (a text, b text, c text, d text)")
    tokens = {"a": 2000, "b": 5000, "c": 3000, "d": 4000}
    assert suggested(db, "wide", dict.fromkeys(tokens, "categorical"), tokens) == ["b", "d", "c"]


def test_no_index_is_suggested_that_cannot_be_built(db):
    db.execute("CREATE TABLE places (spot point)")
    assert suggested(db, "places", {"spot": "categorical"}, {"spot": 5000}) == []
