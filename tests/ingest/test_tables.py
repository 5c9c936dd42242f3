"""What a load does to the database, and the command."""

import json

import pytest

from sqldi.engines.run import train
from sqldi.errors import InputError, SqldiError
from sqldi.ingest.loading import load
from sqldi.options import TrainOptions
from support.cli import run_cli
from support.training import scalar

CODES = (
    "id,zip,total\n007,00412,10.5\n7,412, \n9007199254740993,00413,12\n9007199254740992,00413,13\n"
)
QUICK = TrainOptions(epochs=0, threads=1, dimensions=4)


def test_codes_are_not_mistaken_for_numbers(loaded, dsn, db):
    assert loaded(CODES, "codes").column("total") == ["10.5", None, "12", "13"]
    train(dsn, "codes", QUICK)
    kinds = db.execute(
        "SELECT column_name, kind FROM sqldi.columns WHERE object = 'codes'::regclass"
    )
    assert dict(kinds.fetchall()) == {"id": "key", "zip": "categorical", "total": "numeric"}
    values = "SELECT array_agg(value) FROM sqldi.embeddings('codes', %s)"
    assert set(scalar(db, values, ["id"])) == {"007", "7", "9007199254740993", "9007199254740992"}
    assert set(scalar(db, values, ["zip"])) == {"00412", "412", "00413"}


def test_replacing_keeps_the_model_grants_indexes_and_views(loaded, dsn, db):
    loaded(CODES, "kept")
    train(dsn, "kept", QUICK)
    db.execute(
        "GRANT SELECT ON kept TO PUBLIC; CREATE INDEX kept_id ON kept (id);"
        "CREATE VIEW totals AS SELECT id, total FROM kept"
    )
    with pytest.raises(InputError, match="--replace"):
        loaded(CODES, "kept")

    table = loaded("total,id,zip\n5,007,\n", "kept", replace=True)
    assert table.types == {"total": "numeric", "id": "text", "zip": "text"}
    assert "sqldi refresh" in table.notices
    assert scalar(db, "SELECT sqldi.similarity('kept', 'id', '007', '7')") is not None

    table = loaded("id,total,city\n008,6,Rome\n", "kept", replace=True, alter=True)
    for phrase in ("added city", "dropped zip", "no longer fits zip"):
        assert phrase in table.notices
    assert scalar(db, "SELECT has_table_privilege('public', 'kept', 'SELECT')")
    assert scalar(db, "SELECT to_regclass('kept_id') IS NOT NULL")

    for breaks_the_view in ("id,total\n009,much\n", "id\n009\n"):
        with pytest.raises(InputError, match="view totals"):
            loaded(breaks_the_view, "kept", replace=True, alter=True)
    assert db.execute("SELECT * FROM totals").fetchall() == [("008", 6)]
    with pytest.raises(InputError, match="not a plain table"):
        loaded(CODES, "totals", replace=True)


def test_a_failed_replacement_leaves_the_old_rows(loaded, db):
    db.execute("CREATE TABLE guarded (n integer PRIMARY KEY); INSERT INTO guarded VALUES (9)")
    with pytest.raises(SqldiError, match=r"Nothing was loaded.*\nKey \(n\)=\(1\)"):
        loaded("n,extra\n1,a\n1,b\n", "guarded", replace=True, alter=True)
    assert db.execute("SELECT * FROM guarded").fetchall() == [(9,)]


def test_a_file_that_changes_leaves_no_table(dsn, db, tmp_path):
    path = tmp_path / "growing.csv"
    path.write_text("n\n1\n")
    with pytest.raises(InputError, match="changed"):
        load(dsn, path, progress=lambda _: path.write_text("n\n1\n2\n"))
    assert scalar(db, "SELECT to_regclass('growing')") is None


def test_table_names_progress_and_statistics(dsn, db, tmp_path):
    path = tmp_path / "2024 Sales.csv"
    path.write_text(CODES)
    shares = []
    assert load(dsn, str(path), progress=shares.append).table == "table_2024_sales"
    assert shares == sorted(shares)
    assert shares[0] < shares[-1] == 1
    assert scalar(db, "SELECT count(*) FROM pg_stats WHERE tablename = 'table_2024_sales'") == 3
    db.execute('CREATE SCHEMA "Sales Dept"')
    assert load(dsn, path, '"Sales Dept".Orders').table == '"Sales Dept".orders'
    with pytest.raises(InputError, match="not a valid table name"):
        load(dsn, path, "a; b")


def test_the_command(dsn, tmp_path):
    path = tmp_path / "visits.txt"
    path.write_text("Visit Day\tZip\n03/04/2024\t12345\n?\tNA\n")
    options = ("--dsn", dsn, "--date-order", "dmy", "--delimiter", "tab", "--type", "Zip=text")
    first = run_cli("load", path, *options)
    assert "Loaded 2 rows into visits" in first.stdout, first.stderr
    assert ["Visit", "Day", "visit_day", "date"] in map(str.split, first.stdout.splitlines())
    assert "'NA' became NULL" in first.stderr
    result = json.loads(run_cli("load", path, *options, "--replace", "--json").stdout)
    assert (result["table"], result["rows"], result["replaced"]) == ("visits", 2, True)
    assert result["columns"][1] == {"header": "Zip", "name": "zip", "sql_type": "text"}
