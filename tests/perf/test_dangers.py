"""What takes a whole server down, each planted on a server that no other test uses."""

import pytest

from support.activity import (
    change_setting,
    finding_about,
    findings_of,
    obey,
    only_row,
    server_setting,
    sessions_of,
)
from support.editions import connect
from support.models import value_of
from support.perf import SETTINGS, flush_statistics, rows_of, views_dsn
from support.servers import temporary_server
from support.standbys import run_as_server, standby_of
from support.waiting import wait_for

FRAGILE = {
    "max_prepared_transactions": "2",
    "max_connections": "40",
    "superuser_reserved_connections": "10",
    "archive_mode": "on",
    "wal_level": "logical",
    "hot_standby_feedback": "on",
    "wal_receiver_status_interval": "1",
    "autovacuum_freeze_max_age": "2000000000",
    "autovacuum_multixact_freeze_max_age": "10000",
}
USE_TRANSACTIONS = (
    "DO $$ BEGIN FOR i IN 1..200 LOOP PERFORM pg_current_xact_id(); COMMIT; END LOOP; END $$"
)


@pytest.fixture(scope="module")
def fragile():
    with temporary_server(settings=SETTINGS | FRAGILE) as running:
        with connect(running.dsn()) as db:
            db.execute("ALTER SYSTEM SET archive_command = 'true'")
            db.execute("SELECT pg_reload_conf()")
        yield running


@pytest.fixture
def db(fragile):
    with connect(views_dsn(fragile)) as connection:
        connection.execute("DROP EXTENSION sqldi_perf; CREATE EXTENSION sqldi_perf")
        connection.execute("DROP TABLE IF EXISTS t; CREATE TABLE t AS SELECT 1 AS id")
        yield connection


@pytest.fixture
def sessions(fragile, db):
    with sessions_of(db, views_dsn(fragile)) as opened:
        yield opened


def holder_after_some_work(db):
    for name in ("xmin_age", "unattended_xmin_age"):
        change_setting(db, name, 100)
    db.execute(USE_TRANSACTIONS)
    (finding,) = findings_of(db, "xmin_holders")
    assert finding.severity == 2
    return finding


@pytest.mark.parametrize("is_active", [True, False])
def test_a_long_transaction_holds_back_xmin(db, sessions, is_active):
    holder = sessions.open(
        "BEGIN ISOLATION LEVEL REPEATABLE READ", "TABLE t", application_name="bi"
    )
    if is_active:
        sessions.start(holder, "SELECT pg_sleep(60)", "Timeout")
    assert findings_of(db, "xmin_holders") == []
    finding = holder_after_some_work(db)
    assert "role postgres, application bi" in finding.evidence
    assert ("pg_cancel_backend" if is_active else "pg_terminate_backend") in finding.command
    obey(db, finding)
    wait_for(db, "NOT EXISTS (TABLE xmin_holders)")


@pytest.mark.parametrize(
    ("statements", "subject"),
    [
        (
            ["BEGIN", "UPDATE t SET id = 2", "PREPARE TRANSACTION 'it''s'"],
            "prepared transaction 'it''s'",
        ),
        (["SELECT pg_create_logical_replication_slot('left', 'pgoutput')"], "slot left"),
    ],
)
def test_what_no_session_attends_to_holds_back_xmin(db, statements, subject):
    for statement in statements:
        db.execute(statement)
    finding = holder_after_some_work(db)
    assert finding.subject == subject
    obey(db, finding)
    assert rows_of(db, "TABLE xmin_holders") == []


def test_a_standby_holds_back_xmin(fragile, db):
    with standby_of(fragile) as host, connect(views_dsn(fragile, host=host)) as standby:
        standby.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; TABLE t")
        wait_for(db, "EXISTS (SELECT FROM xmin_holders WHERE kind = 'standby')")
        assert holder_after_some_work(db).subject.startswith("standby ")


def test_vacuum_is_not_advised_again_while_it_is_futile(db, sessions):
    db.execute("INSERT INTO t SELECT generate_series(1, 40000); ANALYZE t")
    holder = sessions.open("BEGIN ISOLATION LEVEL REPEATABLE READ", "TABLE t LIMIT 1")
    db.execute("DELETE FROM t WHERE id % 3 = 0")
    flush_statistics(db)
    advice = "SELECT * FROM reorg_advice WHERE relation = 'public.t' AND action <> 'ANALYZE'"
    obey(db, only_row(db, advice))
    found = only_row(db, advice)
    assert (found.action, f"session {holder.info.backend_pid}" in found.reason) == ("RELEASE", True)
    obey(db, found)
    wait_for(db, "NOT EXISTS (TABLE xmin_holders)")
    obey(db, only_row(db, advice))
    assert rows_of(db, advice) == []


def test_multixact_wraparound(db, sessions):
    change_setting(db, "wraparound_pct", 5)
    sharer = sessions.open("BEGIN", "SELECT FROM t FOR KEY SHARE")
    db.execute(
        "DO $$ BEGIN FOR i IN 1..600 LOOP PERFORM FROM t FOR KEY SHARE; COMMIT; END LOOP; END $$"
    )
    sharer.execute("COMMIT")
    assert finding_about(db, "multixact wraparound in sqldi").command.startswith("VACUUM")


def test_transaction_wraparound(fragile):
    with connect(views_dsn(fragile)) as db:
        assert "transaction" not in repr(findings_of(db, "wraparound"))
        data = value_of(db, "SHOW data_directory")
    fragile.stop()
    run_as_server(fragile.bin_dir / "pg_resetwal", "-x", str(0x60000000), data)
    fragile.start()
    with connect(views_dsn(fragile)) as db:
        finding = finding_about(db, "transaction wraparound in sqldi")
        assert (finding.severity, "75.0% of the way" in finding.evidence) == (3, True)
        obey(db, finding)
        assert "transaction wraparound in sqldi" not in repr(findings_of(db, "wraparound"))


def test_settings_that_risk_the_data(db):
    found = findings_of(db, "server_checks")
    assert [each.subject for each in found] == ["fsync", "full_page_writes", "autovacuum"]
    try:
        obey(db, found[1])
        wait_for(db, "NOT EXISTS (SELECT FROM findings WHERE subject = 'full_page_writes')")
    finally:
        db.execute("ALTER SYSTEM RESET full_page_writes")
        db.execute("SELECT pg_reload_conf()")


def test_a_failing_archiver(db):
    failing = "EXISTS (SELECT FROM findings WHERE subject = 'archiver')"
    with server_setting(db, "archive_command", "false"):
        db.execute("SELECT pg_switch_wal()")
        wait_for(db, failing)
        assert "fails" in finding_about(db, "archiver").evidence
    db.execute("ALTER SYSTEM SET archive_command = 'true'")
    db.execute("SELECT pg_reload_conf()")
    wait_for(db, f"NOT {failing}")


def test_connections_near_the_limit_leave_out_the_reserved_ones(db, sessions):
    db.execute("SELECT sample_activity()")
    flood = [sessions.open() for _ in range(27)]
    finding = finding_about(db, "max_connections")
    assert (finding.severity, finding.evidence[:26]) == (3, "28 of the 30 connections t")
    db.execute("SELECT sample_activity()")
    for session in flood:
        session.close()
    wait_for(db, "(SELECT count(*) = 1 FROM pg_stat_activity WHERE datid IS NOT NULL)")
    db.execute("SELECT sample_activity()")
    assert finding_about(db, "max_connections").evidence.startswith("a flood of 28 connections")


def test_a_flood_cannot_raise_its_own_limit(db, sessions):
    db.execute('CREATE ROLE "web shop" LOGIN')
    db.execute(
        "INSERT INTO _history_connection_marks (day, dimension, name, mark, calm)"
        " VALUES (date_trunc('day', now(), 'UTC') - interval '24 h', 'user', 'web shop', 4, 4)"
    )
    flood = []
    for _ in range(5):
        flood += [sessions.open(user="web shop") for _ in range(4)]
        db.execute("SELECT sample_activity()")
    limit = 'ALTER ROLE "web shop" CONNECTION LIMIT 6;'
    found = only_row(db, "SELECT * FROM client_connections WHERE name = 'web shop'")
    assert (found.high_water_mark, found.normal_peak, found.limit_statement) == (20, 4, limit)
    assert finding_about(db, "role web shop").evidence.endswith("it goes on")

    for session in flood:
        session.close()
    wait_for(db, "NOT EXISTS (SELECT FROM pg_stat_activity WHERE usename = 'web shop')")
    db.execute("SELECT sample_activity()")
    alert = only_row(db, "SELECT * FROM connection_alerts WHERE dimension = 'user'")
    assert (alert.peak, alert.normal_peak, alert.started_at < alert.ended_at) == (20, 4, True)
    finding = finding_about(db, "role web shop")
    assert (finding.severity, finding.command) == (2, limit)
