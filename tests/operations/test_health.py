"""Staleness is true, and a model that needs attention says so."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

import sqldi
from sqldi.engines.run import refresh, run_claimed
from sqldi.install.installer import install_perf
from sqldi.store.queue import Outcome, Queue
from support.databases import fresh_database
from support.editions import as_superuser, connect
from support.models import column_of, refusal_of, train_quickly, value_of
from support.servers import temporary_server
from support.waiting import wait_for

ROWS = "SELECT i AS id, 'v' || i % 10 AS vendor, i % 7 AS size FROM generate_series({}, {}) AS i"
TABLE = f"CREATE TABLE t AS {ROWS.format(1, 1000)}"
FLUSH = "SELECT pg_stat_force_next_flush()"
CHANGES = {
    "UPDATE t SET size = 9 WHERE id <= 500": 500,
    "DELETE FROM t WHERE id <= 300": 300,
    f"INSERT INTO t {ROWS.format(1001, 2000)}": 1000,
    "TRUNCATE t": 1000,
    "VACUUM FULL ANALYZE t": 0,
}


def changed(db, table="t"):
    db.execute(FLUSH)
    query = "SELECT changed_rows, changed_share FROM sqldi.objects WHERE object = %s::regclass"
    return db.execute(query, [table]).fetchone()


def health(db):
    db.execute(FLUSH)
    return db.execute("SELECT status, problem, remedy FROM sqldi.objects").fetchone()


@pytest.mark.parametrize("before", ["SELECT pg_stat_reset()", "ANALYZE t", "unreported"])
def test_changes_are_counted_whatever_the_statistics_held_before(db, dsn, before):
    for change, rows in CHANGES.items():
        db.execute(f"DROP TABLE IF EXISTS t; {FLUSH}")
        with connect(dsn) as writer:
            writer.execute(FLUSH)
            writer.execute(TABLE)
            if before == "SELECT pg_stat_reset()":
                writer.execute(FLUSH)
            if before != "unreported":
                writer.execute(before)
            train_quickly(dsn, "t", dimensions=4)
            writer.execute(FLUSH)
        assert changed(db) == (0, 0)
        db.execute(change)
        assert changed(db) == (rows, rows / 1000), change


def test_a_rewrite_changes_no_row(db, dsn):
    db.execute(f"{TABLE}; {FLUSH}")
    train_quickly(dsn, "t", dimensions=4)
    db.execute("ALTER TABLE t ADD other float8 DEFAULT random()")
    assert changed(db) == (0, 0)


def test_a_reader_and_the_worker_go_by_the_counters_alone(people):
    people.owner.execute(f"{TABLE}; GRANT SELECT ON t TO PUBLIC; ANALYZE t; {FLUSH}")
    people.admin.execute("SELECT pg_stat_reset()")
    train_quickly(people.owner.info.dsn, "t", dimensions=4)
    people.owner.execute("SELECT sqldi.auto_refresh('t', 0.4)")
    assert Queue(30).claim(people.owner) is None
    people.owner.execute(f"UPDATE t SET size = 9 WHERE id <= 500; {FLUSH}")
    assert changed(people.reader) == (500, 0.5)
    assert Queue(30).claim(people.owner).task == "refresh"


def test_partitions_that_come_and_go_are_changes(db, dsn):
    db.execute(f"""
        {TABLE}; CREATE TABLE more AS {ROWS.format(1001, 1250)};
        CREATE TABLE parted (LIKE t) PARTITION BY RANGE (id);
        ALTER TABLE parted ATTACH PARTITION t FOR VALUES FROM (1) TO (1001); {FLUSH}""")
    train_quickly(dsn, "parted", dimensions=4)
    db.execute("ALTER TABLE parted ATTACH PARTITION more DEFAULT")
    assert changed(db, "parted") == (250, 0.25)
    refresh(dsn, "parted")
    db.execute("DROP TABLE more")
    assert changed(db, "parted") == (250, 0.2)


def test_after_a_crash_the_count_is_unknown_even_once_it_has_caught_up():
    with temporary_server() as server, fresh_database(server) as dsn:
        with connect(dsn) as db:
            db.execute(f"{TABLE}; {FLUSH}")
            train_quickly(dsn, "t", dimensions=4)
        server.stop(immediately=True)
        server.start()
        with connect(dsn) as db:
            db.execute("UPDATE t SET size = 9")
            assert changed(db) == (None, None)
            assert health(db)[::2] == ("stale", "sqldi refresh public.t")


def test_what_cannot_be_counted_is_unknown_and_refreshed_daily(db, dsn):
    db.execute(f"""
        {TABLE}; CREATE FUNCTION rows_of_t() RETURNS SETOF t LANGUAGE sql AS 'TABLE public.t';
        CREATE VIEW hidden AS SELECT * FROM rows_of_t();
        CREATE VIEW mixed AS SELECT * FROM rows_of_t() UNION ALL TABLE t; {FLUSH}""")
    for view in ("hidden", "mixed"):
        train_quickly(dsn, view, dimensions=4)
        assert changed(db, view) == (None, None)
        db.execute("SELECT sqldi.auto_refresh(%s, 0.1)", [view])
    assert Queue(30).claim(db) is None
    db.execute("UPDATE sqldi._models SET trained_at = now() - interval '25 hours'")
    assert {Queue(30).claim(db).table for _ in range(2)} == {"public.hidden", "public.mixed"}


def test_each_problem_is_shown_with_its_remedy(edition_db, edition_dsn):
    db = edition_db
    db.execute(TABLE)
    train_quickly(edition_dsn, "t", dimensions=4, deploy=False)
    assert health(db) == ("missing", "no version is deployed", "sqldi deploy public.t 1")
    db.execute("SELECT sqldi.deploy('t', 1)")
    assert health(db) == ("ok", None, None)

    db.execute("DELETE FROM t WHERE id <= 125")
    assert health(db) == ("stale", "12.5% of its rows have changed", "sqldi refresh public.t")
    db.execute("SELECT sqldi.refresh('t')")
    Queue(30).end(db, Queue(30).claim(db), Outcome.FAILED, "No room.")
    assert health(db) == ("failed", "its last refresh failed: No room.", "sqldi refresh public.t")
    refresh(edition_dsn, "t")
    assert health(db)[0] == "ok"

    db.execute("ALTER TABLE t DROP vendor")
    lost = "dropped or changed since training: vendor"
    assert health(db) == ("broken", lost, "sqldi train public.t")
    train_quickly(edition_dsn, "t", dimensions=4)
    vectors = value_of(db, "SELECT vector_table::text FROM sqldi.models WHERE deployed")
    db.execute(f"DROP TABLE {vectors} CASCADE")
    assert health(db) == ("broken", "its vectors are missing", "sqldi train public.t")


def test_the_commands(edition_db, edition_dsn, edition_server, edition, run_cli):
    def run(*arguments):
        return run_cli(*arguments, "--dsn", edition_dsn)

    db = edition_db
    db.execute(f"{TABLE}; CREATE TABLE untrained ()")
    train_quickly(edition_dsn, "t", dimensions=4)
    assert (run("check").returncode, run("check", "t").stdout) == (0, "t: ok\n")
    missing = run("check", "t", "untrained", "--json")
    assert missing.returncode == 1
    assert [each["status"] for each in json.loads(missing.stdout)] == ["ok", "missing"]

    db.execute(f"DELETE FROM t WHERE id <= 200; {FLUSH}")
    assert run("check", "--max-changed", 0.25).returncode == 0
    assert "from 0 to 1" in run("check", "--max-changed", 25).stderr
    if edition == "portable":
        install_perf(edition_dsn)
    else:
        with connect(as_superuser(edition_server, edition_dsn)) as admin:
            admin.execute("CREATE EXTENSION sqldi_perf")
    for arguments, status in [(["check"], 1), (["models"], 0), (["report", "--all"], 0)]:
        result = run(*arguments)
        assert result.returncode == status, result.stderr
        assert "20.0% of its rows have changed\n  sqldi refresh public.t" in result.stdout
    with sqldi.connect(edition_dsn) as python:
        assert python.check("t").status.tolist() == ["stale"]


def test_a_reader_learns_of_a_failure_but_not_its_text(people):
    people.owner.execute(TABLE)
    train_quickly(people.owner.info.dsn, "t", dimensions=4)
    people.owner.execute("UPDATE sqldi._owned_jobs SET state = 'failed', error = 'secret'")
    with sqldi.connect(people.reader.info.dsn) as python:
        assert python.check().empty
        with pytest.raises(sqldi.QueryError, match="permission denied"):
            python.check("t")
    people.owner.execute("GRANT SELECT ON t TO PUBLIC")
    assert health(people.reader)[:2] == ("failed", "its last training failed")


def test_waiting_for_a_job(edition_db, edition_dsn):
    db = edition_db
    db.execute(TABLE)
    with connect(edition_dsn) as waiter, ThreadPoolExecutor() as pool:
        waiter.execute("""
            CREATE FUNCTION pg_sleep(numeric) RETURNS int RETURN 1 / ($1 - $1);
            CREATE FUNCTION clock_timestamp() RETURNS timestamptz RETURN '-infinity'::timestamptz;
            SET search_path = public, pg_catalog""")
        call = "CALL sqldi.wait_for_job(sqldi.enable_ai_query('t', epochs => 0), '5 min')"
        waiting = pool.submit(waiter.execute, call)
        wait_for(db, "EXISTS (TABLE sqldi.training_jobs)")
        assert not waiting.done()
        run_claimed(edition_dsn, Queue(600).claim(db))
        waiting.result()
    assert column_of(db, "SELECT version FROM sqldi.models WHERE deployed") == [1]

    job = value_of(db, "SELECT sqldi.refresh('t')")
    assert refusal_of(db, f"CALL sqldi.wait_for_job({job}, '0')").sqlstate == "57014"
    Queue(30).end(db, Queue(30).claim(db), Outcome.FAILED, "No room.")
    assert "failed: No room." in refusal_of(db, f"CALL sqldi.wait_for_job({job})").message_primary
    assert refusal_of(db, "CALL sqldi.wait_for_job(99)").sqlstate == "42704"
