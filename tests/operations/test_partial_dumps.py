"""A dump that leaves a trained relation out holds every other model."""

import os
import subprocess

import pytest

from support.answers import VECTOR_TABLES, scores_of
from support.dumps import dump_of, restored
from support.editions import connect, trained_database
from support.models import column_of, train_quickly, value_of
from support.pages import code_blocks
from support.servers import REPOSITORY

TRAINED = {"orders", "payroll", "hr.staff", "hr.names", "sales", "sales_a"}
OBJECTS = "SELECT object::text FROM sqldi.objects"


@pytest.fixture(scope="module")
def dsn(edition_server, edition):
    with trained_database(edition_server, edition) as dsn, connect(dsn) as db:
        db.execute("""
            CREATE TABLE payroll AS
                SELECT 'secret' || vendor AS vendor, 987650 + code AS pay FROM orders;
            CREATE SCHEMA hr;
            CREATE TYPE hr.kind AS ENUM ('fuel', 'food');
            CREATE TABLE hr.staff AS SELECT vendor, kind::hr.kind FROM orders;
            CREATE VIEW hr.names AS TABLE hr.staff;
            CREATE TABLE sales (vendor text, kind text) PARTITION BY LIST (kind);
            CREATE TABLE sales_a PARTITION OF sales FOR VALUES IN ('fuel');
            CREATE TABLE sales_b PARTITION OF sales DEFAULT;
            INSERT INTO sales SELECT vendor, kind FROM orders""")
        train_quickly(dsn, "payroll", categorical=["vendor"], numeric=["pay"], dimensions=4)
        for table in TRAINED - {"orders", "payroll"}:
            train_quickly(dsn, table, categorical=["vendor", "kind"], dimensions=4)
        yield dsn


@pytest.mark.parametrize("edition", ["native"], indirect=True)
@pytest.mark.parametrize(
    ("options", "missing"),
    [
        ("-T payroll", {"payroll"}),
        ("-T payroll --inserts", {"payroll"}),
        ("-N hr", {"hr.staff", "hr.names"}),
        ("-T hr.staff -T hr.names", {"hr.staff", "hr.names"}),
        ("-T sales_a", {"sales_a"}),
        ("--exclude-table-data payroll", set()),
    ],
)
def test_the_extension_restores_the_other_models(edition_server, dsn, options, missing):
    dump = dump_of(edition_server, dsn, *options.split())
    with connect(dsn) as db, restored(edition_server, dump) as (copy, _):
        assert set(column_of(copy, OBJECTS)) == TRAINED - missing
        assert scores_of(copy) == scores_of(db)
        copy.execute("SELECT sqldi.follow_ddl()")
        assert value_of(copy, VECTOR_TABLES) == len(TRAINED - missing)


@pytest.mark.parametrize("edition", ["native"], indirect=True)
@pytest.mark.parametrize(
    "change",
    [
        "UPDATE sqldi._owned_models SET options = 'null' WHERE object = 'shifts'::regclass",
        "ALTER TABLE shifts ALTER kind TYPE text",
    ],
)
def test_one_odd_row_does_not_fail_the_restore_of_all(edition_server, edition, change):
    with trained_database(edition_server, edition) as dsn, connect(dsn) as db:
        db.execute("""
            CREATE SCHEMA hr; CREATE TYPE hr.kind AS ENUM ('fuel', 'food');
            CREATE TABLE shifts AS SELECT vendor, kind::hr.kind FROM orders""")
        train_quickly(dsn, "shifts", categorical=["vendor", "kind"], dimensions=4)
        db.execute(change)
        options = ["-N", "hr"] if "TYPE" in change else []
        with restored(edition_server, dump_of(edition_server, dsn, *options)) as (copy, _):
            assert scores_of(copy) == scores_of(db)
            assert set(column_of(copy, OBJECTS)) == {"orders", "shifts"}


def test_the_documented_command_keeps_a_tables_values_out(edition_server, dsn, tmp_path):
    blocks = code_blocks(REPOSITORY / "docs" / "operations.md", "sh")
    (script,) = (block for block in blocks if "dump_catalog" in block)
    environment = {"DSN": dsn, "PATH": f"{edition_server.bin_dir}:{os.environ['PATH']}"}
    subprocess.run(["bash", "-ec", script], cwd=tmp_path, env=environment, check=True)
    dump, whole = (tmp_path / "dump.sql").read_text(), dump_of(edition_server, dsn)
    for value in ("secretv", "987755"):
        assert (value in whole, value in dump) == (True, False)
    assert "payroll" not in dump
    with connect(dsn) as db, restored(edition_server, dump) as (copy, _):
        assert set(column_of(copy, OBJECTS)) == TRAINED - {"payroll"}
        assert scores_of(copy) == scores_of(db)
