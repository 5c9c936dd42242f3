"""Periods, resets, restarts, retention and rights, across the views of activity."""

from psycopg.conninfo import make_conninfo

from sqldi.install.installer import install_perf
from support.activity import (
    THIS_DATABASE,
    change_setting,
    only_row,
    sessions_of,
    snapshot,
    statement_row,
)
from support.editions import as_role, connect
from support.models import column_of, refusal_of, temporary_role, value_of
from support.perf import flush_statistics, rows_of
from support.servers import POSTGRES_MAJOR
from support.standbys import standby_of

VIEWS = (
    *("database_accounting", "statement_accounting", "wait_profile", "throughput", "buffer_pool"),
    *("io_latency", "log_writes", "lock_waits", "longest_waits", "client_connections"),
    *("sort_spills", "system_assessment", "baselines", "plan_regressions", "_activity_findings"),
)
MISSING = "SELECT item FROM monitoring_status() WHERE NOT ok AND item <> 'PostgreSQL 17 or later'"
INTERVALS = """
    SELECT ARRAY[(SELECT count(*) FROM _history_throughput), (SELECT count(*) FROM _history_pool),
                 (SELECT count(*) FROM _history_log), (SELECT count(*) FROM _history_metrics)]
"""


def work(db, calls):
    for _ in range(calls):
        db.execute("SELECT count(*) AS work FROM pg_am")
    flush_statistics(db)


def calls_of_work(db):
    return statement_row(db, "statement_accounting", "AS work").calls


def assert_nothing_is_negative(db):
    for view in VIEWS:
        for row in rows_of(db, f"TABLE {view}"):
            figures = [value for name, value in row._asdict().items() if "query" not in name]
            assert not [x for x in figures if isinstance(x, int | float) and x < 0], (view, row)


def test_an_interval_with_a_reset_is_dropped(perf):
    assert only_row(perf, THIS_DATABASE).cpu_ms is not None
    perf.execute("SELECT pg_stat_reset()")
    assert only_row(perf, THIS_DATABASE).cpu_ms is None
    snapshot(perf)
    work(perf, 100)
    snapshot(perf)
    perf.execute("SELECT pg_stat_reset(), pg_stat_statements_reset()")
    perf.execute("SELECT pg_stat_reset_shared('io'), pg_stat_reset_shared('wal')")
    assert_nothing_is_negative(perf)
    # This takes the counters past their old values, so a subtraction alone would miss the reset.
    work(perf, 500)
    snapshot(perf)
    assert value_of(perf, INTERVALS) == [1] * 4
    assert 100 <= only_row(perf, THIS_DATABASE).transactions < 120
    assert calls_of_work(perf) == 600
    snapshot(perf)
    assert value_of(perf, INTERVALS) == [2] * 4


def test_a_statement_that_was_evicted_counts_from_zero(perf):
    def evict_work():
        queryid = statement_row(perf, "statement_accounting", "AS work").queryid
        perf.execute("SELECT pg_stat_statements_reset(queryid => %s)", [queryid])

    snapshot(perf)
    work(perf, 100)
    snapshot(perf)
    evict_work()
    work(perf, 30)
    assert calls_of_work(perf) == 130
    assert_nothing_is_negative(perf)
    snapshot(perf)
    work(perf, 5)
    assert calls_of_work(perf) == 135

    # This takes the counters past where they were, which hides the eviction from PostgreSQL 16.
    snapshot(perf)
    evict_work()
    work(perf, 500)
    caveats = column_of(perf, "SELECT needed_for FROM monitoring_status() WHERE NOT ok")
    is_admitted = any("pg_stat_statements evicts" in caveat for caveat in caveats)
    assert is_admitted == (POSTGRES_MAJOR == 16)
    assert calls_of_work(perf) in ((600, 635) if is_admitted else (635,))


def test_io_time_on_temporary_tables_is_counted_or_else_unknown(perf):
    perf.execute("SET temp_buffers = '800kB'")
    perf.execute("CREATE TEMPORARY TABLE scratch AS SELECT generate_series(1, 100000)")
    perf.execute("SELECT count(*) AS from_scratch FROM scratch")
    io_ms = statement_row(perf, "statement_accounting", "AS from_scratch").class3_io_ms
    assert io_ms is None if POSTGRES_MAJOR == 16 else io_ms > 0


def test_an_interval_with_a_restart_or_a_crash_is_dropped(perf_server, perf_dsn):
    with connect(perf_dsn) as db:
        snapshot(db)
    for stops, crash in enumerate([False, True], start=1):
        with connect(perf_dsn) as db:
            work(db, 10)
            snapshot(db)
        perf_server.stop(immediately=crash)
        perf_server.start()
        with connect(perf_dsn) as db:
            assert_nothing_is_negative(db)
            snapshot(db)
            assert value_of(db, INTERVALS) == [stops] * 4
            calls = "SELECT sum(calls) FROM _history_statements WHERE queryid = %s"
            if not crash:
                queryid = statement_row(db, "statement_accounting", "AS work").queryid
            assert value_of(db, calls, [queryid]) == 10 * stops


def test_a_period_selects_its_intervals_and_retention_removes_them(perf, perf_dsn):
    moments = []
    for calls in 1, 20, 300:
        work(perf, calls)
        snapshot(perf)
        moments.append(value_of(perf, "SELECT now()"))
    work(perf, 4)
    assert calls_of_work(perf) == 324
    perf.execute("SET DateStyle = 'SQL, DMY'")
    perf.execute("SELECT set_period(%s, %s)", moments[:2])
    perf.execute("RESET DateStyle")
    assert calls_of_work(perf) == 20
    assert 20 <= only_row(perf, THIS_DATABASE).transactions < 30
    perf.execute("SELECT set_period(%s)", [moments[1]])
    assert calls_of_work(perf) == 304
    assert refusal_of(perf, "SELECT set_period(%s, %s)", moments[:0:-1]).sqlstate == "22023"

    perf.execute("UPDATE _history_statements SET ended_at = now() - interval '5 h'")
    snapshot(perf)
    perf.execute("SELECT set_period(now() - interval '1 day')")
    assert calls_of_work(perf) == 324
    assert value_of(perf, "SELECT count(*) FROM _history_statement_hours WHERE calls = 320") == 1
    perf.execute("SELECT set_period()")
    assert calls_of_work(perf) == 4

    with sessions_of(perf, perf_dsn) as sessions:
        sessions.start(sessions.open(), "SELECT pg_sleep(60)", "Timeout")
        perf.execute("SELECT sample_activity(), sample_activity(), take_snapshot()")
    timed = """
        SELECT table_name FROM information_schema.columns
        WHERE starts_with(table_name, '_history_') AND column_name = 'ended_at'
    """
    change_setting(perf, "retention_days", 0)
    snapshot(perf)
    for table in column_of(perf, timed):
        older = f"SELECT count(*) FROM {table} WHERE ended_at < (SELECT taken_at FROM _snapshots)"
        assert value_of(perf, older) == 0, table


def test_only_a_monitor_sees_what_others_did(perf, perf_dsn):
    private = ("wait_profile", "throughput", "longest_waits", "baselines")
    others = "SELECT count(*) FROM statement_accounting WHERE usename IS DISTINCT FROM current_user"
    with temporary_role(perf) as role, sessions_of(perf, perf_dsn) as sessions:
        sessions.start(sessions.open(), "SELECT pg_sleep(60)", "Timeout")
        for _ in range(2):
            perf.execute("SELECT take_snapshot(), sample_activity(), sample_activity()")
        perf.execute("SELECT train_baselines()")
        with connect(as_role(perf_dsn, role)) as user:
            assert_nothing_is_negative(user)
            assert [rows_of(user, f"TABLE {view}") for view in private] == [[]] * len(private)
            assert value_of(user, others) == 0
            assert only_row(user, "TABLE buffer_pool").used_pct is None
            assert refusal_of(user, "SELECT train_baselines()").sqlstate == "42501"

            fix = "SELECT fix FROM monitoring_status() WHERE item = 'your rights'"
            perf.execute(value_of(user, fix))
            assert_nothing_is_negative(user)
            assert all(rows_of(user, f"TABLE {view}") for view in private)
            assert value_of(user, others) > 0
            assert only_row(user, "TABLE buffer_pool").used_pct > 0
            user.execute("SELECT take_snapshot(), sample_activity(), train_baselines()")


def test_a_standby_shows_its_own_counters(perf_server, perf, perf_dsn):
    snapshot(perf)
    work(perf, 100)
    perf.execute("SELECT sample_activity(), take_snapshot()")
    with standby_of(perf_server) as host, connect(make_conninfo(perf_dsn, host=host)) as standby:
        work(standby, 3)
        assert only_row(standby, THIS_DATABASE).transactions < 10
        assert_nothing_is_negative(standby)
        assert column_of(standby, MISSING) == []


def test_the_status_names_what_is_missing_and_its_fix_works(perf):
    assert column_of(perf, MISSING) == ["baselines", "samples", "snapshots"]
    for _ in range(2):
        perf.execute("SELECT take_snapshot(), sample_activity()")
    change_setting(perf, "baseline_min_intervals", 1)
    perf.execute("DROP EXTENSION pg_stat_statements")
    perf.execute("CREATE EXTENSION pg_stat_statements VERSION '1.9'")
    perf.execute("DROP EXTENSION pg_buffercache")
    assert column_of(perf, MISSING) == ["pg_buffercache", "pg_stat_statements"]
    snapshot(perf)
    assert {row.query for row in rows_of(perf, "TABLE statement_accounting")} == {None}
    for fix in column_of(perf, f"SELECT fix FROM monitoring_status() WHERE item IN ({MISSING})"):
        perf.execute(fix)
    assert column_of(perf, MISSING) == []
    # The totals since before the first snapshot must not be added to the history.
    since = "SELECT min(since) >= (SELECT min(taken_at) FROM _snapshots) FROM statement_accounting"
    assert value_of(perf, since)
    assert rows_of(perf, "TABLE _activity_findings") == []

    perf.execute("SET track_io_timing = off")
    perf.execute("UPDATE _history_snapshots SET taken_at = taken_at - interval '1 h'")
    assert column_of(perf, MISSING) == ["snapshots", "track_io_timing"]


def test_the_views_work_for_a_plain_owner_with_nothing_preloaded(bare_dsn):
    install_perf(bare_dsn)
    with connect(make_conninfo(bare_dsn, options="-c search_path=sqldi_perf")) as db:
        snapshot(db)
        work(db, 50)
        db.execute("SELECT sample_activity(), take_snapshot()")
        assert_nothing_is_negative(db)
        found = only_row(db, THIS_DATABASE)
        assert (found.transactions >= 50, found.cpu_ms) == (True, None)
        assert only_row(db, "TABLE throughput").cpu_busy_pct is None
        missing = {"sqldi library", "pg_stat_statements library", "owner's rights"}
        assert missing < set(column_of(db, MISSING))
        fix = "SELECT fix FROM monitoring_status() WHERE item = 'sqldi library'"
        assert "then CREATE EXTENSION sqldi CASCADE" in value_of(db, fix)
        db.execute("CREATE SCHEMA sqldi")  # As the portable edition does.
        assert "then sqldi install --to-native" in value_of(db, fix)
