"""Every kind of relation, name and value reaches the model intact."""

import numpy as np
import pyarrow as pa
import pytest
from psycopg import sql

from sqldi.engines.run import train
from sqldi.options import TrainOptions
from sqldi.source.copy_out import stream_columns
from support.training import assert_vendor_groups_separate, scalar, similarity, stored_vectors

ODD_VALUES = [
    "\ufeffmarked",
    "",
    " ",
    "NULL",
    "NA",
    "\\N",
    "\\.",
    'say "hi"',
    '"',
    "a,b",
    "two\nlines",
    "\r\n",
    "00412",
    "412",
    "naïve 数据 🙂",
    "x" * 3_000_000,
]


@pytest.mark.usefixtures("purchases")
@pytest.mark.parametrize(
    "definition",
    [
        "CREATE TABLE source AS TABLE purchases ORDER BY md5(id)",
        "CREATE VIEW source AS TABLE purchases",
        "CREATE MATERIALIZED VIEW source AS TABLE purchases",
        """CREATE TABLE source (LIKE purchases) PARTITION BY LIST (kind);
           CREATE TABLE fuel PARTITION OF source FOR VALUES IN ('fuel');
           CREATE TABLE other PARTITION OF source DEFAULT;
           INSERT INTO source TABLE purchases""",
    ],
    ids=["table", "view", "materialized view", "partitioned table"],
)
def test_each_kind_of_relation(db, dsn, definition):
    db.execute(definition)
    result = train(dsn, "source")

    assert (result.version, result.rows) == (1, 2000)
    assert result.tokens == {"id": 2000, "vendor": 20, "kind": 2, "site": 2, "amount": 14}
    assert_vendor_groups_separate(db, "source")


def test_odd_names(db, dsn):
    names = ['say "hi"', "100%s {0}", "select", "a,b\nc", "Ünï", "x", "source"]
    table = sql.Identifier("Sales Dept", "it's 100%s {x}")
    columns = [
        sql.SQL("mod(i, 3)::{} AS {}").format(sql.SQL(kind), sql.Identifier(name))
        for name, kind in zip(names, ["text", "bigint"] * 4, strict=False)
    ]
    db.execute('CREATE SCHEMA "Sales Dept"')
    db.execute(
        sql.SQL("CREATE TABLE {} AS SELECT 0 AS gone, {} FROM generate_series(1, 9) i").format(
            table, sql.SQL(", ").join(columns)
        )
    )
    db.execute(sql.SQL("ALTER TABLE {} DROP gone").format(table))

    result = train(dsn, table.as_string(), TrainOptions(key=names[0]))

    assert result.tokens == dict.fromkeys(names, 3)
    for name in names:
        assert similarity(db, table.as_string(), name, "1", "1") == pytest.approx(1)


@pytest.mark.parametrize("batch_rows", [1, 3, 100])
def test_one_column_of_odd_values_and_nulls_is_read_exactly(db, batch_rows):
    values = [*ODD_VALUES[:1], None, None, *ODD_VALUES[1:], None]
    query = sql.SQL("SELECT unnest({}::text[])").format(values)
    batches = stream_columns(db, query, [pa.large_string()], batch_rows)
    assert [value for (column,) in batches for value in column.tolist()] == values


def test_odd_values_are_stored_as_keys_and_as_labels(db, dsn):
    db.execute("CREATE TABLE t (k text, v text, w text DEFAULT 'w')")
    db.execute("INSERT INTO t SELECT v, v FROM unnest(%s::text[]) v", [[*ODD_VALUES, None]])
    result = train(dsn, "t", TrainOptions(key="k", categorical=["v", "w"]))

    # A blank is a missing value, except in a key.
    labels = [v for v in ODD_VALUES if v.strip()]
    expected = {("k", v) for v in ODD_VALUES} | {("v", v) for v in labels} | {("w", "w")}
    assert stored_vectors(db, result).keys() == expected
    scored = scalar(db, "SELECT count(sqldi.similarity('t', 'k', k, v, 'v')) FROM t")
    assert scored == len(labels)


def test_buckets_in_sql_hold_the_rows_that_training_put_in_them(db, dsn):
    # Settings that would change what is read, if training let them.
    db.execute(f"ALTER DATABASE {db.info.dbname} SET extra_float_digits = -10")
    db.execute(f"ALTER DATABASE {db.info.dbname} SET DateStyle = 'SQL, DMY'")
    db.execute(f"ALTER DATABASE {db.info.dbname} SET TimeZone = 'Asia/Kolkata'")
    expressions = {
        "double": "sin(i) * 10 ^ (i % 9)",
        "single": "(i / 10.0)::real",
        "huge": "i * 1e400",
        "serial": "9007199254740992 + i",
        "fine": "1 + i * 1e-30",
        "cost": "(i / 3.0)::money",
        "day": "date '0001-01-01' + i * 7000000",
        "moment": "timestamptz '2020-01-01 00:00Z' + i * interval '1 ms'",
        "clock": "timetz '00:00+05' + i * interval '5 min'",
        "wait": "(i - 99) * interval '7 hours'",
    }
    columns = ", ".join(f'{expression} AS "{name}"' for name, expression in expressions.items())
    db.execute(f"CREATE TABLE t AS SELECT {columns} FROM generate_series(1, 200) i")
    train(dsn, "t", TrainOptions(numeric=list(expressions), epochs=0))

    for name in expressions:
        scored = db.execute(
            f'SELECT (sqldi._tokens_in(model, "{name}"::text))[1], count(*) '
            f"FROM t, sqldi._resolve('t', '{name}') model GROUP BY 1"
        )
        stored = db.execute("SELECT token, rows FROM sqldi.buckets WHERE column_name = %s", [name])
        assert dict(scored) == dict(stored), name
    with_origin = "SELECT column_name, count(*) FROM sqldi.buckets WHERE origin > 0 GROUP BY 1"
    assert dict(db.execute(with_origin)) == {"serial": 20, "fine": 20}


@pytest.mark.usefixtures("purchases")
def test_missing_and_constant_values(db, dsn):
    db.execute("""
        UPDATE purchases SET amount = NULL WHERE substr(id, 2)::int % 3 = 0;
        UPDATE purchases SET amount = 'NaN' WHERE id = 'c1';
        UPDATE purchases SET amount = 'Infinity' WHERE id = 'c2';
        ALTER TABLE purchases ADD no_label text, ADD no_number float8, ADD same int DEFAULT 7;
        INSERT INTO purchases (id, same) VALUES ('blank', NULL), (NULL, 7)""")
    result = train(dsn, "purchases")

    assert_vendor_groups_separate(db)
    assert all(np.isfinite(vector).all() for vector in stored_vectors(db, result).values())
    assert similarity(db, "purchases", "id", "blank", "c1") is None
    assert similarity(db, "purchases", "no_number", "1", "2") is None
    assert similarity(db, "purchases", "same", "7", "7") == pytest.approx(1)
    columns = db.execute("SELECT column_name, tokens, rows, centroid, cuts FROM sqldi._columns")
    found = {name: rest for name, *rest in columns}
    assert found["no_label"] == [0, 0, None, None]
    assert found["no_number"] == [0, 0, None, []]
    assert found["amount"][:2] == [14, 1332]
    assert found["id"][:2] == [2000, 2000]


@pytest.mark.usefixtures("purchases")
def test_a_value_seen_once_joins_its_group(db, dsn):
    db.execute("INSERT INTO purchases VALUES ('once', 'solo', 'fuel', 'depot', 52)")
    train(dsn, "purchases")
    near, far = (similarity(db, "purchases", "vendor", "solo", other) for other in ("v1", "v11"))
    assert near > 0 > far


@pytest.mark.usefixtures("purchases")
@pytest.mark.parametrize(("rows", "dimensions"), [(1, 128), (5, 2), (5, 2000)])
def test_tiny_tables(db, dsn, rows, dimensions):
    db.execute(f"CREATE TABLE tiny AS TABLE purchases LIMIT {rows}")
    result = train(dsn, "tiny", TrainOptions(dimensions=dimensions))

    assert result.tokens["id"] == rows
    assert {len(vector) for vector in stored_vectors(db, result).values()} == {dimensions}
    assert similarity(db, "tiny", "id", "c1", "c1") == pytest.approx(1)


@pytest.mark.usefixtures("purchases")
def test_a_lone_column_still_tells_keys_apart(db, dsn):
    db.execute("CREATE VIEW narrow AS SELECT id, vendor FROM purchases")
    train(dsn, "narrow")
    assert similarity(db, "narrow", "id", "c1", "c21") == pytest.approx(1)
    assert similarity(db, "narrow", "id", "c1", "c2") < 0.5


def test_a_key_with_no_values(db, dsn):
    db.execute("CREATE TABLE t AS SELECT NULL::text AS k, 'a' AS v")
    assert train(dsn, "t", TrainOptions(key="k")).tokens == {"k": 0, "v": 1}
