"""A server with safe settings and ordinary work gets no warning."""

import subprocess

import pytest

import sqldi
from support.activity import change_setting, findings_of, snapshot
from support.all_views import read_every_view
from support.cli import run_cli
from support.editions import connect
from support.models import create_orders
from support.perf import SAFE_SETTINGS, flush_statistics, rows_of, views_dsn
from support.servers import POSTGRES_MAJOR, temporary_server

WARNINGS = "SELECT * FROM findings WHERE severity > 1"


@pytest.fixture
def healthy():
    with temporary_server(settings=SAFE_SETTINGS) as running:
        yield running


def pgbench(server, db, *options):
    command = [server.bin_dir / "pgbench", *options, server.dsn()]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as run:
        while run.poll() is None:
            db.execute("SELECT sample_activity(), pg_sleep(0.1)")
    assert run.returncode == 0
    snapshot(db)


def test_ordinary_work_with_a_training_and_restarts(healthy):
    with connect(views_dsn(healthy)) as db:
        change_setting(db, "sample_seconds", 0.1)
        change_setting(db, "baseline_min_intervals", 3)
        pgbench(healthy, db, "--initialize", "--foreign-keys")
        for clients in ("1", "1", "1", "8", "8"):
            pgbench(healthy, db, "--no-vacuum", "--client", clients, "--transactions", "100")
            assert rows_of(db, WARNINGS) == []
        assert (
            rows_of(
                db, "SELECT * FROM plan_regressions WHERE plan_changed AND verdict = 'access path'"
            )
            == []
        )
        create_orders(db, healthy.dsn())
        pgbench(healthy, db, "--select-only", "--client", "4", "--transactions", "10000")
        assert rows_of(db, WARNINGS) == []
        assert "sqldi_" not in repr(rows_of(db, "SELECT subject FROM findings"))
    healthy.restart()
    with connect(views_dsn(healthy)) as db:
        snapshot(db)
        assert findings_of(db, "cache_candidates") == findings_of(db, "plan_regressions") == []
    result = run_cli("report", "--dsn", healthy.dsn(), "--fail-on", "warning")
    assert result.returncode == 0, result.stdout


def test_an_idle_database_gets_no_advice_but_what_to_switch_on(healthy):
    with connect(views_dsn(healthy)) as db:
        shown = run_cli("report", "--dsn", healthy.dsn(), "--fail-on", "hint")
        assert (shown.returncode, shown.stdout[:11]) == (0, "No findings")
        assert "  snapshots (none): Run sqldi worker" in shown.stdout
        with sqldi.connect(healthy.dsn(), quiet=True) as database:
            frames = database.report()
        assert (frames.findings.shape, "snapshots" in repr(frames)) == ((0, 5), True)

        db.execute("CREATE TABLE orders (id int PRIMARY KEY, amount int)")
        db.execute("INSERT INTO orders SELECT i, i FROM generate_series(1, 60000) i")
        flush_statistics(db)
        db.execute("VACUUM ANALYZE orders")
        db.execute("SELECT inspect('orders')")
        flush_statistics(db)
        # The load is over. What follows counts as if it had been watched for long enough.
        change_setting(db, "baseline_min_intervals", 2)
        change_setting(db, "finding_min_seconds", 0)
        db.execute("SELECT set_period(clock_timestamp())")
        for _ in range(4):
            db.execute("SELECT sample_activity(), take_snapshot()")
        seen = read_every_view(db)
    assert {row.subject for row in seen.pop("findings")} <= {"where the time went"}
    advice = [
        (view, row)
        for view, rows in seen.items()
        for row in rows
        if any(getattr(row, column, None) for column in ("advice", "access_advice", "command"))
    ]
    assert advice == []
    assert seen["plan_regressions"] == []
    missing = [row.item for row in seen["monitoring_status()"] if not row.ok]
    assert missing == (["PostgreSQL 17 or later"] if POSTGRES_MAJOR == 16 else [])
