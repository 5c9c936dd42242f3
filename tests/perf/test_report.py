"""`sqldi report`, and the same as DataFrames."""

import json
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

import sqldi
from support.cli import assert_refused, run_cli
from support.editions import connect
from support.models import value_of
from support.perf import evict, flush_statistics, perf_database
from support.waiting import wait_for

# Locks, the pool, the log and some catalogs are the server's, which other tests use as well.
IGNORE_OTHER_TESTS = """
SELECT sqldi_perf.set(name, 1e6)
FROM unnest('{finding_min_seconds, finding_lock_seconds, idle_transaction_seconds}'::text[]) name
"""
TABLES = 12
# The test server runs without fsync, full page writes and autovacuum.
WARNINGS = TABLES + 3
ODD_NAME = '"[bold]\x1b[2J\n%s"'


@pytest.fixture(scope="module")
def troubled(perf_server):
    """A blocked session, tables that lack statistics, and a hot one that is not cached."""
    with (
        perf_database(perf_server) as dsn,
        ThreadPoolExecutor() as pool,
        connect(dsn) as db,
        connect(dsn) as waiter,
        connect(dsn) as blocker,
    ):
        db.execute(IGNORE_OTHER_TESTS)
        shared = (
            "SELECT string_agg(relname, ', ') FROM pg_class WHERE relisshared AND relkind = 'r'"
        )
        db.execute(f"VACUUM ANALYZE {value_of(db, shared)}")
        db.execute("""
            SELECT sqldi_perf.set('advice_min_pages', 4), sqldi_perf.set('cache_min_density', 1000),
                   sqldi_perf.set('finding_lock_seconds', 0)""")
        for place, table in enumerate([ODD_NAME, "hot", *(f"t{n}" for n in range(TABLES - 2))]):
            db.execute(f"CREATE TABLE {table} (id int)")
            db.execute(f"INSERT INTO {table} SELECT generate_series(1, {1000 + 300 * place})")
        db.execute("SELECT (SELECT count(*) + i FROM hot) FROM generate_series(1, 2000) i")
        evict(db, "hot")
        db.execute("CREATE TABLE contested ()")
        flush_statistics(db)
        with blocker.transaction():
            blocker.execute("LOCK contested")
            pool.submit(waiter.execute, "TABLE contested")
            wait_for(db, "EXISTS (TABLE lock_waits)")
            yield dsn, blocker.info.backend_pid


def report(dsn, *options, lines=24, columns=80):
    result = run_cli("report", "--dsn", dsn, *options, env={"LINES": lines, "COLUMNS": columns})
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_one_screen_has_the_worst_findings_and_counts_the_rest(troubled):
    dsn, blocker = troubled
    shown = report(dsn, lines=26)
    assert sum(len(line) // 80 + 1 for line in shown.splitlines()) <= 24
    titles = re.findall(r"(?m)^(?:Urgent|Warning|Hint): .*", shown)
    assert titles[:3] == [
        f"Urgent: session {blocker} (lock_waits)",
        "Warning: fsync (server_checks)",
        "Warning: public.t9 (reorg_advice)",
    ]
    assert "on public.contested; role postgres; it is idle in transaction" in shown
    assert f"\n  SELECT pg_terminate_backend({blocker});" in shown
    assert "\n  never analyzed\n  ANALYZE public.t9;\n" in shown
    assert shown.startswith(f"{WARNINGS + 2} findings")
    assert f"\n{WARNINGS + 2 - len(titles)} more: see --all.\n" in shown
    assert re.search("Monitoring lacks: .*snapshots", shown)


def test_all_shows_every_finding_and_fix_and_no_control_character(troubled):
    shown = report(troubled[0], "--all")
    severities = re.findall(r"(?m)^(Urgent|Warning|Hint): ", shown)
    assert severities == ["Urgent", *["Warning"] * WARNINGS, "Hint"]
    assert 'Warning: public."[bold]\\x1b[2J\\n%s" (reorg_advice)' in shown
    assert 'ANALYZE public.U&"[bold]\\001b[2J\\000a%s";' in shown
    assert "\x1b" not in shown
    assert "snapshots (none): Run sqldi worker" in shown


def test_json_and_dataframes_agree_and_no_command_is_run(troubled):
    dsn, blocker = troubled
    found = json.loads(report(dsn, "--json"))
    assert f"ANALYZE public.{ODD_NAME};" in [each["command"] for each in found["findings"]]
    with sqldi.connect(dsn, quiet=True) as database:
        frames = database.report()
        assert len(database.sql("SELECT 1 FROM lock_waits WHERE blocker_pid = %s", [blocker])) == 1
    # The first finding is left out, because it holds the time that the session has waited so far.
    assert frames.findings.to_dict("records")[1:] == found["findings"][1:]
    assert len(frames.findings) == WARNINGS + 2
    assert dict(frames.monitoring[["item", "ok"]].to_numpy()) == {
        each["item"]: each["ok"] for each in found["monitoring"]
    }
    assert "ANALYZE public.t9;" in frames._repr_html_()


def test_sources_take_turns_within_a_severity(troubled):
    with connect(troubled[0]) as db:
        sources = value_of(db, "SELECT array_agg(source) FROM findings WHERE severity = 2")
    assert sources[:4] == ["server_checks", "reorg_advice", "server_checks", "reorg_advice"]


def test_the_exit_status_follows_the_chosen_level(troubled, perf_dsn, perf):
    perf.execute(IGNORE_OTHER_TESTS)
    for dsn, level, status in [
        (troubled[0], "urgent", 1),
        (perf_dsn, "urgent", 0),
        (perf_dsn, "WARNING", 1),
    ]:
        result = run_cli("report", "--dsn", dsn, "--json", "--fail-on", level)
        assert (result.returncode, bool(json.loads(result.stdout)["findings"])) == (status, True)


@pytest.mark.parametrize(
    ("period", "complaint"),
    [
        ({"since": "teatime"}, "cannot be 'teatime'"),
        ({"since": "1h", "until": "2 hours ago"}, "before it ends"),
        ({"since": "2999-01-01"}, "in the past"),
    ],
)
def test_an_impossible_period_is_refused(perf_dsn, period, complaint):
    with (
        sqldi.connect(perf_dsn, quiet=True) as database,
        pytest.raises(sqldi.InputError, match=complaint),
    ):
        database.report(**period)


def test_a_database_without_the_views_is_told_how_to_get_them(perf, perf_dsn):
    perf.execute("DROP EXTENSION sqldi_perf")
    result = run_cli("report", "--dsn", perf_dsn)
    assert_refused(result, "sqldi_perf is not installed", "CREATE EXTENSION", "--sql-only")
    with sqldi.connect(perf_dsn, quiet=True) as database:
        with pytest.raises(sqldi.InputError, match="not installed"):
            database.report()
        assert database.sql("SHOW transaction_read_only").iloc[0, 0] == "off"
