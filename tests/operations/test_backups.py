"""pg_dump and restore."""

import re

import pytest

from sqldi.engines.run import refresh
from support.answers import VECTOR_TABLES, catalog_of, retrain, scores_of, scoring_queries
from support.dumps import dump_of, restored, run_script
from support.editions import as_superuser, connect, owned_database, trained_database
from support.models import column_of, refusal_of, train_quickly, value_of
from support.programs import run_program

SCORE = "SELECT sqldi.similarity('orders', %s, 'v1', 'v2')"


@pytest.fixture(scope="module")
def original(edition_server, edition):
    """Two versions, a share, a view that scores, and column numbers that a restore shifts."""
    with trained_database(edition_server, edition) as dsn, connect(dsn) as db:
        db.execute("ALTER TABLE orders DROP broker, ADD broker text DEFAULT 'v1'")
        retrain(dsn, 8)
        db.execute("SELECT sqldi.share('orders', 'public')")
        db.execute(f"CREATE VIEW scored AS {scoring_queries(db)[-1]}")
        yield db, dsn


@pytest.mark.parametrize("route", ["plain", "custom", "parallel"])
@pytest.mark.parametrize("by_owner", [False, True], ids=["superuser", "owner"])
def test_a_restore_scores_alike_and_trains(
    edition_server, edition, original, tmp_path, route, by_owner
):
    server, (db, dsn), dump = edition_server, original, tmp_path / "dump"
    with owned_database(server) as copy_dsn, connect(copy_dsn) as copy:
        source, target = as_superuser(server, dsn), as_superuser(server, copy_dsn)
        options = {"plain": ["-Fp"], "custom": ["-Fc"], "parallel": ["-Fd", "-j2"]}[route]
        if by_owner:
            run_script(server, target, "CREATE EXTENSION vector")
            if edition == "native":
                run_script(server, target, "CREATE EXTENSION sqldi")
            # Only an extension's owner may comment on it.
            source, target, options = dsn, copy_dsn, [*options, "--no-comments"]
        run_program(server, "pg_dump", *options, "-f", dump, source)
        if route == "plain":
            run_script(server, target, dump.read_text())
        else:
            run_program(server, "pg_restore", f"-j{1 + (route == 'parallel')}", "-d", target, dump)

        assert catalog_of(copy) == catalog_of(db)
        assert scores_of(copy) == scores_of(db)
        assert column_of(copy, "TABLE scored") == column_of(db, "TABLE scored")
        assert refresh(copy_dsn, "orders").version == 3
        assert retrain(copy_dsn, 9).version == 4


def test_renames_are_followed_after_a_restore(edition_server, trained_db, trained_dsn):
    broker = value_of(trained_db, SCORE, ["broker"])
    trained_db.execute("ALTER TABLE orders DROP vendor; ALTER TABLE orders RENAME TO sales")
    with restored(edition_server, run_program(edition_server, "pg_dump", trained_dsn)) as (copy, _):
        copy.execute("ALTER TABLE sales RENAME TO orders; ALTER TABLE orders RENAME broker TO b")
        copy.execute("SELECT sqldi.follow_ddl()")
        assert value_of(copy, SCORE, ["b"]) == broker


@pytest.mark.parametrize(
    ("changes", "now"),
    [
        (["RENAME vendor TO seller"], {"seller": "vendor", "broker": "broker"}),
        (
            ["RENAME vendor TO spare", "RENAME broker TO vendor", "RENAME spare TO broker"],
            {"broker": "vendor", "vendor": "broker"},
        ),
        (["RENAME vendor TO seller", "ADD vendor text"], {"seller": "vendor", "vendor": None}),
        (["DROP vendor"], {"broker": "broker", "vendor": None}),
        (["DROP vendor", "ADD vendor text"], {"broker": "broker", "vendor": None}),
    ],
    ids=["rename", "swap", "namesake", "drop", "replacement"],
)
def test_a_dump_straight_after_ddl_restores_right(
    edition_server, trained_db, trained_dsn, changes, now
):
    before = {column: value_of(trained_db, SCORE, [column]) for column in ("vendor", "broker")}
    for change in changes:
        trained_db.execute(f"ALTER TABLE orders {change}")
    with restored(edition_server, dump_of(edition_server, trained_dsn)) as (copy, _):
        copy.execute("SELECT sqldi.follow_ddl()")
        for column, was in now.items():
            if was is None:
                assert "sqldi train" in refusal_of(copy, SCORE, [column]).message_hint
            else:
                assert value_of(copy, SCORE, [column]) == before[was]


def test_a_dropped_table_leaves_its_model_to_no_heir_of_its_oid(cold_server):
    with trained_database(cold_server, "portable") as dsn, connect(dsn) as db:
        dead = value_of(db, "SELECT 'orders'::regclass::oid")
        db.execute("SELECT sqldi.share('orders', 'public'); CREATE TABLE heir AS TABLE orders")
        db.execute("DROP TABLE orders")
        script = run_program(cold_server, "pg_dump", dsn)

    # The danger is that the restored table `heir` gets the dropped table's OID. OIDs cannot be
    # chosen, so the dump is edited to hold the one that `heir` did get.
    schema, marker, rows = re.sub(r"(?m)^\\(un)?restrict .*", "", script).partition("\nCOPY ")
    with restored(cold_server, schema) as (copy, copy_dsn):
        heir = value_of(copy, "SELECT 'heir'::regclass::oid")
        rows, replaced = re.subn(rf"(?<![\w.-]){dead}(?![\w.-])", str(heir), rows)
        assert replaced
        run_script(cold_server, as_superuser(cold_server, copy_dsn), marker + rows)

        refusal = refusal_of(copy, SCORE.replace("orders", "heir"), ["vendor"])
        assert refusal.message_primary == "public.heir has no model"
        assert column_of(copy, "SELECT object FROM sqldi.models") == []
        assert train_quickly(copy_dsn, "heir").version == 1
        assert value_of(copy, "SELECT shared_with FROM sqldi.objects") == []
        assert value_of(copy, VECTOR_TABLES) == 1
