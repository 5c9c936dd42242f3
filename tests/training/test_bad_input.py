"""Bad input gets one message with a hint, and changes nothing."""

import pytest
from psycopg.conninfo import make_conninfo

from sqldi.engines.run import train
from sqldi.errors import InputError, SqldiError
from sqldi.options import TrainOptions
from support.cli import assert_refused
from support.databases import fresh_database
from support.training import CREATE_PURCHASES, catalog_state

UNUSABLE_SOURCES = """
CREATE TABLE no_rows (LIKE purchases);
CREATE TABLE no_columns AS SELECT;
CREATE TABLE only_key AS SELECT id, '{}'::jsonb AS document FROM purchases;
CREATE TABLE only_nulls AS SELECT NULL::text AS label, 'NaN'::float8 AS number;
CREATE MATERIALIZED VIEW unfilled AS TABLE purchases WITH NO DATA;
CREATE SEQUENCE counter
"""


@pytest.fixture(autouse=True)
def sources_that_stay_untrained(db):
    db.execute(CREATE_PURCHASES)
    db.execute(UNUSABLE_SOURCES)
    yield
    assert not any(catalog_state(db).values())


@pytest.mark.parametrize(
    ("arguments", "phrase"),
    [
        (["[red]nowhere"], "There is no table or view [red]nowhere"),
        (["purchases", "--ignore", "site,Vendr"], 'Did you mean "vendor"?'),
        (["purchases", "--key", "id,nope"], 'no column "nope"'),
        (["purchases", "--epochs", "-1"], "from 0 to 1000"),
        (["purchases", "--null-values", "Amont=0"], 'Did you mean "amount"?'),
        (["purchases", "--null-values", "amount=none"], "cannot occur in column"),
        (["no_rows"], "has no rows"),
        (["only_key"], "no column to learn from"),
    ],
)
def test_refused_by_the_command(dsn, run_cli, arguments, phrase):
    result = run_cli("train", *arguments, "--dsn", dsn)
    assert_refused(result, phrase, "Hint: ")
    assert result.stdout == ""


@pytest.mark.parametrize(
    ("table", "options", "phrase"),
    [
        ("two words", {}, "table"),
        ("a.b.c.d", {}, "not a valid table name"),
        ("elsewhere.public.purchases", {}, "not a valid table name"),
        ("counter", {}, "not a permanent table or view"),
        ("no_columns", {}, "no column to learn from"),
        ("only_nulls", {}, "no values to learn from"),
        ("unfilled", {}, "has not been populated"),
        ("purchases", {"numeric": ["vendor"]}, "cannot be numeric"),
        ("purchases", {"ignore": ["vendor", "kind", "site", "amount"]}, "no column to learn from"),
    ],
)
def test_refused_by_the_library(dsn, table, options, phrase):
    with pytest.raises(SqldiError, match=phrase) as raised:
        train(dsn, table, TrainOptions(**options))
    assert raised.value.hint


def test_invalid_options():
    for options, phrase in [
        ({"dimensions": 1}, "from 2 to 2000"),
        ({"dimensions": 2001}, "from 2 to 2000"),
        ({"epochs": 1.5}, "whole number"),
        ({"seed": -1}, "whole number"),
        ({"threads": 0}, "whole number"),
        ({"key": []}, "key cannot be"),
        ({"memory": "lots"}, "such as 800MB"),
        ({"memory": 2048}, "such as 800MB"),
        ({"memory": "100 MB"}, "512MB or more"),
        ({"null_values": "N/A"}, "list of strings"),
        ({"column_null_values": ["N/A"]}, "list for each column"),
        ({"engine": "hadoop"}, "local or spark"),
        ({"master": "local"}, "--engine spark"),
        ({"deploy": "no"}, "true or false"),
        ({"ignore": "site"}, "list of column names"),
        ({"key": "a", "numeric": ["a"]}, "both key and numeric"),
    ]:
        with pytest.raises(InputError, match=phrase):
            TrainOptions(**options)


def test_a_database_without_sqldi(server, run_cli):
    with fresh_database(server, extension=False) as bare:
        assert_refused(run_cli("train", "t", "--dsn", bare), "not installed", "CREATE EXTENSION")


def test_a_catalog_of_another_version(db, dsn):
    db.execute("CREATE OR REPLACE FUNCTION sqldi.schema_version() RETURNS integer RETURN 99")
    with pytest.raises(InputError, match="version 99"):
        train(dsn, "purchases")


def test_a_read_only_connection(dsn):
    with pytest.raises(SqldiError, match="writable"):
        train(make_conninfo(dsn, options="-c default_transaction_read_only=on"), "purchases")


def test_the_demo_leaves_a_flights_table_of_the_users_alone(db, dsn, run_cli):
    db.execute("CREATE TABLE flights AS SELECT 'mine' AS dest")
    assert_refused(run_cli("demo", "--dsn", dsn), "did not create", "sqldi train flights")
    assert db.execute("TABLE flights").fetchall() == [("mine",)]
