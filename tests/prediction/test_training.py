"""What training stores for the columns that it predicts."""

import pytest

from sqldi.engines.run import refresh
from sqldi.errors import InputError
from sqldi.pg.relation import find_relation
from sqldi.store.exporting import export_model
from sqldi.store.importing import import_model
from support.models import column_of, create_orders, refusal_of, train_quickly, value_of

ODD_COLUMNS = """
CREATE TYPE mood AS ENUM ('calm', 'cross');
CREATE TABLE odd AS
SELECT i AS id, (ARRAY['calm', 'cross'])[i % 2 + 1]::mood AS mood, i % 3 = 0 AS flag, 'one' AS same,
       7.5 AS fixed, NULL::int AS empty, 'u' || i AS single, CASE WHEN i = 5 THEN 2.5 END AS lone,
       (ARRAY[1e308, -1e308, 1e-300, 0])[i % 4 + 1]::float8 AS wild,
       timestamp '2024-01-01' + i * interval '7 hours' AS at, 'w' || i % 2 || ' x' || i % 5 AS note,
       CASE WHEN i % 7 > 0 THEN ARRAY['t' || i % 3, 'all'] END AS tags
FROM generate_series(1, 120) AS i
"""


def part(db, name):
    query = """SELECT part_table::text FROM sqldi.models, sqldi._part_tables(model_id)
               WHERE deployed AND part = %s"""
    return value_of(db, query, [name])


def evaluations(db):
    query = f"""SELECT column_name, evaluation FROM {part(db, "predictors")}
                JOIN sqldi.columns USING (column_id) WHERE deployed"""
    return dict(db.execute(query).fetchall())


def test_votes_are_the_counts_of_the_table_and_a_refresh_counts_again(db, dsn):
    create_orders(db, dsn, predict=["kind", "amount"])
    judged = evaluations(db)
    assert judged["kind"]["accuracy"] == 1
    assert judged["kind"]["baseline_accuracy"] == 0.5
    assert judged["amount"]["r2"] > 0.99

    db.execute("DELETE FROM orders WHERE id < 'c2'")
    refresh(dsn, "orders")
    stored = f"""
        SELECT vendor.token, kind.token, agreeing::bigint
        FROM {part(db, "predictors")} p
        CROSS JOIN jsonb_array_elements(definition -> 'sources') WITH ORDINALITY AS s (own, source)
        JOIN {part(db, "votes")} v USING (column_id, source)
        CROSS JOIN unnest(outcomes, outcome_rows) AS vote (outcome, agreeing)
        JOIN {part(db, "codes")} vendor ON (vendor.column_id, vendor.code) = (2, v.code)
        JOIN {part(db, "codes")} kind ON (kind.column_id, kind.code) = (4, outcome)
        WHERE p.column_id = 4 AND jsonb_array_length(own -> 'terms') = 1
          AND definition -> 'terms' -> ((own -> 'terms' -> 0)::int - 1) -> 'column_id' = '2'"""
    counted = "SELECT vendor, kind, count(*) FROM orders GROUP BY 1, 2"
    assert sorted(db.execute(stored)) == sorted(db.execute(counted))


def test_all_takes_every_column_of_labels_or_numbers_and_survives_a_file(db, dsn, tmp_path):
    db.execute(ODD_COLUMNS)
    options = {"key": "id", "text": ["note"], "set": ["tags"], "categorical": ["single"]}
    train_quickly(dsn, "odd", predict="all", **options)
    judged = evaluations(db)
    assert judged.keys() == {"mood", "flag", "same", "fixed", "single", "lone", "wild", "at"}
    assert judged["mood"]["auc"] == judged["flag"]["auc"] == 1

    db.execute("ALTER TYPE mood RENAME VALUE 'cross' TO 'angry'; ALTER TABLE odd RENAME flag TO f")
    votes = column_of(db, f"SELECT v::text FROM {part(db, 'votes')} v")
    export_model(db, find_relation(db, "odd"), tmp_path / "model")
    import_model(db, find_relation(db, "odd"), tmp_path / "model")
    assert column_of(db, f"SELECT v::text FROM {part(db, 'votes')} v") == votes
    moods = f"SELECT token FROM {part(db, 'codes')} WHERE column_id = 2 ORDER BY code"
    assert column_of(db, moods) == ["calm", "angry"]
    refresh(dsn, "odd")
    assert "f" in evaluations(db)


def test_a_table_of_one_column(db, dsn):
    db.execute("""CREATE TABLE labels AS SELECT 'a' || i % 3 AS x FROM generate_series(1, 30) i;
                  CREATE TABLE numbers AS SELECT i / 2.0 AS x FROM generate_series(1, 30) i""")
    for table in ("labels", "numbers"):
        train_quickly(dsn, table, predict=["x"])
        assert evaluations(db)["x"]["rows"] == 30
        db.execute(f"DROP TABLE {table}")


def test_what_cannot_be_predicted_is_refused(db, dsn):
    create_orders(db, dsn)
    for name, phrase in [("id", "is the key"), ("note", "text"), ("knd", 'Did you mean "kind"')]:
        with pytest.raises(InputError) as raised:
            train_quickly(dsn, "orders", key="id", text=["note"], predict=[name])
        assert phrase in raised.value.message + raised.value.hint
    queue = "SELECT sqldi.enable_ai_query('orders', predicted_columns => '{knd}')"
    assert refusal_of(db, queue).sqlstate == "42703"
