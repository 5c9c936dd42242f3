"""lock_waits, wait_profile, longest_waits and client_connections."""

import time

import pytest

from support.activity import (
    THIS_DATABASE,
    change_setting,
    findings_of,
    only_row,
    sessions_of,
    snapshot,
)
from support.models import refusal_of, value_of
from support.perf import flush_statistics, rows_of
from support.servers import POSTGRES_MAJOR

UPDATE = "UPDATE t SET v = v + 1 WHERE id = 1"
UPDATE_OTHER = "UPDATE t SET v = v + 1 WHERE id = 2"


@pytest.fixture
def sessions(perf, perf_dsn):
    perf.execute("CREATE TABLE t AS SELECT id, 0 AS v FROM generate_series(1, 2) id")
    with sessions_of(perf, perf_dsn) as opened:
        yield opened


def pids_of(*sessions):
    return [session.info.backend_pid for session in sessions]


@pytest.mark.parametrize(
    ("statements", "locktypes"),
    [
        ([UPDATE] * 3, ["transactionid", "tuple"]),
        (["TABLE t", "TRUNCATE t", "TABLE t"], ["relation", "relation"]),
    ],
)
def test_a_lock_chain_names_its_root(perf, sessions, statements, locktypes):
    chain = sessions.open("BEGIN", statements[0]), sessions.open(), sessions.open()
    waits = [sessions.start(chain[n], statements[n]) for n in (1, 2)]
    a, b, c = pids_of(*chain)
    found = rows_of(perf, "TABLE lock_waits")
    assert [(row.pid, row.blocker_pid) for row in found] == [(b, a), (c, b)]
    assert [row.locktype for row in found] == locktypes
    assert [row.query for row in found] == statements[1:]
    assert [row.blocker_state for row in found] == ["idle in transaction", "active"]
    assert {(row.root_blocker_pid, row.sessions_behind, row.relation) for row in found} == {
        (a, 2, "public.t")
    }
    assert found[0].blocker_xact_age > found[0].waiting_for > found[1].waiting_for

    change_setting(perf, "finding_lock_seconds", 0)
    (finding,) = findings_of(perf, "lock_waits")
    assert "role postgres; it is idle in transaction" in finding.evidence
    perf.execute(finding.command)
    # Where the others queue behind a change of the table, cancelling that one costs least.
    failures = [wait.exception(timeout=60) is not None for wait in waits]
    assert failures == [statements[1] == "TRUNCATE t", False]
    assert rows_of(perf, "TABLE lock_waits") == []


def test_a_dump_is_left_to_finish(perf, sessions):
    change_setting(perf, "finding_lock_seconds", 0)
    dump = sessions.open("BEGIN", "LOCK t IN ACCESS SHARE MODE", application_name="pg_dump")
    change = sessions.open()
    sessions.start(change, "ALTER TABLE t ADD note text")
    for severity in (2, 3):
        (finding,) = findings_of(perf, "lock_waits")
        assert (finding.severity, "application pg_dump" in finding.evidence) == (severity, True)
        assert finding.command.startswith(f"SELECT pg_cancel_backend({change.info.backend_pid});")
        reading = sessions.start(sessions.open(), "TABLE t")
    perf.execute(finding.command)
    assert reading.result(timeout=60).rowcount == 2
    dump.execute("COMMIT")


@pytest.mark.parametrize(
    ("holds", "waits"),
    [
        (["SELECT pg_advisory_lock(7)"], "SELECT pg_advisory_lock(7)"),
        (
            ["BEGIN ISOLATION LEVEL REPEATABLE READ", "TABLE t"],
            "CREATE INDEX CONCURRENTLY ON t (v)",
        ),
    ],
)
def test_a_wait_that_is_meant_to_last_ends_no_session(perf, sessions, holds, waits):
    change_setting(perf, "finding_lock_seconds", 0)
    sessions.open(*holds, application_name="nightly")
    sessions.start(sessions.open(), waits)
    (finding,) = findings_of(perf, "lock_waits")
    assert (finding.severity, "application nightly" in finding.evidence) == (1, True)
    assert "_backend" not in finding.command
    assert findings_of(perf, "index_advice") == []


def test_a_deadlock_has_no_root(perf, sessions):
    a = sessions.open("SET deadlock_timeout = '1h'", "BEGIN", UPDATE)
    b = sessions.open("SET deadlock_timeout = '1h'", "BEGIN", UPDATE_OTHER)
    sessions.start(a, UPDATE_OTHER)
    sessions.start(b, UPDATE)
    found = rows_of(perf, "SELECT blocker_pid, root_blocker_pid FROM lock_waits")
    assert found == [(b.info.backend_pid, None), (a.info.backend_pid, None)]


def test_samples_measure_a_block_and_a_sleep(perf, sessions):
    change_setting(perf, "sample_seconds", 0.2)
    holder = sessions.open("BEGIN", UPDATE)
    began = time.monotonic()
    sessions.start(sessions.open("SET application_name = blocked"), UPDATE)
    sleeper = sessions.open("SET application_name = asleep")
    sessions.start(sleeper, "SELECT pg_sleep(60)", "Timeout")
    snapshot(perf)
    for sample in range(11):
        perf.execute("SELECT sample_activity()")
        if sample == 5:
            snapshot(perf)
        time.sleep(0.1)
    most = time.monotonic() - began + 0.2

    for _ in ("partly stored", "stored"):
        profile = rows_of(perf, "SELECT * FROM wait_profile WHERE application_name > '' ORDER BY 1")
        assert [row[:3] for row in profile] == [
            ("asleep", "other", "PgSleep"),
            ("blocked", "lock", "transactionid"),
        ]
        assert 1 < profile[0].seconds == pytest.approx(profile[1].seconds)
        assert profile[0].seconds < most
        assert [row.pct for row in profile] == pytest.approx([50, 50])
        waited_ms = only_row(perf, THIS_DATABASE).class3_other_ms
        assert waited_ms == pytest.approx(2000 * profile[0].seconds)

        lock, sleep, *earlier = rows_of(perf, "TABLE longest_waits")
        assert (lock.resource, lock.blocker_pid) == ("public.t", holder.info.backend_pid)
        assert 1000 < sleep.longest_ms < lock.longest_ms < 1000 * most
        assert (sleep.resource, len(earlier)) == ("PgSleep", 2)
        snapshot(perf)


@pytest.mark.skipif(POSTGRES_MAJOR > 16, reason="The next test covers later versions")
def test_each_category_matches_the_events_of_postgres_16(perf_server, perf):
    # There is no pg_wait_events yet, but the server's program holds the names.
    program = (perf_server.bin_dir / "postgres").read_bytes()
    for category, kind, events in [
        ("page latch", "LWLock", ["BufferContent"]),
        ("page latch", "BufferPin", ["BufferPin"]),
        ("log write", "IO", ["WALWrite", "WALSync"]),
        ("work file", "IO", ["BufFileRead", "BufFileWrite", "BufFileTruncate"]),
        ("remote commit", "IPC", ["SyncRep"]),
        ("synchronous read", "IO", ["DataFileRead"]),
    ]:
        for event in events:
            assert f"{event}\0".encode() in program
            assert value_of(perf, "SELECT _wait_category(%s, %s)", [kind, event]) == category


@pytest.mark.skipif(POSTGRES_MAJOR == 16, reason="The previous test covers 16")
def test_each_category_matches_events_that_this_server_has(perf):
    query = "SELECT _wait_category(type, name), array_agg(name) FROM pg_wait_events GROUP BY 1"
    events = {category: set(names) for category, names in perf.execute(query)}
    assert events["page latch"] == {"BufferContent", "BufferPin"}
    assert events["log write"] == {"WALWrite", "WalWrite", "WalSync"}
    assert events["work file"] == {"BuffileRead", "BuffileWrite", "BuffileTruncate"}
    assert events["remote commit"] == {"SyncRep"}
    assert len(events["synchronous read"]) == (2 if POSTGRES_MAJOR >= 18 else 1)


def test_failures_are_counted(perf, sessions):
    snapshot(perf)
    a = sessions.open("SET deadlock_timeout = '1h'", "BEGIN", UPDATE)
    b = sessions.open("SET deadlock_timeout = '10ms'", "BEGIN", UPDATE_OTHER)
    impatient = sessions.open("SET lock_timeout = '10ms'")
    assert refusal_of(impatient, UPDATE).sqlstate == "55P03"
    impatient.execute("SET statement_timeout = '200ms'")
    assert refusal_of(impatient, "SELECT pg_sleep(60)").sqlstate == "57014"
    sessions.start(a, UPDATE_OTHER)
    assert refusal_of(b, UPDATE).sqlstate == "40P01"
    b.execute("ROLLBACK")
    snapshot(perf, b, impatient)
    found = only_row(perf, "TABLE longest_waits")
    assert (found.deadlocks, found.lock_timeouts, found.statement_timeouts) == (1, 1, 1)
    (finding,) = findings_of(perf, "longest_waits")
    assert finding.evidence.startswith("1 deadlock(s), 1 lock timeout(s)")


def test_connections_are_counted_and_their_peak_is_kept(perf, sessions):
    named = "SELECT * FROM client_connections WHERE (dimension, name) = ('application', 'x')"
    five = [sessions.open("SET application_name = x") for _ in range(5)]
    five[0].execute("BEGIN")
    found = only_row(perf, named)
    assert (found.connections, found.active, found.idle_in_transaction) == (5, 0, 1)
    assert (found.tls_pct, found.high_water_mark, found.advice) == (0, None, None)

    perf.execute("SELECT sample_activity()")
    change_setting(perf, "idle_transaction_seconds", 0)
    assert "idle in a transaction" in only_row(perf, named).advice
    (finding,) = findings_of(perf, "client_connections")
    assert finding.subject == f"session {five[0].info.backend_pid}"
    five[0].execute("ROLLBACK")
    five[0].execute("RESET application_name")
    perf.execute("SELECT sample_activity()")
    found = only_row(perf, named)
    assert (found.connections, found.high_water_mark, found.suggested_limit) == (4, 5, 8)

    store = "INSERT INTO _history_connection_marks VALUES (now(), 'application', %s, 80)"
    perf.execute(store, ["x"])
    found = only_row(perf, named)
    assert (found.warning_limit, found.suggested_limit, found.advice) == (81, 120, None)
    perf.execute(store, ["y"])
    assert "max_connections" in only_row(perf, named).advice

    change_setting(perf, "finding_connections_pct", 6)
    assert [row.subject for row in findings_of(perf, "client_connections")] == ["max_connections"]


def test_sampling_an_idle_server_writes_nothing(perf):
    perf.execute("SELECT sample_activity()")
    with perf.transaction():
        perf.execute("SELECT sample_activity()")
        assert value_of(perf, "SELECT pg_current_xact_id_if_assigned()") is None
    flush_statistics(perf)
    assert only_row(perf, THIS_DATABASE).class3_other_ms == 0
