"""How values of every type find their tokens and buckets, in both editions."""

import psycopg
import pytest

from support.databases import fresh_database
from support.models import column_of, refusal_of, train_quickly, value_of

# Column: its type, and its value in row i.
CATEGORIES = {
    "small": ("smallint", "i - 3"),
    "big": ("bigint", "9007199254740990 + i"),
    "exact": ("numeric", "i * 1.250"),
    "single": ("real", "i / 10.0"),
    "double": ("float8", "i / 3.0::float8"),
    "padded": ("char(6)", "'p' || i"),
    "varying": ("varchar(5)", "lpad(i::text, 4, '0')"),
    "words": ("text", "(ARRAY['x  ', ' x', 'a b', 'a  b', 'A b', 'é', E'x\\ny', 'x '])[i + 1]"),
    "long": ("text", "(SELECT string_agg(md5((i * n)::text), '') FROM generate_series(1, 999) n)"),
    "caseless": ("citext", "'Name' || i"),
    "flag": ("boolean", "i % 2 = 0"),
    "uid": ("uuid", "md5(i::text)"),
    "mood": ("mood", "CASE WHEN i < 4 THEN 'low' ELSE 'high' END"),
    "price": ("price", "i * 2.5"),
    "day": ("date", "DATE '2024-03-01' + i"),
    "moment": ("timestamptz", "TIMESTAMPTZ '2024-03-01 00:00Z' + i * INTERVAL '7.5 hours'"),
    "local": ("timestamp", "TIMESTAMP '2024-03-01' + i * INTERVAL '1.5 seconds'"),
    "clock": ("timetz", "TIMETZ '10:00+02' + i * INTERVAL '1 hour'"),
    "span": ("interval", "i * INTERVAL '-12 hours'"),
    "host": ("inet", "'10.0.0.' || i"),
    "blob": ("bytea", "int4send(i)"),
    "days": ("date[]", "ARRAY[DATE '2024-03-01' + i]"),
}
NUMBERS = {
    "n_int": ("integer", "i * 10"),
    "n_big": ("bigint", "4611686018427387904 + i"),
    "n_exact": ("numeric", "(i - 2) * 0.1"),
    "n_single": ("real", "i / 10.0"),
    "n_double": ("float8", "10 ^ (i * 40 - 140)::float8"),
    "n_money": ("money", "i * 1.25"),
    "n_day": ("date", "DATE '1969-12-28' + i"),
    "n_moment": ("timestamptz", "TIMESTAMPTZ '2024-03-01 00:00Z' + i * INTERVAL '1 microsecond'"),
    "n_time": ("time", "TIME '10:00' + i * INTERVAL '1 hour'"),
    "n_span": ("interval", "i * INTERVAL '10 days'"),
}
COLUMNS = CATEGORIES | NUMBERS

ODD_SETTINGS = """
    SET DateStyle = 'SQL, DMY'; SET TimeZone = 'Asia/Kolkata'; SET extra_float_digits = -5;
    SET IntervalStyle = sql_standard; SET bytea_output = escape
"""


@pytest.fixture(scope="module")
def typed_dsn(server):
    with fresh_database(server) as dsn, psycopg.connect(dsn, autocommit=True) as db:
        values = ", ".join(
            f"({value})::{type_} AS {name}" for name, (type_, value) in COLUMNS.items()
        )
        db.execute(
            f"""CREATE EXTENSION citext; CREATE TYPE mood AS ENUM ('low', 'high');
                CREATE DOMAIN price AS numeric(6, 2);
                CREATE TABLE typed AS SELECT i, {values} FROM generate_series(0, 7) AS i"""
        )
        train_quickly(dsn, "typed", key="i", categorical=tuple(CATEGORIES), numeric=tuple(NUMBERS))
        yield dsn


@pytest.fixture
def typed(typed_dsn):
    with psycopg.connect(typed_dsn, autocommit=True) as connection:
        yield connection


@pytest.mark.parametrize("column", COLUMNS)
def test_every_stored_value_scores_alike_under_any_settings(typed, column):
    native = f"SELECT ai_similarity({column}, using_model_column(0, i)) FROM typed ORDER BY i"
    portable = f"SELECT sqldi.similarity('typed', '{column}', {column}::text, '0', 'i') FROM typed"
    scores = column_of(typed, native)
    assert None not in scores
    assert len(set(scores)) == value_of(typed, f"SELECT count(DISTINCT {column}) FROM typed")
    assert column_of(typed, portable) == pytest.approx(scores, abs=1e-5)

    typed.execute(ODD_SETTINGS)
    assert [row[0] for row in typed.execute(native, binary=True)] == scores


@pytest.mark.parametrize("column", CATEGORIES)
def test_training_stores_the_one_definition_of_a_token(typed, column):
    typed.execute(ODD_SETTINGS)
    assert set(column_of(typed, f"SELECT value FROM sqldi.embeddings('typed', '{column}')")) == set(
        column_of(typed, f"SELECT sqldi.token({column}) FROM typed")
    )


@pytest.mark.parametrize(
    ("column", "argument", "row"),
    [
        ("small", "1", 4),
        ("small", "'1'", 4),
        ("small", "' +01 '", 4),
        ("small", "1.0", 4),
        ("small", "1::float8", 4),
        ("small", "0.6", None),
        ("small", "'1.4'", None),
        ("small", "100000", None),
        ("small", "'NaN'::numeric", None),
        ("big", "9007199254740993", 3),
        ("exact", "2.5000", 2),
        ("exact", "5", 4),
        ("exact", "'-0.0'", 0),
        ("single", "0.1", 1),
        ("single", "0.1::real::float8", 1),
        ("single", "0.100000001", None),
        ("single", "1e300", None),
        ("double", "'-0'::float8", 0),
        ("double", "'Infinity'", None),
        ("padded", "'p1'", 1),
        ("padded", "'p1            '", 1),
        ("varying", "'0001'", 1),
        ("varying", "'0001'::char(9)", 1),
        ("varying", "1", None),
        ("varying", "'000100'", None),
        ("words", "'x  '", 0),
        ("words", "''", None),
        ("words", "'a  b'", 3),
        ("words", "'a B'", None),
        ("words", "'x'", None),
        ("caseless", "'NAME2'", 2),
        ("flag", "'yes'", 0),
        ("uid", "upper(md5('3'))", 3),
        ("mood", "'low'", 0),
        ("price", "2.5", 1),
        ("price", "2.501", None),
        ("day", "'March 2, 2024'", 1),
        ("day", "TIMESTAMP '2024-03-02'", 1),
        ("day", "'2024-03-02 10:00'", None),
        ("day", "'infinity'", None),
        ("moment", "'2024-03-01 09:30+02'", 1),
        ("clock", "'09:00+00'", 1),
        ("span", "'-1 day'", 2),
        ("host", "'10.0.0.1'", 1),
        ("n_int", "14.9", 1),
        ("n_int", "'15.1'", 2),
        ("n_int", "15.1::float8", 2),
        ("n_int", "-1e9", 0),
        ("n_int", "1e1000", 7),
        ("n_int", "'NaN'::float8", None),
        ("n_int", "'-Infinity'", None),
        ("n_big", "4611686018427387906", 2),
        ("n_exact", "0", 2),
        ("n_exact", "0.1000", 3),
        ("n_double", "1e-1000", 0),
        ("n_double", "'Infinity'::float8", None),
        ("n_day", "'1969-12-29 13:00'", 2),
        ("n_day", "DATE 'infinity'", None),
        ("n_moment", "TIMESTAMPTZ '1900-01-01'", 0),
        ("n_span", "'1 month'", 3),
    ],
)
def test_an_argument_is_converted_to_the_column(typed, column, argument, row):
    native, portable = typed.execute(
        f"""SELECT ai_similarity({column}, {argument}),
                   sqldi.similarity('typed', '{column}', {column}::text, ({argument})::text)
            FROM typed WHERE i = {row or 0}"""
    ).fetchone()
    assert native == (None if row is None else 1)
    assert portable == (None if row is None else pytest.approx(1, abs=1e-6))


def test_a_literal_is_read_under_the_callers_settings(typed):
    typed.execute(ODD_SETTINGS)
    query = """SELECT ai_similarity(day, '02/03/2024'), ai_similarity(moment, '01/03/2024 13:00'),
                      ai_similarity(day, TIMESTAMPTZ '02/03/2024 00:00')
               FROM typed WHERE i = 1"""
    assert typed.execute(query).fetchone() == (1, 1, 1)


@pytest.mark.parametrize("column", ["small", "double", "day", "mood", "uid", "n_int", "n_day"])
def test_input_that_cannot_be_parsed_raises(typed, column):
    native = refusal_of(typed, f"SELECT ai_similarity({column}, 'nonsense') FROM typed")
    portable = refusal_of(typed, f"SELECT sqldi.commonality('typed', '{column}', 'nonsense')")
    assert native.sqlstate == portable.sqlstate
    assert native.sqlstate.startswith("22")


def test_late_values_empty_rows_and_empty_columns_score_null(db, dsn):
    db.execute(
        """CREATE TABLE t (id text, vendor text, kind text, void integer, blank text);
           INSERT INTO t VALUES ('a', 'v1', 'x'), ('b', 'v2', 'y'), ('empty', NULL, NULL)"""
    )
    train_quickly(dsn, "t", key="id", categorical=("vendor", "kind", "blank"), numeric=("void",))
    db.execute("INSERT INTO t VALUES ('late', 'newco', 'x', 1, 'new')")
    assert column_of(db, "SELECT id FROM t WHERE ai_similarity(id, 'a') IS NULL") == [
        "empty",
        "late",
    ]
    for column in ("void", "blank"):
        assert set(column_of(db, f"SELECT ai_commonality({column}) FROM t")) == {None}
        assert value_of(db, "SELECT sqldi.commonality('t', %s, '1')", [column]) is None
