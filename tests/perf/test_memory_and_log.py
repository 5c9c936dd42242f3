"""buffer_pool, io_latency and log_writes."""

import pytest

from support.activity import change_setting, findings_of, only_row, server_setting, snapshot
from support.models import value_of
from support.perf import evict, flush_statistics
from support.servers import POSTGRES_MAJOR
from support.waiting import wait_for

# With one row to a page, this is four times the pool.
PAGES = 8192
LOOK_UP = """
    SELECT count((SELECT filler FROM t WHERE id = 1 + n * 7919 %% %s))
    FROM generate_series(1, 30000) n
"""
BULK_READS = """
    SELECT * FROM io_latency
    WHERE (backend_type, object, context) = ('client backend', 'relation', 'bulkread')
"""


def start_period(db):
    snapshot(db)
    db.execute("SELECT set_period(clock_timestamp())")


def test_the_pool_and_its_reads_follow_the_working_set(perf):
    perf.execute("CREATE TABLE t (id int PRIMARY KEY, filler char(800)) WITH (fillfactor = 10)")
    snapshot(perf)
    perf.execute("INSERT INTO t SELECT id, '' FROM generate_series(1, %s) id", [PAGES])
    flush_statistics(perf)
    log = only_row(perf, "TABLE log_writes")
    assert log.backend_write_pct > 50
    assert "bgwriter_lru_maxpages" in log.command
    perf.execute("VACUUM ANALYZE t")
    change_setting(perf, "finding_min_seconds", 0)

    start_period(perf)
    perf.execute(LOOK_UP, [PAGES])
    flush_statistics(perf)
    pool = only_row(perf, "TABLE buffer_pool")
    assert (pool.pages, pool.used_pct) == (PAGES / 4, 100)
    assert pool.evictions > 20000
    assert pool.residency_s == pytest.approx(pool.pages * pool.seconds / pool.evictions)
    assert 60 < pool.random_hit_pct < 90
    (finding,) = findings_of(perf, "buffer_pool")
    assert "shared_buffers = '32MB'" in finding.command

    # This also leaves room in the pool for whatever the snapshot and the view read.
    perf.execute("ALTER TABLE t DROP CONSTRAINT t_pkey")
    evict(perf, "t")
    perf.execute("SET max_parallel_workers_per_gather = 0")
    start_period(perf)
    perf.execute("SELECT count(filler) FROM t")
    flush_statistics(perf)
    scan = only_row(perf, BULK_READS)
    assert scan.pages_read == PAGES
    assert scan.read_ms_per_page > 0
    assert scan.pages_per_read > 1 if POSTGRES_MAJOR >= 18 else scan.pages_per_read is None
    for threshold, source in (1e-9, "storage"), (1e9, "kernel cache"):
        change_setting(perf, "kernel_cache_ms", threshold)
        assert only_row(perf, BULK_READS).likely_source == source

    perf.execute("ALTER TABLE t ADD PRIMARY KEY (id)")
    start_period(perf)
    perf.execute(LOOK_UP, [10])
    flush_statistics(perf)
    pool = only_row(perf, "TABLE buffer_pool")
    assert (pool.evictions, pool.residency_s, pool.advice) == (0, None, None)
    assert pool.hit_pct > 99.5


def test_each_single_insert_is_a_transaction_and_a_sync(perf):
    perf.execute("CREATE TABLE t (id int)")
    assert only_row(perf, "TABLE log_writes").write_transactions is None
    with server_setting(perf, "fsync", "on"):
        snapshot(perf)
        for _ in range(200):
            perf.execute("INSERT INTO t VALUES (1)")
            perf.execute("SELECT 1")
        flush_statistics(perf)
        log = only_row(perf, "TABLE log_writes")
    # The snapshot writes too.
    assert 200 < log.write_transactions < 205
    assert 190 < log.syncs < 215
    assert log.commits_per_sync == pytest.approx(1, abs=0.1)
    assert log.bytes_per_commit > 90
    assert log.sync_ms > 0

    change_setting(perf, "log_sync_ms", 0)
    assert "slow log syncs" in only_row(perf, "TABLE log_writes").advice


def test_a_flood_of_log_fills_its_buffers_and_forces_checkpoints(perf):
    flood = "SELECT pg_logical_emit_message(true, 'test', repeat('x', 20000000))"
    requested = "(SELECT num_requested FROM pg_stat_checkpointer)"
    if POSTGRES_MAJOR == 16:
        requested = "(SELECT checkpoints_req FROM pg_stat_bgwriter)"
    change_setting(perf, "finding_min_seconds", 0)
    snapshot(perf)
    perf.execute("CHECKPOINT; CHECKPOINT")
    log = only_row(perf, "TABLE log_writes")
    assert log.requested_checkpoint_pct > 50
    assert "max_wal_size" not in (log.advice or "")

    with server_setting(perf, "max_wal_size", "32MB"):
        for _ in range(3):
            before = value_of(perf, f"SELECT {requested}")
            perf.execute(flood)
            wait_for(perf, f"{requested} > %s", [before])
        flush_statistics(perf)
        log = only_row(perf, "TABLE log_writes")
        (finding,) = findings_of(perf, "log_writes")
    assert log.bytes_per_s * log.seconds == pytest.approx(60e6, rel=0.1)
    assert log.buffers_full > 1000
    assert "max_wal_size = '64MB'" in finding.command
    assert "wal_buffers" in finding.command
