"""utility_history and replication_latency."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from psycopg.conninfo import make_conninfo

from support.editions import connect
from support.models import refusal_of, value_of
from support.perf import rows_of
from support.servers import POSTGRES_MAJOR
from support.standbys import standby_of
from support.waiting import wait_for

RUNS = "SELECT * FROM utility_history WHERE relation = 'public.t' ORDER BY ended_at"


@pytest.fixture(params=["hook", "no hook"])
def hooked(request, perf):
    perf.execute("CREATE TABLE t AS SELECT id % 10 AS id FROM generate_series(1, 100) id")
    if request.param == "no hook":
        perf.execute("DROP EXTENSION sqldi CASCADE")
    return request.param == "hook"


def test_a_vacuum_between_two_snapshots_adds_one_row(perf, hooked):
    perf.execute("SELECT take_snapshot()")
    for _ in range(3):
        perf.execute("VACUUM t")
        perf.execute("SELECT take_snapshot(), take_snapshot()")
    found = rows_of(perf, RUNS)
    expected = ("VACUUM", "succeeded", 1, "hook" if hooked else "counters")
    assert [(run.utility, run.status, run.runs, run.source) for run in found] == [expected] * 3
    assert {run.cpu_ms is not None for run in found} == {hooked}
    assert {run.elapsed_ms is not None for run in found} == {hooked or POSTGRES_MAJOR >= 18}
    if hooked:
        assert sorted(run.ratio_to_median for run in found)[1] == 1

    perf.execute("SELECT pg_stat_reset()")
    perf.execute("VACUUM t")
    perf.execute("SELECT take_snapshot()")
    assert [run.runs for run in rows_of(perf, RUNS)] == [1, 1, 1, 1 if hooked else None]

    perf.execute("DROP TABLE t")
    assert len(rows_of(perf, RUNS)) == 4
    perf.execute("SELECT sqldi_perf.set('retention_days', 0), take_snapshot()")
    assert rows_of(perf, RUNS) == []


def test_installing_the_views_is_no_maintenance(perf):
    perf.execute("DROP EXTENSION sqldi_perf; CREATE EXTENSION sqldi_perf")
    assert rows_of(perf, "TABLE utility_history") == []


def test_a_command_is_followed_while_it_runs_and_when_it_fails(perf, perf_dsn, hooked):
    with ThreadPoolExecutor() as pool, connect(perf_dsn) as builder, connect(perf_dsn) as writer:
        with writer.transaction():
            writer.execute("INSERT INTO t VALUES (1)")
            build = pool.submit(refusal_of, builder, "CREATE UNIQUE INDEX CONCURRENTLY ON t (id)")
            wait_for(perf, "EXISTS (SELECT FROM utility_history WHERE phase LIKE 'waiting for w%')")
            perf.execute("SELECT sample_activity()")
            time.sleep(0.1)
            perf.execute("SELECT sample_activity()")
            (running,) = rows_of(perf, RUNS)
            assert (running.utility, running.status) == ("CREATE INDEX", "running")
        assert build.result().sqlstate == "23505"

    for _ in range(2):
        (run,) = rows_of(perf, RUNS)
        assert (run.status, run.source) == (("failed", "hook") if hooked else ("ended", "samples"))
        assert run.elapsed_ms >= 100
        perf.execute("SELECT take_snapshot()")


def test_a_paused_standby_falls_behind_and_catches_up(perf_server, perf, perf_dsn):
    perf.execute("SELECT sqldi_perf.set('replication_lag_mb', 0.5)")
    with standby_of(perf_server) as host, connect(make_conninfo(perf_dsn, host=host)) as standby:
        wait_for(perf, "(SELECT lag_bytes = 0 FROM replication_latency WHERE kind = 'physical')")
        standby.execute("SELECT pg_wal_replay_pause()")
        wait_for(standby, "pg_get_wal_replay_pause_state() = 'paused'")
        perf.execute("SELECT take_snapshot()")
        perf.execute("CREATE TABLE t AS SELECT repeat('x', 1000) FROM generate_series(1, 1000)")
        (behind,) = rows_of(perf, "TABLE replication_latency")
        assert behind.lag_bytes > 1_000_000
        assert (behind.sync_state, behind.catch_up_s) == ("async", None)
        standby.execute("TABLE _relation_findings")

        finding = "SELECT command FROM _relation_findings WHERE source = 'replication_latency'"
        standby.execute(value_of(perf, finding))
        caught_up = "lag_bytes = 0 AND catch_up_s = 0 AND advice IS NULL"
        wait_for(perf, f"(SELECT {caught_up} FROM replication_latency)")


def test_an_unused_slot_retains_log_and_its_pace_gives_a_forecast(perf):
    slot = "SELECT * FROM replication_latency WHERE name = 'unused'"
    write = "SELECT pg_logical_emit_message(true, 'test', repeat('x', 2000000))"
    perf.execute("SELECT sqldi_perf.set('slot_retained_mb', 1)")
    # A first snapshot writes a megabyte of log, which would hide the slot's gain.
    perf.execute("SELECT take_snapshot()")
    perf.execute("SELECT pg_create_physical_replication_slot('unused', true)")
    try:
        perf.execute("SELECT pg_replication_slot_advance('unused', pg_current_wal_lsn())")
        halfway = value_of(perf, write)
        perf.execute(write)
        began = time.monotonic()
        perf.execute("SELECT take_snapshot()")
        time.sleep(0.2)
        perf.execute("SELECT pg_replication_slot_advance('unused', %s)", [halfway])
        (found,) = rows_of(perf, slot)
        assert 2e6 < found.retained_bytes == found.lag_bytes < 3e6
        assert 0.2 < found.catch_up_s < 3 * (time.monotonic() - began)
        perf.execute(value_of(perf, "SELECT command FROM _relation_findings WHERE severity = 3"))
        assert rows_of(perf, slot) == []
    finally:
        perf.execute("SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots")
