"""Filling and reading all of the companion views at once."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from psycopg.conninfo import make_conninfo

from support.editions import connect
from support.models import column_of
from support.perf import flush_statistics, rows_of
from support.waiting import wait_for

SECRET = "s3cret"

_PUBLIC_VIEWS = """
SELECT viewname FROM pg_views WHERE schemaname = 'sqldi_perf' AND NOT starts_with(viewname, '_')
"""
_HISTORY_TABLES = """
SELECT tablename FROM pg_tables
WHERE schemaname = 'sqldi_perf' AND starts_with(tablename, '_history_')
"""


def read_every_view(db):
    names = [*column_of(db, _PUBLIC_VIEWS), "monitoring_status()"]
    return {name: rows_of(db, f"SELECT * FROM sqldi_perf.{name}") for name in names}


def record_history(db, dsn):
    """Leave something in the views that read history, from work that others must not see."""
    db.execute("CREATE TABLE payroll (id int PRIMARY KEY, note text)")
    db.execute(f"INSERT INTO payroll SELECT i, '{SECRET}' FROM generate_series(1, 100) i")
    db.execute("SELECT sqldi_perf.set('retention_days', 7), sqldi_perf.take_snapshot()")
    db.execute("VACUUM ANALYZE payroll")
    db.execute("SELECT sqldi_perf.inspect('payroll')")
    with blocked_session(db, make_conninfo(dsn, application_name=SECRET)):
        for _ in range(2):
            db.execute("SELECT sqldi_perf.sample_activity()")
            time.sleep(0.01)
    flush_statistics(db)
    for _ in range(2):
        db.execute("SELECT sqldi_perf.take_snapshot()")
    db.execute("SELECT sqldi_perf.train_baselines()")


@contextmanager
def blocked_session(db, dsn):
    query = f"SELECT count(*) AS {SECRET} FROM payroll"
    with ThreadPoolExecutor() as pool, connect(dsn) as waiter, connect(dsn) as blocker:
        with blocker.transaction():
            blocker.execute(f"LOCK payroll -- {SECRET}")
            waiting = pool.submit(waiter.execute, query)
            wait_for(db, "EXISTS (TABLE sqldi_perf.lock_waits)")
            yield
        waiting.result()


def history_of(db):
    return {
        table: sorted(column_of(db, f"SELECT t::text FROM sqldi_perf.{table} t"))
        for table in column_of(db, _HISTORY_TABLES)
    }
