"""Connecting, plain SQL, errors and imports."""

import subprocess
import sys
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

import sqldi


@pytest.fixture
def database(dsn):
    with sqldi.connect(dsn, quiet=True) as opened:
        yield opened


def test_the_package_and_the_help_load_no_heavy_library():
    script = """
import sys, sqldi
from sqldi.cli.main import app
app(["--help"], standalone_mode=False)
assert not {"numpy", "pyarrow", "pandas", "sqlglot"} & set(sys.modules)
sqldi.connect
assert not {"gensim", "faiss", "matplotlib"} & set(sys.modules)
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, check=False)
    assert result.returncode == 0, result.stderr


def test_sql_binds_values_and_keeps_every_digit(database):
    query = "SELECT * FROM (VALUES (%s, %s, 1.5, 1e30 + 1), (NULL, %s, NULL, 1)) AS v (a, b, c, d)"
    found = database.sql(query, [np.int64(2**62 + 1), "it's 100%", pd.NA])
    assert list(found.iloc[0]) == [2**62 + 1, "it's 100%", 1.5, Decimal(10**30 + 1)]
    assert list(found.iloc[1].isna()) == [True, True, True, False]
    assert database.sql("CREATE TABLE t (); SELECT '5%' AS x, 2 AS x").to_numpy().tolist() == [
        ["5%", 2]
    ]


def test_a_column_of_mixed_json(database):
    found = database.sql("""SELECT unnest(ARRAY['1', '"a"', NULL]::jsonb[]) AS x""")
    assert list(found["x"]) == [1, "a", None]


def test_the_connection_survives_errors_and_its_backend(database, db):
    with pytest.raises(sqldi.QueryError) as failure:
        database.sql("BEGIN; SELECT 1 / 0")
    assert failure.value.sqlstate == "22012"
    with pytest.raises(sqldi.InputError, match="rolled back"):
        database.sql("BEGIN; CREATE TABLE lost ()")
    with pytest.raises(sqldi.QueryError):
        database.sql("COPY (SELECT 1) TO STDOUT")
    backend = database.sql("SELECT pg_backend_pid()").iloc[0, 0]
    db.execute("SELECT pg_terminate_backend(%s, 10000)", [int(backend)])
    assert database.sql("SELECT to_regclass('lost') IS NULL").iloc[0, 0]


def test_the_connection_survives_a_restart(server, database):
    started = "SELECT pg_postmaster_start_time()"
    before = database.sql(started).iloc[0, 0]
    server.restart()
    assert database.sql(started).iloc[0, 0] > before


def test_from_a_frame_to_a_model_without_a_key(dsn, capsys):
    frame = pd.DataFrame({"Shop Name": ["a", "b", "c"] * 20, "Total": [1.5, 2.5, 900.0] * 20})
    with sqldi.connect(dsn) as database:
        loaded = database.load(frame, "sales")
        assert (loaded.rows, list(loaded.columns["column"])) == (60, ["shop_name", "total"])
        with pytest.raises(sqldi.SqldiError, match="replace=True"):
            database.load(frame, "sales")
        with pytest.raises(sqldi.InputError, match="no option"):
            database.load(frame, "sales", replase=True)
        with pytest.raises(sqldi.InputError, match=r"db\.train\('sales'\)"):
            database.model("sales")
        with pytest.raises(sqldi.InputError, match="Did you mean epochs"):
            database.train("sales", epoch=1)
        assert list(database.analyze("sales").columns["kind"]) == ["categorical", "numeric"]
        model = database.train("sales", dimensions=4, epochs=0)
        with pytest.raises(sqldi.InputError, match="column='shop_name'"):
            model.outliers()
    output = capsys.readouterr()
    assert not output.out
    assert "Version 1 of the model of sales is deployed" in output.err


def test_each_front_end_gets_hints_in_its_own_words(database, dsn, tmp_path, run_cli):
    file = tmp_path / "days.csv"
    file.write_text("day\n03/04/2024\n")
    with pytest.raises(sqldi.InputError) as refusal:
        database.load(file)
    assert refusal.value.hint == "Give date_order='dmy' or date_order='mdy'."
    assert (
        "Give --date-order dmy or --date-order mdy." in run_cli("load", file, "--dsn", dsn).stderr
    )

    file.write_text("phone\n(212)\n")
    assert "give types={'phone': 'text'}." in database.load(file).notices[0]
    again = run_cli("load", file, "--replace", "--dsn", dsn)
    assert "give --type phone=text and --alter." in again.stderr

    with pytest.raises(sqldi.InputError, match="Give memory='512MB' or more"):
        database.train("days", memory="1MB")
    with pytest.raises(sqldi.InputError, match="--key"):
        database.train("days", ignore="--key")  # A user's own text is never respelled.
