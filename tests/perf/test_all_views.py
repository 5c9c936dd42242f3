"""What holds for every view: for any role, on any server, and through a dump or an upgrade."""

import pytest
from psycopg.conninfo import make_conninfo

from sqldi.install.installer import install_perf
from support.all_views import SECRET, blocked_session, history_of, read_every_view, record_history
from support.editions import as_role, as_superuser, connect, owned_database
from support.models import column_of, refusal_of, value_of
from support.perf import perf_database, rows_of
from support.programs import run_program
from support.standbys import standby_of

IN_SCHEMA = "'sqldi_perf'::regnamespace"
NAMED_VIEWS = """
    database_accounting statement_accounting wait_profile throughput buffer_pool cache_candidates
    index_traversal index_splits index_clustering reorg_advice io_latency log_writes lock_waits
    longest_waits client_connections sort_spills compression utility_history replication_latency
    system_assessment plan_regressions parameter_map
"""
FROM_HISTORY = [
    "baselines",
    "compression",
    "longest_waits",
    "throughput",
    "utility_history",
    "wait_profile",
]


@pytest.fixture(scope="module")
def recorded(perf_server):
    with perf_database(perf_server) as dsn, connect(dsn) as db:
        db.execute("CREATE ROLE watcher LOGIN IN ROLE pg_monitor; CREATE ROLE outsider LOGIN")
        try:
            record_history(db, dsn)
            yield db, dsn
        finally:
            db.execute("DROP ROLE watcher, outsider")


def test_every_view_exists_and_all_that_is_public_has_a_comment(recorded):
    db, _ = recorded
    assert len(NAMED_VIEWS.split()) == 22
    assert set(read_every_view(db)) >= {*NAMED_VIEWS.split(), "findings", "ai_accounting"}
    comments = f"""
        SELECT concat_ws('.', relname, attname), col_description(c.oid, attnum)
        FROM pg_class c, LATERAL (SELECT attname, attnum FROM pg_attribute WHERE attrelid = c.oid
                                  UNION ALL SELECT NULL, 0) a
        WHERE relnamespace = {IN_SCHEMA} AND relkind IN ('r', 'v') AND NOT starts_with(relname, '_')
        UNION ALL
        SELECT oid::regprocedure::text, obj_description(oid, 'pg_proc') FROM pg_proc
        WHERE pronamespace = {IN_SCHEMA} AND NOT starts_with(proname, '_')"""
    found = dict(db.execute(comments).fetchall())
    assert {"findings", "findings.severity", "monitoring_status()"} <= set(found)
    assert [name for name, comment in found.items() if not comment] == []


def test_functions_that_resolve_names_pin_their_path_and_definers_are_not_public(recorded):
    functions = rows_of(
        recorded[0],
        f"""SELECT proname, prosecdef, prosqlbody IS NULL AS resolves_names,
                   'search_path=pg_catalog, pg_temp' = ANY (proconfig) AS is_pinned,
                   has_function_privilege('outsider', oid, 'EXECUTE') AS is_public
            FROM pg_proc WHERE pronamespace = {IN_SCHEMA} AND prokind <> 'a'""",
    )
    assert any(f.prosecdef for f in functions)
    assert [f for f in functions if (f.prosecdef or f.resolves_names) and not f.is_pinned] == []
    assert [f for f in functions if f.prosecdef and f.is_public] == []


def test_pg_monitor_sees_and_keeps_the_history(recorded):
    db, dsn = recorded
    with connect(as_role(dsn, "watcher")) as watcher:
        with blocked_session(db, dsn):
            seen = read_every_view(watcher)
        assert [view for view in FROM_HISTORY if not seen[view]] == []
        for view in ("lock_waits", "statement_accounting", "wait_profile"):
            assert SECRET in repr(seen[view])
        assert seen["buffer_pool"][0].used_pct > 0
        watcher.execute("SELECT sample_activity(), take_snapshot(), train_baselines()")
        with watcher.transaction(force_rollback=True):
            (index,) = rows_of(watcher, "SELECT * FROM inspect('payroll_pkey')")
        # It may read the index's statistics, but not the table's rows.
        assert (index.leaf_density > 0, index.cluster_ratio_pct) == (True, None)


def test_a_role_without_rights_sees_nothing_of_others(recorded):
    db, dsn = recorded
    readable = f"""
        SELECT oid::regclass::text FROM pg_class
        WHERE relnamespace = {IN_SCHEMA} AND relkind IN ('r', 'v')
          AND has_table_privilege(oid, 'SELECT')"""
    with connect(as_role(dsn, "outsider")) as outsider:
        with blocked_session(db, dsn):
            seen = read_every_view(outsider)
            # The private views are open too, wherever a public one needs them.
            for relation in column_of(outsider, readable):
                assert SECRET not in repr(column_of(outsider, f"SELECT t::text FROM {relation} t"))
        assert [view for view in FROM_HISTORY if seen[view]] == []
        assert {row.usename for row in seen["statement_accounting"]} <= {"outsider"}
        (key,) = (row for row in seen["index_clustering"] if row.index == "public.payroll_pkey")
        assert (key.correlation, key.cluster_ratio_pct) == (None, None)
        status = {row.item: row.fix for row in seen["monitoring_status()"]}
        assert status["your rights"] == "GRANT pg_monitor TO outsider;"

        for call in (
            "take_snapshot()",
            "sample_activity()",
            "train_baselines()",
            "inspect('payroll')",
            "set('retention_days', 0)",
        ):
            assert refusal_of(outsider, f"SELECT sqldi_perf.{call}").sqlstate == "42501"
        writable = readable.replace("'SELECT'", "'INSERT, UPDATE, DELETE, TRUNCATE'")
        assert column_of(outsider, writable) == []


def test_a_standby_answers_every_view_and_stores_nothing(perf_server, recorded):
    db, dsn = recorded
    with standby_of(perf_server) as host:
        for role in ("outsider", "watcher", "postgres"):
            with connect(make_conninfo(dsn, host=host, user=role)) as standby:
                seen = read_every_view(standby)
        assert seen["throughput"] == rows_of(db, "TABLE throughput") != []
        # Its own counters are not mixed with the primary's history.
        assert seen["wait_profile"] == []
        assert [row for row in seen["findings"] if row.source == "reorg_advice"] == []
        with connect(make_conninfo(dsn, host=host)) as standby:
            for call in ("take_snapshot()", "sample_activity()", "inspect('payroll')"):
                assert refusal_of(standby, f"SELECT {call}").message_hint.endswith("the primary.")


@pytest.mark.parametrize("route", ["extension", "sql only"])
def test_a_bare_server_gives_null_for_what_it_lacks(cold_server, bare_dsn, route):
    dsn = as_superuser(cold_server, bare_dsn) if route == "extension" else bare_dsn
    with connect(dsn) as db:
        if route == "extension":
            db.execute("CREATE EXTENSION sqldi_perf")
        else:
            install_perf(dsn)
        read_every_view(db)
        record_history(db, dsn)
        seen = read_every_view(db)
    assert [view for view in FROM_HISTORY if not seen[view]] == []
    assert seen["statement_accounting"] == seen["ai_accounting"] == []
    unknown = {
        "buffer_pool": "used_pct",
        "cache_candidates": "cached_pct",
        "database_accounting": "cpu_ms",
        "index_splits": "leaf_density",
        "longest_waits": "lock_timeouts",
        "throughput": "itr",
        "utility_history": "cpu_ms",
    }
    for view, column in unknown.items():
        assert {getattr(row, column) for row in seen[view]} == {None}, view
    missing = {row.item for row in seen["monitoring_status()"] if not row.ok}
    assert missing >= {"pg_stat_statements", "pg_buffercache", "pgstattuple", "sqldi library"}


@pytest.mark.parametrize("route", ["extension", "sql only"])
def test_history_and_settings_survive_a_dump(perf_server, route):
    with owned_database(perf_server) as first, owned_database(perf_server) as second:
        dsn, copy_dsn = (
            as_superuser(perf_server, each) if route == "extension" else each
            for each in (first, second)
        )
        with connect(dsn) as db, connect(copy_dsn) as copy:
            if route == "extension":
                db.execute("CREATE EXTENSION sqldi_perf")
            else:
                install_perf(dsn)
            record_history(db, dsn)
            script = run_program(perf_server, "pg_dump", dsn)
            run_program(perf_server, "psql", "-Xq", "-v", "ON_ERROR_STOP=1", copy_dsn, input=script)

            assert history_of(copy) == history_of(db)
            assert value_of(copy, "SELECT sqldi_perf._setting('retention_days')") == 7
            before, after = read_every_view(db), read_every_view(copy)
            for view in ("throughput", "wait_profile", "utility_history", "baselines"):
                assert sorted(map(repr, after[view])) == sorted(map(repr, before[view])) != []
            # What was measured of the old files does not hold for the new ones.
            assert after["compression"] == []
            assert value_of(copy, "SELECT sqldi_perf.take_snapshot()") == 4


def test_the_databases_owner_dumps_and_restores_a_superusers_history(perf_server):
    with (
        owned_database(perf_server) as dsn,
        owned_database(perf_server) as copy_dsn,
        connect(as_superuser(perf_server, dsn)) as db,
        connect(as_superuser(perf_server, copy_dsn)) as copy,
    ):
        for admin in (db, copy):
            admin.execute("CREATE EXTENSION sqldi_perf")
        record_history(db, as_superuser(perf_server, dsn))
        db.execute("DROP TABLE payroll")
        script = run_program(perf_server, "pg_dump", "--no-comments", dsn)
        run_program(perf_server, "psql", "-Xq", "-v", "ON_ERROR_STOP=1", copy_dsn, input=script)

        assert history_of(copy) == history_of(db)
        assert value_of(copy, "SELECT sqldi_perf.take_snapshot()") == 4
