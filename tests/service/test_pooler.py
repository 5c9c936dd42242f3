"""Behind PgBouncer in transaction mode everything works, and nothing stays on its connections."""

import os
import signal
from contextlib import ExitStack, contextmanager

import pandas as pd
import pytest

import sqldi
from benchmarks.pooler import can_have_pooler, pooled
from sqldi.engines.progress import Phase
from sqldi.engines.run import train
from sqldi.errors import ConnectError, SqldiError
from sqldi.install.installer import install_perf, install_portable
from sqldi.install.upgrade import upgrade_database
from sqldi.options import TrainOptions
from sqldi.pg import pooling
from support.editions import as_superuser, connect, owned_database
from support.first_release import run_old_cli
from support.models import column_of, train_quickly, value_of
from support.training import CREATE_PURCHASES, Once, catalog_state, run_in_a_child
from support.waiting import wait_for
from support.web import body_of, serving

pytestmark = pytest.mark.skipif(not can_have_pooler(), reason="PgBouncer cannot be had here")

# PgBouncer itself sets the last two for each client.
LEFT_BEHIND = """
SELECT name FROM pg_settings
WHERE source = 'session' AND setting <> reset_val AND name !~ '^transaction_(isol|read|defer)'
  AND name NOT IN ('application_name', 'client_encoding')
UNION ALL SELECT pg_listening_channels()
UNION ALL SELECT statement FROM pg_prepared_statements
UNION ALL SELECT locktype FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()
UNION ALL SELECT objid::text FROM pg_depend WHERE refobjid = pg_my_temp_schema() AND refobjid <> 0
"""


@contextmanager
def clean_pool(dsn, size=3):
    """At the end, look at every server connection of the pool."""
    with pooled(dsn, size) as through:
        yield through
        with ExitStack() as held:
            for _ in range(size):
                client = held.enter_context(connect(through))
                held.enter_context(client.transaction())
                assert column_of(client, LEFT_BEHIND) == []


def test_python_calls(edition_db, edition_dsn, tmp_path):
    edition_db.execute(CREATE_PURCHASES)
    with clean_pool(edition_dsn) as dsn, sqldi.connect(dsn, quiet=True) as db:
        db.load(pd.DataFrame({"a": [1, 2]}), "loaded")
        db.sql("VACUUM loaded")
        db.analyze("purchases")
        model = db.train("purchases", epochs=0, dimensions=8).refresh()
        db.export_model("purchases", tmp_path / "m")
        assert db.import_model("purchases", tmp_path / "m") == 3
        db.deploy("purchases", 2)
        assert list(db.models()["version"]) == [2, 3]
        for _ in range(7):  # The driver would prepare a statement at its sixth use.
            assert len(model.most_similar("v1", column="vendor", k=3)) == 3
        assert db.erase("purchases").version == 4
        assert set(db.jobs()["state"]) == {"succeeded"}
        with pytest.raises(SqldiError, match="missing"):
            db.train("purchases", key="missing")
        db.drop_model("purchases")


def test_installing_and_the_report(cold_server, run_cli):
    with owned_database(cold_server) as direct:
        with connect(as_superuser(cold_server, direct)) as admin:
            admin.execute("CREATE EXTENSION vector")
        with clean_pool(direct, size=1) as dsn:
            assert install_portable(dsn)
            assert install_perf(dsn)
            assert [each.changed for each in upgrade_database(dsn)] == [False, False]
            assert run_cli("report", "--dsn", dsn).returncode == 0


def test_upgrading_the_first_release(cold_server):
    with owned_database(cold_server) as direct:
        with connect(as_superuser(cold_server, direct)) as admin:
            admin.execute("CREATE EXTENSION vector")
        run_old_cli("install", "--sql-only", "--dsn", direct)
        with clean_pool(direct, size=1) as dsn:
            assert [each.changed for each in upgrade_database(dsn)] == [True, True]


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT])
def test_a_run_that_is_killed(edition_db, edition_dsn, number):
    edition_db.execute(CREATE_PURCHASES)
    options = TrainOptions(dimensions=8, threads=1, epochs=0)
    with clean_pool(edition_dsn) as dsn:
        for phase in (Phase.READ, Phase.WRITE):
            stop = Once(phase, lambda: os.kill(os.getpid(), number))
            assert run_in_a_child(lambda: train(dsn, "purchases", options, stop))  # noqa: B023
            wait_for(edition_db, "NOT sqldi._is_being_trained('purchases')", seconds=5)
        assert train(dsn, "purchases", options).version == 1
    assert len(catalog_state(edition_db)["tables"]) == 1


def test_a_pool_that_is_too_small(db, dsn, monkeypatch):
    db.execute(CREATE_PURCHASES)
    monkeypatch.setattr(pooling, "POOL_WAIT_SECONDS", 2)
    with clean_pool(dsn, size=2) as through, pytest.raises(ConnectError, match="needs 3"):
        train_quickly(through, "purchases")
    assert not value_of(db, "SELECT sqldi._is_being_trained('purchases')")


def test_a_worker_and_its_history(edition_db, edition_dsn, start_sqldi, run_cli):
    edition_db.execute(CREATE_PURCHASES)
    install_perf(edition_dsn)
    with clean_pool(edition_dsn) as dsn:
        worker = start_sqldi("worker", "--lease", 3600, "--dsn", dsn)
        wait_for(edition_db, "EXISTS (SELECT FROM sqldi.workers WHERE alive)")
        edition_db.execute("SELECT sqldi.enable_ai_query('purchases', epochs => 0)")
        wait_for(edition_db, "(SELECT state = 'succeeded' FROM sqldi.training_jobs)")
        wait_for(edition_db, "EXISTS (TABLE sqldi_perf._history_snapshots)")
        assert run_cli("worker", "--check", "--dsn", dsn).returncode == 0
        worker.terminate()
        assert worker.wait(60) == 0


def test_the_web_interface(trained_dsn):
    with clean_pool(trained_dsn) as through, serving(through) as site:
        assert len(site.read("objects/orders/ask/similar", value="c1")["rows"]) == 10
        for _ in range(2):
            limit = site.select("SELECT current_setting('statement_timeout') FROM orders, orders o")
            assert body_of(limit)["rows"][0] == ["1min"]
        assert "Version 2" in site.finish("objects/orders/refresh")["headline"]
