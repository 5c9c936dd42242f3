"""What the preloaded library counts: CPU time, timeouts, plans and maintenance commands."""

import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from support.databases import fresh_database
from support.editions import as_role, connect
from support.models import column_of, plan_of, refusal_of, temporary_role, value_of
from support.perf import rows_of
from support.waiting import wait_for

HERE = "dbid = (SELECT oid FROM pg_database WHERE datname = current_database())"
BURN = "SELECT count(*) FROM generate_series(1, 30000) i WHERE md5(i::text) < 'a'"


def account_of(db, pattern):
    """The library's row for the one top-level statement whose text is like the pattern."""
    (found,) = rows_of(
        db,
        f"""SELECT h.*, s.calls AS known_calls FROM _hook_statements() h
            JOIN pg_stat_statements s USING (dbid, userid, queryid)
            WHERE {HERE} AND toplevel AND query LIKE %s""",
        [pattern],
    )
    return found


def totals_of(db):
    return rows_of(db, f"SELECT * FROM _hook_databases() WHERE {HERE}")[0]


def status_of(db):
    query = "SELECT item, state FROM monitoring_status() WHERE item LIKE 'sqldi%' AND NOT ok"
    return dict(db.execute(query).fetchall())


def kernel_cpu_ms(db):
    """What the kernel says that the connection's own process has used."""
    time.sleep(0.02)  # The figure is brought up to date when the process goes to sleep.
    return int(Path(f"/proc/{db.info.backend_pid}/schedstat").read_text().split()[0]) / 1e6


def test_a_statement_is_charged_its_cpu_time_and_not_its_sleep(perf):
    before, began = totals_of(perf), kernel_cpu_ms(perf)
    for _ in range(3):
        perf.execute(BURN)
    used = kernel_cpu_ms(perf) - began
    perf.execute("SELECT pg_sleep(0.2)")
    after = totals_of(perf)

    burn = account_of(perf, "%md5%")
    assert burn.calls == 3
    assert 0.8 * used < burn.cpu_ms <= used
    assert account_of(perf, "SELECT pg_sleep%").cpu_ms < 20
    assert burn.cpu_ms < after.cpu_ms - before.cpu_ms < burn.cpu_ms + 50


def test_brief_statements_add_up_and_leave_nothing_to_a_long_one(perf):
    """The CPU time of most brief statements is estimated, and must not be charged to the sleep."""
    brief = "SELECT count(*) FROM generate_series(1, 400);"
    began = kernel_cpu_ms(perf)
    for _ in range(20):
        perf.execute(brief * 100 + "SELECT pg_sleep(0.01)")
    used = kernel_cpu_ms(perf) - began
    found = account_of(perf, "SELECT count%generate_series%")
    assert found.calls == 2000
    assert 0.5 * used < found.cpu_ms < 1.1 * used
    assert account_of(perf, "SELECT pg_sleep%").cpu_ms < 0.2 * used


def test_parallel_workers_are_charged_to_their_statement_once(perf):
    perf.execute("CREATE TABLE t AS SELECT generate_series(1, 600) AS id")
    perf.execute("SET debug_parallel_query = on")
    query = "SELECT count(*) FROM t, generate_series(1, 300) i WHERE md5((i + id)::text) < 'a'"
    assert "Gather" in plan_of(perf, query)
    began = kernel_cpu_ms(perf)
    perf.execute(query)
    leader = kernel_cpu_ms(perf) - began
    parallel = account_of(perf, "SELECT count(*) FROM t,%")
    perf.execute("SET debug_parallel_query = off")
    perf.execute(query)
    both = account_of(perf, "SELECT count(*) FROM t,%")

    assert (parallel.calls, both.calls) == (1, 2)
    assert parallel.cpu_ms > 5 * leader
    assert parallel.cpu_ms > (both.cpu_ms - parallel.cpu_ms) / 2


def test_calls_agree_with_pg_stat_statements_by_every_route(perf):
    perf.execute(f"""
        CREATE TABLE t (id int);
        CREATE PROCEDURE p() LANGUAGE plpgsql
        AS $$ DECLARE n int; BEGIN COMMIT; {BURN} INTO n; ROLLBACK; END $$;
        PREPARE q AS SELECT max(id) FROM t""")
    for _ in range(3):
        perf.execute("CALL p()")
        perf.execute("EXECUTE q")
        perf.execute("INSERT INTO t VALUES (%s)", [1], prepare=True)
        with perf.transaction(), perf.cursor("c") as cursor:
            assert cursor.execute("SELECT id FROM t").fetchone() == (1,)
        with perf.pipeline():
            perf.execute("SELECT min(id) FROM t WHERE id > %s", [0])
            perf.execute("UPDATE t SET id = %s", [1])

    for pattern in ("CALL%", "%max(id)%", "INSERT INTO t%", "FETCH%", "%min(id)%", "UPDATE t%"):
        found = account_of(perf, pattern)
        assert found.calls == found.known_calls == 3, pattern
    assert account_of(perf, "CALL%").cpu_ms > 10 * account_of(perf, "%max(id)%").cpu_ms


def test_a_query_that_starts_inside_another_is_no_call_wherever_it_ends(perf):
    query = "SELECT id + 1 FROM t"
    perf.execute(f"""
        CREATE TABLE t AS SELECT generate_series(1, 9) AS id;
        CREATE FUNCTION lazy() RETURNS SETOF int LANGUAGE sql STABLE AS '{query}';
        CREATE FUNCTION opened() RETURNS refcursor LANGUAGE plpgsql
        AS 'DECLARE c refcursor; BEGIN OPEN c FOR {query}; RETURN c; END'""")
    perf.execute(query)
    before = account_of(perf, "SELECT id + %")
    perf.execute("SELECT lazy() LIMIT 1")
    perf.execute("SELECT opened()")
    perf.execute(f"DECLARE held CURSOR WITH HOLD FOR {query}")
    assert before.calls == 1
    assert account_of(perf, "SELECT id + %") == before


def test_a_statement_that_changes_the_role_is_charged_to_the_new_one(perf):
    perf.execute("SELECT set_config('role', 'pg_monitor', false)")
    perf.execute("RESET ROLE")
    for pattern in ("SELECT set_config%", "RESET ROLE"):
        assert account_of(perf, pattern).calls == 1


def test_a_failed_statement_costs_cpu_time_but_is_no_call(perf):
    query = f"SELECT ({BURN}) / %s::int"
    perf.execute(query, [1])
    first = account_of(perf, "%md5%")
    assert refusal_of(perf, query, [0]).sqlstate == "22012"
    second = account_of(perf, "%md5%")
    assert (first.calls, second.calls) == (1, 1)
    assert second.cpu_ms > 1.3 * first.cpu_ms


def test_each_timeout_is_counted_once(perf, perf_dsn):
    perf.execute("CREATE TABLE t ()")
    with connect(perf_dsn) as holder, holder.transaction():
        holder.execute("LOCK t")
        assert refusal_of(perf, "SET lock_timeout = 10; TABLE t").sqlstate == "55P03"
        perf.execute("BEGIN; SAVEPOINT s")
        assert refusal_of(perf, "LOCK t NOWAIT").sqlstate == "55P03"
        perf.execute("ROLLBACK")
    sleep = "SET debug_parallel_query = on; SET statement_timeout = 100; SELECT pg_sleep(9)"
    assert refusal_of(perf, sleep).sqlstate == "57014"
    refusal_of(perf, "SELECT 1 / 0")
    totals = totals_of(perf)
    assert (totals.lock_timeouts, totals.statement_timeouts) == (2, 1)


def test_a_plan_keeps_its_identity_until_its_shape_changes(perf):
    def look_up(key):
        assert value_of(perf, f"SELECT id FROM t WHERE id = {key}") == key
        return account_of(perf, "SELECT id FROM t%")

    perf.execute("CREATE TABLE t AS SELECT generate_series(1, 5000) AS id")
    perf.execute("CREATE INDEX i ON t (id); ANALYZE t")
    first, second = look_up(1), look_up(2)
    assert first.plan_id == second.plan_id is not None
    assert second.plan_changed_at is None
    assert account_of(perf, "ANALYZE t").plan_id is None

    dropped_at = value_of(perf, "SELECT now()")
    perf.execute("DROP INDEX i")
    third = look_up(3)
    assert third.plan_id != first.plan_id
    assert third.plan_changed_at > dropped_at
    assert look_up(4).plan_changed_at == third.plan_changed_at


def test_maintenance_is_recorded_however_it_ends(perf, perf_dsn):
    perf.execute("""
        CREATE TABLE a AS SELECT 1 AS id FROM generate_series(1, 2); CREATE TABLE b ();
        CREATE MATERIALIZED VIEW m AS SELECT pg_sleep(9)::text WITH NO DATA""")
    perf.execute("VACUUM a, b")
    perf.execute("BEGIN; CREATE INDEX i ON a (id); REINDEX INDEX i; CLUSTER a USING i; ROLLBACK")
    refusal_of(perf, "CREATE UNIQUE INDEX ON a (id)")
    refusal_of(perf, "ANALYZE missing")
    with ThreadPoolExecutor() as pool, connect(perf_dsn) as victim:
        pid = victim.info.backend_pid
        pool.submit(victim.execute, "REFRESH MATERIALIZED VIEW m")
        wait_for(perf, "(SELECT wait_event = 'PgSleep' FROM pg_stat_get_activity(%s))", [pid])
        time.sleep(0.1)
        perf.execute("SELECT pg_terminate_backend(%s, 9000)", [pid])

    query = f"SELECT relid::regclass::text AS name, * FROM _hook_utilities() WHERE {HERE}"
    runs = rows_of(perf, query + " ORDER BY started_at, name")
    assert [(run.utility, run.name, run.succeeded) for run in runs] == [
        ("VACUUM", "a", True),
        ("VACUUM", "b", True),
        ("CREATE INDEX", "a", True),
        ("REINDEX", "a", True),
        ("CLUSTER", "a", True),
        ("CREATE INDEX", "a", False),
        ("ANALYZE", None, False),
        ("REFRESH MATERIALIZED VIEW", "m", False),
    ]
    assert 0 < runs[-1].cpu_ms < runs[-1].elapsed_ms - 90


def test_the_steps_of_a_command_are_no_runs_of_their_own(perf):
    perf.execute("CREATE MATERIALIZED VIEW m AS SELECT 1 AS id; CREATE UNIQUE INDEX ON m (id)")
    perf.execute("REFRESH MATERIALIZED VIEW CONCURRENTLY m")
    runs = column_of(perf, f"SELECT utility FROM _hook_utilities() WHERE {HERE} ORDER BY 1")
    assert runs == ["CREATE INDEX", "REFRESH MATERIALIZED VIEW"]


def test_memory_is_bounded_and_keeps_what_is_in_use(perf):
    def variant(number):
        terms = ["1::int2" if bit == "1" else "1::int8" for bit in f"{number:015b}"]
        return f"SELECT {', '.join(terms)};"

    perf.execute("SET pg_stat_statements.track = none; CREATE TABLE t ()")
    for batch in range(20):
        perf.execute("TABLE t;" + "".join(variant(1000 * batch + i) for i in range(1000)))
    perf.execute("ANALYZE t;" * 1100)
    assert 15_000 < value_of(perf, "SELECT count(*) FROM _hook_statements()") <= 16_384
    assert value_of(perf, f"SELECT count(*) FROM _hook_statements() WHERE {HERE} AND calls = 20")
    assert value_of(perf, f"SELECT count(*) FROM _hook_utilities() WHERE {HERE}") == 1024


def test_a_role_sees_its_own_work_and_a_monitor_sees_all(perf, perf_dsn):
    perf.execute("CREATE TABLE t (); ANALYZE t")
    with temporary_role(perf) as role, connect(as_role(perf_dsn, role)) as user:
        roles = "SELECT array_agg(DISTINCT userid::regrole::text) FROM _hook_statements()"
        user.execute("CREATE TEMPORARY TABLE own (); ANALYZE own")
        assert value_of(user, roles) == [role]
        assert [run.pid for run in rows_of(user, "SELECT * FROM _hook_utilities()")] == [
            user.info.backend_pid
        ]
        assert set(totals_of(user)[1:]) == {None}
        assert rows_of(user, "SELECT * FROM _cpu_clock()") == []
        assert refusal_of(user, "SET sqldi.track_accounting = off").sqlstate == "42501"

        perf.execute(f"GRANT pg_monitor TO {role}")
        assert {role, perf.info.user} <= set(value_of(user, roles))
        assert value_of(user, f"SELECT count(*) FROM _hook_utilities() WHERE {HERE}") == 2
        assert None not in totals_of(user)
        assert len(rows_of(user, "SELECT * FROM _cpu_clock()")) == 1


def test_a_role_that_is_kept_out_of_the_schema_sqldi_still_has_the_views(perf, perf_dsn):
    perf.execute("REVOKE USAGE ON SCHEMA sqldi FROM PUBLIC")
    with temporary_role(perf) as role, connect(as_role(perf_dsn, role)) as user:
        assert rows_of(user, "TABLE ai_accounting") == []
        assert set(column_of(user, "SELECT cpu_ms FROM database_accounting")) == {None}
        assert status_of(user) == {"sqldi library": "out of reach"}
        fix = "SELECT fix FROM monitoring_status() WHERE item = 'sqldi library'"
        perf.execute(value_of(user, fix))
        assert status_of(user) == {}


def test_switched_off_it_counts_nothing(perf):
    perf.execute(BURN)
    perf.execute("SET sqldi.track_accounting = off")
    perf.execute(BURN)
    assert rows_of(perf, "SELECT * FROM _hook_databases()") == []
    assert status_of(perf) == {"sqldi.track_accounting": "off"}
    perf.execute("RESET sqldi.track_accounting")
    found = account_of(perf, "%md5%")
    assert (found.calls, found.known_calls) == (1, 2)


def test_without_preloading_only_the_cpu_clock_runs(cold_server):
    with fresh_database(cold_server) as dsn, connect(dsn) as db:
        db.execute("CREATE EXTENSION sqldi_perf; SET search_path = sqldi_perf")
        (before,) = rows_of(db, "SELECT * FROM _cpu_clock()")
        began, used = time.monotonic(), kernel_cpu_ms(db)
        while kernel_cpu_ms(db) < used + 200:
            db.execute(BURN + ";" + BURN)
        (after,) = rows_of(db, "SELECT * FROM _cpu_clock()")
        passed = time.monotonic() - began
        assert 0.1 < after.busy_seconds - before.busy_seconds < 1.5 * passed * after.cpus

        for reader in ("statements", "databases", "utilities", "ai_functions"):
            assert rows_of(db, f"SELECT * FROM _hook_{reader}()") == []
        assert status_of(db) == {"sqldi library": "not preloaded"}
