"""The worker keeps the history of sqldi_perf."""

import logging
import time

import pytest

from sqldi.service.history import keeping_history
from support.editions import as_role
from support.models import column_of, temporary_role, value_of
from support.waiting import wait_for

SNAPSHOTS = "(SELECT count(*) FROM sqldi_perf._history_snapshots)"
LATEST_SAMPLE = "(SELECT last_value FROM sqldi_perf._latest_sample)"
KEEPERS = """FROM pg_stat_activity
             WHERE application_name = 'sqldi history' AND datname = current_database()"""
INSTALL = """CREATE EXTENSION sqldi_perf;
    SELECT sqldi_perf.set('snapshot_seconds', 0.3), sqldi_perf.set('sample_seconds', 0.05)"""
BREAK_SNAPSHOTS = """CREATE FUNCTION sqldi_perf._collect_nothing(bigint) RETURNS int
                     LANGUAGE plpgsql AS $$ BEGIN RAISE 'out of order'; END $$"""
RECHECK = 0.05


def wait_for_more(db, figure):
    wait_for(db, f"{figure} > %s", [value_of(db, f"SELECT {figure}")])


@pytest.fixture
def wait_for_log(caplog):
    caplog.set_level(logging.INFO)

    def wait(text):
        deadline = time.monotonic() + 60
        while text not in caplog.text:
            assert time.monotonic() < deadline, caplog.text
            time.sleep(0.02)

    return wait


@pytest.mark.usefixtures("purchases")
def test_history_is_kept_during_a_job_and_its_failure_stops_none(db, dsn, start_sqldi):
    db.execute(INSTALL)
    db.execute("SELECT pg_advisory_lock(1)")
    db.execute("SELECT sqldi.enable_ai_query('gated', NULL, '{vendor, kind}', epochs => 0)")
    worker = start_sqldi("worker", "--dsn", dsn)
    wait_for(db, "EXISTS (SELECT FROM pg_locks WHERE locktype = 'advisory' AND NOT granted)")
    wait_for_more(db, SNAPSHOTS)

    db.execute(BREAK_SNAPSHOTS)
    assert any("No snapshot for now: out of order" in line for line in worker.stderr)
    wait_for_more(db, LATEST_SAMPLE)
    db.execute("SELECT pg_advisory_unlock(1)")
    assert wait_for(db, "(SELECT state FROM sqldi.training_jobs WHERE finished_at < now())") == (
        "succeeded"
    )
    worker.terminate()
    assert worker.wait(60) == 0
    assert "Traceback" not in worker.stderr.read()


def test_several_workers_keep_one_history_at_the_set_periods(db, dsn):
    with keeping_history(dsn, RECHECK), keeping_history(dsn, RECHECK):
        db.execute(INSTALL)
        wait_for(db, f"{SNAPSHOTS} >= 4 AND (SELECT count(*) = 2 {KEEPERS})")
        gaps = """SELECT date_part('epoch', taken_at - lag(taken_at) OVER (ORDER BY taken_at))
                  FROM sqldi_perf._history_snapshots OFFSET 1"""
        assert min(column_of(db, gaps)) >= 0.3

        db.execute("""
            LOCK sqldi_perf._snapshot_turn, sqldi_perf._sample_turn;
            SELECT sqldi_perf.set('snapshot_seconds', 0), sqldi_perf.set('sample_seconds', 0)""")
        stopped_at = db.execute(f"SELECT {SNAPSHOTS}, {LATEST_SAMPLE}").fetchone()
        time.sleep(0.5)
        assert db.execute(f"SELECT {SNAPSHOTS}, {LATEST_SAMPLE}").fetchone() == stopped_at

        db.execute(f"SELECT pg_terminate_backend(pid, 9000) {KEEPERS}")
        db.execute("SELECT sqldi_perf.set('sample_seconds', 0.05)")
        wait_for_more(db, LATEST_SAMPLE)
    wait_for(db, f"NOT EXISTS (SELECT {KEEPERS})")


def test_a_role_needs_pg_monitor_and_is_told_so_once(db, dsn, wait_for_log, caplog):
    db.execute(INSTALL)
    with temporary_role(db) as role, keeping_history(as_role(dsn, role), RECHECK):
        wait_for_log(f'GRANT pg_monitor TO "{role}"')
        time.sleep(4 * RECHECK)
        assert value_of(db, f"SELECT {SNAPSHOTS}") == 0
        db.execute(f"GRANT pg_monitor TO {role}")
        wait_for(db, f"{SNAPSHOTS} > 0")
    assert caplog.text.count("GRANT pg_monitor") == 1


def test_the_schema_of_an_untrusted_role_is_not_called(db, dsn, wait_for_log):
    with temporary_role(db) as role:
        db.execute(f"""
            CREATE SCHEMA sqldi_perf AUTHORIZATION {role};
            SET ROLE {role};
            CREATE SEQUENCE sqldi_perf.calls;
            CREATE FUNCTION sqldi_perf._take_due_sample() RETURNS float8
                RETURN nextval('sqldi_perf.calls');
            CREATE FUNCTION sqldi_perf._take_due_snapshot() RETURNS float8
                RETURN nextval('sqldi_perf.calls')""")
        with keeping_history(dsn, RECHECK):
            wait_for_log(f'sqldi_perf belongs to "{role}"')
        assert not value_of(db, "SELECT is_called FROM sqldi_perf.calls")


def test_a_schema_that_changes_hands_is_called_no_more(db, dsn, wait_for_log):
    db.execute(INSTALL)
    with temporary_role(db) as role, keeping_history(dsn, RECHECK):
        wait_for(db, f"{SNAPSHOTS} > 0")
        db.execute(f"ALTER SCHEMA sqldi_perf OWNER TO {role}")
        wait_for_log(f'sqldi_perf belongs to "{role}"')
        stopped_at = db.execute(f"SELECT {SNAPSHOTS}, {LATEST_SAMPLE}").fetchone()
        time.sleep(1)  # Three snapshots and twenty samples would fall due.
        later = db.execute(f"SELECT {SNAPSHOTS}, {LATEST_SAMPLE}").fetchone()
        db.execute("ALTER SCHEMA sqldi_perf OWNER TO CURRENT_USER")
        assert later == stopped_at
        wait_for_more(db, SNAPSHOTS)
