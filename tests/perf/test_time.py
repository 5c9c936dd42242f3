"""database_accounting, statement_accounting, sort_spills and throughput."""

import time

import pytest

from support.activity import (
    THIS_DATABASE,
    change_setting,
    findings_of,
    only_row,
    snapshot,
    statement_row,
)
from support.editions import connect
from support.models import create_orders, value_of
from support.perf import flush_statistics, rows_of

BURN = "SELECT count(md5(n::text)) AS burn FROM generate_series(1, 200000) n"


def test_class_1_holds_the_applications_time_and_class_2_does_not(perf, perf_dsn):
    with connect(perf_dsn) as client:
        snapshot(perf, client)
        began = time.monotonic()
        with client.transaction():
            client.execute("SELECT pg_sleep(0.3)")
            time.sleep(0.6)
        flush_statistics(client, perf)
        elapsed_ms = 1000 * (time.monotonic() - began)
        found = only_row(perf, THIS_DATABASE)
    assert 600 <= found.class1_ms - found.class2_ms <= elapsed_ms - 300
    assert found.class2_ms >= 300
    assert found.unaccounted_ms >= 290
    parts = found.class3_io_ms + found.cpu_ms + found.unaccounted_ms
    assert parts == pytest.approx(found.class2_ms)
    assert found.class3_other_ms is None
    assert found.class1_ms_per_transaction == pytest.approx(found.class1_ms / found.transactions)


def test_a_statement_that_sleeps_differs_from_one_that_computes(perf):
    for _ in ("totals", "since the snapshot"):
        perf.execute("SELECT pg_sleep(0.3)")
        slept = statement_row(perf, "statement_accounting", "pg_sleep")
        assert (slept.calls, slept.class3_io_ms, slept.wal_bytes_per_call) == (1, 0, 0)
        assert slept.cpu_ms < 50 < 250 < slept.other_ms < slept.class2_ms
        snapshot(perf)

    before = only_row(perf, THIS_DATABASE).cpu_ms
    perf.execute(BURN)
    burned = statement_row(perf, "statement_accounting", "AS burn")
    assert 20 < burned.cpu_ms <= only_row(perf, THIS_DATABASE).cpu_ms - before
    total = value_of(perf, "SELECT sum(pct_of_total) FROM statement_accounting")
    assert total == pytest.approx(100)

    perf.execute("SET track_io_timing = off")
    perf.execute("DROP EXTENSION sqldi CASCADE")
    snapshot(perf)
    perf.execute("SELECT 1 AS untimed FROM pg_am")
    untimed = statement_row(perf, "statement_accounting", "AS untimed")
    assert (untimed.class3_io_ms, untimed.cpu_ms) == (None, None)
    database = only_row(perf, THIS_DATABASE)
    assert (database.class3_io_ms, database.cpu_ms) == (None, None)


def test_a_statements_work_is_counted_per_call(perf):
    perf.execute("CREATE TABLE t AS SELECT n FROM generate_series(1, 2000) n")
    pages = value_of(perf, "SELECT pg_relation_size('t') / 8192")
    perf.execute("SELECT count(*) AS scan FROM t", prepare=True)
    snapshot(perf)
    for _ in range(10):
        perf.execute("SELECT count(*) AS scan FROM t", prepare=True)
    for _ in range(10):
        perf.execute("INSERT INTO t VALUES (1)", prepare=False)
    scan = statement_row(perf, "statement_accounting", "AS scan")
    assert (scan.calls, scan.getpages_per_call, scan.plan_reuse_pct) == (10, pages, 100)
    insert = statement_row(perf, "statement_accounting", "INSERT INTO t")
    assert insert.plan_reuse_pct == 0
    assert 50 < insert.wal_bytes_per_call < 100


def test_a_sort_spills_until_it_gets_the_advised_memory(perf):
    sort = "SELECT md5(n::text) AS sorted FROM t ORDER BY 1 OFFSET 60000"
    perf.execute("CREATE TABLE t AS SELECT n FROM generate_series(1, 60000) n")
    snapshot(perf)
    perf.execute("SET work_mem = '64kB'")
    perf.execute(sort)
    perf.execute("RESET work_mem")
    spill = statement_row(perf, "sort_spills", "AS sorted")
    assert 60000 * 33 < spill.temp_bytes_per_call < 60000 * 200
    assert 0 < spill.pct_of_elapsed < 100
    assert findings_of(perf, "sort_spills") == []

    change_setting(perf, "finding_spill_mb", 1)
    (finding,) = findings_of(perf, "sort_spills")
    perf.execute(finding.command)
    perf.execute(sort)
    halved = statement_row(perf, "sort_spills", "AS sorted")
    assert (halved.calls, halved.temp_bytes_per_call) == (2, spill.temp_bytes_per_call / 2)


def test_memory_advice_never_lowers_a_setting_and_names_the_right_one(perf):
    perf.execute("CREATE TABLE t AS SELECT md5(n::text) AS word FROM generate_series(1, 100000) n")
    snapshot(perf)
    perf.execute("SET work_mem = '64kB'; SET maintenance_work_mem = '1MB'")
    perf.execute("SELECT word AS sorted FROM t ORDER BY 1 OFFSET 100000")
    perf.execute("CREATE INDEX ON t (word)")
    perf.execute("SET work_mem = '64MB'")
    sort = statement_row(perf, "sort_spills", "AS sorted")
    assert (sort.command, "usual work_mem of 64MB" in sort.advice) == (None, True)
    build = statement_row(perf, "sort_spills", "CREATE INDEX")
    assert build.command.startswith("SET maintenance_work_mem")


def test_throughput_counts_transactions_and_extrapolates_by_cpu(perf):
    snapshot(perf)
    for _ in range(500):
        perf.execute("SELECT 1")
    perf.execute(BURN)
    snapshot(perf)
    perf.execute("SELECT take_snapshot(9), take_snapshot(50)")
    half, nearly_idle, measured = rows_of(perf, "TABLE throughput")
    seconds = (measured.ended_at - measured.started_at).total_seconds()
    assert 500 <= measured.etr * seconds < 520
    assert 0 < measured.cpu_busy_pct <= 100
    assert measured.cpu_ms_per_commit * 500 > 20
    assert (half.cpu_busy_pct, nearly_idle.cpu_busy_pct, nearly_idle.itr) == (50, 9, None)

    perf.execute(
        "INSERT INTO _history_throughput (started_at, ended_at, transactions, cpu_busy_pct)"
        " VALUES (now(), now() + interval '100 s', 18698, 84.11)"
    )
    assert value_of(perf, "SELECT itr FROM throughput LIMIT 1") == pytest.approx(222.30, abs=0.005)


def test_ai_calls_are_counted_in_both_editions(perf, perf_dsn):
    create_orders(perf, perf_dsn)
    snapshot(perf)
    perf.execute("SELECT ai_commonality(vendor) FROM orders LIMIT 7")
    perf.execute("SELECT sqldi.commonality('orders', 'vendor', vendor) FROM orders LIMIT 3")
    flush_statistics(perf)
    found = only_row(perf, THIS_DATABASE)
    assert found.ai_calls == 10
    assert 0 < found.ai_ms < found.class2_ms
