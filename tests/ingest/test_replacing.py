"""Replacing the rows of a table whose design stays."""

import itertools
import re
import uuid
from datetime import date
from decimal import Decimal

import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

from sqldi.engines.run import train
from sqldi.errors import InputError, SqldiError
from sqldi.ingest import delimited
from sqldi.ingest.loading import LoadOptions, load
from sqldi.options import TrainOptions
from support.cli import run_cli
from support.training import scalar

KEY = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"
_numbers = itertools.count()


@pytest.fixture(scope="module", autouse=True)
def own_types(db):
    db.execute("""
        CREATE TYPE region AS ENUM ('EU', 'NA', 'Asia');
        CREATE DOMAIN amount AS numeric(6,2) CHECK (VALUE >= 0);
        CREATE DOMAIN price AS amount;
        CREATE TYPE pair AS (n numeric(3,1), word text)""")


@pytest.fixture
def table(db):
    def create(columns):
        name = f"designed{next(_numbers)}"
        db.execute(f"CREATE TABLE {name} ({columns.replace('SELF', name)})")
        return name

    return create


def quoted(cell):
    return '"' + cell.replace('"', '""') + '"'


HELD = [
    ("uuid", KEY.upper(), KEY),
    ("numeric(10,2)", "1.234,5", "1234.50"),
    ("numeric(10,2)", "1.2500", "1.25"),
    ("numeric(10,2)", "1255e-2", "12.55"),
    ("numeric(3,-2)", "1200", "1200"),
    ("smallint", "12.00", "12"),
    ("bigint", "9223372036854775807", "9223372036854775807"),
    ("real", "0.1", "0.1"),
    ("real", "16777216", "1.6777216e+07"),
    ("double precision", "0.10000000000000001", "0.1"),
    ("price", "€ 3,50", "3.50"),
    ("varchar(5)", "00412", "00412"),
    ("varchar(5)", "Größe", "Größe"),
    ("text", "1,50", "1,50"),
    ("region", "NA", "NA"),
    ("region", "N/A", None),
    ("boolean", "yes", "true"),
    ("date", "14.03.2024", "2024-03-14"),
    ("date", "3/14/2024 12:00 AM", "2024-03-14"),
    ("date", "infinity", "infinity"),
    ("timestamp(0)", "14 Mar 2024 1:15:02.000 pm", "2024-03-14 13:15:02"),
    ("timestamptz", "2024-03-14T10:00:00.5+02:00", "2024-03-14 08:00:00.5+00"),
    ("time(1)", "1:15:00.5 pm", "13:15:00.5"),
    ("interval day", "3 days", "3 days"),
    ("json", '{"a":  "x\u00a0y"}', '{"a":  "x\u00a0y"}'),
    ("text[]", '["a,b", "say \\"x\\"", null, "NULL"]', '{"a,b","say \\"x\\"",NULL,"NULL"}'),
    ("integer[]", "[[1, 2.0], [3, 4]]", "{{1,2},{3,4}}"),
    ("amount[]", "{1.5,NULL}", "{1.50,NULL}"),
    ("jsonb[]", '[{"a": 1.5}, "b"]', '{"{\\"a\\": 1.5}","\\"b\\""}'),
    ("daterange", "[2024-01-01,2024-01-31]", "[2024-01-01,2024-02-01)"),
    ("pair", "(1.5,a)", "(1.5,a)"),
]


@pytest.mark.parametrize(("sql_type", "written", "stored"), HELD)
def test_a_value_is_read_as_the_columns_type(loaded, table, sql_type, written, stored):
    name = table(f"n integer, v {sql_type}")
    rows = loaded(f"n;v\n1;\n2;{quoted(written)}\n", name, replace=True).rows
    assert rows == [("1", None), ("2", stored)]


NOT_HELD = [
    ("uuid", "abc"),
    ("numeric(10,2)", "1.2345"),
    ("numeric(10,2)", "1e-3"),
    ("numeric(4,2)", "100"),
    ("numeric(3,-2)", "1250"),
    ("integer", "1.5"),
    ("integer", "many"),
    ("integer", "00412"),
    ("smallint", "40000"),
    ("real", "16777217"),
    ("double precision", "9007199254740993"),
    ("money", "1.2345"),
    ("price", "0.001"),
    ("price", "-1"),
    ("varchar(3)", "abcd"),
    ('"char"', "ab"),
    ("region", "Mars"),
    ("boolean", "maybe"),
    ("date", "2024-03-14 10:00"),
    ("date", "2024-02-30"),
    ("timestamp", "2024-03-14 10:00+02"),
    ("timestamp(0)", "2024-03-14 10:00:00.5"),
    ("timestamptz", "2024-03-14 10:00:00.1234567Z"),
    ("time(0)", "10:00:00.5"),
    ("interval day", "3 days 4 hours"),
    ("interval(0)[]", "{1500 ms}"),
    ("jsonb", "{a}"),
    ("tsvector", "a:x"),
    ("numeric(4,1)[]", "{1.5,2.55}"),
    ("amount[]", "[1.555]"),
    ("date[]", "{03/04/2024}"),
    ("daterange", "[2024-01-01 10:00,)"),
    ("pair", "(1.55,a)"),
]


@pytest.mark.parametrize(("sql_type", "written"), NOT_HELD)
def test_a_value_that_would_change_is_refused(loaded, table, db, sql_type, written):
    name = table(f"n text, v {sql_type}")
    db.execute(f"INSERT INTO {name} VALUES ('old')")
    with pytest.raises(SqldiError) as refusal:
        loaded(f'n;v\n"a\nb";\n\nc;{quoted(written)}\nd;\n', name, replace=True)
    assert f"line 5 has {written!r}" in refusal.value.message
    assert "column v" in refusal.value.message.lower()
    assert "--alter" in refusal.value.hint or written == "-1"
    assert db.execute(f"TABLE {name}").fetchall() == [("old", None)]


@pytest.mark.parametrize(
    ("constraint", "last_row", "fault"),
    [
        ("UNIQUE (word)", "90,w3,1", "'w3' in column word"),
        ("CHECK (boss < id + 5)", "90,x,99", "'99' in column boss and '90' in column id"),
        ("FOREIGN KEY (boss) REFERENCES SELF", "90,x,77", "'77' in column boss"),
        ("FOREIGN KEY (boss) REFERENCES SELF INITIALLY DEFERRED", "90,x,77", "'77' in column boss"),
        ("CHECK (true)", "90,NULL,1", "'NULL' in column word"),
    ],
)
def test_a_broken_constraint_is_found(loaded, table, monkeypatch, constraint, last_row, fault):
    monkeypatch.setattr(delimited, "BATCH_BYTES", 40)
    name = table(f"id integer PRIMARY KEY, word text NOT NULL, boss integer, {constraint}")
    rows = "".join(f"{n},w{n},{n + 1 if n < 20 else 1}\n" for n in range(1, 21))
    with pytest.raises(SqldiError, match=f"line 22 has {fault}") as refusal:
        loaded(f"id,word,boss\n{rows}{last_row}\n", name, replace=True)
    assert refusal.value.sqlstate.startswith("23")
    assert "--alter" not in refusal.value.hint


def test_the_design_and_the_model_stay(dsn, db, tmp_path):
    db.execute("""
        CREATE TABLE orders (
            id uuid PRIMARY KEY, number integer GENERATED ALWAYS AS IDENTITY,
            "Zip Code" varchar(5), "order" region, unitprice numeric(10,2) CHECK (unitprice > 0),
            doubled numeric GENERATED ALWAYS AS (2 * unitprice) STORED, origin text DEFAULT 'file');
        CREATE INDEX ON orders ("Zip Code");
        GRANT SELECT (id) ON orders TO PUBLIC;
        CREATE VIEW prices AS SELECT id, unitprice FROM orders;
        CREATE FUNCTION shout() RETURNS trigger LANGUAGE plpgsql
            AS 'BEGIN NEW.origin = upper(NEW.origin); RETURN NEW; END';
        CREATE TRIGGER shout BEFORE INSERT ON orders FOR EACH ROW EXECUTE FUNCTION shout();
        INSERT INTO orders (id, "Zip Code", "order", unitprice)
            SELECT gen_random_uuid(), n % 3, 'EU', n FROM generate_series(1, 9) n""")
    train(dsn, "orders", TrainOptions(epochs=0, threads=1, dimensions=4, categorical=("Zip Code",)))
    design = """
        SELECT array_agg(a::text ORDER BY attnum),
               (SELECT array_agg(objid ORDER BY objid) FROM pg_depend WHERE refobjid = attrelid),
               sqldi.similarity('orders', 'Zip Code', '1', '2')
        FROM pg_attribute a WHERE attrelid = 'orders'::regclass GROUP BY attrelid"""
    before = db.execute(design).fetchone()
    assert None not in before

    path = tmp_path / "orders.csv"
    path.write_text(f"UnitPrice;Order;zip code;ID;Doubled\n1,5;NA;00412;{KEY};wrong\n")
    notices = load(dsn, path, options=LoadOptions(replace=True)).notices
    assert db.execute(design).fetchone() == before
    assert scalar(db, "SELECT orders::text FROM orders") == f"({KEY},10,00412,NA,1.50,3.00,FILE)"
    assert "number, origin: not in the data, so filled by the table." in notices
    assert "doubled: left out, as the table computes it." in notices


def test_other_columns_or_types_need_the_option(loaded, table, db, dsn, tmp_path):
    name = table("n smallint, total numeric(10,2)")
    for content, options, fault in [
        ("n\n1\n", {}, "the data has no column total"),
        ("n,total,city\n1,2,Rome\n", {}, "the table has no column city"),
        (",n,total\n0,1,2\n", {}, "the table has no column column_1"),
        ("n,total\n1,2\n", {"types": {"n": "text"}}, "n is smallint, and --type asks for text"),
    ]:
        with pytest.raises(InputError, match=f"(?s){fault}.*--alter"):
            loaded(content, name, replace=True, **options)
    same = {"n": "smallint", "total": "numeric"}
    assert loaded("n,total,\n007,2,\n", name, replace=True, types=same).rows == [("7", "2.00")]
    assert loaded("1,2\n", name, replace=True, header_line=0).rows == [("1", "2.00")]
    with pytest.raises(InputError, match="cannot be 'smallint'"):
        loaded("n\n1\n", replace=True, types={"n": "smallint"})

    path = tmp_path / "new.csv"
    path.write_text("n,city\nx,Rome\n")
    notes = run_cli("load", path, "--table", name, "--replace", "--alter", "--dsn", dsn).stderr
    changes = "added city; changed n from smallint to text; dropped total"
    assert changes in " ".join(notes.split())
    assert db.execute(f"TABLE {name}").fetchall() == [("x", "Rome")]


@pytest.mark.parametrize("counter", ["serial", "bigint GENERATED ALWAYS AS IDENTITY"])
def test_a_sequence_moves_past_the_loaded_numbers_and_never_back(loaded, table, db, counter):
    name = table(f"id {counter} PRIMARY KEY")
    insert = f"INSERT INTO {name} DEFAULT VALUES RETURNING id"
    for content, following in (("id\n1\n", 2), ("id\n40\n7\n", 41), ("id\n3\n", 42)):
        loaded(content, name, replace=True)
        assert scalar(db, insert) == following


def test_a_time_without_a_zone_takes_the_sessions(loaded, table, monkeypatch):
    monkeypatch.setenv("PGTZ", "Asia/Tokyo")
    result = loaded("seen\n2024-03-14 09:00\n", table("seen timestamptz"), replace=True)
    assert result.rows == [("2024-03-14 00:00:00+00",)]
    assert "Asia/Tokyo" in result.notices


def test_a_table_that_changes_meanwhile_is_refused(dsn, db, table):
    name = table("v numeric")

    def narrow(done):
        if done <= 0.4:
            db.execute(f"ALTER TABLE {name} ALTER v TYPE numeric(5)")

    with pytest.raises(InputError, match="columns changed"):
        load(dsn, pd.DataFrame({"v": [1.5]}), name, LoadOptions(replace=True), narrow)


def test_every_format_gives_the_same_row(loaded, table, tmp_path):
    name = table("id uuid, zip char(5), n integer, total price, day date, tags text[], doc jsonb")
    expected = [(KEY, "00412", "3", "1.50", "2024-03-14", "{a,b}", '{"k": 1}')]
    frame = pd.DataFrame(
        {
            "id": [uuid.UUID(KEY)],
            "zip": ["00412"],
            "n": [3.0],
            "total": [1.5],
            "day": pd.to_datetime(["2024-03-14"]),
            "tags": [["a", "b"]],
            "doc": [{"k": 1}],
        }
    )
    assert loaded(frame, name, replace=True).rows == expected

    stored = frame.assign(id=[uuid.UUID(KEY).bytes], total=[Decimal("1.500")], day=["14.03.2024"])
    parquet.write_table(pa.table(stored), tmp_path / "data.parquet")
    assert loaded(tmp_path / "data.parquet", name, replace=True).rows == expected

    book = openpyxl.Workbook()
    book.active.append(list(frame))
    book.active.append([KEY, 412, 3, 1.5, date(2024, 3, 14), "{a,b}", '{"k": 1}'])
    book.active["B2"].number_format = "00000"
    book.save(tmp_path / "data.xlsx")
    assert loaded(tmp_path / "data.xlsx", name, replace=True).rows == expected


@pytest.mark.parametrize(
    ("sql_type", "value"),
    [
        ("numeric(10,2)", 0.1 + 0.2),
        ("real", 0.123456789),
        ("double precision", 2**53 + 1),
        ("character varying(2)", "ab "),
        ("timestamp", pd.Timestamp("2024-03-14 00:00:00.000000001")),
        ("timestamp", pd.Timestamp("2024-03-14", tz="Asia/Tokyo")),
        ("interval", pd.Timedelta(1500, "ns")),
        ("integer[]", [1.5]),
    ],
)
def test_a_frames_value_that_would_change_is_refused(loaded, table, sql_type, value):
    with pytest.raises(InputError, match=re.escape(f"v is {sql_type}, and row 1 has")):
        loaded(pd.DataFrame({"v": [value]}), table(f"v {sql_type}"), replace=True)


def test_a_frames_codes_are_written_in_full_beside_a_gap(loaded, table):
    frame = pd.DataFrame({"code": [12345678901234, None]})
    assert loaded(frame, table("code text"), replace=True).rows == [("12345678901234",), (None,)]


def test_generated_columns_alone_are_refused(loaded, table):
    with pytest.raises(InputError, match="computes all"):
        loaded("v\n1\n", table("v integer GENERATED ALWAYS AS (1) STORED"), replace=True)


def test_a_frames_dicts_keep_their_own_keys(loaded, table):
    frame = pd.DataFrame({"doc": [{"a": 1}, {"b": [2.5, pd.NA]}, {"a": "x"}, None]})
    expected = ['{"a": 1}', '{"b": [2.5, null]}', '{"a": "x"}', None]
    assert loaded(frame, table("doc jsonb"), replace=True).column("doc") == expected
    assert loaded(frame[:2]).column("doc") == expected[:2]


def test_a_refusal_escapes_the_columns_name(loaded, table):
    with pytest.raises(SqldiError, match=r"line 2 has 'x' in column a\\") as refusal:
        loaded("a\nx\n", table('"a\x1b" uuid'), replace=True)
    assert "\x1b" not in str(refusal.value)
