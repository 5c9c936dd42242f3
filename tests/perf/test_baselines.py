"""system_assessment and plan_regressions."""

import json
import re

import pytest

from support.activity import (
    change_setting,
    findings_of,
    only_row,
    sessions_of,
    snapshot,
    statement_row,
)
from support.cli import run_cli
from support.models import refusal_of, value_of
from support.perf import rows_of

STORE_MINUTES = """
    INSERT INTO _history_metrics
    SELECT at - interval '1 min', at, jsonb_build_object('transactions_per_s', value), ARRAY[n]
    FROM unnest(%s::float8[]) WITH ORDINALITY v (value, n),
         LATERAL (SELECT %s::timestamptz + (n - 1) * interval '1 min') t (at)
"""
USUAL = [95, 100, 105] * 10
REGRESSIONS = "SELECT * FROM plan_regressions WHERE strpos(query, 'AS probe') > 0"


def test_two_high_values_make_an_exception_and_a_lone_spike_does_not(perf):
    perf.execute("SET TimeZone = 'Asia/Kolkata'")
    perf.execute(STORE_MINUTES, [USUAL, "2024-01-01 09:00"])
    perf.execute(STORE_MINUTES, [USUAL[:29], "2024-01-01 10:00"])
    perf.execute(STORE_MINUTES, [[300] * 30, "2024-01-06 09:00"])
    assert value_of(perf, "SELECT train_baselines('2024-01-01', '2024-01-08')") == 2
    learned = "SELECT days, hour, status, median, mad, threshold FROM baselines ORDER BY 1, 2"
    assert rows_of(perf, learned) == [
        ("weekday", 9, "ready", 100, 5, 150),
        ("weekday", 10, "learning", 100, 5, None),
        ("weekend", 9, "ready", 300, 0, 450),
    ]

    perf.execute(STORE_MINUTES, [[100, 300, 100, 290, 300, 150], "2024-01-09 09:00"])
    perf.execute(STORE_MINUTES, [[300], "2024-01-09 09:10"])
    perf.execute(STORE_MINUTES, [[300], "2024-01-09 09:12"])
    perf.execute(STORE_MINUTES, [[300, 300], "2024-01-09 10:00"])
    perf.execute(STORE_MINUTES, [[300, 300], "2024-01-13 09:00"])
    perf.execute("SET TimeZone = 'UTC'")
    found = only_row(perf, "TABLE system_assessment")
    assert (found.value, found.baseline, found.threshold) == (300, 100, 150)
    assert (f"{found.started_at:%H:%M}", f"{found.ended_at:%H:%M}") == ("03:32", "03:34")
    assert found.top_queryids == [5]

    assert findings_of(perf, "system_assessment") == []
    perf.execute("SELECT set_period('2024-01-09', '2024-01-10')")
    (finding,) = findings_of(perf, "system_assessment")
    perf.execute(finding.command)

    assert refusal_of(perf, "SELECT train_baselines(now(), '2024-01-01')").sqlstate == "22023"
    assert refusal_of(perf, "SELECT train_baselines(now())").sqlstate == "P0002"
    assert value_of(perf, "SELECT count(*) FROM baselines") == 3


def test_a_real_flood_of_log_is_an_exception(perf):
    snapshot(perf)
    for _ in range(2):
        perf.execute("SELECT pg_logical_emit_message(true, 'test', repeat('x', 20000000))")
        snapshot(perf)
    perf.execute(
        "INSERT INTO _history_metrics SELECT at, at, '{\"log_bytes_per_s\": 1000}'"
        " FROM generate_series(now() - interval '170 h', now() - interval '166 h', '1 min') at"
    )
    perf.execute("SELECT train_baselines(ended_at => now() - interval '1 day')")
    found = only_row(perf, "TABLE system_assessment")
    assert (found.metric, found.baseline) == ("log_bytes_per_s", 1000)
    flood = statement_row(perf, "statement_accounting", "pg_logical_emit_message")
    assert flood.queryid in found.top_queryids


def probe(db, rows=1, seconds=0.0, calls=10):
    query = "SELECT v AS probe FROM t, pg_sleep(%s::float8) WHERE id BETWEEN 1 AND %s::int"
    for _ in range(calls):
        db.execute(query, [seconds, rows], prepare=False)


@pytest.fixture
def probed(perf):
    """A lookup by key has run in three intervals."""
    perf.execute("CREATE TABLE t (id int PRIMARY KEY, v int)")
    perf.execute("INSERT INTO t SELECT id, id FROM generate_series(1, 100000) id")
    perf.execute("VACUUM ANALYZE t")
    snapshot(perf)
    for _ in range(3):
        probe(perf)
        snapshot(perf)
    return perf


def test_a_dropped_index_is_a_change_of_access_path(probed):
    pages = value_of(probed, "SELECT pg_relation_size('t') / 8192")
    probed.execute("ALTER TABLE t DROP CONSTRAINT t_pkey")
    probe(probed)
    for _ in ("live", "stored"):
        found = only_row(probed, REGRESSIONS)
        assert (found.verdict, found.plan_changed, found.rows_ratio) == ("access path", True, 1)
        assert found.baseline_getpages < 10 < pages <= found.current_getpages < pages + 10
        assert found.extra_ms_total == pytest.approx(10 * (found.current_ms - found.baseline_ms))
        snapshot(probed)
    (finding,) = findings_of(probed, "plan_regressions")
    assert (finding.severity, "AS probe" in finding.subject) == (3, True)
    assert (
        found.plan_change
        == "Index Scan using public.t_pkey on public.t became Seq Scan on public.t"
    )
    assert "Likely cause: the index public.t_pkey was dropped" in finding.evidence
    assert (
        finding.command == "CREATE UNIQUE INDEX CONCURRENTLY t_pkey ON public.t USING btree (id);"
    )
    plans = rows_of(probed, "SELECT plan FROM statement_plans WHERE queryid = %s", [found.queryid])
    assert plans == [(found.current_plan,), (found.good_plan,)]

    # The earlier intervals become three past hours, whose medians are stored.
    probed.execute(
        "UPDATE _history_statements SET ended_at = ended_at - n * interval '3 h'"
        " FROM (SELECT taken_at, snapshot_id FROM _history_snapshots) s (at, n)"
        " WHERE at = ended_at AND n <= 4"
    )
    snapshot(probed)
    stored = "SELECT ms FROM _statement_baselines WHERE queryid = %s"
    assert value_of(probed, stored, [found.queryid]) == found.baseline_ms
    assert only_row(probed, REGRESSIONS) == found


def test_a_renamed_index_is_not_taken_for_dropped(probed):
    probed.execute("ALTER INDEX t_pkey RENAME TO t_key")
    probed.execute("SET enable_indexscan = off; SET enable_bitmapscan = off")
    probe(probed)
    probed.execute("RESET enable_indexscan; RESET enable_bitmapscan")
    found = only_row(probed, REGRESSIONS)
    assert (found.plan_changed, "dropped" in found.likely_cause) == (True, False)


def test_stale_statistics_are_named_as_the_cause(perf):
    def join():
        for _ in range(10):
            perf.execute(
                "SELECT count(*) AS probe FROM l JOIN t USING (id) WHERE kind = 2", prepare=False
            )
        snapshot(perf)

    perf.execute("CREATE TABLE t (id int PRIMARY KEY); CREATE TABLE l (id int, kind int)")
    perf.execute("INSERT INTO t SELECT generate_series(1, 20000); ANALYZE t")
    perf.execute("INSERT INTO l SELECT id, 2 FROM t; ANALYZE l")
    snapshot(perf)
    join()
    # The statistics are taken while the rows are in another state, and go stale when they return.
    perf.execute("UPDATE l SET kind = 1; ANALYZE l")
    perf.execute("UPDATE l SET kind = 2")
    change_setting(perf, "regression_factor", 1.2)
    join()
    found = only_row(perf, REGRESSIONS)
    assert ("Hash Join" in found.good_plan, "Nested Loop" in found.current_plan) == (True, True)
    assert (found.likely_cause[:16], found.command) == ("stale statistics", "ANALYZE public.l;")


def test_snapshots_learn_the_baselines_unless_a_stretch_was_chosen(perf):
    perf.execute(STORE_MINUTES, [USUAL, "2024-01-01 09:00"])
    change_setting(perf, "retention_days", 36500)
    ready = "SELECT median FROM baselines WHERE status = 'ready' AND metric = 'transactions_per_s'"
    snapshot(perf)
    assert rows_of(perf, ready + " AND intervals = 30") == [(100,)]
    perf.execute("SELECT train_baselines('2024-01-01', '2024-01-02')")
    perf.execute(STORE_MINUTES, [[300] * 30, "2024-01-06 09:00"])
    snapshot(perf)
    assert rows_of(perf, ready) == [(100,)]


def test_a_past_period_leads_from_the_metric_to_the_blocker(perf, perf_dsn):
    perf.execute("CREATE TABLE t AS SELECT 0 AS v")
    change_setting(perf, "sample_seconds", 0.05)
    change_setting(perf, "floor_lock_wait_ms_per_s", 10)
    perf.execute(
        "INSERT INTO _history_metrics SELECT at, at, '{\"lock_wait_ms_per_s\": 0}'"
        " FROM generate_series(now() - interval '170 h', now() - interval '166 h', '1 min') at"
    )
    perf.execute("SELECT train_baselines(ended_at => now() - interval '1 day')")
    snapshot(perf)
    since = value_of(perf, "SELECT clock_timestamp()::text")
    with sessions_of(perf, perf_dsn) as sessions:
        blocker = sessions.open("BEGIN", "UPDATE t SET v = 1", application_name="billing")
        waiting = sessions.start(sessions.open(), "UPDATE t SET v = v + 2")
        for _ in range(2):
            for _ in range(5):
                perf.execute("SELECT sample_activity(), pg_sleep(0.05)")
            snapshot(perf)
        blocker.execute("COMMIT")
        waiting.result(timeout=60)
    snapshot(perf)
    until = value_of(perf, "SELECT clock_timestamp()::text")

    result = run_cli("report", "--dsn", perf_dsn, "--json", "--since", since, "--until", until)
    evidence = {each["subject"]: each["evidence"] for each in json.loads(result.stdout)["findings"]}
    assert set(evidence) == {"lock_wait_ms_per_s", "the longest lock wait", "where the time went"}
    assert re.search("Wait class: lock.* Blocker: .*billing", evidence["lock_wait_ms_per_s"])
    assert "The waiter ran: UPDATE t SET v = v +" in evidence["the longest lock wait"]
    assert "wait classes: lock" in evidence["where the time went"]


def test_more_rows_and_waiting_are_told_apart(probed):
    probe(probed, rows=20000)
    found = only_row(probed, REGRESSIONS)
    assert (found.verdict, found.rows_ratio) == ("more data", 20000)
    snapshot(probed)
    probe(probed, seconds=0.01)
    found = only_row(probed, REGRESSIONS)
    assert (found.verdict, found.plan_changed, found.calls) == ("waiting", False, 10)
    snapshot(probed)
    probe(probed, calls=30)
    assert [row for row in rows_of(probed, REGRESSIONS) if row.current_ms > 5] == []
