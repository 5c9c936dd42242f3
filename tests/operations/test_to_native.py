"""From the portable edition to the extension."""

import pytest

from sqldi.errors import SqldiError
from sqldi.install.installer import install_perf
from sqldi.install.to_native import switch_to_native
from sqldi.perf.history import has_history
from sqldi.pg.relation import find_relation
from sqldi.pg.session import has_native_functions
from sqldi.store.catalog import exclusive_training
from support.answers import NATIVE_SCORES, PORTABLE_SCORES, catalog_of, retrain, scores_of
from support.cli import run_cli
from support.editions import as_superuser, connect, edition_database, trained_database
from support.models import assert_same_scores, column_of, value_of

USER_OBJECTS = """
CREATE VIEW nearest WITH (security_invoker) AS
    SELECT neighbor FROM sqldi.most_similar('orders', 'vendor', 'v1', 3);
CREATE VIEW on_top AS SELECT neighbor, version FROM nearest, sqldi.models WHERE deployed;
GRANT SELECT ON nearest TO PUBLIC;
CREATE FUNCTION usual(vendor text) RETURNS float8
    RETURN sqldi.commonality('orders', 'vendor', vendor);
"""
USER_STATE = """
SELECT on_top.*, usual('v1'), relowner, relacl::text, reloptions
FROM on_top, pg_class WHERE relname = 'nearest' ORDER BY 1
"""


@pytest.fixture
def portable(cold_server):
    with trained_database(cold_server, "portable") as dsn, connect(dsn) as db:
        yield db, dsn, as_superuser(cold_server, dsn)


def test_models_shares_jobs_and_views_are_kept(portable):
    db, dsn, admin_dsn = portable
    retrain(dsn, 8)
    db.execute("SELECT sqldi.share('orders', 'public')")
    queued = value_of(db, "SELECT sqldi.refresh('orders')")
    db.execute(USER_OBJECTS)
    before = catalog_of(db), db.execute(USER_STATE).fetchall(), scores_of(db)[0]

    result = run_cli("install", "--to-native", "--dsn", admin_dsn)
    assert "now installed" in result.stdout, result.stderr
    assert not switch_to_native(admin_dsn)

    after = catalog_of(db), db.execute(USER_STATE).fetchall(), scores_of(db)[0]
    assert after == before
    assert_same_scores(db.execute(NATIVE_SCORES).fetchone(), db.execute(PORTABLE_SCORES).fetchone())
    assert value_of(db, "SELECT count(*) FROM pg_namespace WHERE nspname LIKE 'sqldi%'") == 2
    assert value_of(db, "SELECT count(*) FROM pg_views WHERE schemaname = 'sqldi_models'") == 2
    assert retrain(dsn, 9).job_id == queued + 1


def test_the_history_goes_on_and_gains_what_the_library_counts(server):
    runs = """SELECT source FROM sqldi_perf.utility_history
              WHERE relation = 'public.t' ORDER BY ended_at"""
    with edition_database(server, "portable") as dsn, connect(dsn) as db:
        install_perf(dsn)
        db.execute("SELECT sqldi_perf.set('retention_days', 3); CREATE TABLE t ()")
        for step in ("SELECT sqldi_perf.take_snapshot()", "VACUUM t") * 2:
            db.execute(step)
        assert column_of(db, runs)[0] == "counters"

        assert switch_to_native(as_superuser(server, dsn))
        assert has_history(db)
        assert value_of(db, "SELECT sqldi_perf.take_snapshot()") == 3
        assert value_of(db, "SELECT count(*) FROM sqldi_perf._history_snapshots") == 3
        assert value_of(db, "SELECT sqldi_perf._setting('retention_days')") == 3
        assert column_of(db, runs) == ["hook", "hook"]


def test_ddl_that_was_not_followed_yet_is_followed(portable):
    db, _, admin_dsn = portable
    before = value_of(db, "SELECT sqldi.commonality('orders', 'vendor', 'v1')")
    db.execute("ALTER TABLE orders RENAME vendor TO seller; ALTER TABLE orders RENAME TO sales")
    switch_to_native(admin_dsn)
    assert value_of(db, "SELECT sqldi.commonality('sales', 'seller', 'v1')") == before


@pytest.mark.parametrize(
    ("obstacle", "message"),
    [
        ("CREATE MATERIALIZED VIEW kept AS TABLE sqldi.columns", "materialized view public.kept"),
        ("CREATE TABLE kept (v int DEFAULT sqldi.schema_version())", "table public.kept"),
        ("CREATE TABLE sqldi.kept (v int)", "table sqldi.kept"),
    ],
)
def test_what_cannot_be_moved_stops_the_switch(portable, obstacle, message):
    db, _, admin_dsn = portable
    before = scores_of(db)
    db.execute(obstacle)
    with pytest.raises(SqldiError, match=message):
        switch_to_native(admin_dsn)
    assert not has_native_functions(db)
    assert scores_of(db) == before


def test_a_training_stops_the_switch(portable):
    db, dsn, admin_dsn = portable
    with (
        connect(dsn) as holder,
        exclusive_training(db, holder, find_relation(db, "orders")),
        pytest.raises(SqldiError, match="being trained"),
    ):
        switch_to_native(admin_dsn)


def test_it_takes_a_superuser(portable):
    with pytest.raises(SqldiError, match="superuser"):
        switch_to_native(portable[1])
