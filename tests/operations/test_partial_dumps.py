"""A dump that leaves a trained relation out holds every other model."""

import os
import re
import subprocess
from contextlib import contextmanager

import pytest

from support.answers import VECTOR_TABLES, retrain, scores_of
from support.dumps import dump_of, restored
from support.editions import as_superuser, connect, owned_database, trained_database
from support.models import column_of, create_orders, refusal_of, train_quickly, value_of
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


def errors_of(server, dsn, program, *arguments, script=None):
    """Restore as these programs do by default: they go on after an error."""
    command = [server.bin_dir / program, *arguments, "-d", as_superuser(server, dsn)]
    result = subprocess.run(command, input=script, capture_output=True, text=True, check=False)
    return set(re.findall("ERROR: +(.*)", result.stderr))


@contextmanager
def restored_in_part(server, edition, dump):
    """Only the portable edition's dump may give errors, and only about what it leaves out."""
    with owned_database(server) as dsn, connect(dsn) as copy:
        for error in errors_of(server, dsn, "psql", "-X", script=dump):
            assert edition == "portable"
            assert re.fullmatch('(relation|type|schema) "[a-z_.]+" does not exist', error)
        yield copy


def rows_of(db, objects):
    """What is stored of these objects, without the OIDs."""
    query = """SELECT (catalog, fields - '{label, label_ids}'::text[])::text
               FROM sqldi._catalog_rows() WHERE object::text = ANY (%s) ORDER BY 1"""
    return column_of(db, query, [list(objects)])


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
def test_the_other_models_are_restored(edition_server, edition, dsn, options, missing):
    dump = dump_of(edition_server, dsn, *options.split())
    with connect(dsn) as db, restored_in_part(edition_server, edition, dump) as copy:
        assert set(column_of(copy, OBJECTS)) == TRAINED - missing
        assert rows_of(copy, TRAINED) == rows_of(db, TRAINED - missing)
        assert scores_of(copy) == scores_of(db)
        copy.execute("SELECT sqldi.follow_ddl()")
        assert value_of(copy, VECTOR_TABLES) == len(TRAINED - missing)


@pytest.mark.parametrize("route", ["plain", "parallel"])
def test_renames_and_changes_just_before_the_dump(edition_server, edition, tmp_path, route):
    server = edition_server
    with trained_database(server, edition) as dsn, connect(dsn) as db:
        db.execute("""
            CREATE TYPE fare AS ENUM ('fuel', 'food'); CREATE TABLE twin AS TABLE orders;
            ALTER TABLE twin ALTER kind TYPE fare USING kind::fare;
            CREATE TABLE payroll AS TABLE orders""")
        for table in ("twin", "payroll"):
            train_quickly(dsn, table, dimensions=4)
        retrain(dsn, 6)
        db.execute("""
            SELECT sqldi.deploy('orders', 1), sqldi.drop_version('orders', 2),
                   sqldi.share('twin', 'public'), sqldi.refresh('twin');
            ALTER TYPE fare RENAME TO tariff; ALTER TABLE orders RENAME TO spare;
            ALTER TABLE twin RENAME TO orders; ALTER TABLE spare RENAME TO twin""")
        with owned_database(server) as copy_dsn, connect(copy_dsn) as copy:
            dump = tmp_path / "dump"
            dump_of(server, dsn, "-Tpayroll", "-f", dump, "-Fp" if route == "plain" else "-Fd")
            restore = ["psql", "-Xf", dump] if route == "plain" else ["pg_restore", "-j2", dump]
            expected = ['relation "public.payroll" does not exist'] * (edition == "portable")
            assert list(errors_of(server, copy_dsn, *restore)) == expected

            for each in (db, copy):
                each.execute("SELECT sqldi.follow_ddl()")
            models = """SELECT (object, model_id, shared_with)::text
                        FROM sqldi._listed_models WHERE object::text <> 'payroll' ORDER BY 1"""
            assert column_of(copy, models) == column_of(db, models)
            score = "SELECT sqldi.similarity('orders', 'kind', 'fuel', 'food')"
            assert value_of(copy, score) == value_of(db, score) is not None
            queued = "SELECT object::text FROM sqldi.training_jobs WHERE state = 'queued'"
            assert column_of(copy, queued) == ["orders"]
            assert train_quickly(copy_dsn, "twin").version == 3

            # The copy can be dumped in part too.
            with restored_in_part(server, edition, dump_of(server, copy_dsn, "-Torders")) as second:
                assert rows_of(second, ["twin"]) == rows_of(copy, ["twin"]) != []


@pytest.mark.parametrize("edition", ["portable"], indirect=True)
def test_a_dropped_tables_oid_goes_to_a_trained_table(edition_server, edition):
    server = edition_server
    with trained_database(server, edition) as dsn, connect(dsn) as db:
        db.execute("CREATE TABLE gone AS TABLE orders")
        train_quickly(dsn, "gone", dimensions=4)
        dead = value_of(db, "SELECT 'gone'::regclass::oid")
        db.execute("SELECT sqldi.share('gone', 'public'); DROP TABLE gone")
        script = re.sub(r"(?m)^\\(un)?restrict .*", "", dump_of(server, dsn))

        # OIDs cannot be chosen, so the dump is edited to hold the one that `orders` did get.
        schema, marker, rows = script.partition("\nCOPY ")
        with restored(server, schema) as (copy, copy_dsn):
            taken = value_of(copy, "SELECT 'orders'::regclass::oid")
            rows = re.sub(rf"(?<![\w.-]){dead}(?![\w.-])", str(taken), rows)
            errors = errors_of(server, copy_dsn, "psql", "-X", script=marker + rows)
            assert [error.startswith("could not create unique") for error in errors] == [True] * 2
            assert rows_of(copy, ["orders"]) == rows_of(db, ["orders"])
            assert scores_of(copy) == scores_of(db)
            keys = """SELECT conname FROM pg_constraint WHERE contype IN ('p', 'u')
                      AND connamespace = 'sqldi'::regnamespace AND conname !~ '^_spare'
                      ORDER BY 1"""
            assert column_of(copy, keys) == column_of(db, keys)
            copy.execute("SELECT sqldi.follow_ddl()")
            assert value_of(copy, VECTOR_TABLES) == 1


def test_a_model_in_a_private_schema_is_restored(people, edition_server, edition):
    dsn = people.owner.info.dsn
    people.admin.execute(f"CREATE SCHEMA own AUTHORIZATION {people.owner.info.user}")
    create_orders(people.owner, dsn, dimensions=4)
    people.owner.execute("""CREATE TYPE own.kind AS ENUM ('fuel', 'food');
                            CREATE TABLE own.shifts AS SELECT vendor, kind::own.kind FROM orders""")
    train_quickly(dsn, "own.shifts", dimensions=4)
    dump = dump_of(edition_server, dsn, "-Torders")
    with (
        restored_in_part(edition_server, edition, dump) as copy,
        connect(as_superuser(edition_server, copy.info.dsn)) as admin,
    ):
        assert rows_of(admin, ["own.shifts"]) == rows_of(people.admin, ["own.shifts"]) != []


@pytest.mark.parametrize("edition", ["portable"], indirect=True)
def test_a_spare_is_private_and_goes_with_its_models(people):
    installer = value_of(
        people.admin, "SELECT nspowner::regrole FROM pg_namespace WHERE nspname = 'sqldi'"
    )
    people.admin.execute(
        f"ALTER DEFAULT PRIVILEGES FOR ROLE {installer} GRANT ALL ON TABLES TO PUBLIC"
    )
    create_orders(people.owner, people.owner.info.dsn, dimensions=4)
    (spare,) = column_of(people.admin, "SELECT sqldi._spares()")
    for db in (people.owner, people.reader):
        assert refusal_of(db, f"TABLE {spare}").sqlstate == "42501"
    people.owner.execute("CREATE TABLE other ()")
    forged = "INSERT INTO sqldi._owned_objects (object, spare_id) VALUES ('other', %s)"
    assert refusal_of(people.owner, forged, [spare[-32:]]).sqlstate == "42P07"

    with people.admin.transaction():
        people.admin.execute(f"LOCK {spare} IN ACCESS SHARE MODE")
        people.owner.execute("SELECT sqldi.disable_ai_query('orders')")
        assert column_of(people.admin, f"TABLE {spare}") == []
    people.owner.execute("SELECT sqldi.follow_ddl()")
    assert column_of(people.admin, "SELECT sqldi._spares()") == []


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
        dump = dump_of(edition_server, dsn, *options)
        with restored_in_part(edition_server, edition, dump) as copy:
            assert scores_of(copy) == scores_of(db)
            assert set(column_of(copy, OBJECTS)) == {"orders", "shifts"}


def test_the_documented_command_keeps_a_tables_values_out(edition_server, dsn, tmp_path):
    blocks = code_blocks(REPOSITORY / "docs" / "operations.md", "sh")
    (script,) = (block for block in blocks if "dump_catalog" in block)
    environment = {"DSN": dsn, "PATH": f"{edition_server.bin_dir}:{os.environ['PATH']}"}
    subprocess.run(["bash", "-ec", script], cwd=tmp_path, env=environment, check=True)
    dump, whole = (tmp_path / "dump.sql").read_text(), dump_of(edition_server, dsn)
    # The amount's digits may also turn up by chance among a vector's decimals.
    for value in ("secretv", r"(?<![\d.])987755"):
        assert re.search(value, whole)
        assert not re.search(value, dump)
    assert "payroll" not in dump
    with connect(dsn) as db, restored(edition_server, dump) as (copy, _):
        assert set(column_of(copy, OBJECTS)) == TRAINED - {"payroll"}
        assert scores_of(copy) == scores_of(db)
